"""The backends `onnxruntime` and `auto`, and the lower precisions."""

import random
import sys

import numpy as np
import pytest
import torch

import layerline
from layerline_plugins.backends import packed
from support import assert_matches

pytest.importorskip("onnxruntime")

SPEECH = """
V -1 1 NFEAT 0
WN 3 C NFEAT 140 4 2 -1
GLU 2
C 70 64 5 1 -1
RO 2 0 3 1
L 64 128
R
L 128 NLABEL
"""


def built(text, **options):
    torch.manual_seed(0)
    model = layerline.build(layerline.parse(text, **{"nfeat": 8, "nlabel": 40} | options)).eval()
    with torch.no_grad():
        for name, weight in model.state_dict().items():
            if weight.dim() == 1:
                weight.uniform_(0.5, 1.5) if "var" in name else weight.normal_()
    return model


def input_for(model, frames, rows):
    return torch.randn(model.report.input.at(frames, rows)[::-1])


def random_lines(draw, count):
    """A network that moves its axes about, so that each layer meets memory in some unusual order."""
    lines = []
    while len(lines) < count:
        x = layerline.check(layerline.parse("\n".join(["DO 0", *lines]), input="T,4,6,B")).output
        axis, axes = draw.randrange(4), sorted(draw.sample(range(4), draw.randint(1, 3)))
        merged = [0 if own not in (0, 1) else -1 if own == axis % 2 else 1 for own in range(4)]
        line = draw.choice(
            [
                *["RO {} {} {} {}".format(*draw.sample(range(4), 4))] * 4,
                "V {} {} {} {}".format(*merged),
                "V {} {} {} {}".format(*draw.sample([2, -1, 0, 0], 4)),
                "LN " + " ".join(map(str, axes)),
                f"BN {x[axis]} {axis}",
                f"L {x[0]} {draw.choice((4, 6, 66))}",
                f"PR {x[0]}",
                "C2 {} {} {} {} {} 1 -1 -1".format(x[2], *map(draw.choice, ((4, 6, 66), "134", "112", "12"))),
                f"PD {draw.choice('01')} 1 2 0 {draw.choice('01')}",
                f"{draw.choice('MA')} {draw.choice('13')} 1 2 1",
                f"GLU {axis}",
                f"LSM {axis}",
                "RES 2 1\nRO 1 0 2 3\nRO 1 0 2 3\nSKIP 0 3 0.5",
                f"RES 2 1\nC {x[2]} {x[2]} 3 1 -1\nT\nSKIP 0 3",
            ]
        )
        try:
            report = layerline.check(layerline.parse("\n".join([*lines, line]), input="T,4,6,B"))
        except layerline.Error:
            continue
        if not report.diagnostics and report.output.separable and report.timing.shortest < 12:
            lines.append(line)
    return "\n".join(lines)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_layers_give_the_same_in_any_layout(seed):
    model = built(random_lines(random.Random(seed), 10), input="T,4,6,B")
    run = layerline.compile(model, "onnxruntime")
    for frames, rows in ((48, 1), (64, 3)):
        x = input_for(model, frames, rows)
        assert_matches(run(x), model(x))


def test_a_norm_over_minutes_of_audio_keeps_its_digits():
    model = built("LN 0 1 2", input="T,80,10,B")
    x = input_for(model, 5000, 1).relu() + 1
    assert_matches(layerline.compile(model, "onnxruntime")(x), model(x.double()))


@pytest.mark.parametrize("backend", ["torch", "onnxruntime", "auto"])
@pytest.mark.parametrize(("precision", "most"), [("bf16", 0.01), ("int8", 0.05)])
@pytest.mark.slow
def test_a_lower_precision_is_close_and_not_the_same(backend, precision, most):
    model = built(SPEECH)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    run = layerline.compile(model, backend, precision)
    for frames, rows in ((30, 2), (41, 1)):
        x = input_for(model, frames, rows)
        y, expected = run(x), model(x).detach().numpy()
        assert y.dtype == np.float32
        assert 1e-5 < np.linalg.norm(y - expected) / np.linalg.norm(expected) < most
    assert all(map(torch.equal, model.state_dict().values(), before.values()))


@pytest.mark.parametrize("backend", ["torch", "torch without VNNI", "onnxruntime"])
def test_an_int8_result_does_not_depend_on_its_batch(backend, monkeypatch):
    if backend == "torch without VNNI":
        monkeypatch.setattr(packed, "has_vnni", lambda: False)
    model = built(SPEECH)
    run, x = layerline.compile(model, backend.split()[0], "int8"), input_for(model, 30, 3)
    x[1] *= 1000
    x[2] = 0
    beside, expected = run(x), model(x).detach().numpy()
    for row in range(3):
        assert_matches(beside[:, row], run(x[row : row + 1])[:, 0])
        assert 1e-5 < np.linalg.norm(beside[:, row] - expected[:, row]) / np.linalg.norm(expected[:, row]) < 0.05


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this PyTorch has no oneDNN")
def test_the_products_for_avx512_match(monkeypatch):
    monkeypatch.setattr(packed, "has_avx512", lambda: True)
    model = built(SPEECH)
    run = layerline.compile(model, "torch")
    with torch.profiler.profile() as profile:
        for frames, rows in ((30, 2), (2, 1)):
            x = input_for(model, frames, rows)
            assert_matches(run(x), model(x))
    assert "mkldnn::_linear_pointwise" in {event.key for event in profile.key_averages()}


def test_auto_takes_onnxruntime_and_refuses_a_wrong_input():
    model = built(SPEECH)
    run, x = layerline.compile(model, "auto"), input_for(model, 20, 2)
    with pytest.raises(layerline.InputError):
        run(x[:, :, :5])
    assert_matches(run(x), model(x))
    assert run.backend.chosen == "onnxruntime"


def test_auto_takes_pytorch_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    model = built(SPEECH)
    run, x = layerline.compile(model, "auto"), input_for(model, 20, 2)
    assert_matches(run(x), model(x))
    assert run.backend.chosen == "torch"
