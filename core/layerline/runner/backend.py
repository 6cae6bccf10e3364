"""What a backend is."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from numpy.typing import NDArray

from ..model.model import Model
from .program import Program

Function = Callable[[NDArray[Any]], NDArray[Any]]


class Backend:
    """Runs programs. A subclass states its `operations` and writes `prepare`; `ArrayBackend` has both already.

    `operations` maps names such as "aten.relu.default" to functions, whose form is the backend's own affair.
    What it names is kept whole, and all else is lowered to core ATen. `compile` adds the entries that plugins provide,
    and refuses a program with any other operation before `prepare` sees it.
    """

    name: ClassVar[str] = ""
    precisions: ClassVar[tuple[str, ...]] = ("fp32",)
    operations: Mapping[str, Callable[..., Any]] = {}

    def prepare(self, program: Program, precision: str) -> Function:
        """A function from the program's input to its output, as NumPy arrays, for any free sizes."""
        raise NotImplementedError

    def adopt(self, model: Model, precision: str) -> Function | None:
        """A function that runs the PyTorch module as it is, for a backend that needs no program."""
        return None
