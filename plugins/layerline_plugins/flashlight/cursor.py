"""The numbers, strings and lists of a cereal file, each checked against the bytes that are left."""

import io
import struct
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

from layerline import Error

V = TypeVar("V")

MAX_ITEMS = 1_000_000
MAX_STRING_BYTES = 2**20


class Refusal(Error):
    """Why reading cannot go on. The importer adds the file, the byte and the class that it had come to."""


class Cursor:
    """A position in a little-endian file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, io.SEEK_END)
        self._last = file.seek(0)

    def i32(self) -> int:
        return int(self._number("<i"))

    def u32(self) -> int:
        return int(self._number("<I"))

    def i64(self) -> int:
        return int(self._number("<q"))

    def f64(self) -> float:
        """A C++ `double`. One that holds a `float`, as Flashlight's often do, is rounded as in `f32`."""
        return _shortest_decimal(self._number("<d"))

    def f32(self) -> float:
        """The shortest decimal that rounds to the stored value: 0.1, not 0.10000000149."""
        return _shortest_decimal(self._number("<f"))

    def flag(self) -> bool:
        """A C++ `bool`."""
        byte = self._number("B")
        if byte > 1:
            raise self.damaged(f"a bool is 0 or 1, and this one is {byte}")
        return bool(byte)

    def choice(self, setting: str, names: tuple[V, ...]) -> V:
        """An enum whose values, from 0, stand for `names`."""
        index = self.i32()
        if not 0 <= index < len(names):
            raise self.refusal(f"the {setting} is {index}, and only 0 to {len(names) - 1} are known")
        return names[index]

    def string(self) -> str:
        return self._take(self._count("string", "bytes", MAX_STRING_BYTES)).decode(errors="replace")

    def many(self, item: Callable[[], V]) -> list[V]:
        """A list, set or map. `item` reads one item, or one key with its value."""
        return [item() for _ in range(self._count("list", "items", MAX_ITEMS))]

    def refusal(self, message: str) -> Error:
        """The error to raise for something that the file may well hold, but that cannot be imported."""
        return Refusal(message)

    def damaged(self, message: str) -> Error:
        """The error to raise for something that Flashlight never writes."""
        return Refusal(f"{message}; the file is damaged")

    @property
    def _bytes_left(self) -> int:
        return self._size - self._file.tell()

    def _count(self, what: str, unit: str, limit: int) -> int:
        count = int(self._number("<Q"))
        if count > self._bytes_left:
            raise self._too_short(f"a {what} of {count:,} {unit}")
        if count > limit:
            raise self.damaged(f"a {what} has {count:,} {unit}, which is past the limit of {limit:,}")
        return count

    def _too_short(self, what: str) -> Error:
        return Refusal(
            f"{what} should follow, and {self._bytes_left:,} bytes are left; the file is cut short or damaged"
        )

    def _number(self, layout: str) -> Any:
        return struct.unpack(layout, self._take(struct.calcsize(layout)))[0]

    def _take(self, count: int) -> bytes:
        self._last = self._file.tell()
        data = self._file.read(count)
        if len(data) < count:
            raise Refusal("the file ends here; it is cut short")
        return data

    def _next_is(self, starts: tuple[bytes, ...]) -> bool:
        data = self._file.read(max(map(len, starts)))
        self._file.seek(-len(data), io.SEEK_CUR)
        return data.startswith(starts)


def _shortest_decimal(value: float) -> float:
    import numpy as np

    return float(str(np.float32(value))) if abs(value) < 1e38 and float(np.float32(value)) == value else value
