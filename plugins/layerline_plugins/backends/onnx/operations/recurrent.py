"""One direction of one recurrent layer, as ONNX's own RNN, GRU or LSTM."""

import onnx
import torch

from ..builder import Builder, Operand, array_of
from ..values import Value
from .products import linear
from .table import operation

# For each kind: the node, where each of its gates is in PyTorch's weights, and its attributes.
_KINDS: dict[str, tuple[str, list[int], dict[str, object]]] = {
    "tanh": ("RNN", [0], {"activations": ["Tanh"]}),
    "relu": ("RNN", [0], {"activations": ["Relu"]}),
    "gru": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "lstm": ("LSTM", [0, 3, 1, 2], {}),
}
_PROJECTED_STEP = """
step (float[B, P] h, float[B, H] c, float[B, G] x) => (float[B, P] h_next, float[B, H] c_next, float[B, P] y) {
    gates = Gemm<transB = 1>(h, w_hh, x)
    i, f, g, o = Split<axis = 1, num_outputs = 4>(gates)
    i_open = Sigmoid(i)
    f_open = Sigmoid(f)
    o_open = Sigmoid(o)
    candidate = Tanh(g)
    kept = Mul(f_open, c)
    added = Mul(i_open, candidate)
    c_next = Add(kept, added)
    squashed = Tanh(c_next)
    shown = Mul(o_open, squashed)
    h_next = Gemm<transB = 1>(shown, w_hr)
    y = Identity(h_next)
}
"""


@operation("layerline.recurrent.default")
def recurrent(
    g: Builder,
    x: Operand,
    h: Operand,
    c: Operand,
    w_ih: torch.Tensor,
    w_hh: torch.Tensor,
    b_ih: torch.Tensor | None,
    b_hh: Operand,
    w_hr: torch.Tensor | None,
    kind: str,
    reverse: bool,
) -> list[Value]:
    if w_hr is not None:
        return _projected(g, linear(g, x, w_ih, None if b_ih is None else b_ih + b_hh), h, c, w_hh, w_hr, reverse)
    op, gates, attributes = _KINDS[kind]
    hidden, states = w_hh.shape[1], [g.value(state) for state in ((h, c) if kind == "lstm" else (h,))]

    def stacked(*weights: torch.Tensor) -> str:
        reordered = [weight.unflatten(0, (-1, hidden))[gates].flatten(0, 1) for weight in weights]
        return g.tensor(torch.cat(reordered)[None], torch.float32)

    inputs = [g.tensor(x, torch.float32), stacked(w_ih), stacked(w_hh)]
    inputs += ["" if b_ih is None or b_hh is None else stacked(b_ih, b_hh), ""]
    inputs += [g.tensor(g.reshaped(state, (1, *state.shape)), torch.float32) for state in states]
    direction = "reverse" if reverse else "forward"
    y, *last = g.graph.add_many(op, 1 + len(states), *inputs, hidden_size=hidden, direction=direction, **attributes)
    time, rows = x.shape[:2]
    outputs = g.reshaped(g.wrap(y, (time, 1, rows, hidden), torch.float32), (time, rows, hidden))
    finals = [g.reshaped(g.wrap(name, (1, rows, hidden), torch.float32), (rows, hidden)) for name in last]
    return [outputs, finals[0], finals[-1]]


def _projected(
    g: Builder, gates: Value, h: Operand, c: Operand, w_hh: torch.Tensor, w_hr: torch.Tensor, reverse: bool
) -> list[Value]:
    """ONNX's LSTM has no projection, so this one is a scan. `gates` is the input's share of them."""
    step = onnx.parser.parse_graph(_PROJECTED_STEP)
    for name, weight in (("w_hh", w_hh), ("w_hr", w_hr)):
        step.initializer.append(onnx.numpy_helper.from_array(array_of(weight.float()), name))
    directions = {f"scan_{side}_directions": [int(reverse)] for side in ("input", "output")}
    inputs = (g.tensor(own, torch.float32) for own in (h, c, gates))
    *states, y = g.graph.add_many("Scan", 3, *inputs, body=step, num_scan_inputs=1, **directions)
    shapes = (gates.shape[0], *h.shape), tuple(h.shape), tuple(c.shape)
    return [g.wrap(name, shape, torch.float32) for name, shape in zip((y, *states), shapes, strict=True)]
