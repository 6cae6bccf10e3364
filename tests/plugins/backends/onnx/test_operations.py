"""The table of operations, through layers that are nothing but a torch module."""

import attrs
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import layerline

pytestmark = pytest.mark.slow

pytest.importorskip("onnxruntime")


def written(x, index, value):
    y = x.clone()
    y[index] = value
    return y


def trained(norm):
    norm.running_mean.normal_()
    norm.running_var.uniform_(0.5, 2)
    norm.weight.data.normal_()
    return norm


def steps(x):
    return torch.arange(x.shape[3])


# Each takes (batch, 6, 4, time). A tuple is a module, and what to do with it.
GROUPS = {
    "functions": lambda: [
        *(torch.abs, torch.asinh, torch.atan, torch.ceil, torch.cos, torch.cosh, torch.erf, torch.exp, torch.expm1),
        *(torch.floor, torch.neg, torch.round, torch.sign, torch.sin, torch.sinh, torch.trunc, torch.exp2, torch.frac),
        *(lambda x, f=f: f(x.abs() + 1) for f in (torch.log2, torch.log10, torch.log1p, torch.rsqrt, torch.acosh)),
        *(lambda x, f=f: f(x.tanh() / 2) for f in (torch.acos, torch.asin, torch.atanh, torch.tan)),
        lambda x: torch.atan2(x, x.flip(1)) + torch.atan2(0 * x.abs(), x.relu()),
        lambda x: x**2 + 2**x + x.abs() ** x.tanh() + (1 - x) / (3 + x * x),
        lambda x: x % 0.7 + x % -0.7 + x.fmod(0.7) + x // 0.7 + x.div(0.7, rounding_mode="trunc"),
        lambda x: (x * 9).long() // -4 + (x * 9).long() % -4 + ((x * 9).int() & 3) + (x * 9).long().clamp(-2, 5),
        lambda x: torch.maximum(x, x.flip(2)).clamp(max=x.flip(1)).clamp_min(-1).lerp(x, 0.3),
        lambda x: torch.where(((x > 0) & (x <= 1)) | ~(x != x.flip(3)) ^ (x.log().isnan()), x, 2.0),
        lambda x: (x / x.relu()).isinf() * x.shape[3] ** -0.5 + (x / x.relu()).nan_to_num(1, 2, 3),
    ],
    "activations": lambda: [
        *(nn.GELU(), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.SELU(), nn.CELU(0.7), nn.ELU(0.4), nn.LeakyReLU(0.2)),
        *(nn.Softplus(2), nn.Softsign(), nn.Hardswish(), nn.Hardsigmoid(), nn.LogSigmoid(), nn.Tanhshrink()),
        *(nn.Hardshrink(), nn.Softshrink(), nn.Threshold(0.1, 3), nn.PReLU(6), nn.ReLU6(), nn.Softmin(1), nn.GLU(1)),
        lambda x: F.gelu(F.leaky_relu(F.elu(x.double()))).erf(),
        lambda x: x.half().relu() * 2,
    ],
    "reductions": lambda: [
        lambda x: x.sum() + x.mean() + x.max() + x.min(),
        lambda x: x.sum((1, 3)) + x.mean((-1, 1)) + x.amax((1, 3)) + x.amin(3)[:, 0] + x.prod(1)[..., 0],
        lambda x: x.max(2).values + x.min(2).indices + x.argmax(2) + x.transpose(1, 2).argmin(1) + x.argmax(),
        lambda x: x.var(3) + x.std(3, correction=0) + sum(torch.var_mean(x, 3)) + x.logsumexp(3),
        lambda x: x.norm(dim=1) + x.norm(1, 1) + x.norm(float("inf"), 1) + F.normalize(x, dim=3)[:, 0],
        lambda x: (x > 1).any(3) + 2 * (x > -1).all(3) + (x > 0).sum(3),
        lambda x: x.cumsum(3) + (x > 0).cumsum(1) + x.sort(3).values + x.argsort(1, descending=True),
        lambda x: sum(x.topk(2, 1)),
        lambda x: x.cumprod(1) + x.round().cumprod(3) + x.erfc(),
    ],
    "shapes": lambda: [
        lambda x: x[:, 1::2, -3:, 1:-1],
        lambda x: x[:, -1, :, x.shape[3] // 2],
        lambda x: x.narrow(3, -3, 3) + x.narrow(3, x.shape[3] - 4, 3),
        lambda x: torch.cat([*x.split([1, 5], 1)[::-1], *x.chunk(2, 1)], 1),
        lambda x: torch.stack(x.unbind(2), -1),
        lambda x: x.roll(2, 3) + x.flip(1, 3) + x.tril(1) + x.triu(-1),
        lambda x: x.repeat(1, 2, 1, 2) + x.repeat_interleave(2, 1).repeat_interleave(2, 3),
        lambda x: x[:, :1].expand(-1, 3, -1, -1) + torch.ones_like(x[:, :3]) + x.new_full((x.shape[3],), 2),
        lambda x: sum(F.pad(x, (2, 1, 1, 3), mode) for mode in ("constant", "reflect", "replicate", "circular")),
        lambda x: F.pad(x, (-1, x.shape[3] % 3), value=2),
        lambda x: x.unfold(3, 3, 2),
        lambda x: x + torch.arange(1, 2 * x.shape[3], 2) + torch.eye(4)[:, :1],
        lambda x: F.pixel_shuffle(x.transpose(1, 2), 2),
    ],
    "indices": lambda: [
        lambda x: x[..., steps(x) // 2] + x.index_select(3, steps(x).flip(0)) + x.gather(1, x.argsort(1)),
        lambda x: x[:, :, steps(x) % 4, -1 - steps(x)],
        lambda x: x[:, steps(x) % 6, :, steps(x)],
        lambda x: written(x, np.s_[:, 1:3, :, ::2], 7) + written(x, np.s_[:, -1], x[:, 0]),
        lambda x: written(x, x > 1, 0) + written(x, np.s_[:, torch.tensor([0, 4])], x[:, 1:3]),
        lambda x: x.scatter(1, x.argsort(1)[:, :2], x) + x.scatter(2, x.argmax(2, True), 5.0),
        lambda x: x.scatter_add(1, (x > 0).long(), x),
        lambda x: x.diagonal(1, 3, 2) + x.diagonal(-1, 1, 2)[:, :1, :3].mean(),
        lambda x: F.one_hot(x.argmax(1), 6),
    ],
    "windows": lambda: [
        *(nn.Conv2d(6, 4, (2, 3), (1, 2), (1, 2), (1, 2), 2), nn.Conv2d(6, 2, (1, 4), padding="same")),
        *(nn.ConvTranspose2d(6, 4, (2, 3), 2, (0, 1), 1, 2), nn.Conv2d(6, 2, 3, padding=1, padding_mode="reflect")),
        (nn.Conv1d(24, 5, 3, 2, 1), lambda conv, x: conv(x.flatten(1, 2))),
        (nn.Conv1d(4, 5, 3), lambda conv, x: conv(x[0, 0])),
        (nn.ConvTranspose1d(6, 5, 3, 2), lambda conv, x: conv(x[:, :, 0])),
        (nn.Conv3d(1, 2, 3), lambda conv, x: conv(x[:, None])),
        *(nn.MaxPool2d(3, 2, 1, ceil_mode=True), nn.AvgPool2d(3, 2, 1, count_include_pad=False), nn.MaxPool2d(1, 2)),
        *(nn.AdaptiveAvgPool2d((3, 5)), nn.Upsample(scale_factor=2), nn.Upsample(scale_factor=2, mode="bilinear")),
        lambda x: F.interpolate(x[:, 0], scale_factor=0.7) + F.interpolate(x[:, 1], None, 0.7, "linear", True),
        lambda x: F.interpolate(x[:, 0], 5) + F.interpolate(x[:, 1], 5, mode="linear"),
        lambda x: F.max_pool1d(x[:, 0], 2) + F.avg_pool1d(x[:, 1], 2),
        lambda x: F.max_pool2d(F.pad(-x.abs(), (1, 1)), (1, 3)),
        lambda x: F.avg_pool2d(F.pad(x, (3, 3)), (1, 2)),
    ],
    "norms": lambda: [
        *(nn.GroupNorm(2, 6), nn.InstanceNorm2d(6, affine=True), trained(nn.BatchNorm2d(6)), nn.LocalResponseNorm(2)),
        nn.Sequential(nn.Conv2d(6, 5, 1), trained(nn.BatchNorm2d(5))),
        (nn.Sequential(nn.Conv1d(6, 6, 1), trained(nn.BatchNorm1d(6))), lambda both, x: both(x.flatten(2))),
        (nn.RMSNorm(6), lambda norm, x: norm(x.transpose(1, 3))),
        (nn.LayerNorm((4, 6)), lambda norm, x: norm(x.transpose(1, 3)) * torch.arange(6) / 3 + 1),
    ],
    "products": lambda: [
        lambda x: x @ x.mT + torch.einsum("bcwt,bcvt->bcwv", x, x),
        lambda x: (x.mT @ torch.eye(4).flip(0) * torch.arange(4) + 1) / 2,
        lambda x: x.mT @ torch.ones(4) + x[0, 0].T.mv(x[0, 0, :, 0]) + x[0, 0, 0].dot(x[0, 0, 1]),
        lambda x: torch.baddbmm(x[:, 0, :, :1], x[:, 1], x[:, 2].mT, beta=0.5, alpha=2),
        lambda x: F.scaled_dot_product_attention(x.mT, x.mT, x.mT, is_causal=True),
        lambda x: F.scaled_dot_product_attention(x, x, x, x[..., :4] > 1),
        lambda x: F.scaled_dot_product_attention(x, x, x, x[..., :4].relu().log()),
        lambda x: F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:4], enable_gqa=True),
        (nn.TransformerEncoderLayer(6, 2, 8, batch_first=True), lambda block, x: block(x[:, :, 0].mT)),
    ],
    "recurrence": lambda: [
        (nn.RNN(6, 3, bias=False), lambda rnn, x: rnn(x[:, :, 0].permute(2, 0, 1))[0]),
        (nn.LSTM(6, 4, bidirectional=True, proj_size=3), lambda lstm, x: lstm(x[:, :, 0].permute(2, 0, 1))[0]),
        (nn.GRU(6, 3, 2, batch_first=True, bidirectional=True), lambda gru, x: gru(x[:, :, 0].mT)[1]),
        (nn.LSTM(6, 4, batch_first=True), lambda lstm, x: lstm(x[:, :, 0].mT, (x[None, :, 0, :, 0],) * 2)[1][1]),
    ],
}


class Checksums(nn.Module):
    """One number for each function, which changes if any value of its result is wrong or in the wrong place."""

    def __init__(self, functions):
        super().__init__()
        self.functions = functions
        self.parts = nn.ModuleList(
            own for f in functions for own in (f if isinstance(f, tuple) else [f]) if isinstance(own, nn.Module)
        )

    def forward(self, x):
        results = [(f[1](f[0], x) if isinstance(f, tuple) else f(x)).flatten().double() for f in self.functions]
        return torch.stack([(y * torch.arange(y.shape[0]).double().cos()).sum() for y in results]).view(1, 1, 1, -1)


def model_of(functions):
    @attrs.frozen
    class Own(layerline.Layer):
        """A stranger's layer."""

        token = "OWN"

        def build(self):
            return Checksums(functions)

        def output(self, x):
            return layerline.Shape((len(functions), 1, 1, 1))

    plugins = layerline.Plugins()
    plugins.register(Own, "layers")
    return layerline.build(layerline.parse("DO 0\nOWN", input="T,4,6,B", plugins=plugins)).eval()


def assert_runs_alike(functions):
    model = model_of(functions)
    run = layerline.compile(model, "onnxruntime")
    for rows, frames in ((1, 8), (3, 11)):
        x = torch.randn(rows, 6, 4, frames)
        with torch.no_grad():
            np.testing.assert_allclose(run(x).ravel(), model(x).ravel(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("group", GROUPS)
def test_operations_match_pytorch(group):
    torch.manual_seed(0)
    assert_runs_alike(GROUPS[group]())


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (torch.digamma, "aten.digamma.default"),
        (
            lambda x: F.max_pool2d(x, 2, return_indices=True)[1],
            "aten.max_pool2d_with_indices.default with its result 1",
        ),
        (lambda x: x.bfloat16() * 2, "on torch.bfloat16"),
    ],
)
def test_a_missing_operation_is_named_with_its_line(function, named):
    with pytest.raises(layerline.Error, match=rf":2:1: error: OWN needs .*{named}.* onnxruntime"):
        layerline.compile(model_of([function]), "onnxruntime")


def test_a_layer_that_fixes_the_length_is_captured_for_each():
    assert_runs_alike([lambda x: x * torch.tensor(list(range(x.shape[3])))])


def test_auto_takes_pytorch_where_an_operation_is_missing():
    model, x = model_of([torch.digamma]), torch.rand(1, 6, 4, 5)
    run = layerline.compile(model, "auto")
    assert np.array_equal(run(x), model(x))
    assert run.backend.chosen == "torch"


def test_a_plugin_adds_an_operation():
    def sinc(g, x):
        angle = g.add("Mul", g.tensor(x), g.tensor(np.pi, g.dtype))
        return g.result(g.add("Div", g.add("Sin", angle), angle))

    model, x, calls = model_of([torch.sinc]), torch.randn(2, 6, 4, 5), []
    entry = layerline.Entry("onnxruntime/aten.sinc.default", lambda *args: calls.append(1) or sinc(*args))
    model.architecture.plugins.register(entry, "operations")
    np.testing.assert_allclose(layerline.compile(model, "onnxruntime")(x), model(x), atol=1e-4)
    assert calls
