import pytest
import torch
from torch.nn import functional

import layerline
from layerline import Entry

NAMES = ["relu", "leaky_relu", "elu", "tanh", "sigmoid", "gelu", "silu", "mish", "softplus", "logsigmoid"]
EXPECTED = {name: getattr(functional, name) for name in NAMES} | {
    "prelu": lambda x: functional.leaky_relu(x, 0.25),
    "softmax": lambda x: x.softmax(-1),
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "exp": torch.exp,
    "relu2": lambda x: x.clamp(min=0).square(),
    "identity": lambda x: x,
}


def test_each_has_its_expected_values():
    assert set(layerline.activations) == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_by_name_and_in_a_line(name):
    x = torch.randn(2, 3, 4, 5)
    assert torch.allclose(layerline.activations[name]()(x), EXPECTED[name](x))
    assert torch.allclose(
        layerline.build(layerline.parse(f"act {name.upper()}", input="5,4,T,B"))(x), EXPECTED[name](x)
    )


def test_a_callable_comes_back_unchanged():
    assert layerline.activations[torch.nn.Softsign] is torch.nn.Softsign


def test_arguments_reach_the_activation():
    model = layerline.build(layerline.parse("ACT leaky_relu 0.5", nfeat=1))
    assert model(torch.full((1, 1, 1, 1), -4.0)).item() == -2


def test_a_strangers_activation_is_measured(plugins):
    plugins.register(Entry("softplus", "torch.nn:Softplus", "Smooth ReLU"), "activations")
    plugins.register(Entry("softmin", "torch.nn:Softmin", "Softmax of -x"), "activations")
    assert layerline.check(layerline.parse("ACT softplus 2", nfeat=4, plugins=plugins)).streamable
    assert not layerline.check(layerline.parse("ACT softmin 3", nfeat=4, plugins=plugins)).streamable
    (error,) = layerline.check(layerline.parse("R\nACT softplus 1 2 3 4", nfeat=4, plugins=plugins)).errors
    assert (error.line, "could not be built" in error.message) == (2, True)
