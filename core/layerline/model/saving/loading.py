"""Model folders and checkpoints to `Model`."""

from collections.abc import Iterable
from pathlib import Path

from ...diagnostics import Diagnostic, Place
from ...errors import ArchitectureError, Error
from ...files import is_model_name
from ...language.expansion.values import variables_from
from ...language.parser import parse_text
from ...registry.plugins import Plugins
from ...text import listed, shortened
from ..building.assembling import assemble
from ..building.builder import WeightsError
from ..model import Model
from .folder import read_folder
from .saved import Importer, Saved
from .sources import MANIFEST, NETWORK, PART_FILES, head_of, importers, is_model_folder

_SIGNATURES = {
    b"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint or a .npz file",
    b"\x80\x02": "a Python pickle, which Layerline never opens",
    b"\x80\x03": "a Python pickle, which Layerline never opens",
    b"\x80\x04": "a Python pickle, which Layerline never opens",
    b"\x80\x05": "a Python pickle, which Layerline never opens",
    b"\x1f\x8b": "compressed with gzip; unpack it first",
    b"\x93NUMPY": "a NumPy array",
    b"\x89HDF": "an HDF5 file",
    b"RIFF": "a sound file",
    b"fLaC": "a sound file",
    b"mmap lm": "a KenLM language model",
    b"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    b"<": "a web page or XML, as a failed download leaves",
}


def read_saved(path: Path, dialect: str | None, language: str | None, plugins: Plugins, before_edits: bool) -> Saved:
    try:
        saved, importer = _read(path, dialect, language, plugins, before_edits)
    except OSError as error:
        raise Error(f"cannot read it: {error.strerror or error}", place=path) from None
    if language and not (importer and importer.has_languages):
        raise Error(f"the model has no choice of languages, so it cannot take {shortened(language)!r}", place=path)
    return saved


def _read(
    path: Path, dialect: str | None, language: str | None, plugins: Plugins, before_edits: bool
) -> tuple[Saved, Importer | None]:
    if is_model_name(path):
        for importer in importers(plugins, language):
            if saved := importer.fetch(path.as_posix(), plugins):
                return saved, importer
    if is_model_folder(path):
        return read_folder(path, plugins, before_edits=before_edits), None
    if path.is_dir():
        for importer in importers(plugins, language):
            if importer.recognises_folder(path):
                return importer.read(path, dialect, plugins), importer
        models = sorted(manifest.parent.name for manifest in path.glob(f"[!.]*/{MANIFEST}"))
        inside = f"; the models in it are {listed(models[:5])}" if models else ""
        raise Error(f"this is not a model folder, since it has no {MANIFEST}{inside}", place=path)
    head = head_of(path)
    for importer in importers(plugins, language):
        if importer.recognises(head):
            return importer.read(path, dialect, plugins), importer
    formats = ", ".join(plugins.registry("importers")) or "none is installed"
    message = f"reading stopped at byte 0: this is no checkpoint of a known format ({formats})"
    raise Error(message, place=path, notes=[f"it seems to be {_guess_format(path, head)}", *plugins.problems()])


def restore(
    saved: Saved, path: Path, dialect: str | None, input: str | Iterable[int | str] | None, plugins: Plugins
) -> Model:
    model = _network(saved, path, NETWORK, dialect, input, plugins)
    model.tokens, model.extras = saved.tokens, saved.extras
    model.parts.update(
        {name: _network(part, path, PART_FILES[name], None, None, plugins) for name, part in saved.parts.items()}
    )
    return model.eval()


def _network(
    saved: Saved, path: Path, file: str, dialect: str | None, input: str | Iterable[int | str] | None, plugins: Plugins
) -> Model:
    is_own_folder = is_model_folder(path)
    architecture = parse_text(
        saved.text,
        name=str(path / file if is_own_folder else path),
        variables=variables_from(None, None, saved.variables),
        dialect=dialect or saved.dialect,
        input=saved.input if input is None else input,
        plugins=plugins,
        prefer=saved.providers,
    )
    try:
        model = assemble(architecture, saved.weights)
    except WeightsError as error:
        advice = f"if {file} was edited, undo that, edit a copy, and give it to core edit" if is_own_folder else None
        if is_own_folder and file == NETWORK:
            advice = f"if {file} was edited, give the folder to core train --init, or both to core edit"
        raise Error(f"the weights do not fit the architecture: {error}", place=path, help=advice) from None
    except ArchitectureError as error:
        if is_own_folder:
            raise
        heading = Diagnostic("error", Place(path), "the checkpoint was read to its end, but its network is not valid")
        raise Error(heading, *error.diagnostics) from None
    model.settings = saved.settings
    return model


def _guess_format(path: Path, head: bytes) -> str:
    if (path.parent / MANIFEST).exists() or (head[8:10] == b'{"' and (path.parent / "config.json").exists()):
        return f"one file of a model folder; give the folder, {path.parent}"
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    if head[8:10] == b'{"':
        return "safetensors weights without their model folder"
    if head and min(head) >= ord("\t"):
        return "text; an architecture has no weights, so it is checked or built, not loaded"
    return "damaged, or of some other format" if head else "empty"
