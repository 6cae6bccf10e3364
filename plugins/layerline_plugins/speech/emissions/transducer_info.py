"""What a transducer's joiner says of itself, and whether the model's parts fit one another."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Self

import attrs

from layerline import Error, Range
from layerline.typed_json import from_json

from ...search import PREDICTED

if TYPE_CHECKING:
    from layerline import Model

PREDICTOR, JOINER = "predictor", "joiner"


@attrs.frozen(kw_only=True)
class JoinerSettings:
    """What `joiner.settings` holds: the `durations` that it scores after the classes, and the most tokens a frame."""

    durations: Sequence[Annotated[int, Range(0, 1000)]] = ()
    most_symbols: Annotated[int, Range(1, 1000)] = 10

    @classmethod
    def of(cls, model: "Model") -> Self:
        """The settings, after checking that the encoder, the predictor and the joiner fit."""
        if not {PREDICTOR, JOINER} <= model.parts.keys():
            raise Error("a transducer needs a predictor and a joiner, and the model lacks one")
        predictor, joiner = model.parts[PREDICTOR], model.parts[JOINER]
        settings, ports = from_json(cls, joiner.settings, "a setting of the joiner"), joiner.report.inputs
        place, timing = joiner.architecture.name, joiner.report.timing
        if list(ports) != [PREDICTED] or not ports[PREDICTED].follows_input or timing.receptive_field != 1:
            advice = f"give it .input SIZE,T,B,1 and .input @{PREDICTED} SIZE,T,B,1, and only lines that take one frame"
            raise Error("a joiner scores pairs of frames, each by itself", place=place, help=advice)
        for name, given, taken in (
            ("network", model.report.output, joiner.report.input),
            (PREDICTOR, predictor.report.output, ports[PREDICTED]),
        ):
            if given.known and given.frame_size != taken.frame_size:
                message = f"the {name} ends with {given}, and the joiner takes {taken.frame_size} features from it"
                raise Error(message, place=place)
        if not predictor.report.streamable or predictor.report.lookahead or predictor.report.stride != 1:
            message = "a predictor gives a frame for each token, and must not look ahead"
            raise Error(message, place=predictor.architecture.name)
        if settings.durations and not (any(settings.durations) and settings.classes_of(joiner) > 1):
            raise Error("the joiner must score its classes and then its durations, of which one is over 0", place=place)
        return settings

    def classes_of(self, joiner: "Model") -> int:
        return joiner.report.output.frame_size - len(self.durations)
