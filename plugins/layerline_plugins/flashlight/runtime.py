"""The files of wav2letter's streaming runtime: `acoustic_model.bin`, and those beside it."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from layerline import Error, Importer, Plugins, Saved

from ..speech.spelling.tokens import read_tokens
from .archive import MAX_NESTING, Archive, last_part
from .arrays import Array, tensor_of
from .classes.containers import weights_of
from .cursor import Refusal
from .lines import Holder, Line
from .writing import text_of

if TYPE_CHECKING:
    import torch

MODEL, FEATURES, TOKENS, TRANSITIONS = "acoustic_model.bin", "feature_extractor.bin", "tokens.txt", "transitions.bin"
# The runtime's norms have no epsilon. This one changes nothing but a constant frame, which would have no value.
_EPSILON = 1e-12
_F32 = 1


def is_of_runtime(head: bytes) -> bool:
    return b"w2l::streaming::" in head[:64]


@attrs.frozen
class _Module:
    kind: str
    fields: tuple[Any, ...]


class RuntimeImporter(Importer):
    def recognises(self, head: bytes) -> bool:
        return is_of_runtime(head)

    def recognises_folder(self, folder: Path) -> bool:
        return (folder / MODEL).is_file()

    def files(self, path: Path) -> dict[str, Path]:
        path = path / MODEL if path.is_dir() else path
        beside = {name: path.with_name(name) for name in (FEATURES, TOKENS, TRANSITIONS)}
        return {MODEL: path} | {name: own for name, own in beside.items() if own.is_file()}

    def read(self, path: Path, dialect: str | None, plugins: Plugins) -> Saved:
        path = path / MODEL if path.is_dir() else path
        tokens, settings = _tokens_and_flags(path.parent, plugins)
        with _opened(path, plugins) as archive:
            modules = _modules(archive, "Sequential")
            if any(own.kind == "LogMelFeature" for own in modules):
                raise Error(f"this holds the runtime's features; give {MODEL}, or their folder", place=path)
            nfeat = next((own.fields[0] for own in modules if own.kind in ("LayerNorm", "L", "C")), 1)
            layout = _Layout(nfeat)
            lines = [*layout.lines_of(modules), *layout.as_frames(), _axes("RO", 0, 1, 3, 2)]
            weights = {name: tensor_of(own, archive._file) for name, own in weights_of(lines, "layers.").items()}
            text = text_of(lines, plugins.registry("layers"))
        extras = {}
        if settings.get("criterion") == {"name": "asg"}:
            with _opened(path.with_name(TRANSITIONS), plugins) as archive:
                flat = _values(archive, "f32")
                extras["transitions"] = tensor_of(flat.shaped(layout.size**2), archive._file).view(layout.size, -1)
        return Saved(
            text=text,
            dialect="flashlight",
            weights=weights,
            variables={"NFEAT": nfeat, "NLABEL": layout.size},
            settings=settings,
            tokens=tokens,
            extras=extras,
            notes=() if settings else (f"there is no {FEATURES} beside it, so the model cannot take audio",),
        )


@contextmanager
def _opened(path: Path, plugins: Plugins) -> Iterator[Archive]:
    with path.open("rb") as file:
        archive = Archive(file, plugins, None)
        try:
            yield archive
        except Refusal as refusal:
            place = f"reading stopped at byte {archive._last:,} of {archive._size:,}"
            note = f"it seems to be a file of wav2letter's streaming runtime; {place}"
            raise Error(refusal.diagnostic.message, place=path, notes=[note]) from None


def _tokens_and_flags(folder: Path, plugins: Plugins) -> tuple[list[str] | None, dict[str, Any]]:
    """The tokens without the classes that the converter added, and the settings as a training run would have them."""
    tokens = read_tokens(folder / TOKENS) if (folder / TOKENS).is_file() else None
    if not (folder / FEATURES).is_file():
        return tokens, {}
    with _opened(folder / FEATURES, plugins) as archive:
        modules = _modules(archive, "Sequential")
        if [own.kind for own in modules] != ["LogMelFeature", "LocalNorm"] or not modules[1].fields[1]:
            raise archive.refusal("the features must be log mel filters, and then their local normalisation")
    names = "filterbanks", "framesizems", "framestridems", "samplerate", "localnrmlleftctx", "localnrmlrightctx"
    flags = dict(zip(names, map(str, (*modules[0].fields, *modules[1].fields[1:])), strict=True))
    criterion = "asg" if (folder / TRANSITIONS).is_file() else "ctc"
    if tokens:
        tokens = tokens[:-1] if criterion == "ctc" and tokens[-1] == "#" else tokens
        last = int(tokens[-1]) if re.fullmatch("[1-4]", tokens[-1]) and "0" not in tokens else 0
        repeats = last if tokens[len(tokens) - last :] == [str(n + 1) for n in range(last)] else 0
        tokens, flags["replabel"] = tokens[: len(tokens) - repeats], str(repeats)
        if "|" not in tokens and any(token.startswith("_") for token in tokens):
            flags |= {"wordseparator": "_", "usewordpiece": "true"}
    return tokens, {"flags": flags, "criterion": {"name": criterion}}


def _modules(archive: Archive, declared: str | None = None, depth: int = 0) -> list[_Module]:
    """What a pointer leads to, with each sequence as its children."""
    kind = last_part(archive._class_name(declared))
    if depth > MAX_NESTING:
        raise archive.refusal(f"modules are nested deeper than the limit of {MAX_NESTING}")

    def read() -> list[_Module]:
        archive._count_modules(1, 0)
        if kind in ("Sequential", "TDSBlock"):
            children = archive.many(lambda: _modules(archive, None, depth + 1))
            for _ in range(2 if kind == "TDSBlock" else 0):
                _expect_floats(archive)
            return [own for child in children for own in child]
        if kind == "Residual":
            branch = _modules(archive, None, depth + 1)
            _expect_floats(archive)
            archive.exactly(0, _modules(archive, "Identity", depth + 1), "layer")
            return [_Module(kind, tuple(branch))]
        if kind not in _LEAVES:
            raise archive.refusal(f"the class {kind} is not one of the runtime's")
        return _LEAVES[kind](archive)

    return archive._shared_object(kind, read)


def _expect_floats(archive: Archive) -> None:
    if (kind := archive.u32()) != _F32:
        raise archive.refusal(f"the data type is {kind}, and only {_F32}, for floats, is known")


def _values(archive: Archive, type: str, item_bytes: int | None = None) -> Array:
    """A list of numbers, or with `item_bytes` 1 a string of their bytes."""
    width = int(type[1:]) // 8
    length = archive.i64() * (item_bytes or width)
    if not 0 <= length <= archive._bytes_left:
        raise archive._too_short(f"an array of {length:,} bytes")
    return Array((length // width,), type, archive._file.seek(length, 1) - length)


def _bias_and_matrix(archive: Archive, rows: int, columns: int) -> tuple[Array, Array]:
    def bias() -> Array:
        _expect_floats(archive)
        values, offset, _, _ = _values(archive, "f32", 1), archive.u32(), archive.u32(), archive.string()
        return values.part(offset // 4, columns)

    found = archive._shared_object("bias", bias)
    if (stored := [archive.i32() for _ in range(8)][:2]) != [rows, columns]:
        raise archive.damaged(f"the settings call for a matrix of {[rows, columns]}, and it is {stored}")
    return found, _values(archive, "f16").part(0, rows, columns)


def _linear(archive: Archive) -> list[_Module]:
    inputs, outputs = archive.u32(), archive.u32()
    bias, matrix = _bias_and_matrix(archive, inputs, outputs)
    weights = {"weight": matrix.transposed(outputs, inputs), "bias": bias}
    return [_Module("L", (inputs, Line("L", {"in": inputs, "out": outputs}, weights)))]


def _convolution(archive: Archive) -> list[_Module]:
    width, inputs, outputs, kernel, stride, right, left = (archive.u32() for _ in range(7))
    if not width or inputs % width or outputs % width:
        raise archive.damaged(f"a convolution has {width} groups of {inputs} inputs and {outputs} outputs")
    bias, matrix = _bias_and_matrix(archive, kernel * inputs // width, outputs // width)

    def as_kernel(rows: "torch.Tensor") -> "torch.Tensor":
        return rows.view(kernel, 1, inputs // width, outputs // width).permute(3, 2, 1, 0)

    settings = {"in": inputs // width, "out": outputs // width, "kernel": kernel, "stride": stride}
    line = Line("C", settings, {"weight": matrix.changed(as_kernel), "bias": bias})
    return [_Module("C", (inputs, width, Line("PD", {"pads": (left, right), "value": 0}), line))]


def _layer_norm(archive: Archive) -> list[_Module]:
    size, start = archive.i32(), archive._file.tell()
    archive._take(8)
    return [_Module("LayerNorm", (size, Array((1,), "f32", start), Array((1,), "f32", start + 4)))]


def _relu(archive: Archive) -> list[_Module]:
    _expect_floats(archive)
    return [_Module("Relu", ())]


_LEAVES: dict[str, Callable[[Archive], list[_Module]]] = {
    "Identity": lambda archive: [],
    "Relu": _relu,
    "LayerNorm": _layer_norm,
    "LinearFbGemm": _linear,
    "Conv1dFbGemm": _convolution,
    "LogMelFeature": lambda archive: [_Module("LogMelFeature", tuple(archive.i32() for _ in range(4)))],
    "LocalNorm": lambda archive: [_Module("LocalNorm", tuple(archive.i32() for _ in range(3)))],
}


def _axes(token: str, *values: int) -> Line:
    return Line(token, {f"{'d' if token == 'V' else 'a'}{axis}": value for axis, value in enumerate(values)})


class _Layout:
    """Writes lines, and those that arrange a frame of `size` values for them.

    With a `width`, the tensor is (time, width, channels, batch). Without, it is (size, time, 1, batch).
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.width: int | None = size

    def lines_of(self, modules: list[_Module] | tuple[_Module, ...]) -> Iterator[Line]:
        for module in modules:
            if module.kind == "Residual":
                width = self.width
                lines = (*self.lines_of(module.fields), *(self.as_rows(width) if width else self.as_frames()))
                skip = Line("SKIP", {"a": 0, "b": len(lines) + 1})
                yield Holder("RES", {"layers": len(lines), "skips": 1}, weights_of(lines), (*lines, skip))
            elif module.kind == "C":
                _, width, padding, line = module.fields
                yield from (*self.as_rows(width), padding, line)
                self.size = width * line.number("out")
            elif module.kind == "L":
                yield from (*self.as_frames(), module.fields[1])
                self.size = module.fields[1].number("out")
            elif module.kind == "LayerNorm":
                weights = dict(zip(("weight", "bias"), module.fields[1:], strict=True))
                yield Line("LN", {"axes": (1, 2) if self.width else (0,), "epsilon": _EPSILON}, weights)
            elif module.kind == "Relu":
                yield Line("R")
            else:
                raise Refusal(f"the class {module.kind} does not belong in a network")

    def as_frames(self) -> list[Line]:
        lines = [_axes("RO", 2, 1, 0, 3), _axes("V", self.size, -1, 1, 0)] if self.width else []
        self.width = None
        return lines

    def as_rows(self, width: int) -> list[Line]:
        if width == self.width:
            return []
        lines = [*self.as_frames(), _axes("V", self.size // width, width, -1, 0), _axes("RO", 2, 1, 0, 3)]
        self.width = width
        return lines
