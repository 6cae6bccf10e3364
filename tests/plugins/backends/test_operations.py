"""The tensor operations and the ATen table, against PyTorch."""

import numpy as np
import pytest
import torch

import layerline
from layerline.testing.backends import check_backend


def failures(entry, **options):
    return {name: failure for name, failure in check_backend(entry, **options) if failure}


@pytest.mark.slow
def test_every_operation_agrees_with_pytorch(backend, exhaustive):
    examples = 1000 if exhaustive else 300 if backend in ("torch", "numpy") else 40
    assert failures(layerline.backends.entry(backend), examples=examples) == {}


@pytest.mark.slow
def test_the_checks_find_the_classic_slips():
    class Sloppy(layerline.ArrayBackend):
        name, xp = "sloppy", np
        operations = layerline.ArrayBackend.operations | {"aten.gelu.default": lambda ops, x, approximate: x / 2}

        def zeros(self, x):
            return np.zeros(x.shape)

        def repeat(self, x, *sizes):
            return np.tile(x, np.ravel(sizes))

        def max(self, x, dim=None, keepdim=False):
            found = super().max(x, dim, keepdim)
            return found if dim is None else (found[0], found[1].astype(np.int32))

        def fill(self, x, value):
            x[...] = super().fill(x, value)
            return x

    found = failures(layerline.Entry("sloppy", Sloppy))
    assert "float64" in found["zeros"]
    assert "int32" in found["max"]
    assert "changes its input" in found["fill"]
    assert {"repeat", "activations"} <= found.keys()
    assert not {"view", "pad", "clamp", "norms"} & found.keys()


def test_a_class_that_is_no_backend_fails_the_checks():
    assert "subclass of layerline.Backend" in failures(layerline.Entry("odd", dict))["loads"]


def test_the_arrays_are_the_librarys_own(ops):
    x = ops.asarray(np.ones((2, 3), np.float32))
    for y in (x, ops.uniform(x, 0, 1), ops.linspace(0, 1, 3), ops.pad(x, (1, 1), "reflect"), *ops.max(x, 1)):
        assert type(y).__module__.startswith(ops.name)


def test_linspace_takes_any_librarys_dtype(ops):
    own = ops.asarray(np.zeros(1, np.float64)).dtype
    for dtype in (own, torch.float64, np.float64, np.dtype("float64"), "float64"):
        assert ops.to_numpy(ops.linspace(0, 1, 3, dtype)).dtype == np.float64


def test_clamp_takes_arrays_as_bounds(ops):
    x, low = np.arange(6).reshape(2, 3), np.array([0.5, 2.5, 9], np.float32)
    ours = ops.to_numpy(ops.clamp(ops.asarray(x), ops.asarray(low)))
    np.testing.assert_array_equal(ours, torch.clamp(torch.tensor(x), torch.tensor(low)).numpy(), strict=True)


def test_uniform_follows_torchs_seed(ops):
    x, draws = ops.asarray(np.zeros(8, np.float32)), []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        draws.append(ops.to_numpy(ops.uniform(x, 0, 1)).tolist())
    assert draws[0] == draws[1] != draws[2]


def test_an_unknown_padding_mode_is_named(ops):
    with pytest.raises(layerline.Error, match="not 'wrap'"):
        ops.pad(ops.asarray(np.zeros((2, 3))), (1, 1), "wrap")


def test_jax_keeps_its_own_default_of_32_bits():
    jax = pytest.importorskip("jax")
    ops = layerline.backends["jax"]()
    assert ops.max(ops.asarray(np.ones((2, 2))), 0).indices.dtype == np.int64
    assert jax.numpy.zeros(1).dtype == np.float32
