"""What Flashlight's reference outputs cannot show: training, initial weights and layers without a reference."""

import math

import pytest
import torch

import layerline
from support import assert_matches


def built(text, input, **options):
    return layerline.build(layerline.parse(text, input=input, **options))


def weights(model):
    return {name.split(".", 2)[2]: value.detach() for name, value in model.named_parameters()}


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_bidirectional_layers_match_torch(kind):
    model = built(f"{kind} 5 4 2 1", "5,B,T,1").eval()
    oracle = getattr(torch.nn, kind)(
        5, 4, 2, bidirectional=True, batch_first=True, **({"nonlinearity": "relu"} if kind == "RNN" else {})
    )
    oracle.load_state_dict({name.removeprefix("rnn."): value for name, value in weights(model).items()})
    rows = torch.randn(2, 9, 5)
    batch, _ = model.encode(rows, [9, 6])
    assert_matches(batch[:1], oracle(rows[:1])[0])
    assert_matches(batch[1:, :6], oracle(rows[1:, :6])[0])


@pytest.mark.parametrize(
    ("text", "input", "dialect", "bounds"),
    [
        ("C 40 300 5 1", "T,1,40,B", None, {"weight": math.sqrt(3 / 200), "bias": math.sqrt(1 / 200)}),
        ("L 100 300", "100,T,B,1", None, {"weight": math.sqrt(3 / 100), "bias": 0.1}),
        ("E 64 100", None, None, {"weight": 1 / 8}),
        ("ADAPTIVEE 64 50,100", None, None, {"projections.1.weight": math.sqrt(6 / 80)}),
        ("POSEMB 8 100", "8,T,B,1", None, {"weight": 0.1}),
        ("GRU 8 100", "8,B,T,1", None, {"rnn.weight_ih_l0": 0.1, "rnn.bias_hh_l0": 0.1}),
        (
            "TR 64 100 2 50 0",
            "64,T,B,1",
            None,
            {"attention.key.weight": 1 / 8, "linear2.weight": 0.1, "attention.positions": 0.1},
        ),
        ("CFR 64 100 2 0 3 0", "64,T,B,1", None, {"ff1.linear2.weight": 0.1, "conv.conv1.weight": 1 / 8}),
        (
            "TR 300 100 2 0 0",
            "300,T,B,1",
            "cpc",
            {"attention.key.weight": 0.0707, "attention.output.weight": 0.1, "attention.output.bias": 0},
        ),
        ("C 40 300 5 1 groups=4", "T,1,40,B", "cpc", {"bias": 0}),
    ],
)
def test_initial_weights_are_flashlights(text, input, dialect, bounds):
    drawn = weights(built(text, input, dialect=dialect))
    for name, bound in bounds.items():
        assert 0.95 * bound <= drawn[name].abs().max() <= bound * 1.000001, name


def test_other_initial_weights():
    assert weights(built("C 40 300 5 1", "T,1,40,B", dialect="cpc"))["weight"].std() == pytest.approx(
        200**-0.5, rel=0.03
    )
    assert weights(built("C 40 300 5 1 groups=2", "T,1,40,B", dialect="cpc"))["weight"].std() == pytest.approx(
        50**-0.5, rel=0.03
    )
    normed = weights(built("WN 0 L 9 4", "9,T,B,1"))
    assert_matches(normed["weight_g"][:, 0], normed["weight_v"].norm(dim=1))
    gains = weights(built("BN 500 0", "500,T,B,1"))["weight"]
    assert 0 <= gains.min() < 0.05 and 0.95 < gains.max() <= 1


def test_batch_norm_leaves_padding_out_of_its_statistics():
    model, oracle = built("BN 4 2", "T,1,4,B"), torch.nn.BatchNorm1d(4)
    oracle.load_state_dict(weights(model), strict=False)
    rows = torch.randn(2, 9, 4) + 3
    batch, _ = model.encode(rows, [9, 4])
    assert_matches(torch.cat([batch[0], batch[1, :4]]), oracle(torch.cat([rows[0], rows[1, :4]])))
    assert_matches(model.state_dict()["layers.bn_0.running_var"], oracle.running_var)


def test_layer_drop_zeroes_every_branch_and_rescales_nothing():
    model, x = built("TR 8 8 2 0 0 0.5 1", "8,T,B,1"), torch.randn(1, 2, 5, 8)
    whole = model.eval()(x)
    outputs = [model.train()(x) for _ in range(40)]
    dropped = [torch.equal(y, x) for y in outputs]
    assert 10 < sum(dropped) < 30
    assert all(torch.allclose(y, whole, atol=1e-5) for y, skipped in zip(outputs, dropped, strict=True) if not skipped)


def test_position_dropout_spares_the_input():
    model, x = built("POSEMB 8 50 0.5", "8,T,B,1"), torch.full((1, 2, 50, 8), 5.0)
    change = model(x) - x
    assert change.abs().max() <= 0.2001
    assert 0.4 < (change == 0).float().mean() < 0.6


@pytest.mark.parametrize(("name", "dtype"), [("f16", torch.float16), ("f64", torch.float64)])
def test_layers_compute_in_the_cast_type_and_keep_f32_weights(name, dtype):
    rest = "WN 3 C 4 4 3 1 -1\nBN 4 2\nTDS 4 3 1\nRO 2 3 0 1\nGRU 4 4\nRO 0 2 1 3\nPR\nTR 4 4 1 3 0\nCFR 4 4 1 3 3 0"
    model = built(f"PC {name}\n{rest}", "T,1,4,B")
    y, _ = model.encode(torch.randn(2, 9, 4), [9, 5])
    y.sum().backward()
    assert y.dtype == dtype
    assert {parameter.grad.dtype for parameter in model.parameters()} == {torch.float32}


def test_stacking_frames_is_a_window():
    with pytest.warns(layerline.ArchitectureWarning, match="multiple of 2"):
        model = built("V 6 -1 0 1", "3,T,B,1")
    rows = torch.randn(2, 8, 3)
    batch, lengths = model.encode(rows, [8, 4])
    assert (model.report.stride, lengths.tolist()) == (2, [4, 2])
    assert torch.equal(batch[1, :2], rows[1, :4].reshape(2, 6))
    with pytest.raises(layerline.InputError, match="does not fit"):
        model.encode(rows, [8, 5])


@pytest.mark.parametrize("line", ["L 1024 1030", "L 1024 1030 0", "WN 0 L 1024 1030"])
@pytest.mark.parametrize(("frames", "few"), [(2, False), (3, True), (32, True), (33, False)])
def test_a_stream_runs_a_large_linear_map_on_few_rows_through_onednn(line, frames, few):
    model, rows = built(line, "1024,T,B,1"), torch.randn(1024, frames).T
    stream = layerline.stream(model)
    with torch.profiler.profile() as streaming:
        streamed = stream.push(rows)
    with torch.profiler.profile() as plain, torch.no_grad():
        whole = model.encode(rows[None])[0][0]
    assert_matches(streamed, whole)
    used = ["mkldnn::_linear_pointwise" in {event.name for event in run.events()} for run in (streaming, plain)]
    assert used == [few and torch.backends.mkldnn.is_available(), False]
