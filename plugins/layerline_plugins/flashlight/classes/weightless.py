"""Activations, dropout, pooling, and the classes that only move values."""

from collections.abc import Callable

from ..archive import Archive
from ..lines import Line, Setting


def _plain(name: str, token: str, /, **settings: Callable[[Archive], Setting]) -> Callable[[Archive], Line]:
    """The importer of a `UnaryModule` without parameters, whose fields are these settings in order."""

    def read(archive: Archive) -> Line:
        archive.version(name)
        archive.exactly(0, archive.unary_base())
        return Line(token, {setting: field(archive) for setting, field in settings.items()})

    return read


def _pairs(archive: Archive) -> tuple[int, ...]:
    pairs = archive.many(lambda: (archive.i32(), archive.i32())) or [(0, 0)]
    while len(pairs) > 1 and pairs[-1] == (0, 0):
        pairs.pop()
    return tuple(size for pair in pairs for size in pair)


relu = _plain("ReLU", "R")
relu6 = _plain("ReLU6", "R6")
log = _plain("Log", "LG")
tanh = _plain("Tanh", "T")
hard_tanh = _plain("HardTanh", "HT")
sigmoid = _plain("Sigmoid", "ACT", name=lambda _: "sigmoid")
elu = _plain("ELU", "ELU", alpha=Archive.f64)
swish = _plain("Swish", "SH", beta=Archive.f64)
dropout = _plain("Dropout", "DO", p=Archive.f64)
gated_linear_unit = _plain("GatedLinearUnit", "GLU", axis=Archive.i32)
log_softmax = _plain("LogSoftmax", "LSM", axis=Archive.i32)
padding = _plain("Padding", "PD", pads=_pairs, value=Archive.f64)
_pool_windows = _plain("Pool2D", "M", **dict.fromkeys(("wx", "wy", "sx", "sy", "px", "py"), Archive.i32))


def view(archive: Archive) -> Line:
    archive.version("View")
    archive.exactly(0, archive.unary_base())
    return Line("V", {f"d{axis}": size for axis, size in enumerate(archive.sizes())})


def reorder(archive: Archive) -> Line:
    archive.version("Reorder")
    archive.exactly(0, archive.unary_base())
    order = archive.sizes((0, 1, 2, 3)) if archive.has_shapes else [archive.i32() for _ in range(4)]
    return Line("RO", {f"a{axis}": source for axis, source in enumerate(order)})


def pool(archive: Archive) -> Line:
    windows = _pool_windows(archive).settings
    token = archive.choice("pooling mode", ("M", "A", None))
    if token is None:
        raise archive.refusal(
            "the pooling mode is AVG_EXCLUDE_PADDING, and the average of an A line counts the padding"
        )
    return Line(token, windows)


def precision_cast(archive: Archive) -> Line:
    archive.version("PrecisionCast")
    archive.exactly(0, archive.module_base())
    return Line("PC", {"type": archive.element_type()})
