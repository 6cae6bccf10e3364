"""How a model turns audio into frames and words into classes, and where those settings come from."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

import layerline
from layerline import Error
from layerline.text import shortened

from ..training import Column, Criterion, SettingNames

if TYPE_CHECKING:
    from layerline import Model

STORED = "speech_settings"

T = TypeVar("T", bound=attrs.AttrsInstance)

_JSON_TYPES: dict[object, tuple[type, ...]] = {str: (str,), bool: (bool,), int: (int,), float: (int, float)}
_LARGEST = {"window": 8192, "filters": 1024, "coefficients": 1024, "delta_window": 100, "replabel": 100, "floor": 1e30}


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
    """How words become classes. `blank` names the token that is the blank; without it, a last class is added.

    `tokenizer` is the text of a `tokenizer.json`, which splits each word that the lexicon lacks into pieces. With
    `adds_separator`, each spelling of the lexicon that lacks the separator gets it at its end. A model that
    `punctuates` is scored without regard to punctuation and letter case.
    """

    replabel: int = 0
    surround: str = ""
    separator: str = "|"
    blank: str = ""
    word_pieces: bool = False
    sample_chance: float = 0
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
    names: SettingNames = attrs.Factory(SettingNames)

    def as_model_settings(self) -> dict[str, Any]:
        """The features, criterion, targets, decoder and segmenter as entries for `model.settings`."""
        parts = {"features": self.features, "criterion": self.criterion, "targets": self.targets}
        names = {"decoder": self.decoder, "segmenter": self.segmenter}
        return {STORED: {**{key: part and attrs.asdict(part) for key, part in parts.items()}, **names}}

    @classmethod
    def stored_in(cls, model: "Model") -> "SpeechSettings | None":
        """What `as_model_settings` gave for the model, if it keeps that. A folder is data, so all of it is checked."""
        if (stored := model.settings.get(STORED)) is None:
            return None
        if not isinstance(stored, dict) or not isinstance(stored.get("decoder"), str):
            raise Error(f'the setting "{STORED}" must hold features, criterion, targets and decoder')
        features = None if stored.get("features") is None else _checked(FeatureSettings, stored["features"])
        if features and not (100 <= features.rate <= 384_000 and features.hop and features.window):
            raise Error(f"the model's features cannot have the rate {features.rate:,}, or a hop or window of 0")
        criterion, targets = (
            _checked(Criterion, stored.get("criterion")),
            _checked(TargetSettings, stored.get("targets")),
        )
        # Training, which records its criterion, may have taught the model other sounds than its segmenter lets through.
        segmenter = "pauses" if "criterion" in model.settings else str(stored.get("segmenter", "pauses"))
        return cls(
            features=features, criterion=criterion, targets=targets, decoder=stored["decoder"], segmenter=segmenter
        )


def _checked(kind: type[T], values: object) -> T:
    fields = attrs.fields_dict(kind)
    try:
        made = kind(**values)  # type: ignore[arg-type]
    except TypeError as error:
        raise Error(f'the setting "{STORED}" is damaged: {error}') from None
    for name, field in fields.items():
        value, kinds = getattr(made, name), _JSON_TYPES.get(field.type, (dict,))
        most = _LARGEST.get(name, 10**6)
        if type(value) not in kinds or (type(value) in (int, float) and not 0 <= value <= most):
            raise Error(f'the setting "{STORED}" cannot have {name}={shortened(repr(value))}')
    return made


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
