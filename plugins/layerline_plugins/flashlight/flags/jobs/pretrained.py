"""Fine-tuning a model that was trained elsewhere: what it brings in place of flags."""

import warnings
from typing import Any

import attrs

from layerline import Model
from layerline.text import listed

from ....speech import SpeechSettings, TargetSettings
from ....speech.settings import find_speech_settings
from ....speech.spelling.tokens import read_tokens
from ....training import Settings
from ....training.tasks.published import PRETRAINED
from ..parsing.known_flags import FEATURES
from ..parsing.reading import Flags
from ..translating.paths import file_of
from ..translating.speech_settings import brought_speech_settings

_OF_A_RUN = ("flags", "criterion", "columns")


def brought_settings(model: Model, given: Flags) -> SpeechSettings | None:
    """The speech settings that the model keeps apart from flags, if it does."""
    features = [f"--{name}" for name in given.values if name in FEATURES]
    if base := brought_speech_settings(model):
        if features:
            warnings.warn(f"the model brings its own features, so no use is made of {listed(features)}", stacklevel=1)
        return base
    return None if features or "flags" in model.settings else find_speech_settings(model)


def for_new_tokens(base: SpeechSettings, given: Flags) -> SpeechSettings:
    """The settings without a blank that `--tokens` lacks, and for plain letters if it lacks the separator."""
    if (path := file_of(given, "tokens")) is None or given.text("criterion").lower() in ("ce", "mse", "l1"):
        return base
    tokens, own = " ".join(read_tokens(path)).split(), base.targets
    own = own if own.separator in tokens else TargetSettings(blank=own.blank)
    return attrs.evolve(base, targets=own if own.blank in tokens else attrs.evolve(own, blank=""))


def with_brought(settings: Settings, flags: Flags, model: Model, base: SpeechSettings | None) -> Settings:
    """The run's settings, which then save what the model brought, and freeze what it asks for."""
    pretrained = model.settings.get(PRETRAINED)
    kept: dict[str, Any] = {key: own for key, own in model.settings.items() if key not in _OF_A_RUN}
    saved = {**({} if pretrained is None else kept), **(base.as_model_settings() if base else {}), **settings.saved}
    frozen = pretrained.get("frozen") if isinstance(pretrained, dict) else None
    is_lifted = "none" in flags.text("freeze").lower().replace(" ", "").split(",")
    paths = list(map(str, frozen)) if isinstance(frozen, list) and not is_lifted else []
    return attrs.evolve(settings, saved=saved, network=attrs.evolve(settings.network, frozen_if_present=paths))
