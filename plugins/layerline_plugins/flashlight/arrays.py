"""Weights that stay in the file until the whole of it has been understood."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, BinaryIO

import attrs

from .cursor import Refusal

if TYPE_CHECKING:
    import torch

TYPES = ("f32", "c32", "f64", "c64", "b8", "s32", "u32", "u8", "s64", "u64", "s16", "u16", "f16")
TYPES_OF_0_4 = ("f16", "f32", "f64", "b8", "s16", "s32", "s64", "u8", "u16", "u32", "u64")
_FLOATS = {"f16": "float16", "f32": "float32", "f64": "float64"}
_CHUNK = 2**20


def item_bytes(type: str) -> int:
    return int(type[1:]) // 8 * (2 if type.startswith("c") else 1)


@attrs.frozen
class Array:
    """Where an array is in the file. `shape` is in PyTorch's order, so it starts as the four sizes reversed."""

    shape: tuple[int, ...]
    _type: str
    _offset: int
    _transposed: bool = False
    _change: "Callable[[torch.Tensor], torch.Tensor] | None" = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def shaped(self, *shape: int) -> "Array":
        """The same values with axes of size 1 added or dropped. Any other shape is refused as damage."""
        if [size for size in shape if size != 1] != [size for size in self.shape if size != 1]:
            raise Refusal(f"the settings call for weights of {shape}, and they are {self.shape}; the file is damaged")
        return attrs.evolve(self, shape=shape)

    def transposed(self, rows: int, columns: int) -> "Array":
        """The matrix of `(rows, columns)` whose transpose is stored, as that of a `Linear` is."""
        return attrs.evolve(self.shaped(columns, rows), shape=(rows, columns), transposed=True)

    def part(self, start: int, *shape: int) -> "Array":
        """The stretch of a flat array that begins at value `start`."""
        if start < 0 or min(shape) < 0 or start + math.prod(shape) > self.size:
            raise Refusal(f"the settings call for more than the {self.size:,} stored weights; the file is damaged")
        return Array(shape, self._type, self._offset + start * item_bytes(self._type))

    def changed(self, change: "Callable[[torch.Tensor], torch.Tensor]") -> "Array":
        """The array after `change`, which runs when the weights are read. Check the shape first."""
        return attrs.evolve(self, change=change)


def tensor_of(array: Array, file: BinaryIO) -> "torch.Tensor":
    """The values as float32. They pass through a small buffer, so that no matrix is ever held twice."""
    import torch

    if array._type not in _FLOATS or not array.size:
        raise Refusal(f"weights must be floating-point numbers, and these are {array.size:,} of the type {array._type}")
    tensor = torch.empty(array.shape, dtype=torch.float32, device="cpu")
    stored = tensor.T if array._transposed else tensor.view(-1, 1)
    file.seek(array._offset)
    for rows in stored.split(max(1, _CHUNK // stored.shape[1])):
        buffer = bytearray(rows.numel() * item_bytes(array._type))
        if file.readinto(buffer) < len(buffer):  # type: ignore[attr-defined]
            raise Refusal("the file became shorter while it was read")
        rows.copy_(torch.frombuffer(buffer, dtype=getattr(torch, _FLOATS[array._type])).view(rows.shape))
    return array._change(tensor).contiguous() if array._change else tensor
