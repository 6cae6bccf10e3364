import copy
import pickle

import attrs
import pytest
import torch

import layerline
from layerline import checks
from support import DATA, SHARED, assert_matches, index, needs_shared

TEXT = "V -1 1 NFEAT 0\nWN 3 C NFEAT 6 3 1\nRES 1 1 2\nBN 6 2\nSKIP 0 2\nRO 2 0 3 1\nL 6 NLABEL"


@pytest.fixture
def model():
    return layerline.build(layerline.parse(TEXT, nfeat=8, nlabel=7))


def test_parameter_names_are_readable(model):
    assert {"layers.wn_1.weight_g", "layers.res_2.repeat_1.bn_0.running_mean", "layers.l_4.bias"} < set(
        model.state_dict()
    )


def test_it_is_an_ordinary_module(model):
    x = torch.randn(2, 1, 8, 11)
    model(x).sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    y = model.eval()(x)
    other = layerline.build(model.architecture).eval()
    other.load_state_dict(model.state_dict())
    for twin in (other, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert torch.equal(twin(x), y)
    assert model.to(torch.float64)(x.double()).dtype == torch.float64


@pytest.mark.parametrize(
    ("x", "says"),
    [
        (torch.zeros(2, 1, 8, 2), r"(?s)T at least 3.*:2:\d+: error: axis 0 has only 2 entries"),
        (torch.zeros(2, 1, 9, 11), r":1:1: error: the element count does not fit"),
        (torch.zeros(2, 1, 16, 11), r":1:1: error: V would cut other frames"),
        (torch.zeros(2, 11, 8), r"call model\.encode"),
        (torch.zeros(2, 1, 8, 0), "empty"),
        (
            torch.zeros(2, 1, 8, 11, dtype=torch.int32),
            r":2:1: error: for WN, input\(torch\.int32\) must have a dtype in",
        ),
    ],
)
def test_a_wrong_input_is_refused_with_its_line(model, x, says):
    with pytest.raises(layerline.InputError, match=says):
        model(x)


@pytest.mark.parametrize("lengths", [[5], [5, 12], [5, 0], [5.0, 6.0], [11, 2]])
def test_wrong_lengths_are_refused(model, lengths):
    with pytest.raises(layerline.InputError):
        model.encode(torch.zeros(2, 11, 8), lengths)


def test_an_id_out_of_range_is_refused_with_its_line():
    model = layerline.build(layerline.parse("V -1 0 1 1\nE 4 10"))
    with pytest.raises(layerline.InputError, match=r":2:1: error: the ids must be from 0 to 9, and the input holds 10"):
        model.encode(torch.tensor([[1, 10]]))
    with pytest.raises(TypeError, match="must have a dtype in"):
        model(torch.zeros(1, 1, 2, 3))


def test_a_bare_checkpoint_learns_its_input_from_the_first_tensor():
    model, rows = layerline.load(DATA / "cases" / "net_recurrent.bin"), torch.randn(2, 20, 8)
    assert_matches(model.encode(rows)[0], model(rows.transpose(1, 2)[:, None])[0])


def test_a_network_for_one_fixed_length_gives_one_frame():
    model = layerline.build(layerline.parse("V -1 1 8 0\nC 8 4 3 1\nV -1 1 1 0\nL 112 3", input="30,8,1,B"))
    rows = torch.randn(2, 30, 8)
    scores, lengths = model.encode(rows)
    assert lengths.tolist() == [1, 1]
    assert_matches(scores, model(rows.transpose(1, 2)[:, None])[:, 0])
    with pytest.raises(layerline.InputError, match="L expects 112 features"):
        model.encode(rows[:, :29])


def test_a_layer_that_states_only_build(plugins, tmp_path):
    @attrs.frozen
    class Shrink(layerline.Layer):
        token = "SHRINK"
        out: int

        def build(self):
            return torch.nn.Conv2d(1, self.out, (2, 3), (1, 2), (0, 1))

    plugins.register(Shrink)
    model = layerline.build(layerline.parse("SHRINK 5\nC 5 2 3 1 -1", nfeat=4, plugins=plugins)).eval()
    assert (str(model.report.layers[0].shape), model.report.layers[0].params) == ("((T+1)//2, 3, 5, B)", 35)
    assert (model.report.receptive_field, model.report.streamable) == (None, False)
    rows = torch.randn(2, 12, 4)
    batch, lengths = model.encode(rows, [12, 7])
    assert lengths.tolist() == [6, 4]
    assert_matches(batch[1, :4], model.encode(rows[1:, :7])[0][0])
    model.save(tmp_path / "model")
    assert torch.equal(layerline.load(tmp_path / "model", plugins=plugins).encode(rows, [12, 7])[0], batch)


class Head(torch.nn.Module):
    def forward(self, x):
        return x[..., :10]


def test_a_shape_that_was_guessed_wrongly_for_short_rows_spoils_no_batch(plugins):
    @attrs.frozen
    class First(layerline.Layer):
        token = "FIRST"

        def build(self):
            return Head()

    plugins.register(First)
    model, rows = layerline.build(layerline.parse("FIRST\nRO 1 0 3 2", nfeat=4, plugins=plugins)), torch.randn(2, 20, 4)
    for lengths, kept in (([20, 15], [10, 10]), ([20, 7], [10, 7])):
        batch, new_lengths = model.encode(rows, lengths)
        assert new_lengths.tolist() == kept
        assert torch.equal(batch[1, : kept[1]], rows[1, : kept[1]])


@needs_shared
@pytest.mark.slow
def test_the_largest_published_network_runs():
    expected = index(SHARED / "published")["sota-am_transformer_ctc"]
    with pytest.warns(layerline.ArchitectureWarning, match="pools nothing"):
        model = layerline.build(
            SHARED / "published" / "sota-am_transformer_ctc.arch", nfeat=80, nlabel=expected["nlabel"]
        )
    assert sum(parameter.numel() for parameter in model.parameters()) == 322_856_814
    with torch.no_grad():
        y, _ = model.eval().encode(torch.randn(1, 1000, 80))
    assert y.shape == (1, 125, expected["nlabel"])
    assert y.isfinite().all()


def test_dtype_sets():
    assert set(checks.floating_dtypes) == {torch.float16, torch.bfloat16, torch.float32, torch.float64}
    assert set(checks.log_floating_dtypes) == {torch.float32, torch.float64}
    assert set(checks.int2float_mapping) == set(checks.integer_dtypes) == {torch.int16, torch.int32, torch.int64}
    assert all(a.itemsize == b.itemsize and b.is_floating_point for a, b in checks.int2float_mapping.items())


def test_dtype_checks():
    half, single, whole = (torch.zeros(1, dtype=dtype) for dtype in (torch.float16, torch.float32, torch.int32))
    assert checks.assert_same_dtype_in([]) is None
    assert checks.assert_same_dtype_in(iter([(whole, "a"), (whole, "b")])) == torch.int32
    assert checks.assert_same_float_dtype([(half, "a")]) == torch.float16
    for pairs, allowed, says in [
        ([(half, "std")], [torch.float32], r"std\(torch\.float16\) must have dtype"),
        ([(half, "std")], [], "must have a dtype in"),
        ([(single, "mean"), (half, "std")], None, r"must have the same dtype as mean\(torch\.float32\)"),
    ]:
        with pytest.raises(TypeError, match=says):
            checks.assert_same_dtype_in(pairs, allowed)
    with pytest.raises(TypeError, match="must have a dtype in"):
        checks.assert_same_log_float_dtype([(half, "a")])


def test_check_broadcast_allocates_nothing():
    huge = torch.zeros(1).expand(10**9, 1)
    checks.check_broadcast(huge, huge.T)
    with pytest.raises(RuntimeError, match="do not broadcast"):
        checks.check_broadcast(huge, torch.zeros(3, 1))
