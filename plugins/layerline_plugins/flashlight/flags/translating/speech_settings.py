"""Flags to the settings of speech: features, targets, criterion and columns."""

import json
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

import attrs

from layerline import Error
from layerline.typed_json import from_json

from ....speech import FeatureSettings, SpeechSettings, TargetSettings
from ....training import Column, Criterion
from ..local_paths import local_lexicon
from ..parsing.known_flags import SUPPORTED
from ..parsing.names import FlagNames
from ..parsing.values import FlagValues
from .columns import columns_of

if TYPE_CHECKING:
    from layerline import Model

# Old releases had a switch for each kind, and tried them in this order.
_OLD_SWITCHES = ("pow", "mfsc", "mfcc")
_LONGEST_FRAME = 4096
_WIDEST_CONTEXT = 1_000_000
_TRANSLATED_FROM = "translated_from"


@attrs.frozen
class _SavedCriterion:
    name: str


@attrs.frozen
class _SavedRun:
    """`translated_from` is the checksum of the flags and criterion that the typed settings beside them come from."""

    flags: Mapping[str, object]
    criterion: _SavedCriterion | None = None
    translated_from: int | None = None


def translated(flags: Mapping[str, object], criterion: str) -> dict[str, object]:
    """Typed settings for a model to keep beside its flags, so that they mean the same in every later release.

    Flags that cannot be translated give none, and their fault is reported when the model is to take audio.
    """
    try:
        settings = speech_settings(FlagValues(flags_in_force(flags)), criterion)
    except Error:
        return {}
    return {**settings.as_model_settings(), _TRANSLATED_FROM: _checksum(flags, criterion)}


def model_speech_settings(model: "Model") -> SpeechSettings:
    """The settings of a model that keeps flags. Those of an earlier release, or edited ones, are translated now."""
    run = from_json(_SavedRun, model.settings, "a setting of the model")
    flags, criterion = FlagValues(flags_in_force(run.flags)), run.criterion.name if run.criterion else None
    stored = SpeechSettings.stored_in(model) if run.translated_from == _checksum(run.flags, criterion) else None
    settings = stored or speech_settings(flags, criterion, brought_speech_settings(model))
    lexicon = local_lexicon(model.settings) or settings.lexicon_file
    return attrs.evolve(settings, lexicon_file=lexicon, names=FlagNames(flags))


def brought_speech_settings(model: "Model") -> SpeechSettings | None:
    """The typed settings that a model has from elsewhere than its flags."""
    return None if _TRANSLATED_FROM in model.settings else SpeechSettings.stored_in(model)


def _checksum(flags: Mapping[str, object], criterion: str | None) -> int:
    return zlib.crc32(json.dumps([flags, criterion], sort_keys=True, default=str).encode())


def saved_flags(model: "Model") -> dict[str, object]:
    """Those of a model's flags that training supports."""
    saved = model.settings.get("flags")
    flags = flags_in_force(saved) if isinstance(saved, dict) else {}
    return {name: value for name, value in flags.items() if name in SUPPORTED}


def flags_in_force(saved: Mapping[str, object]) -> dict[str, object]:
    """A model's flags as they acted. Flashlight saves all of its flags, and Layerline only those that it supports."""
    flags = {name.lower(): value for name, value in saved.items()}
    if "lowfreqfilterbank" in flags and not flags.keys() <= SUPPORTED:
        return {"addseparator": "false", **{name: value for name, value in flags.items() if name != "melfloor"}}
    return flags


def speech_settings(
    flags: FlagValues, criterion: str | None = None, base: SpeechSettings | None = None
) -> SpeechSettings:
    """`base` is what a model from elsewhere brought: its features, and the defaults of its criterion and targets."""
    columns, own = columns_of(flags), base.targets if base else TargetSettings()
    features = None if not _takes_audio(columns) else base.features if base else feature_settings(flags)
    # The losses read these three as text. They are checked here, where an error can name their line.
    flags.choice("onorm", ("none", "target", "input"), "none")
    flags.boolean("sqnorm")
    flags.number("transdiag", 0)
    return SpeechSettings(
        features=features,
        criterion=Criterion(
            criterion or flags.text("criterion").lower() or (base.criterion.name if base else "asg"), flags.values
        ),
        targets=attrs.evolve(
            own,
            replabel=flags.integer("replabel", own.replabel, 0, 100),
            surround=flags.text("surround", own.surround),
            separator=flags.text("wordseparator", own.separator),
            blank=flags.text("blank", own.blank),
            word_pieces=flags.boolean("usewordpiece", own.word_pieces),
            sample_chance=flags.number("sampletarget", 0, 0, 1),
            adds_separator=flags.boolean("addseparator", own.adds_separator),
        ),
        decoder=base.decoder if base else "greedy",
        columns=columns,
        tokens_file=flags.text("tokens"),
        lexicon_file=flags.text("lexicon"),
        names=FlagNames(flags),
    )


def _takes_audio(columns: list[Column]) -> bool:
    return not columns or any(column.reader == "audio" for column in columns[:-1])


def feature_settings(flags: FlagValues) -> FeatureSettings:
    """The settings of flags in the old style (`--mfsc`) or the new (`--features_type`), each with its defaults."""
    old = any(switch in flags for switch in _OLD_SWITCHES)
    implied = next(filter(flags.boolean, _OLD_SWITCHES), "raw") if old else "mfsc"
    flags.integer("channels", 1, 1, 1)
    kind, rate = flags.text("features_type").casefold() or implied, flags.integer("samplerate", 16000, 100, 384_000)
    settings = FeatureSettings(
        kind=kind,
        rate=rate,
        left=flags.integer("localnrmlleftctx", 0, 0, _WIDEST_CONTEXT),
        right=flags.integer("localnrmlrightctx", 0, 0, _WIDEST_CONTEXT),
    )
    if kind == "raw":
        return settings
    window, hop = _samples(flags, "framesizems", 25, rate, least=2), _samples(flags, "framestridems", 10, rate)
    settings = attrs.evolve(settings, window=window, hop=hop)
    if kind == "pow":
        return settings
    high = flags.number("highfreqfilterbank", -1, most=rate // 2)
    high = high if high > 0 else rate // 2
    return attrs.evolve(
        settings,
        filters=flags.integer("filterbanks", 40 if old else 80, 1, 1024),
        low=flags.number("lowfreqfilterbank", 0, 0, high - 1),
        high=high,
        floor=flags.number("melfloor", 1, 1e-30, 1e30),
        coefficients=0 if kind == "mfsc" else flags.integer("mfcccoeffs", 13, 1, 1024),
        delta_window=flags.integer("devwin", 0, 0, 100),
    )


def _samples(flags: FlagValues, name: str, default: int, rate: int, least: int = 1) -> int:
    """A flag in milliseconds, as a number of samples."""
    # Flashlight rounds a half up, which matters at 22,050 Hz; Python's round would take the even neighbour.
    samples = int(flags.number(name, default, 1, 60_000) * rate / 1000 + 0.5)
    if not least <= samples <= _LONGEST_FRAME:
        raise flags.error(name, f"is {samples:,} samples at {rate:,} Hz, not from {least} to {_LONGEST_FRAME:,}")
    return samples
