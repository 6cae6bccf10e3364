"""What a backend is."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar, Self

import torch
from numpy.typing import NDArray

from ..capturing.program import Program
from ..errors import Error
from ..model.model import Model
from ..registry.plugins import Plugins
from ..text import listed, shortened

DEFAULT_BACKEND = "torch"

Function = Callable[..., NDArray[Any]]
"""Takes the main input, and then any further ones in the order of their lines."""


class Backend:
    """Runs programs. A subclass states its `operations` and writes `prepare`; `ArrayBackend` has both already.

    `operations` maps names such as "aten.relu.default" to functions, whose signatures the backend chooses.
    What it names is kept whole, and all else is lowered to core ATen. `compile` adds the entries that plugins provide,
    and refuses a program with any other operation before `prepare` sees it.
    """

    name: ClassVar[str] = ""
    precisions: ClassVar[tuple[str, ...]] = ("fp32",)
    operations: Mapping[str, Callable[..., Any]] = {}

    @classmethod
    def with_plugins(cls, plugins: Plugins) -> Self:
        """An instance whose `operations` include those that the plugins add to this backend."""
        backend, registry, prefix = cls(), plugins.registry("operations"), f"{cls.name}/"
        added = {name.removeprefix(prefix): registry[name] for name in registry if name.startswith(prefix)}
        backend.operations = {**backend.operations, **added}
        return backend

    def require_precision(self, precision: str) -> None:
        """Raise an `Error` unless it is one of `precisions`."""
        if precision not in self.precisions:
            offered = listed(self.precisions)
            raise Error(f"the backend {self.name} has no precision {shortened(str(precision))}; it has {offered}")

    def prepare(self, program: Program, precision: str) -> Function:
        """A function from the program's input to its output, as NumPy arrays, for any free sizes."""
        raise NotImplementedError

    def adopt(self, model: Model, precision: str) -> Function | None:
        """A function that runs the PyTorch module as it is, for a backend that needs no program."""
        return None

    def stream_kernels(self, module: torch.nn.Module, precision: str) -> AbstractContextManager[object]:
        """A reusable context that speeds one layer's module up on a few frames. Streams ask the backend "torch"."""
        return nullcontext()
