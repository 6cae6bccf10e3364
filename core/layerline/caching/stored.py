"""The contract for a backend whose compiled programs can be kept as files."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..backend import Backend
    from ..capturing.program import Program


class StoredProgram(ABC):
    """Only `write` may import torch. `backend` names the backend that the program is captured for."""

    backend: ClassVar[str]
    precisions: ClassVar[tuple[str, ...]] = ("fp32",)

    @classmethod
    @abstractmethod
    def write(cls, program: "Program", backend: "Backend", precision: str, folder: Path) -> None:
        """Write the program's files into the empty folder."""

    @abstractmethod
    def __init__(self, folder: Path, is_brief: bool) -> None:
        """Open those files, or raise `Error`. For a job that `is_brief`, starting at once matters more than speed."""

    @abstractmethod
    def __call__(self, *inputs: "NDArray[Any]") -> Any:
        """The program's output or, if it has further outputs, the list of all."""
