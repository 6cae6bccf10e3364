"""Convolutions, linear maps, weight norm, PReLU and recurrent layers."""

import itertools

from ..archive import Archive
from ..arrays import Array
from ..lines import Holder, Line, Setting

_RECURRENT: tuple[tuple[str, int, dict[str, Setting]], ...] = (
    ("RNN", 1, {}),
    ("RNN", 1, {"nonlinearity": "tanh"}),
    ("LSTM", 4, {}),
    ("GRU", 3, {}),
)


def linear(archive: Archive) -> Line:
    archive.version("Linear")
    parameters = archive.unary_base()
    inputs, outputs, bias = archive.i32(), archive.i32(), archive.flag()
    weight, *biases = archive.exactly(1 + bias, parameters)
    weights = {"weight": weight.transposed(outputs, inputs)} if weight.size else {}
    return Line("L", {"in": inputs, "out": outputs, "bias": bias}, weights | _bias(biases, outputs))


def convolution(archive: Archive) -> Line:
    version = archive.version("Conv2D", newest=1)
    parameters = archive.unary_base()
    inputs, outputs, kx, ky, sx, sy, px, py = (archive.i32() for _ in range(8))
    dx, dy = (archive.i32(), archive.i32()) if version else (1, 1)
    bias, groups = archive.flag(), archive.i32()
    weight, *biases = archive.exactly(1 + bias, parameters)
    settings: dict[str, Setting] = {"in": inputs, "out": outputs, "bias": bias, "groups": groups}
    if (ky, sy) == (1, 1) and py in (0, -1):
        line = Line("C", settings | {"kernel": kx, "stride": sx, "pad": px, "dilation": dx}, _bias(biases, outputs))
    else:
        windows = {"kx": kx, "ky": ky, "sx": sx, "sy": sy, "px": px, "py": py, "dx": dx, "dy": dy}
        line = Line("C2", settings | windows, _bias(biases, outputs))
    return _with_kernel(line, weight) if weight.size else line


def asymmetric_convolution(archive: Archive) -> Line:
    archive.version("AsymmetricConv1D")
    line = convolution(archive)
    if line.token != "C":
        raise archive.damaged("an asymmetric convolution has a window on axis 1")
    return Line("AC", {**line.settings, "future": archive.f32()}, line.weights)


def weight_norm(archive: Archive) -> Line:
    archive.version("WeightNorm")
    parameters = archive.module_base()
    wrapped, axis = archive.module(), archive.i32()
    archive.many(archive.i32)
    if wrapped.token not in ("L", "C", "C2", "AC"):
        raise archive.refusal(f"the weight norm is around {wrapped.token or 'a Sequential'}, not a convolution or L")
    if axis != (0 if wrapped.token == "L" else 3):
        raise archive.refusal(f"the weight norm has the setting axis={axis}, and WN has one length for each output")
    inputs, outputs, bias = (wrapped.number(name) for name in ("in", "out", "bias"))
    direction, lengths, *biases = archive.exactly(2 + bias, parameters)
    if wrapped.token == "L":
        weights = {"weight_v": direction.transposed(outputs, inputs), "weight_g": lengths.shaped(outputs, 1)}
    else:
        wrapped = _with_kernel(wrapped, direction)
        weights = {"weight_v": direction, "weight_g": lengths.shaped(outputs, 1, 1, 1)}
    return Holder("WN", {"axis": axis}, weights | _bias(biases, outputs), (wrapped,))


def prelu(archive: Archive) -> Line:
    archive.version("PReLU")
    (slopes,) = archive.exactly(1, archive.unary_base())
    return Line("PR", {"count": slopes.size}, {"weight": slopes.shaped(slopes.size)})


def recurrent(archive: Archive) -> Line:
    archive.version("RNN")
    (flat,) = archive.exactly(1, archive.module_base())
    inputs, hidden, layers = archive.i32(), archive.i32(), archive.i32()
    token, gates, named = archive.choice("recurrent mode", _RECURRENT)
    bidirectional, dropout = archive.flag(), archive.f32()
    if not (inputs > 0 and hidden > 0 and 0 < layers <= 256):
        raise archive.damaged(f"a recurrent layer has {inputs} inputs, {hidden} outputs and {layers} layers")

    directions = ("", "_reverse")[: 1 + bidirectional]
    weights, start = {}, 0
    for kind, layer, direction, source in itertools.product(("weight", "bias"), range(layers), directions, "ih"):
        columns = hidden if source == "h" else hidden * len(directions) if layer else inputs
        shape = (gates * hidden, columns) if kind == "weight" else (gates * hidden,)
        part = weights[f"rnn.{kind}_{source}h_l{layer}{direction}"] = flat.part(start, *shape)
        start += part.size
    flat.shaped(start)
    settings = {"in": inputs, "hidden": hidden, "layers": layers, "bidirectional": bidirectional, "dropout": dropout}
    return Line(token, {**settings, **named}, weights)


def _bias(biases: list[Array], outputs: int) -> dict[str, Array]:
    return {"bias": biases[0].shaped(outputs)} if biases and biases[0].size else {}


def _with_kernel(line: Line, kernel: Array) -> Line:
    """The line with its weights. `in` comes from the kernel, since the VoxPopuli recipe stores it divided by groups."""
    per_group, stored = kernel.shape[1], line.number("in")
    inputs = per_group * line.number("groups") if stored == per_group else stored
    return Line(line.token, {**line.settings, "in": inputs}, {**line.weights, "weight": kernel})
