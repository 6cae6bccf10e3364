"""The one place that decides where a model runs: on which backend and device, and at which precision."""

import copy
import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from ..backend import Backend
from ..errors import Error, InputError, PluginError, describe
from ..registry.plugins import Plugins
from ..text import listed, shortened

if TYPE_CHECKING:
    import torch

    from ..model.model import Model

R = TypeVar("R")

AUTO, CPU = "auto", "cpu"


@attrs.frozen
class Target:
    kind: type[Backend]
    device: str
    precision: str

    def placed(self, model: "Model") -> "Model":
        """The model as it is to run, which is a copy if it is on another device or its weights must be widened."""
        from ..model.model import device_of
        from ..model.widening import widened

        model = model if str(device_of(model)) == self.device else copy.deepcopy(model).to(self.device)
        return widened(model) if self.precision == "fp32" else model


def targets_for(
    plugins: Plugins,
    backend: str | type[Backend],
    device: "str | torch.device | None",
    precision: str,
    *,
    home: str = CPU,
    is_brief: bool = False,
) -> Iterator[Target]:
    """The targets to try in turn. A backend's class is loaded only when its turn comes.

    Without a `device`, the model stays at `home` if the backend runs there. "auto" takes a GPU if there is one, and if
    the backend has the precision on it.
    """
    backends = plugins.registry("backends")
    kind = backend_class(backends[backend])
    if device is None:
        device = home if kind.precisions_on(_kind_of(home)) else CPU
    else:
        is_free = str(device).lower() == AUTO
        device = CPU if is_free and precision not in kind.precisions_on("cuda") else choose_device(str(device))
    _require_precision(kind, _kind_of(device), precision)
    names = kind.stands_for(_kind_of(device), precision, is_brief)
    return (Target(backend_class(backends[name]), device, precision) for name in names or [kind])


def device_for(
    model: "Model", backend: str | type[Backend], device: "str | torch.device | None", precision: str
) -> str:
    """The device on which `compile` would run the model, or the `Error` that it would raise for this choice."""
    return next(targets_of(model, backend, device, precision)).device


def targets_of(
    model: "Model",
    backend: str | type[Backend],
    device: "str | torch.device | None",
    precision: str,
    *,
    is_brief: bool = False,
) -> Iterator[Target]:
    """`targets_for` a model that is loaded."""
    from ..model.model import device_of

    home = str(device_of(model))
    return targets_for(model.architecture.plugins, backend, device, precision, home=home, is_brief=is_brief)


def on_first_that_can(targets: Iterator[Target], make: Callable[[Target], R], failure: Error | None = None) -> R:
    """`make` for the first of the targets that can run the model. `failure` is that of the one before them."""
    for target in targets:
        try:
            return make(target)
        except InputError:
            raise
        except Error as error:
            failure = error
    assert failure is not None
    raise failure


def choose_device(wanted: str = AUTO) -> str:
    """The full name of a device, such as "cuda:0". Under torchrun, each process gets a GPU of its own.

    "auto" is a GPU if there is one, and otherwise "cpu". torch is imported only if that takes a GPU's driver.
    """
    wanted = wanted.strip().lower()
    if wanted == CPU or (wanted == AUTO and not _has_gpu()):
        return CPU

    import torch

    name = f"cuda:{os.environ['LOCAL_RANK']}" if wanted in (AUTO, "cuda") and "LOCAL_RANK" in os.environ else wanted
    try:
        return str(torch.empty(0, device="cuda" if name == AUTO else name).device)
    except (AssertionError, ImportError, RuntimeError) as error:
        cause = f"PyTorch sees {torch.cuda.device_count()} GPUs" if name.startswith("cuda") else describe(error)
        message = f"the device {shortened(name)} cannot be used: {shortened(cause, 120)}"
        raise Error(message, help="give the device cpu, or a GPU such as cuda or cuda:1") from None


def backend_class(kind: Any) -> type[Backend]:
    if not (isinstance(kind, type) and issubclass(kind, Backend) and kind.name):
        raise PluginError(f"a backend must be a subclass of layerline.Backend with a name, and {kind!r} is not")
    return kind


def _require_precision(kind: type[Backend], device: str, precision: str) -> None:
    if not (offered := kind.precisions_on(device)):
        raise Error(
            f"the backend {kind.name} does not run on {device}", help="use the backend torch, or the device cpu"
        )
    if precision not in offered:
        where = "" if device == CPU else f" on {device}"
        raise Error(
            f"the backend {kind.name} has no precision {shortened(str(precision))}{where}; it has {listed(offered)}"
        )


def _kind_of(device: str) -> str:
    return device.partition(":")[0]


def _has_gpu() -> bool:
    driver = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
    # AMD's builds of PyTorch call their GPUs cuda too, and /dev/kfd is their driver's.
    if not ("torch" in sys.modules or _can_load(driver) or Path("/dev/kfd").exists()):
        return False

    import torch

    return torch.cuda.is_available()


def _can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
