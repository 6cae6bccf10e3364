"""What a backend is. This imports no torch, so that a backend can be chosen without it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, ClassVar, Self

if TYPE_CHECKING:
    import torch

    from .capturing.program import Program
    from .model.model import Model
    from .registry.plugins import Plugins

DEFAULT_BACKEND = "torch"

Function = Callable[..., Any]
"""From the arrays of a program's inputs to that of its output or, if it has further outputs, to the list of all."""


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
    def with_plugins(cls, plugins: "Plugins") -> Self:
        """An instance whose `operations` include those that the plugins add to this backend."""
        backend, registry, prefix = cls(), plugins.registry("operations"), f"{cls.name}/"
        added = {name.removeprefix(prefix): registry[name] for name in registry if name.startswith(prefix)}
        backend.operations = {**backend.operations, **added}
        return backend

    @classmethod
    def precisions_on(cls, device: str) -> tuple[str, ...]:
        """The precisions that it has on a kind of device, such as "cuda". With none, it does not run there."""
        return cls.precisions if device == "cpu" else ()

    @classmethod
    def stands_for(cls, device: str, precision: str, is_brief: bool) -> tuple[str, ...]:
        """For a backend that only chooses: those to try in turn. A job that `is_brief` cannot wait for a compiler."""
        return ()

    @property
    def chosen(self) -> str:
        """The name of the backend that runs the model, whichever was asked for."""
        return self.name

    @property
    def runs_modules(self) -> bool:
        """Whether it runs PyTorch's modules themselves, inside `stream_kernels`, so that nothing is captured."""
        return type(self).stream_kernels is not Backend.stream_kernels

    def refuse_missing(self, program: "Program") -> None:
        """Raise an `Error` if the program has an operation that the backend lacks."""
        for node in program.nodes:
            if node.operation != "getitem" and node.operation not in self.operations:
                raise node.unsupported(self.name)

    def prepare(self, program: "Program", precision: str) -> Function:
        """The program as a function on NumPy arrays, for any free sizes."""
        raise NotImplementedError

    def adopt(self, model: "Model", precision: str) -> Function | None:
        """A function that runs the PyTorch module as it is, for a backend that needs no program."""
        return None

    def stream_kernels(self, module: "torch.nn.Module", precision: str) -> AbstractContextManager[object]:
        """A reusable context in which a module runs at this precision. Steps and padded batches run inside it."""
        return nullcontext()
