import os
from importlib.util import find_spec

import pytest

import layerline

ARRAY_BACKENDS = ["torch", "numpy", "jax", "mindspore"]


def installed(name):
    entry = layerline.backends.entry(name)
    if missing := [module for module in entry.requires if not find_spec(module)]:
        pytest.skip(f"{missing[0]} is not in this environment; it comes with the extra {entry.extra}")
    return name


@pytest.fixture(params=[*ARRAY_BACKENDS, "onnxruntime"])
def backend(request):
    return installed(request.param)


@pytest.fixture(params=[*ARRAY_BACKENDS[1:], "onnxruntime"])
def capturing_backend(request):
    return installed(request.param)


@pytest.fixture(params=ARRAY_BACKENDS)
def ops(request):
    return layerline.backends[installed(request.param)]()


@pytest.fixture
def exhaustive():
    """Whether to run the long form of a test."""
    return bool(os.environ.get("LAYERLINE_EXHAUSTIVE"))
