import os

import pytest
from hypothesis import HealthCheck, settings

import layerline

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# No test reads or fills the user's cache. Those that are about the cache make their own.
os.environ["LAYERLINE_CACHE_GB"] = "0"
# Some tests import ONNX Runtime themselves.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(autouse=True)
def seeded():
    import torch

    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def forgetting_what_was_registered():
    yield
    if any(plugin.distribution is None for plugin in layerline.default_plugins().records()):
        layerline.default_plugins.cache_clear()


@pytest.fixture
def plugins():
    """The installed plugins, afresh, so that what a test adds stays with it."""
    return layerline.Plugins()


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("there is no GPU")
