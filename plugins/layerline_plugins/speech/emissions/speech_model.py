"""A speech model that is loaded only if the cache does not hold all that is asked of it."""

import os
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

import layerline
from layerline import Error, ModelCache
from layerline.files import StrPath
from layerline.runner.target import device_for
from layerline.typed_json import from_json, to_json

from ...training import SettingNames
from ...training.tasks.saved import learned_from_columns
from ..settings import SpeechSettings, speech_settings
from .model_info import ModelInfo

if TYPE_CHECKING:
    from layerline import Model

    from ..features.front_end import FrontEnd


class SpeechModel:
    """`name` is the model's path, or None for one that was given loaded. Only the first kind is ever cached."""

    def __init__(
        self,
        source: "Model | StrPath",
        backend: str = "auto",
        device: str | None = None,
        precision: str = "fp32",
        dialect: str | None = None,
        language: str | None = None,
    ) -> None:
        self.backend, self.precision = backend, precision
        self.name, self.cache = None, None
        if isinstance(source, str | os.PathLike):
            # In a model folder the weights are settled, so a language is left to its decoder.
            self._dialect, self._language = dialect, None if Path(source, "model.json").exists() else language
            key = ["speech", dialect, self._language]
            self.name, self.cache = source, ModelCache(source, backend, precision, key, device=device or "auto")
            self.device = self.cache.device
        else:
            self.module = source
            self.device = device_for(source, backend, device, precision)
        if not self._stored_info:
            self.module  # noqa: B018

    @cached_property
    def module(self) -> "Model":
        assert self.cache is not None
        return self.cache.load(partial(layerline.load, dialect=self._dialect, language=self._language)).to(self.device)

    @cached_property
    def front_end(self) -> "FrontEnd":
        from ..features.front_end import audio_front_end

        return audio_front_end(self._settings)

    @cached_property
    def info(self) -> ModelInfo:
        if self._stored_info:
            info = from_json(ModelInfo, self._stored_info, "the cache")
            names = _NamesOnDemand(lambda: self._settings.names)
            return attrs.evolve(info, settings=attrs.evolve(info.settings, names=names))

        from .inspecting import info_of

        return info_of(self.module, self._settings, self.front_end)

    @property
    def has_columns(self) -> bool:
        """Whether it was trained on the columns of a table, or reads texts or pictures."""
        if self._stored_info:
            return self.info.has_columns

        from ...training.tasks.published import input_reader

        return learned_from_columns(self.module) or input_reader(self.module) is not None

    @property
    def taps(self) -> list[str]:
        """What the model's own search taps in its decoder, if it has one."""
        decoder, kind = self.module.decoder, layerline.default_plugins().registry("decoders")[self._settings.decoder]
        return list(kind.taps_of(decoder)) if decoder else []

    def store(self) -> None:
        """Compile it into the cache, if that can be done."""
        if not (self.cache and self.cache.can_store):
            return

        from .inspecting import usual_samples

        if samples := usual_samples(self.module, self.front_end):
            self.cache.store(self.module, self.front_end, samples, to_json(self.info), self.taps)

    def unload(self) -> None:
        """Free the weights of a model that can be loaded again."""
        vars(self).pop("module", None)

    @property
    def _stored_info(self) -> dict[str, object] | None:
        return self.cache.facts if self.cache else None

    @cached_property
    def _settings(self) -> SpeechSettings:
        return speech_settings(self.module)


class _NamesOnDemand(SettingNames):
    """Only messages need the names, so the model is loaded only for those."""

    def __init__(self, names: Callable[[], SettingNames]) -> None:
        self._names = names

    def __getitem__(self, setting: str) -> str:
        return self._names()[setting]

    def error(self, setting: str, reason: str) -> Error:
        return self._names().error(setting, reason)
