"""How a model turns audio into frames and words into classes, and where those settings come from."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import attrs

import layerline
from layerline import Error, Range
from layerline.typed_json import from_json, to_json

from ..training import Column, Criterion, SettingNames

if TYPE_CHECKING:
    from layerline import Model

STORED = "speech_settings"

# The losses that folders name, and that are now called otherwise.
_LOSS_IN_FOLDERS = {"hub:whisper": "speech:attention"}

Count = Annotated[int, Range(0, 10**6)]
Hertz = Annotated[float, Range(0, 10**6)]


@attrs.frozen(kw_only=True)
class FeatureSettings:
    """What the front end called `kind` is made from. `window` and `hop` count samples.

    `low` and `high` are the ends of the mel `filters` in Hz, and `floor` is their least output. Frames are normalised
    over the `left` before and the `right` after them or, if both are 0, over the utterance. `options` is for a
    plugin's own front end.
    """

    kind: str
    rate: Annotated[int, Range(100, 384_000)]
    window: Annotated[int, Range(1, 8192)] = 1
    hop: Annotated[int, Range(1, 10**6)] = 1
    filters: Annotated[int, Range(0, 1024)] = 0
    low: Hertz = 0
    high: Hertz = 0
    floor: Annotated[float, Range(0, 1e30)] = 1
    coefficients: Annotated[int, Range(0, 1024)] = 0
    delta_window: Annotated[int, Range(0, 100)] = 0
    normalise: bool = True
    left: Count = 0
    right: Count = 0
    options: Mapping[str, object] = attrs.field(factory=dict)


@attrs.frozen(kw_only=True)
class TargetSettings:
    """How words become classes. `blank` names the token that is the blank; without it, a last class is added.

    `tokenizer` is the text of a `tokenizer.json`, which splits each word that the lexicon lacks into pieces. With
    `adds_separator`, each spelling of the lexicon that lacks the separator gets it at its end. A model that
    `punctuates` is scored without regard to punctuation and letter case.
    """

    replabel: Annotated[int, Range(0, 100)] = 0
    surround: str = ""
    separator: str = "|"
    blank: str = ""
    word_pieces: bool = False
    sample_chance: Annotated[float, Range(0, 1)] = 0
    tokenizer: str = attrs.field(default="", repr=False)
    adds_separator: bool = True
    punctuates: bool = False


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

    `columns` are those of the table that it learned from, and `tokens_file` and `lexicon_file` are the names that
    those files had then. `segmenter` cuts recordings unless the user names another.
    """

    features: FeatureSettings | None
    criterion: Criterion
    targets: TargetSettings = TargetSettings()
    decoder: str = "greedy"
    segmenter: str = "pauses"
    columns: Sequence[Column] = ()
    tokens_file: str = ""
    lexicon_file: str = ""
    names: SettingNames = attrs.field(factory=SettingNames, eq=False)

    def as_model_settings(self) -> dict[str, Any]:
        """These settings as entries for `model.settings`."""
        return {STORED: to_json(self)}

    @classmethod
    def stored_in(cls, model: "Model") -> "SpeechSettings | None":
        """What `as_model_settings` gave for the model, if it keeps that. A folder is data, so all of it is checked."""
        if (stored := model.settings.get(STORED)) is None:
            return None
        settings = from_json(cls, stored, f'the setting "{STORED}"')
        criterion = attrs.evolve(settings.criterion, name=_LOSS_IN_FOLDERS.get(name := settings.criterion.name, name))
        # Training, which records its criterion, may have taught the model other sounds than its segmenter lets through.
        segmenter = "pauses" if "criterion" in model.settings else settings.segmenter
        return attrs.evolve(settings, criterion=criterion, segmenter=segmenter)


def find_speech_settings(model: "Model") -> SpeechSettings | None:
    answers: list[SpeechSettings] = layerline.default_plugins().call("speech_settings", model=model)
    return answers[0] if answers else None


def speech_settings(model: "Model") -> SpeechSettings:
    """The model's settings, from the plugin that knows the form in which it keeps them."""
    if (settings := find_speech_settings(model)) is None:
        raise Error(
            "the model has no feature settings, so it cannot take audio; "
            "those of `core train` and the checkpoints of a speech trainer have them"
        )
    return settings
