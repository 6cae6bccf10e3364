"""The model folder: `network.arch`, `weights.safetensors`, `model.json`, `tokens.txt` and a file for each part."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import attrs
import safetensors
import safetensors.torch
import torch

from ...errors import Error, describe
from ...files import StrPath, read_json, read_text, writing_folder
from ...language.architecture import Architecture
from ...language.expansion.usage import variables_after_edit, written_defaults
from ...limits import MAX_SETTINGS_BYTES, MAX_TEXT_BYTES
from ...registry.plugins import Plugins
from ...staging import read_one_save
from ...text import listed, shortened
from ...typed_json import from_json, to_json
from .saved import Saved
from .sources import MANIFEST, MODEL_FILES, NETWORK, PART_FILES, TOKENS, WEIGHTS
from .weights_file import WeightsFile

FORMAT = 3
# A model is written in the first format that can hold its parts, so that as many releases read it as can.
_FORMAT_FOR_PART = {"decoder": 2, "predictor": 3, "joiner": 3}
_EXTRA = "extras."


@attrs.frozen(kw_only=True)
class _NeededPlugin:
    """`provides` has the names of each kind that it gave.

    Those that are `only_qualified` came from it only where the text says so, since the plain name was another's.
    """

    name: str
    distribution: str | None = None
    version: str | None = None
    provides: dict[str, list[str]]
    only_qualified: list[str] = attrs.Factory(list)


@attrs.frozen(kw_only=True)
class _Described:
    """What `model.json` says of one network. `defaults` are those of its `.let` lines when it was saved."""

    variables: Mapping[str, Any]
    defaults: Mapping[str, Any] | None = None
    dialect: str
    input: Sequence[Any] | None = None
    plugins: Sequence[_NeededPlugin]
    settings: dict[str, Any]


@attrs.frozen
class _Version:
    format: int


@attrs.frozen(kw_only=True)
class _Manifest(_Described):
    tokens: bool
    decoder: _Described | None = None
    predictor: _Described | None = None
    joiner: _Described | None = None


@attrs.frozen
class SavedNetwork:
    architecture: Architecture
    weights: dict[str, torch.Tensor]
    settings: dict[str, Any]

    def described(self) -> dict[str, Any]:
        return {
            "variables": dict(self.architecture.variables),
            "defaults": written_defaults(self.architecture.text),
            "dialect": self.architecture.dialect,
            "input": self.architecture.given_input,
            "plugins": list(map(to_json, _plugins_needed(self.architecture))),
            "settings": {key: value for key, value in self.settings.items() if key != "local_paths"},
        }


def write_folder(
    folder: StrPath,
    network: SavedNetwork,
    parts: Mapping[str, SavedNetwork],
    tokens: list[str] | None,
    extras: dict[str, torch.Tensor],
    overwrite: bool,
) -> None:
    if unknown := parts.keys() - PART_FILES.keys():
        raise Error(f"a model has no part {min(unknown)!r}; it may have {listed(PART_FILES)}", place=folder)
    version = max((_FORMAT_FOR_PART[name] for name in parts), default=1)
    manifest = {"format": version, "tokens": tokens is not None, **network.described()}
    tensors = network.weights | {_EXTRA + name: tensor for name, tensor in extras.items()}
    for name, part in parts.items():
        manifest[name] = part.described()
        tensors |= {f"{name}.{key}": tensor for key, tensor in part.weights.items()}
    with writing_folder(folder, overwrite=overwrite) as staging:
        (staging / NETWORK).write_text(network.architecture.text, encoding="utf-8", newline="")
        for name, part in parts.items():
            (staging / PART_FILES[name]).write_text(part.architecture.text, encoding="utf-8", newline="")
        try:
            (staging / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
            # Older releases of safetensors write a broken header for metadata without tensors.
            texts = {NETWORK: network.architecture.text} if tensors else None
            safetensors.torch.save_file(_without_shared_memory(tensors), staging / WEIGHTS, texts)
        except (TypeError, ValueError, safetensors.SafetensorError) as error:
            raise Error(f"cannot write it: {describe(error)}", place=folder) from error
        # safetensors makes its file private, whatever the umask.
        (staging / WEIGHTS).chmod((staging / NETWORK).stat().st_mode)
        if tokens is not None:
            (staging / TOKENS).write_text("".join(f"{token}\n" for token in tokens), encoding="utf-8")


def read_folder(folder: Path, plugins: Plugins, *, before_edits: bool = False) -> Saved:
    """The model of one save, also while another is being written.

    The file of the weights keeps the architecture that they were saved for, which `before_edits` takes.
    """
    with ExitStack() as stack:

        def opened(files: dict[str, Path]) -> tuple[Saved, WeightsFile]:
            stack.close()
            saved, weights = _read_texts(files, plugins), stack.enter_context(closing(WeightsFile(files[WEIGHTS])))
            text = weights.metadata.get(NETWORK) if before_edits else None
            return _read_texts(files, plugins, text) if text else saved, weights

        # An open file stays as it is, so the weights, which take long, are read afterwards.
        saved, weights = read_one_save(folder, MODEL_FILES, opened)
        tensors = weights.read()

    def taken(prefix: str) -> dict[str, torch.Tensor]:
        return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}

    parts: dict[str, Any] = {name: attrs.evolve(part, weights=taken(f"{name}.")) for name, part in saved.parts.items()}
    return attrs.evolve(saved, extras=taken(_EXTRA), weights=tensors, **parts)


def _read_texts(files: dict[str, Path], plugins: Plugins, network_text: str | None = None) -> Saved:
    """All of a model but its tensors."""
    manifest = _read_manifest(files[MANIFEST])

    def network(file: str, described: _Described, text: str | None = None) -> Saved:
        text, variables = text or read_text(files[file], max_bytes=MAX_TEXT_BYTES), described.variables
        return Saved(
            text=text,
            dialect=described.dialect,
            weights={},
            variables=variables
            if described.defaults is None
            else variables_after_edit(variables, described.defaults, text),
            input=None if described.input is None else tuple(described.input),
            settings=described.settings,
            providers=_providers(files[MANIFEST].parent, described, plugins),
        )

    parts: dict[str, Any] = {n: network(file, part) for n, file in PART_FILES.items() if (part := getattr(manifest, n))}
    tokens = read_text(files[TOKENS]).removesuffix("\n").split("\n") if manifest.tokens else None
    return attrs.evolve(network(NETWORK, manifest, network_text), tokens=tokens, **parts)


def _read_manifest(path: Path) -> _Manifest:
    data = read_json(path, max_bytes=MAX_SETTINGS_BYTES)
    if (version := from_json(_Version, data, "it", path).format) > FORMAT:
        raise Error(
            f"the folder has format version {version}, which is newer than this Layerline reads (up to {FORMAT}); "
            "upgrade Layerline",
            place=path,
        )
    if version < 1:
        raise Error(f"there is no format version {version}", place=path)
    return from_json(_Manifest, data, "it", path)


def _plugins_needed(architecture: Architecture) -> list[_NeededPlugin]:
    needed: dict[str, _NeededPlugin] = {}
    # A name written without its plugin comes first, and so does the plugin that it meant.
    for (kind, word), entry in sorted(architecture.providers.items(), key=lambda item: (":" in item[0][1], item[0])):
        plugin = entry.plugin
        record = _NeededPlugin(name=plugin.name, distribution=plugin.distribution, version=plugin.version, provides={})
        record = needed.setdefault(str(plugin), record)
        if entry.name not in (names := record.provides.setdefault(kind, [])):
            names.append(entry.name)
            if ":" in word and (kind, entry.name.casefold()) in architecture.providers:
                record.only_qualified.append(f"{kind}:{entry.name}")
    return list(needed.values())


def _providers(folder: Path, described: _Described, plugins: Plugins) -> dict[tuple[str, str], str]:
    """The plugin that each name came from. Another plugin's layer of the same name must never stand in for it."""
    providers: dict[tuple[str, str], str] = {}
    for needed in described.plugins:
        for kind, word in ((kind, word) for kind, words in needed.provides.items() for word in words):
            if f"{kind}:{word}" not in needed.only_qualified:
                providers.setdefault((kind, word.casefold()), needed.distribution or needed.name)
            entries = plugins.table(kind, described.dialect).get(word.casefold(), [])
            if not any(needed.distribution is None or entry.is_from(needed.distribution) for entry in entries):
                raise _missing_plugin(folder, needed, kind, word, plugins)
    return providers


def _missing_plugin(folder: Path, needed: _NeededPlugin, kind: str, word: str, plugins: Plugins) -> Error:
    package = f" (the package {needed.distribution} {needed.version})" if needed.distribution else ""
    hints = plugins.ask("install_hint", registry=kind, name=word) or ["install it" if package else "register it first"]
    message = f"the model needs {shortened(word)} from the plugin {needed.name}{package}, which is not available"
    return Error(message, place=folder, notes=plugins.problems(), help=hints[0])


def _without_shared_memory(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Copies tensors that share memory, as tied weights and cuDNN's flat ones do: safetensors refuses them."""
    seen, result = set(), {}
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        address = tensor.untyped_storage().data_ptr()
        result[name] = tensor.clone() if address in seen else tensor
        seen.add(address)
    return result
