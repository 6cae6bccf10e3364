"""Tells the formats that begin like a checkpoint of Flashlight 0.3, once reading one has failed."""

import math
import re
import struct
from pathlib import Path

_HEAD_BYTES = 2**18
# The first tensor follows a new pointer and the versions of two or three classes.
_BEFORE_SIZES = re.compile(rb"\x80(\x00{4}){2,3}(?=[\x01-\x04]\x00{7})")


def other_format(path: Path) -> str | None:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if b"w2l::streaming::" in head:
        return (
            "a file of wav2letter's streaming runtime, which is another format; "
            "import the training checkpoint that it was converted from"
        )
    if any(_is_tensor_of_0_4(head, match.end()) for match in _BEFORE_SIZES.finditer(head)):
        return "a checkpoint of Flashlight 0.4, which stores sizes as a list; only releases up to 0.3.2 can be read"
    return None


def _is_tensor_of_0_4(head: bytes, start: int) -> bool:
    """Whether a list of sizes, a type and a fitting number of bytes start here."""
    layout = f"<{head[start]}qiq"
    if start + 8 + struct.calcsize(layout) > len(head):
        return False
    *sizes, type, length = struct.unpack_from(layout, head, start + 8)
    return min(sizes) > 0 and 0 <= type <= 12 and length in (item * math.prod(sizes) for item in (2, 4, 8))
