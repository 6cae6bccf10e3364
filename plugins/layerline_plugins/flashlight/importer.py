"""A Flashlight checkpoint as a whole: which kind of file it is, and what follows what."""

import re
from pathlib import Path
from typing import BinaryIO

import attrs

from layerline import Error, Importer, Plugins, Saved
from layerline.text import printable, shortened

from .archive import Archive
from .arrays import tensor_of
from .classes.containers import lines_in, weights_of
from .cursor import Refusal
from .flags.local_paths import as_model_settings, shareable
from .flags.translating.speech_settings import translated
from .lines import Line
from .runs import Criterion, read_criterion, read_flags
from .runtime import is_of_runtime
from .speech_shapes import with_speech_shapes
from .writing import text_of

_DEFAULT_DIALECT = "flashlight"
_POINTERS = (b"\x01\x00\x00\x80", b"\x00\x00\x00\x40\x01\x00\x00\x80")
_VERSION = re.compile(rb"[\x03-\x20]\x00{7}\d+\.\d")
_COPIES_ALLOWED = 2**26


@attrs.define
class _Contents:
    """What has been read so far."""

    kind: str = "checkpoint"
    network: Line | None = None
    flags: dict[str, str] | None = None
    criterion: Criterion | None = None


class FlashlightImporter(Importer):
    """Reads a bare network, a language model or a training run."""

    def recognises(self, head: bytes) -> bool:
        return (head.startswith(_POINTERS) or bool(_VERSION.match(head))) and not is_of_runtime(head)

    def files(self, path: Path) -> dict[str, Path]:
        return {"checkpoint": path}

    def read(self, path: Path, dialect: str | None, plugins: Plugins) -> Saved:
        with path.open("rb") as file:
            archive, contents, lines = _read_either_form(file, path, dialect, plugins)
            try:
                saved = _as_saved(archive, lines, contents, file, plugins)
            except Refusal as refusal:
                raise _error_with_position(refusal, path, archive, contents) from refusal.__cause__
        return saved if contents.flags is None else with_speech_shapes(saved, lines, plugins)


def _read_either_form(
    file: BinaryIO, path: Path, dialect: str | None, plugins: Plugins
) -> tuple[Archive, _Contents, tuple[Line, ...]]:
    """Nothing marks a file of 0.4, so both forms are tried. If both fail, the reading that came further says why."""
    failures = []
    for has_shapes in False, True:
        archive, contents = Archive(file, plugins, dialect, has_shapes), _Contents()
        try:
            return archive, contents, lines_in(_read_contents(archive, contents))
        except Refusal as refusal:
            failures.append((sum(map(bool, archive._objects.values())), refusal, archive, contents))
    _, furthest, archive, contents = max(failures, key=lambda failure: failure[0])
    raise _error_with_position(furthest, path, archive, contents) from furthest.__cause__


def _read_contents(archive: Archive, contents: _Contents) -> Line:
    if archive._next_is(_POINTERS):
        contents.kind = "network"
    else:
        version = archive.string()
        if version != "0.1":
            archive.note(f"the file has the version {shortened(version)}, and was read as 0.1, the only one known")
        contents.kind = "language model" if archive._next_is(_POINTERS) else "training run"
    if contents.kind == "training run":
        contents.flags = read_flags(archive)
    contents.network = archive._module(archive._class_name("Sequential"))
    if contents.flags is not None:
        contents.criterion = read_criterion(archive, contents.flags)
        archive._inside.clear()
    elif archive._bytes_left and not (archive._bytes_left == 4 and archive._next_is((bytes(4),))):
        archive.note(
            f"the {archive._bytes_left:,} bytes after the network, such as a criterion or optimiser, were left out"
        )
    return contents.network


def _as_saved(
    archive: Archive, lines: tuple[Line, ...], contents: _Contents, file: BinaryIO, plugins: Plugins
) -> Saved:
    dialect = archive.dialect or _DEFAULT_DIALECT
    text = text_of(lines, plugins.registry("layers", plugins.dialect(dialect)))
    arrays = weights_of(lines, "layers.")
    stored = min(archive._size // 2, sum({array._offset: array.size for array in arrays.values()}.values()))
    copied = sum(array.size for array in arrays.values()) - stored
    if copied > stored + _COPIES_ALLOWED:
        raise Refusal(f"its layers share {stored:,} weights so often that {copied:,} more would have to be copied")
    if copied:
        archive.note("some layers share their weights; each now has a copy, which further training will set apart")
    criterion = contents.criterion or Criterion({})
    return Saved(
        text=text,
        dialect=dialect,
        weights={name: tensor_of(array, file) for name, array in arrays.items()},
        settings={} if contents.flags is None else _settings_of_run(contents.flags, criterion),
        extras={name: tensor_of(array, file) for name, array in criterion.extras.items()},
        decoder=criterion.decoder.as_saved(file, plugins) if criterion.decoder else None,
        notes=tuple(map(printable, archive._notes)),
    )


def _settings_of_run(flags: dict[str, str], criterion: Criterion) -> dict[str, object]:
    typed = translated(shareable(flags), criterion.settings["name"])
    return {**as_model_settings(flags), "criterion": criterion.settings, **typed}


def _error_with_position(refusal: Refusal, path: Path, archive: Archive, contents: _Contents) -> Error:
    place = f"reading stopped at byte {archive._last:,} of {archive._size:,}"
    inside = f", in {' > '.join(archive._inside[-4:])}" if archive._inside else ""
    seems = f"it seems to be a Flashlight {contents.kind}; {place}{inside}"
    fault = refusal.diagnostic
    return Error(fault.message, place=path, notes=(seems, *fault.notes), help=fault.help)
