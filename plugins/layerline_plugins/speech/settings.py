"""How a model turns audio into frames and words into classes, and where those settings come from."""

from collections.abc import Mapping, Sequence

import attrs

import layerline
from layerline import Error, Model

from ..training import Column, Criterion, SettingNames


@attrs.frozen(kw_only=True)
class FeatureSettings:
    """What the front end called `kind` is made from. `window` and `hop` count samples.

    `low` and `high` are the ends of the mel `filters` in Hz, and `floor` is their least output. Frames are normalised
    over the `left` before and the `right` after them or, if both are 0, over the utterance. `options` is for a
    plugin's own front end.
    """

    kind: str
    rate: int
    window: int = 1
    hop: int = 1
    filters: int = 0
    low: float = 0
    high: float = 0
    floor: float = 1
    coefficients: int = 0
    delta_window: int = 0
    normalise: bool = True
    left: int = 0
    right: int = 0
    options: Mapping[str, object] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class TargetSettings:
    """How words become classes. `blank` names the token that is the blank; without it, a last class is added."""

    replabel: int = 0
    surround: str = ""
    separator: str = "|"
    blank: str = ""
    word_pieces: bool = False
    sample_chance: float = 0


@attrs.frozen(kw_only=True)
class SpecAugmentSettings:
    """How many masks an utterance gets, and their greatest widths. A time mask covers at most `time_share` of it."""

    frequency_masks: int = 2
    frequency_width: int = 27
    time_masks: int = 2
    time_width: int = 100
    time_share: float = 1


@attrs.frozen(kw_only=True)
class SpeechSettings:
    """All that speech needs to know of a model beside its network and tokens. `features` is None if it takes no audio.

    `columns` are those of the table that it learned from, and `tokens_file` is the name that its tokens had then.
    """

    features: FeatureSettings | None
    criterion: Criterion
    targets: TargetSettings = TargetSettings()
    decoder: str = "greedy"
    columns: Sequence[Column] = ()
    tokens_file: str = ""
    names: SettingNames = attrs.Factory(SettingNames)


def find_speech_settings(model: Model) -> SpeechSettings | None:
    answers: list[SpeechSettings] = layerline.default_plugins().call("speech_settings", model=model)
    return answers[0] if answers else None


def speech_settings(model: Model) -> SpeechSettings:
    """The model's settings, from the plugin that knows the form in which it keeps them."""
    if (settings := find_speech_settings(model)) is None:
        raise Error(
            "the model has no feature settings, so it cannot take audio; "
            "those of `core train` and the checkpoints of a speech trainer have them"
        )
    return settings
