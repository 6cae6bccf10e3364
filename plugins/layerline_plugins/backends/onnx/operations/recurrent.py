"""One direction of one recurrent layer, as ONNX's own RNN, GRU or LSTM."""

import torch

from ..builder import Builder, Operand
from ..graph import Unsupported
from ..values import Value
from .table import operation

# For each kind: the node, where each of its gates is in PyTorch's weights, and its attributes.
_KINDS: dict[str, tuple[str, list[int], dict[str, object]]] = {
    "tanh": ("RNN", [0], {"activations": ["Tanh"]}),
    "relu": ("RNN", [0], {"activations": ["Relu"]}),
    "gru": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "lstm": ("LSTM", [0, 3, 1, 2], {}),
}


@operation("layerline.recurrent.default")
def recurrent(
    g: Builder,
    x: Operand,
    h: Operand,
    c: Operand,
    w_ih: torch.Tensor,
    w_hh: torch.Tensor,
    b_ih: torch.Tensor | None,
    b_hh: torch.Tensor | None,
    w_hr: torch.Tensor | None,
    kind: str,
    reverse: bool,
) -> list[Value]:
    if w_hr is not None:
        raise Unsupported("with a projection")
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
