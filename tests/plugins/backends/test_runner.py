"""One compiled runner, on inputs of many sizes and on wrong ones."""

import gc
import logging

import attrs
import numpy as np
import pytest
import torch

import layerline
from support import CASES, DATA, assert_matches

STRIDED = "V -1 1 NFEAT 0\nC NFEAT 6 4 2 -1\nR\nC 6 6 3 3 -1\nM 2 1 2 1 -1 0\nRO 2 0 3 1\nL 6 NLABEL"
RECURRENT = "V -1 1 NFEAT 0\nC NFEAT 6 3 2 -1\nRO 2 3 0 1\nLSTM 6 4 1 1\nGRU 8 5\nRO 0 2 1 3\nL 5 NLABEL"
ATTENDING = "V -1 1 NFEAT 0\nRO 2 0 3 1\nPOSEMB NFEAT 30\nTR NFEAT 8 2 5 0.1\nL NFEAT NLABEL"


def built(text, **options):
    return layerline.build(layerline.parse(text, **{"nfeat": 4, "nlabel": 3} | options)).eval()


def agree(model, run, *shapes):
    for shape in shapes:
        x = torch.randn(shape)
        assert_matches(run(x.numpy()), model(x))


def custom(plugins, module, text="OWN"):
    """A network with a layer that is written only as a module."""

    @attrs.frozen
    class Own(layerline.Layer):
        """A stranger's layer."""

        token = "OWN"

        def build(self):
            return module()

    plugins.register(Own)
    return built(text, plugins=plugins)


def computing(function):
    return type("Computing", (torch.nn.Module,), {"forward": lambda self, x: function(x)})


@pytest.fixture
def counting(plugins):
    """Registers a backend "counting", and gives the list of programs that it has prepared."""
    programs = []

    class Counting(layerline.backends["numpy"]):
        name = "counting"

        def prepare(self, program, precision):
            programs.append(program)
            return super().prepare(program, precision)

    plugins.register(layerline.Entry("counting", Counting), "backends")
    return programs


@pytest.mark.parametrize("text", [STRIDED, RECURRENT, ATTENDING], ids=["strided", "recurrent", "attending"])
@pytest.mark.slow
def test_one_runner_takes_any_length_and_batch(text, backend):
    model = built(text)
    agree(model, layerline.compile(model, backend), (1, 1, 4, 1), (1, 1, 4, 23), (3, 1, 4, 30))


@pytest.mark.parametrize("text", [STRIDED, RECURRENT, ATTENDING], ids=["strided", "recurrent", "attending"])
@pytest.mark.slow
def test_one_program_serves_every_remainder_of_the_stride(text, plugins, counting):
    model = built(text, plugins=plugins)
    agree(model, layerline.compile(model, "counting"), *((1 + length % 3, 1, 4, length) for length in range(18, 30)))
    assert len(counting) == 1


def test_a_deep_network_whose_length_keeps_changing_runs():
    model = built("PD 1 1 0\nM 2 1 1 1\n" * 600 + "V -1 1 NFEAT 0")
    agree(model, layerline.compile(model, "numpy"), (2, 1, 4, 9))


@pytest.mark.slow
def test_rows_are_those_of_encode(backend):
    model, features = built(STRIDED), torch.randn(40, 4)
    assert_matches(layerline.compile(model, backend).rows(features.numpy()), model.encode(features[None])[0][0])


def test_a_bare_checkpoint_works_from_its_first_tensor_on():
    model = layerline.load(DATA / "cases" / "net_recurrent.bin")
    run, nfeat = layerline.compile(model, "numpy"), CASES["net_recurrent"]["nfeat"]
    agree(model, run, (1, 1, nfeat, 9), (4, 1, nfeat, 30))
    assert run.rows(np.ones((12, nfeat))).shape == model.encode(torch.ones(1, 12, nfeat))[0].shape[1:]


def test_a_network_for_fixed_sizes_runs(backend):
    model = built("V 24 1 1 1\nL 24 5", input=(2, 3, 2, 2))
    agree(model, layerline.compile(model, backend), (2, 2, 3, 2))


@pytest.mark.parametrize("dtype", ["f16", "f64", "s32", "b8"])
def test_a_cast_gives_the_dtype_that_the_module_gives(dtype, backend):
    model, x = built(f"PC {dtype}"), 3 * torch.randn(2, 1, 4, 5)
    np.testing.assert_array_equal(layerline.compile(model, backend)(x.numpy()), model(x).numpy(), strict=True)


@pytest.mark.slow
def test_layers_after_a_cast_compute_in_half_precision(backend):
    model, x = built("PC f16\nRO 1 0 3 2\nTR NFEAT 8 2 0 0"), torch.randn(2, 1, 4, 5)
    y, expected = layerline.compile(model, backend)(x.numpy()), model(x).detach().numpy()
    assert (y.shape, y.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(y, expected, atol=0.02)


def test_a_model_in_training_is_run_as_in_evaluation_and_stays_in_training(backend):
    model, x = built("DO 0.5\nBN NFEAT 1").train(), torch.randn(2, 1, 4, 9)
    y = layerline.compile(model, backend)(x.numpy())
    assert all(part.training for part in model.modules())
    assert_matches(y, model.eval()(x))


def test_the_module_still_trains_after_capture():
    model = built(RECURRENT)
    layerline.compile(model, "numpy")
    model.train()(torch.randn(2, 1, 4, 9)).sum().backward()
    assert all(weight.grad is not None for weight in model.parameters())


def test_input_of_any_layout_is_left_alone_and_computed_in_float32(backend):
    x = np.random.default_rng(0).normal(size=(5, 4, 1, 2)).astype(">f8").T[..., ::-1]
    x.flags.writeable = False
    y = layerline.compile(built("DO 0.5"), backend)(x)
    np.testing.assert_array_equal(y, x.astype(np.float32), strict=True)
    assert y.flags.writeable


@pytest.mark.parametrize(
    "x", [torch.zeros(1, 1, 5, 30), torch.zeros(1, 1, 4, 31), torch.zeros(1, 1, 4, 0), torch.zeros(1, 1, 4, 9).long()]
)
@pytest.mark.slow
def test_wrong_input_is_refused_in_the_words_of_the_module(x):
    model = built(ATTENDING)
    with pytest.raises(layerline.InputError) as eager:
        model(x)
    with pytest.raises(layerline.InputError) as compiled:
        layerline.compile(model, "numpy")(x.numpy())
    assert str(compiled.value) == str(eager.value)


@pytest.mark.parametrize(("x", "words"), [(np.zeros((9, 4)), "rows"), ("text", "numbers"), ([[1], [1, 2]], "numbers")])
def test_what_is_no_input_at_all_is_refused(x, words):
    with pytest.raises(layerline.InputError, match=words):
        layerline.compile(built("R"), "numpy")(x)


@pytest.mark.parametrize("wrong", [-1, 7])
def test_an_id_out_of_range_is_refused_with_its_line(wrong, backend):
    run = layerline.compile(built("V 0 0 1 1\nE 5 7\nL 5 2"), backend)
    assert run.rows(np.array([0, 6, 3], np.int32)).shape == (3, 2)
    with pytest.raises(layerline.InputError, match=f"(?s):2:.*from 0 to 6.*{wrong}"):
        run.rows(np.array([0, wrong, 3]))


def test_unknown_names_are_refused():
    with pytest.raises(KeyError, match="numpy"):
        layerline.compile(built("R"), "nmupy")
    with pytest.raises(layerline.Error, match="numpy has no precision int8; it has fp32"):
        layerline.compile(built("R"), "numpy", "int8")


def test_a_layer_that_branches_on_the_length_is_right_on_each_branch(plugins, counting):
    model = custom(plugins, computing(lambda x: -x if x.shape[3] % 2 else x.exp() if x.shape[3] > 10 else x * 2))
    agree(model, layerline.compile(model, "counting"), *((2, 1, 4, length) for length in (*range(2, 15), 300)))
    assert len(counting) == 3


@pytest.mark.slow
def test_a_layer_that_loops_over_the_batch_is_right(plugins):
    model = custom(plugins, computing(lambda x: torch.stack([row * n for n, row in enumerate(x, 1)]).cumsum(3)))
    agree(model, layerline.compile(model, "numpy"), (1, 1, 4, 5), (2, 1, 4, 6), (3, 1, 4, 1))


def test_a_layer_may_switch_autocast_off_and_work_in_place(plugins):
    def function(x):
        with torch.autocast("cpu", enabled=False):
            gain = torch.arange(4.0)[:, None].exp()
        return (x + 1).mul_(gain)

    model = custom(plugins, computing(function))
    agree(model, layerline.compile(model, "numpy"), (2, 1, 4, 5))


def test_layers_that_look_alike_keep_their_own_settings_and_weights(plugins):
    class Scaled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.number, self.gain = float(torch.rand(())), torch.nn.Parameter(torch.rand(()))

        def forward(self, x):
            return x * self.number + self.gain.item()

    model = custom(plugins, Scaled, "OWN\nOWN\nC2 1 1 1 1 1 1\nC2 1 1 1 1 1 1")
    agree(model, layerline.compile(model, "numpy"), (2, 1, 4, 5))


@pytest.mark.slow
def test_a_strangers_recurrent_layer_stays_whole(plugins, counting):
    class Memory(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.cells = torch.nn.LSTM(4, 2, batch_first=True, bidirectional=True)

        def forward(self, x):
            return self.cells(x[:, 0].mT)[0].mT[:, None]

    model = custom(plugins, Memory)
    agree(model, layerline.compile(model, "counting"), (1, 1, 4, 5), (3, 1, 4, 50))
    assert len(counting) == 1


@pytest.mark.parametrize("function", [lambda x: x if x.sum() > 0 else -x, lambda x: x + x[x > 0].sum()])
def test_a_layer_that_depends_on_values_is_refused_with_its_line(function, plugins, capfd):
    model = custom(plugins, computing(function), "R\nOWN")
    with pytest.raises(layerline.Error, match=r":2:1: error: OWN cannot be captured"):
        layerline.compile(model, "numpy")
    assert capfd.readouterr() == ("", "")


def test_a_missing_operation_is_named_with_the_backend_and_the_line(capturing_backend, plugins):
    model = custom(plugins, computing(torch.lgamma), "R\nRES 1 1\nOWN\nSKIP 0 2")
    with pytest.raises(layerline.Error, match=f":3:1: error: OWN needs the operation aten.lgamma.*{capturing_backend}"):
        layerline.compile(model, capturing_backend)


def test_weights_are_shared_and_what_follows_from_them_is_worked_out():
    model = built("V -1 1 NFEAT 0\nWN 3 C NFEAT 6 3 1\nDO 0.1\nRO 2 0 3 1\nL 6 2")
    program = layerline.capture(model, keep={"aten.conv2d.default", "aten.linear.default"})
    assert [(node.operation.split(".")[1], node.line) for node in program.nodes] == [
        ("view", 1),
        ("conv2d", 2),
        ("permute", 4),
        ("linear", 5),
    ]
    assert program.output.args[1].data_ptr() in {weight.data_ptr() for weight in model.parameters()}
    assert [size.at((5, 1, 4, 20)) for size in program.output.shape[1:3]] == [5, 18]


@pytest.mark.slow
def test_what_a_backend_does_not_keep_is_core_aten():
    program = layerline.capture(built(ATTENDING))
    names = [node.operation.split(".")[1:] for node in program.nodes if node.operation != "getitem"]
    assert all(torch.Tag.core in getattr(getattr(torch.ops.aten, name), overload).tags for name, overload in names)


def test_jax_compiles_once_for_each_shape(caplog):
    jax = pytest.importorskip("jax")
    model = built(STRIDED)
    run = layerline.compile(model, "jax")
    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        agree(model, run, (1, 1, 4, 40), (1, 1, 4, 40), (1, 1, 4, 41))
    assert sum(message.startswith("Compiling") for message in caplog.messages) == 2


def test_a_layer_with_only_buffers_is_captured_on_their_device():
    model, devices = layerline.build(layerline.parse("RO 1 0 3 2\nSINPOSEMB 8", nfeat=8)).to("meta"), set()
    model.layers.sinposemb_1.register_forward_pre_hook(lambda _, inputs: devices.add(inputs[0].device.type))
    # Tensors on this device hold no values, so the capture ends when it wants them.
    with pytest.raises(layerline.Error, match="Cannot copy out of meta"):
        layerline.capture(model)
    assert devices == {"meta"}


@pytest.mark.slow
def test_the_jax_runner_keeps_the_code_of_few_lengths():
    jax = pytest.importorskip("jax")
    run = layerline.compile(layerline.build(layerline.parse("RO 1 0 3 2\nL 8 4", nfeat=8)), "jax")
    client = jax.devices()[0].client
    gc.collect()
    before = len(client.live_executables())
    for length in range(2, 42):
        run.rows(torch.zeros(length, 8))
    gc.collect()
    assert 0 < len(client.live_executables()) - before <= 20


@pytest.mark.parametrize("backend", ["torch", "auto"])
def test_int8_on_a_device_that_lacks_it_is_refused(backend):
    model = layerline.build(layerline.parse("L 64 64", input="64,T,B,1")).to("meta")
    with pytest.raises(layerline.Error, match="no precision int8 on meta"):
        layerline.compile(model, backend, "int8")
    with pytest.raises(layerline.Error, match="no precision int8 on meta"):
        layerline.Hypotheses(model, precision="int8")
