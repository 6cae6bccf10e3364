"""Keeps recurrent layers whole while they are exported. PyTorch would unroll them over one fixed length."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

RECURRENT = "layerline.recurrent.default"

_KINDS = {torch.rnn_tanh: "tanh", torch.rnn_relu: "relu", torch.gru: "gru", torch.lstm: "lstm"}


@torch.library.custom_op("layerline::recurrent", mutates_args=())
def recurrent(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
    w_hr: Tensor | None,
    kind: str,
    reverse: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """One direction of one layer: `(T, B, in)` and states `(B, size)` to `(T, B, size)` and the last states.

    `kind` is "tanh", "relu", "gru" or "lstm". Only an LSTM reads `c`, and only it may have the projection `w_hr`.
    """
    run: Any = next(function for function, name in _KINDS.items() if name == kind)
    weights = [weight for weight in (w_ih, w_hh, b_ih, b_hh, w_hr) if weight is not None]
    state = [h[None], c[None]] if kind == "lstm" else h[None]
    y, *last = run(x.flip(0) if reverse else x, state, weights, b_ih is not None, 1, 0.0, False, False, False)
    return y.flip(0) if reverse else y, last[0][0], last[-1][0].clone()


@recurrent.register_fake
def _(x: Tensor, h: Tensor, c: Tensor, *_: Any) -> tuple[Tensor, Tensor, Tensor]:
    return x.new_empty(x.shape[0], *h.shape), h.new_empty(h.shape), c.new_empty(c.shape)


class WholeRecurrence(torch.overrides.TorchFunctionMode):
    """Turns what `torch.nn.RNN`, `GRU` and `LSTM` call into `recurrent`."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        # A packed sequence has its batch sizes in the second place, and so no flag in the fourth.
        if func in _KINDS and len(args) == 9 and isinstance(args[3], bool):
            return _run_layers(_KINDS[func], *args)
        return func(*args, **(kwargs or {}))


def _run_layers(kind: str, x: Tensor, state: Any, weights: list[Tensor], *settings: Any) -> tuple[Tensor, ...]:
    has_bias, layers, _dropout, _training, bidirectional, batch_first = settings
    h, c = state if kind == "lstm" else (state, state)
    directions = 2 if bidirectional else 1
    each = len(weights) // (layers * directions)
    x = x.transpose(0, 1) if batch_first else x
    results = []
    for index in range(layers * directions):
        w_ih, w_hh, *rest = weights[index * each : (index + 1) * each]
        biases = rest[:2] if has_bias else [None, None]
        projection = rest[-1] if len(rest) % 2 else None
        results.append(recurrent(x, h[index], c[index], w_ih, w_hh, *biases, projection, kind, index % directions == 1))
        if (index + 1) % directions == 0:
            x = torch.cat([y for y, _, _ in results[-2:]], 2) if bidirectional else results[-1][0]
    last = [torch.stack([result[part] for result in results]) for part in ((1, 2) if kind == "lstm" else (1,))]
    return x.transpose(0, 1) if batch_first else x, *last
