"""The files of a model that transformers saved."""

import json
import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import layerline
from layerline import Error, Place
from layerline.files import read_json
from layerline.text import listed, shortened

from .config import CONFIG, Config

if TYPE_CHECKING:
    import torch

_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_VOCABULARIES = ("tokenizer.json", "vocab.json", "vocab.txt")
_PROCESSOR, _PREPROCESSOR = "processor_config.json", "preprocessor_config.json"
_MOST_JSON_BYTES = 2**27


def config_file(folder: Path) -> dict[str, Path]:
    """The one file that every model has, by its role. `find` tells the cache of all others."""
    return {"checkpoint's config" if _run_folder(folder) else "config": folder / CONFIG}


def _run_folder(folder: Path) -> Path | None:
    """The Trainer's output folder, if this is one of its checkpoints."""
    folder = folder.resolve()
    return folder.parent if folder.is_dir() and re.fullmatch(r"checkpoint-\d+", folder.name) else None


class Repository:
    """A folder, or a repository of the Hub from which each file is fetched when it is first asked for."""

    def __init__(self, name: str | Path, language: str | None = None) -> None:
        self.name = str(name)
        self._language, self._is_language_used = language, False
        self.texts: dict[str, str] = {}
        """The JSON files that have been read, by name, for the way back."""

    def find(self, *names: str, optional: bool = False) -> Path | None:
        """The first of these files that there is. An `optional` one counts as absent if the Hub cannot be asked."""
        for path in (Path(self.name, name) for name in names):
            layerline.depend_on(path)
            if path.is_file():
                return path
        return None

    @cached_property
    def config(self) -> Config:
        if not self.find(CONFIG):
            raise Error(f"it has no {CONFIG}, so it is no model of transformers", place=self.name)
        return self.settings(CONFIG)

    @property
    def language(self) -> str | None:
        """The language that the user picked. One that the family never asks for is refused."""
        self._is_language_used = True
        return self._language

    def refuse_unused_language(self) -> None:
        if self._language and not self._is_language_used:
            message = f"the model has no choice of languages, so it cannot take {shortened(self._language)!r}"
            raise Error(message, place=self.name)

    def json(self, name: str, *, optional: bool = False) -> dict[str, Any]:
        """The object in a JSON file, which is empty if there is no such file."""
        values = self.json_value(name, optional=optional)
        if not isinstance(values, dict | None):
            raise Error("it must hold a JSON object", place=self.find(name))
        return values or {}

    def json_value(self, name: str, *, optional: bool = False) -> Any:
        """Whatever a JSON file holds, or None if there is no such file."""
        if (path := self.find(name, optional=optional)) is None:
            return None
        values = read_json(path, max_bytes=_MOST_JSON_BYTES)
        try:
            # An escape can spell half a character, which no file could hold later.
            (text := json.dumps(values, ensure_ascii=False, separators=(",", ":"))).encode()
        except (ValueError, RecursionError) as error:
            raise Error(f"this is not JSON: {error}", place=Place(path, 1)) from None
        self.texts.setdefault(name, text)
        return [] if values is None else values

    def settings(self, name: str, *, optional: bool = False) -> Config:
        return Config(self.json(name, optional=optional), self.name, name)

    @cached_property
    def tokenizer_folder(self) -> "Repository":
        """Where the files of the tokenizer are: here or, for a Trainer's checkpoint without them, one folder up."""
        return self._folder_with(*_VOCABULARIES)

    def feature_settings(self) -> Config | None:
        """The settings of the feature extractor, from either of the files that may hold them."""
        return self._processor_part("feature_extractor", "audio_processor")

    def image_settings(self) -> dict[str, Any]:
        """The settings of the image processor, which are empty if it was not saved."""
        settings = self._processor_part("image_processor", optional=True)
        return settings.as_dict() if settings else {}

    def _processor_part(self, *keys: str, optional: bool = False) -> Config | None:
        """As in transformers, a part of the whole processor's file overrides the older file that has the part alone."""
        folder = self._folder_with(_PROCESSOR, _PREPROCESSOR)
        processor = folder.settings(_PROCESSOR, optional=True)
        if key := next((key for key in keys if processor.raw(key) is not None), None):
            return processor.section(key)
        return folder.settings(_PREPROCESSOR) if folder.find(_PREPROCESSOR, optional=optional) else None

    def _folder_with(self, *names: str) -> "Repository":
        run = _run_folder(Path(self.name))
        if run is None or self.find(*names) or not (path := (above := Repository(run)).find(*names)):
            return self
        for key in "model_type", "vocab_size":
            if above.json(CONFIG).get(key) not in (None, self.config.raw(key)):
                message = f"it has no {path.name}, and the one in the folder above is of a model with another {key}"
                raise Error(message, place=self.name, help="save the checkpoint's own tokenizer or processor into it")
        above.texts = self.texts
        return above

    def weights(self, *names: str, as_stored: bool = False) -> "dict[str, torch.Tensor]":
        """The tensors of the first of these files, by default the model's own, with floats as float32.

        With `as_stored`, floats of 16 bits stay so. The layers must then cast their weights to their input's type.
        """
        from .weights import read_pickled

        names = names or self._weight_files()
        if (path := self.find(*names)) is None:
            raise Error(f"it has no weights: there is no {listed(names, 'or')}", place=self.name)
        weights: dict[str, torch.Tensor] = {}
        for shard in self._shards(path.name) if path.suffix == ".json" else [path]:
            tensors = layerline.read_weights(shard) if shard.suffix == ".safetensors" else read_pickled(shard)
            for name in list(tensors):
                tensor = tensors.pop(name)
                stays = not tensor.is_floating_point() or (as_stored and tensor.element_size() == 2)
                weights[name] = tensor if stays else tensor.float()
        return weights

    def _weight_files(self) -> tuple[str, ...]:
        name = self.config.get("transformers_weights", "")
        if not _is_plain_name(name):
            raise self.config.error("transformers_weights", "must name a file beside it")
        return (name,) if name else _WEIGHTS

    def _shards(self, index: str) -> list[Path]:
        paths = []
        for name in dict.fromkeys(map(str, self.settings(index).get("weight_map", dict[str, str]()).values())):
            if not _is_plain_name(name) or (path := self.find(name)) is None:
                raise Error(f"{index} names {shortened(name, 80)}, which is not beside it", place=self.name)
            paths.append(path)
        return paths


def _is_plain_name(name: str) -> bool:
    return Path(name).name == name and "\\" not in name
