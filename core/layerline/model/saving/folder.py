"""The model folder: `network.arch`, `weights.safetensors`, `model.json`, `tokens.txt` and `decoder.arch`."""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from types import NoneType
from typing import Any

import attrs
import safetensors
import safetensors.torch
import torch

from ...diagnostics import Place
from ...errors import Error, describe
from ...files import StrPath, read_text, writing_folder
from ...language.architecture import Architecture
from ...language.expansion.usage import variables_after_edit, written_defaults
from ...limits import MAX_TEXT_BYTES
from ...registry.plugins import Plugins
from ...staging import read_one_save
from ...text import shortened
from .saved import Saved
from .sources import DECODER, MANIFEST, MODEL_FILES, NETWORK, TOKENS, WEIGHTS
from .weights_file import WeightsFile

FORMAT = 2
# A model without a decoder is written in the first format, which every release reads.
_FORMAT_WITHOUT_DECODER = 1
_EXTRA, _OF_DECODER = "extras.", "decoder."
# The names that a plugin provides only where the text says so, since the plain name is another's.
_QUALIFIED = "only_qualified"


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
            "plugins": _plugins_needed(self.architecture),
            "settings": {key: value for key, value in self.settings.items() if key != "local_paths"},
        }


def write_folder(
    folder: StrPath,
    network: SavedNetwork,
    decoder: SavedNetwork | None,
    tokens: list[str] | None,
    extras: dict[str, torch.Tensor],
    overwrite: bool,
) -> None:
    manifest = {"format": _FORMAT_WITHOUT_DECODER, "tokens": tokens is not None, **network.described()}
    tensors = network.weights | {_EXTRA + name: tensor for name, tensor in extras.items()}
    if decoder:
        manifest |= {"format": FORMAT, "decoder": decoder.described()}
        tensors |= {_OF_DECODER + name: tensor for name, tensor in decoder.weights.items()}
    with writing_folder(folder, overwrite=overwrite) as staging:
        (staging / NETWORK).write_text(network.architecture.text, encoding="utf-8", newline="")
        if decoder:
            (staging / DECODER).write_text(decoder.architecture.text, encoding="utf-8", newline="")
        try:
            (staging / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
            safetensors.torch.save_file(_without_shared_memory(tensors), staging / WEIGHTS)
        except (TypeError, ValueError, safetensors.SafetensorError) as error:
            raise Error(f"cannot write it: {describe(error)}", place=folder) from error
        # safetensors makes its file private, whatever the umask.
        (staging / WEIGHTS).chmod((staging / NETWORK).stat().st_mode)
        if tokens is not None:
            (staging / TOKENS).write_text("".join(f"{token}\n" for token in tokens), encoding="utf-8")


def read_folder(folder: Path, plugins: Plugins) -> Saved:
    """The model of one save, also while another is being written."""
    with ExitStack() as stack:

        def opened(files: dict[str, Path]) -> tuple[Saved, WeightsFile]:
            stack.close()
            return _read_texts(files, plugins), stack.enter_context(closing(WeightsFile(files[WEIGHTS])))

        # An open file stays as it is, so the weights, which take long, are read afterwards.
        saved, weights = read_one_save(folder, MODEL_FILES, opened)
        tensors = weights.read()

    def taken(prefix: str) -> dict[str, torch.Tensor]:
        return {name.removeprefix(prefix): tensors.pop(name) for name in list(tensors) if name.startswith(prefix)}

    return attrs.evolve(
        saved,
        extras=taken(_EXTRA),
        decoder=saved.decoder and attrs.evolve(saved.decoder, weights=taken(_OF_DECODER)),
        weights=tensors,
    )


def _read_texts(files: dict[str, Path], plugins: Plugins) -> Saved:
    """All of a model but its tensors."""
    manifest = _Manifest(files[MANIFEST])
    of_decoder = manifest.get("decoder", dict, NoneType)
    return attrs.evolve(
        _read_network(files[NETWORK], manifest, None, plugins),
        decoder=None if of_decoder is None else _read_network(files[DECODER], manifest, of_decoder, plugins),
        tokens=read_text(files[TOKENS]).removesuffix("\n").split("\n") if manifest.get("tokens", bool) else None,
    )


def _read_network(path: Path, manifest: "_Manifest", within: object, plugins: Plugins) -> Saved:
    """A network without its weights. `within` is the part of the manifest that describes it."""
    providers, declared = _providers(manifest, within, plugins), manifest.get("input", list, NoneType, within=within)
    text, variables = read_text(path, max_bytes=MAX_TEXT_BYTES), manifest.get("variables", dict, within=within)
    if (defaults := manifest.get("defaults", dict, NoneType, within=within)) is not None:
        variables = variables_after_edit(variables, defaults, text)
    return Saved(
        text=text,
        dialect=manifest.get("dialect", str, within=within),
        weights={},
        variables=variables,
        input=None if declared is None else tuple(declared),
        settings=manifest.get("settings", dict, within=within),
        providers=providers,
    )


class _Manifest:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._fields = json.loads(read_text(path, max_bytes=MAX_TEXT_BYTES))
        except (ValueError, RecursionError) as error:
            raise Error(f"this is not JSON: {error}", place=Place(path, getattr(error, "lineno", 1))) from None
        version = self.get("format", int)
        if version > FORMAT:
            raise Error(
                f"the folder has format version {version}, which is newer than this Layerline reads (up to {FORMAT}); "
                "upgrade Layerline",
                place=path,
            )
        if version < 1:
            raise Error(f"there is no format version {version}", place=path)

    def get(self, key: str, *kinds: type, within: object = None) -> Any:
        fields = self._fields if within is None else within
        if not isinstance(fields, dict) or type(fields.get(key)) not in kinds:
            raise Error(f'"{key}" is missing, or is not of the type {kinds[0].__name__}', place=self.path)
        return fields.get(key)


def _plugins_needed(architecture: Architecture) -> list[dict[str, Any]]:
    needed: dict[str, dict[str, Any]] = {}
    # A name written without its plugin comes first, and so does the plugin that it meant.
    for (kind, word), entry in sorted(architecture.providers.items(), key=lambda item: (":" in item[0][1], item[0])):
        plugin = entry.plugin
        record: dict[str, Any] = {
            "name": plugin.name,
            "distribution": plugin.distribution,
            "version": plugin.version,
            "provides": {},
        }
        record = needed.setdefault(str(plugin), record)
        names = record["provides"].setdefault(kind, [])
        if entry.name not in names:
            names.append(entry.name)
            if ":" in word and (kind, entry.name.casefold()) in architecture.providers:
                record.setdefault(_QUALIFIED, []).append(f"{kind}:{entry.name}")
    return list(needed.values())


def _providers(manifest: _Manifest, within: object, plugins: Plugins) -> dict[tuple[str, str], str]:
    """The plugin that each name came from. Another plugin's layer of the same name must never stand in for it."""
    providers: dict[tuple[str, str], str] = {}
    for needed in manifest.get("plugins", list, within=within):
        name = manifest.get("name", str, within=needed or {})
        distribution = manifest.get("distribution", str, NoneType, within=needed)
        provides = manifest.get("provides", dict, within=needed)
        for kind in provides:
            for word in map(str, manifest.get(kind, list, within=provides)):
                if f"{kind}:{word}" not in (manifest.get(_QUALIFIED, list, NoneType, within=needed) or ()):
                    providers.setdefault((kind, word.casefold()), distribution or name)
                entries = plugins.table(kind, manifest.get("dialect", str, within=within)).get(word.casefold(), [])
                if not any(distribution is None or entry.plugin.is_named(distribution) for entry in entries):
                    raise _missing_plugin(manifest.path.parent, needed, kind, word, plugins)
    return providers


def _missing_plugin(folder: Path, needed: dict[str, Any], kind: str, word: str, plugins: Plugins) -> Error:
    package = f" (the package {needed['distribution']} {needed.get('version')})" if needed.get("distribution") else ""
    hints = plugins.ask("install_hint", registry=kind, name=word) or ["install it" if package else "register it first"]
    provider = f"the plugin {needed['name']}{package}"
    message = f"the model needs {shortened(word)} from {provider}, which is not available"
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
