"""The importers, and the files that a saved model is read from."""

from collections.abc import Iterator
from pathlib import Path

from ...files import is_model_name
from ...registry.plugins import Plugins
from ...staging import current_files
from .saved import PARTS, Importer

NETWORK, WEIGHTS, MANIFEST, TOKENS = "network.arch", "weights.safetensors", "model.json", "tokens.txt"
PART_FILES = {name: f"{name}.arch" for name in PARTS}
MODEL_FILES = (NETWORK, WEIGHTS, MANIFEST, TOKENS, *PART_FILES.values())

_HEAD_BYTES = 4096


def importers(plugins: Plugins, language: str | None = None) -> Iterator[Importer]:
    for entry in plugins.registry("importers").entries():
        importer = entry.load()()
        importer.language = language
        yield importer


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def is_model_folder(path: Path) -> bool:
    return bool(current_files(path, [MANIFEST]))


def files_of(path: Path, plugins: Plugins) -> dict[str, Path] | None:
    """Each file whose content decides the model, by its role, or None if its importer does not tell."""
    if is_model_name(path):
        return next(
            (own for one in importers(plugins) if (own := one.fetched_files(path.as_posix())) is not None), None
        )
    if is_model_folder(path):
        return current_files(path, MODEL_FILES)
    if path.is_dir():
        return next((one.files(path) for one in importers(plugins) if one.recognises_folder(path)), None)
    if not path.is_file():
        return None
    head = head_of(path)
    return next((one.files(path) for one in importers(plugins) if one.recognises(head)), None)
