"""Settings that no classic line has become named arguments, or refuse the file by their name."""

import numpy as np
import pytest
import torch

import layerline
from checkpoint_writer import (
    Module,
    container,
    convolution,
    layer_norm,
    linear,
    listed,
    pack,
    plain,
    residual,
    save,
    sequential,
    values,
)
from support import DATA, assert_matches

RELU, TANH = plain("ReLU"), plain("Tanh")


@pytest.fixture
def load(tmp_path):
    return lambda *modules: layerline.load(save(tmp_path / "net.bin", sequential(*modules)))


def batch_norm(momentum=0.1, epsilon=1e-5, tracking=True):
    mean, variance = values(3), values(3) + 1
    fields = (
        listed("i", [2]) + pack("qq", 3, 10),
        lambda writer: [writer.variable(array) for array in (mean, variance)],
        pack("dd??", momentum, epsilon, False, tracking),
    )
    return Module("fl::BatchNorm", fields)


def sinusoids(frequencies, phases=None, size=4):
    arrays = [np.array(own, np.float32) for own in (frequencies, phases) if own]
    fields = pack("id", size, 1), lambda writer: [writer.array(array) for array in arrays]
    return container("fl::SinusoidalPositionEmbedding", [], *fields, version=len(arrays) - 1)


def test_the_tests_writer_writes_flashlights_bytes(tmp_path):
    written = save(tmp_path / "net.bin", sequential(plain("Swish", "d", 1.0))).read_bytes()
    real = (DATA / "cases" / "sh.bin").read_bytes()
    # They differ in whether each of the two modules was in training mode.
    assert len(written) == len(real) and sum(a != b for a, b in zip(written, real, strict=True)) <= 2


@pytest.mark.parametrize(
    ("module", "text"),
    [
        (plain("ELU", "d", 0.5), "ELU alpha=0.5"),
        (plain("Sigmoid"), "ACT sigmoid"),
        (layer_norm([1, 2, 3], epsilon=1e-6, size=5), "LN 0 size=5 epsilon=1e-06"),
        (layer_norm([3], version=0), "LN 0 1 2"),
        (batch_norm(0.3, 1e-3), "BN 3 2 momentum=0.3 epsilon=0.001 affine=0"),
        (convolution(4, 6, 3, 2, groups=2), "C2 4 6 3 2 1 1 groups=2"),
        (convolution(4, 6, 3, version=0), "C 4 6 3 1"),
        (Module("w2l::SpecAugment", (pack("4ifii", 0, 3, 1, 5, 0.2, 1, 1),)), "SAUG 0 3 1 5 0.2 1 fill=mean"),
    ],
)
def test_setting_becomes_an_argument(load, module, text):
    assert load(module).architecture.text == f"{text}\n"


@pytest.mark.parametrize(
    ("module", "setting"),
    [
        (batch_norm(tracking=False), "trackStats"),
        (batch_norm(momentum=-1), "momentum"),
        (layer_norm([0, 1, 2]), "axes=3"),
        (plain("Pool2D", "7i", 2, 1, 2, 1, 1, 0, 2), "AVG_EXCLUDE_PADDING"),
        (sinusoids([1, 1, 0.5, 0.5], [0, 1.5708, 1.1416, 0.7124]), "frequencies"),
        (sinusoids([1, 1, 0.01, 0.01], [0, 1.5708, 0, 1.5708]), "phases"),
        (residual([RELU, TANH], {(0, 3): -1}, {2: 0.5}), "scale"),
        (Module("fl::ReLU", version=1), "ReLU has version 1"),
    ],
)
def test_setting_is_refused_by_name(load, module, setting):
    with pytest.raises(layerline.Error, match=setting):
        load(module)


@pytest.mark.parametrize("name", ["tr", "cfr", "tds"])
def test_another_epsilon_inside_a_block_is_refused(name, tmp_path):
    data = (DATA / "cases" / f"{name}.bin").read_bytes()
    (tmp_path / "net.bin").write_bytes(data.replace(pack("d", 1e-5), pack("d", 1e-3), 1))
    with pytest.raises(layerline.Error, match=r"epsilon=0\.001"):
        layerline.load(tmp_path / "net.bin")


@pytest.mark.parametrize("name", ["tr", "cfr"])
def test_another_size_of_head_is_refused(name, tmp_path):
    data = (DATA / "cases" / f"{name}.bin").read_bytes()
    heads_and_dropout = pack("id", 3, float(np.float32(0.1)))
    (tmp_path / "net.bin").write_bytes(data.replace(heads_and_dropout, pack("id", 5, 0.1)))
    with pytest.raises(layerline.Error, match="headDim gives 5 heads 12 features"):
        layerline.load(tmp_path / "net.bin")


def test_version_0_sinusoids_have_the_sines_first(load):
    angles = torch.arange(5.0)[:, None] * torch.tensor([1, 0.01])
    y = load(sinusoids([1, 0.01]))(torch.zeros(1, 1, 5, 4))
    assert_matches(y[0, 0], torch.cat([angles.sin(), angles.cos()], 1))


@pytest.mark.parametrize("bidirectional", [False, True])
@pytest.mark.parametrize(("mode", "kind"), [(1, torch.nn.RNN), (2, torch.nn.LSTM), (3, torch.nn.GRU)])
def test_recurrent_layers_follow_cudnn(load, mode, kind, bidirectional):
    theirs = kind(5, 4, 2, bidirectional=bidirectional)
    in_order = [p for start in ("weight", "bias") for name, p in theirs.named_parameters() if name.startswith(start)]
    flat = torch.cat([parameter.detach().flatten() for parameter in in_order]).numpy()
    model = load(Module("fl::RNN", (pack("4i?f", 5, 4, 2, mode, bidirectional, 0),), (flat,), bases=()))
    x = torch.randn(7, 3, 5)
    assert_matches(model(x[None])[0], theirs(x)[0])


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_weights_of_other_widths_become_float32(load, dtype):
    weight = values(3, 2, dtype=dtype)
    ours = load(linear(3, 2, weight=weight)).state_dict()["layers.l_0.weight"]
    assert torch.equal(ours, torch.from_numpy(weight.T).float())


def test_a_matrix_larger_than_the_buffer_is_transposed_whole(load):
    weight = values(1500, 1000)
    assert np.array_equal(load(linear(1500, 1000, weight=weight)).state_dict()["layers.l_0.weight"], weight.T)


def test_sequences_and_blocks_inside_a_residual_block(load):
    inner = residual([TANH], {(0, 2): -1}, {2: 0.5})
    children = [sequential(TANH, RELU), sequential(), sequential(inner, inner), sequential(RELU, TANH)]
    model = load(residual(children, {(0, 2): -1, (1, 4): 3, (2, 4): -1}, {4: 2}))
    x = torch.randn(1, 2, 3, 4)
    first = x.tanh().relu()
    second = third = first + x
    for _ in range(2):
        third = 0.5 * (third.tanh() + third)
    assert_matches(model(x), 2 * (third + first.relu().tanh() + second))


def test_shared_layers_are_copied_with_a_note(load):
    shared = linear(3, 3)
    with pytest.warns(layerline.ImportNote, match="share their weights"):
        model = load(shared, RELU, shared)
    assert torch.equal(model.layers.l_0.weight, model.layers.l_2.weight)
