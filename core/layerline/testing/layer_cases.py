"""What ordinary layers compute, by family. Each function takes `(batch, 4, time)` and gives a list of results."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Family(nn.Module):
    def __init__(self, function: Callable[..., list[Tensor]], *parts: nn.Module) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def results(self, x: Tensor) -> list[Tensor]:
        return self.function(x, *self.parts)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([y.float().flatten() for y in self.results(x)])


def _each(x: Tensor, *parts: nn.Module) -> list[Tensor]:
    return [part(x) for part in parts]


def _arithmetic(x: Tensor) -> list[Tensor]:
    y, size, whole = x.flip(1), x.abs() + 0.5, (x * 3).long()
    unary = "neg exp expm1 sin cos sinh cosh tanh atan asinh erf erfc floor ceil round trunc sign square exp2 sigmoid"
    return [
        *(getattr(x, name)() for name in unary.split()),
        *(getattr(size, name)() for name in ("log", "log2", "log10", "log1p", "sqrt", "rsqrt", "reciprocal")),
        *(getattr(x.tanh() / 2, name)() for name in ("tan", "asin", "acos", "atanh")),
        *(x + y, x - 2, 2 - x, x * y, x / size, 2 / size, x.add(y, alpha=3), size**y, 2**x, x**3, x.atan2(y)),
        *(x % 0.7, x.fmod(0.7), x // 0.7, whole // 2, whole % 3, whole.div(2, rounding_mode="trunc"), whole / 2),
        *(whole * 0.5, whole + x, whole > 0.5, whole & 3, x / math.sqrt(x.shape[1]), x * x.shape[2], x / x.shape[2]),
        *((x > 0) & (y <= 0), (x < 0) | (y >= 1), (x > 0) ^ (y > 0), ~(x == y), torch.logical_and(whole, x != 0)),
        *(x.maximum(y), x.minimum(y), x.clamp(-0.5, 0.5), x.clamp(min=y), x.lerp(y, 0.3), x.addcmul(y, size)),
        *(torch.where(x > 0, x, y), torch.where(x > 0, 1.0, -1.0), x.masked_fill(y > 0, 2), x.log().nan_to_num()),
        *(x.log().isnan(), x.double().exp().float(), whole.half() * 2, x.hypot(y)),
    ]


def _complex_numbers(x: Tensor) -> list[Tensor]:
    turned = torch.view_as_complex(x.mT.unflatten(2, (2, 2)).contiguous()) * torch.polar(x.mT[..., :2], x.mT[..., 2:])
    return [x.cos(), torch.view_as_real(turned), turned.abs(), torch.complex(x, -x).imag]


def _activations() -> Family:
    names = "ReLU ReLU6 LeakyReLU ELU SELU CELU GELU SiLU Mish Softplus Softsign Hardtanh Hardswish Hardsigmoid"
    more = "LogSigmoid Tanhshrink Softshrink Hardshrink Dropout Identity"
    plain = [getattr(nn, name)() for name in f"{names} {more}".split()]
    others = [nn.GELU("tanh"), nn.PReLU(4), nn.Threshold(0.1, 2), nn.GLU(1), nn.Softmax(1), nn.LogSoftmax(-1)]
    return Family(_each, *plain, *others)


def _reductions(x: Tensor) -> list[Tensor]:
    return [
        *(x.sum(), x.sum((0, 2)), x.mean(), x.mean(-1, keepdim=True), x.prod(1), (x > 0).sum(1), x.logsumexp(2)),
        *(x.max(), x.amax(1), x.amin((1, 2)), *x.max(2), *x.min(1, keepdim=True), x.argmax(), x.argmin(1)),
        *(x.var(2), x.std(1, correction=0), *torch.var_mean(x, 2), x.norm(dim=1), x.norm(1, 2), F.normalize(x)),
        *((x > 1).any(1), (x > -1).all(2), x.cumsum(2), x.cumprod(1), *x.sort(2), *x.topk(2, 1)),
        *(F.cosine_similarity(x, x.flip(2)), *x.median(2), torch.bucketize(x, torch.tensor([0.0, 1.0]))),
    ]


def _rearranging(x: Tensor) -> list[Tensor]:
    frames, order = torch.arange(x.shape[2]), torch.tensor([2, 0, 3])
    return [
        *(x[:, 1], x[..., -1], x[:, 1:3, ::2], x[..., 1:], x[:, order], x[:, order, order - 2], x[..., frames // 2]),
        *(*x.chunk(2, 1), *x.split(3, 1), *x.split([1, 3], 1), *x.unbind(1), x.narrow(2, 1, 2), x.roll(1, 2)),
        *(x.flip(1, 2), x.repeat(1, 2, 1), x.repeat_interleave(2, 2), x[:, :1].expand(-1, 3, -1), x.unfold(2, 3, 2)),
        *(torch.stack([x, -x], -1), torch.cat([x, x > 0], 1), x.index_select(1, order), x.gather(1, x.argsort(1))),
        *(x.tril(), x.triu(1), x.diagonal(1, 1, 2), F.one_hot(x.argmax(1), 4), x.mT, x[:, None].squeeze(1)),
        *(F.pad(x, (2, 1), mode) for mode in ("constant", "reflect", "replicate", "circular")),
        *(F.pad(x, (-1, 2, 1, 0), value=3), torch.linspace(0, 1, 5) * x.sum(), torch.arange(0.5, 3, 0.5) * x.mean()),
        *(torch.ones(x.shape[2]), torch.zeros_like(x), x.new_full(x.shape, 2), torch.eye(x.shape[2])),
    ]


def _assigning(x: Tensor) -> list[Tensor]:
    sliced, picked, masked, listed = (x.clone() for _ in range(4))
    sliced[:, ::2] = x[:, 1::2].sin()
    picked[:, 0] += 1
    masked[x > 0] = 0.5
    listed[:, [3, 0]] = x[:, :2]
    best = x.argmax(1, keepdim=True)
    return [sliced, picked, masked, listed, (x * 2).relu_(), x.scatter(1, best, 9.0), x.scatter_add(1, best, x)]


def _products(x: Tensor, linear: nn.Module, attention: nn.Module, encoder: nn.Module) -> list[Tensor]:
    rows = x.transpose(1, 2)
    seen = torch.arange(x.shape[2])[:, None] > torch.arange(x.shape[2])
    heads = rows.unflatten(2, (2, 2)).transpose(1, 2)
    return [
        *(linear(rows), x @ rows, torch.einsum("bct,bdt->bcd", x, x), rows @ x[0, :, 0], torch.outer(x[0, 0], x[0, 1])),
        *(*attention(rows, rows, rows), encoder(rows), torch.baddbmm(x[..., :1], x, rows, beta=2, alpha=0.5)),
        F.scaled_dot_product_attention(heads, heads, heads, is_causal=True),
        F.scaled_dot_product_attention(heads, heads, heads, seen),
    ]


def _norms() -> Family:
    running = nn.BatchNorm1d(4)
    running(torch.randn(3, 4, 5) + 1)
    last = (nn.Sequential(nn.AdaptiveAvgPool1d(3), norm) for norm in (nn.LayerNorm([4, 3]), nn.RMSNorm(3)))
    return Family(_each, running, nn.GroupNorm(2, 4), nn.InstanceNorm1d(4, affine=True), *last)


def _windows() -> Family:
    flat = [
        nn.Conv1d(4, 6, 3, stride=2, padding=2, dilation=2, groups=2),
        nn.Conv1d(4, 4, 4, padding="same", groups=4, bias=False),
        nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 2, 3, padding=1, padding_mode="reflect")),
        nn.ConvTranspose1d(4, 6, 3, stride=2, padding=1, output_padding=1, groups=2),
        nn.AvgPool1d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.Upsample(scale_factor=2),
        nn.Upsample(scale_factor=2, mode="linear"),
    ]
    planar = [
        nn.Conv2d(2, 3, (2, 3), stride=(1, 2), padding=1),
        nn.MaxPool2d((2, 3), (1, 2), (0, 1), ceil_mode=True),
        nn.AvgPool2d(2, 1, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Upsample(scale_factor=2),
        nn.AdaptiveMaxPool2d((1, 4)),
        nn.Upsample(scale_factor=(1, 2), mode="bilinear"),
    ]
    return Family(_each, *flat, *(nn.Sequential(nn.Unflatten(1, (2, 2)), part) for part in planar))


def _recurrences(x: Tensor, rnn: nn.Module, gru: nn.Module, lstm: nn.Module) -> list[Tensor]:
    y, (h, c) = lstm(x.transpose(1, 2))
    return [*rnn(x.permute(2, 0, 1)), *gru(x.permute(2, 0, 1), x[None, :, :3, 0]), y, h, c]


FAMILIES: dict[str, Callable[[], Family]] = {
    "arithmetic": lambda: Family(_arithmetic),
    "complex numbers": lambda: Family(_complex_numbers),
    "activations": _activations,
    "reductions": lambda: Family(_reductions),
    "rearranging": lambda: Family(_rearranging),
    "assigning": lambda: Family(_assigning),
    "products": lambda: Family(
        _products,
        nn.Linear(4, 3),
        nn.MultiheadAttention(4, 2, batch_first=True),
        nn.TransformerEncoderLayer(4, 2, 8, batch_first=True),
    ),
    "norms": _norms,
    "windows": _windows,
    "recurrence": lambda: Family(
        _recurrences,
        nn.RNN(4, 3, bias=False),
        nn.GRU(4, 3),
        nn.LSTM(4, 5, 2, batch_first=True, bidirectional=True, proj_size=2),
    ),
}
