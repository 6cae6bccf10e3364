"""The predictor and the joiner that a run starts with."""

from collections.abc import Mapping, Sequence

import layerline
from layerline import Error, Model

from ..emissions.transducer_info import JOINER, PREDICTOR, JoinerSettings
from .classes import for_classes

_PREDICTOR = """\
# From the tokens so far to what the joiner should expect next. The blank stands for the start.
.let D 128
.input T,B,1,1

@tokens E D NLABEL
RO 0 2 1 3
@lstm LSTM D D
RO 0 2 1 3
@projection L D D
"""
_JOINER = """\
# From a frame of the encoder and one of the predictor to the scores of the classes, and then of any durations.
.let D 128
.let DURATIONS {durations}
.input {features},T,B,1
.input @predicted D,T,B,1

@projection L {features} D
ADD @predicted
T
@head L D NLABEL+DURATIONS
"""


def new_parts(model: Model, classes: int, durations: Sequence[int]) -> dict[str, Model]:
    joiner = _JOINER.format(features=model.report.output.frame_size, durations=len(durations))
    parts = {
        name: layerline.build(layerline.parse(text, nlabel=classes))
        for name, text in ((PREDICTOR, _PREDICTOR), (JOINER, joiner))
    }
    parts[JOINER].settings = {"durations": list(durations)}
    return parts


def kept_parts(earlier: Model, classes: int, shared: Mapping[int, int]) -> dict[str, Model]:
    """Copies of the model's parts for other classes, in which the shared ones and the durations keep their weights."""
    settings = JoinerSettings.of(earlier)
    count = settings.classes_of(earlier.parts[JOINER])
    parts = {name: for_classes(earlier.parts[name], count, classes, shared) for name in (PREDICTOR, JOINER)}
    if settings.classes_of(parts[JOINER]) != classes:
        raise Error("the joiner's last line must give NLABEL and the durations", place=parts[JOINER].architecture.name)
    return parts
