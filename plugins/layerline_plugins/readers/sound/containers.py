"""What a sound file's bytes say that its header does not: where joined files meet, and where the samples end."""

import io
import os
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Literal

import attrs

# How a file of each format starts. Joined files of AAC and the like are one stream of frames, and need no cutting.
_STARTS = {
    "WAV": rb"RI(?:FF|FX)....WAVE",
    "RF64": rb"RF64....WAVE",
    "Wave64": rb"riff\x2e\x91\xcf\x11\xa5\xd6",
    "AIFF": rb"FORM....AIF[FC]",
    "CAF": rb"caff\0\x01\0\0desc",
    "AU": rb"\.snd\0\0\0",
    "SPHERE": rb"NIST_1A\n",
    "FLAC": rb"fLaC[\0\x80]\0\0\x22",
    "Ogg": rb"OggS\0\x02\0{8}",
    "MP4": rb"\0\0\0.ftyp",
    "MP3": rb"ID3[\x02-\x04]\0.[\0-\x7f]{4}",
    "Matroska": rb"\x1a\x45\xdf\xa3.{1,40}?(?:webm|matroska)",
}
_LONGEST_START = 64
_BYTES_AT_ONCE = 2**20
# The streams of one Ogg file each start with a page of their own, and those pages are short.
_SHORTEST_OGG = 256
_MOST_CHUNKS = 1000
_MOST_PADDING = 4096
# Programs that write to a pipe put a size near 2 or 4 GiB into the header.
_PLACEHOLDER_SIZES = (range(2**31 - 2**17, 2**31 + 2**17), range(2**32 - 2**17, 2**32), range(2**63 - 2**17, 2**64))
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICS")
TAIL_BYTES = 2**17
"""Enough of a file's end to hold a whole Ogg page and a part of another."""
_OGG_HEADER_BYTES, _OGG_LAST_PAGE = 27, 4
# A transport stream's packets are 188 bytes long, or have a timecode before them or a checksum after.
_TS_PACKETS = ((188, 188), (192, 188), (204, 204))
# Layer III's bit rates in kbit/s, for MPEG-1 and for the later versions.
_MP3_BIT_RATES = (
    (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0),
    (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0),
)


@attrs.frozen
class _Chunks:
    """A format made of chunks, each with a name and a size. That called `samples` holds the sound."""

    order: Literal["little", "big"]
    first: int
    samples: bytes
    name_bytes: int = 4
    size_bytes: int = 4
    alignment: int = 2
    counts_header: bool = False


_CHUNKED = {
    b"RIFF": _Chunks("little", 12, b"data"),
    b"RF64": _Chunks("little", 12, b"data"),
    b"RIFX": _Chunks("big", 12, b"data"),
    b"FORM": _Chunks("big", 12, b"SSND"),
    b"caff": _Chunks("big", 8, b"data", size_bytes=8, alignment=1),
    b"riff": _Chunks("little", 40, b"data", name_bytes=16, size_bytes=8, alignment=8, counts_header=True),
}
_RF64_SIZE_AT = 28


@attrs.frozen
class Part:
    """The bytes of one recording in a file. `patches` corrects the sizes in its header, by their offsets.

    `share` is how much of the sound that the header promises is there.
    """

    start: int
    end: int
    format: str | None
    patches: Mapping[int, bytes] = attrs.field(factory=dict)
    share: float = 1


class PartFile:
    """A part as a file without a name."""

    def __init__(self, file: io.FileIO, part: Part) -> None:
        self._file, self._part, self._position = file, part, 0

    def read(self, count: int) -> bytes:
        start, part = self._position, self._part
        data = bytearray(_read_at(self._file, part.start + start, min(count, part.end - part.start - start)))
        for offset, patch in part.patches.items():
            for index in range(max(offset, start), min(offset + len(patch), start + len(data))):
                data[index - start] = patch[index - offset]
        self._position += len(data)
        return bytes(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._part.end - self._part.start}[whence]
        if origin + offset < 0:
            return -1
        self._position = origin + offset
        return self._position

    def tell(self) -> int:
        return self._position

    def tail(self) -> bytes:
        self._position = max(0, self._part.end - self._part.start - TAIL_BYTES)
        return self.read(TAIL_BYTES)


def ends_abruptly(format: str, read_tail: Callable[[], bytes]) -> bool:
    """Whether a file that states no length was cut off, by its last bytes. `format` is FFmpeg's name."""
    if format not in ("mpegts", "ogg"):
        return False
    tail = read_tail()
    if format == "mpegts":
        return not any(tail[-last:][:1] == tail[-last - size :][:1] == b"G" for size, last in _TS_PACKETS)
    if (start := tail.rfind(b"OggS\0")) < 0:
        return False
    header, rest = tail[start : start + _OGG_HEADER_BYTES], tail[start + _OGG_HEADER_BYTES :]
    is_whole = len(header) == _OGG_HEADER_BYTES and len(rest) >= header[-1] + sum(rest[: header[-1]])
    return not (is_whole and header[5] & _OGG_LAST_PAGE)


def is_partial_mp3_frame(frame: bytes) -> bool:
    """Whether this is the start of a frame of Layer III, and shorter than its header says."""
    if len(frame) < 3 or frame[0] != 0xFF or frame[1] & 0xE6 != 0xE2:
        return False
    divisor = (4, 1, 2, 1)[frame[1] >> 3 & 3]
    rate = (44100, 48000, 32000, 48000)[frame[2] >> 2 & 3] // divisor
    return len(frame) < (144_000 if divisor == 1 else 72_000) * _MP3_BIT_RATES[divisor > 1][frame[2] >> 4] // rate


def flac_position(frame: bytes, block_size: int) -> int | None:
    """The first sample of a FLAC frame. Its header counts frames or samples, in the code that UTF-8 has."""
    if len(frame) < 6 or frame[:2] not in (b"\xff\xf8", b"\xff\xf9"):
        return None
    ones = 8 - (frame[4] ^ 0xFF).bit_length()
    number = frame[4] & 0x7F >> ones
    for byte in frame[5 : 4 + ones]:
        number = number << 6 | byte & 0x3F
    return number if frame[1] & 1 else number * block_size


def parts_of(file: io.FileIO) -> Iterator[Part]:
    """The recordings from the file's position on. There are several where files were joined end to end."""
    start, status = file.tell(), os.fstat(file.fileno())
    head = _read_at(file, start, _LONGEST_START)
    name = next((name for name, pattern in _STARTS.items() if re.match(pattern, head, re.DOTALL)), None)
    identity = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    starts = _starts(_Contents(file, identity if status.st_size > _BYTES_AT_ONCE else object()), name, start)
    for first, end in zip(starts, [*starts[1:], status.st_size], strict=True):
        yield _with_true_size(file, Part(first, end, name))


@attrs.frozen
class _Contents:
    """A file that equals another with the same `identity`, so that many stretches of it cost one search."""

    file: io.FileIO = attrs.field(eq=False)
    identity: object


@lru_cache(maxsize=4096)
def _starts(contents: _Contents, name: str | None, start: int) -> list[int]:
    starts, offset = [start], start
    while name and (block := _read_at(contents.file, offset, _BYTES_AT_ONCE + _LONGEST_START)):
        for match in re.finditer(_STARTS[name], block, re.DOTALL):
            if _starts_another(contents.file, name, starts[-1], offset + match.start()):
                starts.append(offset + match.start())
        offset += _BYTES_AT_ONCE
    return starts


def _starts_another(file: io.FileIO, name: str, previous: int, offset: int) -> bool:
    if name == "MP3":
        # Only a file with a Xing frame gains by being decoded apart: that says how much silence its encoder added.
        frame = _read_at(file, _tag_end(file, offset), _LONGEST_START)
        return offset > _tag_end(file, previous) and bool(re.match(rb"\xff.{11,40}(Xing|Info)", frame, re.DOTALL))
    return offset > previous + (_SHORTEST_OGG if name == "Ogg" else 0)


def _tag_end(file: io.FileIO, offset: int) -> int:
    """The end of the ID3 tag at `offset`, whose size has seven bits in each of four bytes."""
    return offset + 10 + sum(byte << 7 * place for place, byte in enumerate(_read_at(file, offset + 6, 4)[::-1]))


def _with_true_size(file: io.FileIO, part: Part) -> Part:
    """A recorder that was stopped leaves the size too small, and a copy that was stopped leaves it too large."""
    magic = _read_at(file, part.start, 4)
    if not (part.format and (layout := _CHUNKED.get(magic)) and (found := _sample_chunk(file, part, layout))):
        return part
    body, stated = found
    size_at, width = body - layout.size_bytes - part.start, layout.size_bytes
    if magic == b"RF64":
        size_at, width = _RF64_SIZE_AT, 8
        stated = int.from_bytes(_read_at(file, part.start + size_at, width), layout.order)
    present = part.end - body
    size = stated if 0 <= stated <= present and _is_trailer(file, body, stated, part.end, layout) else present
    known = not any(stated in sizes for sizes in _PLACEHOLDER_SIZES)
    share = present / stated if known and stated > present else 1
    if size == stated != 0:
        return part

    def encoded(number: int, count: int) -> bytes:
        return min(number, 256**count - 1).to_bytes(count, layout.order)

    header = layout.name_bytes + layout.size_bytes
    patches = {size_at: encoded(size + (header if layout.counts_header else 0), width)}
    if magic not in (b"caff", b"RF64"):
        whole = body + size - part.start - (0 if layout.counts_header else header)
        patches[layout.name_bytes] = encoded(whole, layout.size_bytes)
    return Part(part.start, body + size, part.format, patches, share)


def _sample_chunk(file: io.FileIO, part: Part, layout: _Chunks) -> tuple[int, int] | None:
    """Where the samples start, and how many bytes the header gives them."""
    offset, length = part.start + layout.first, layout.name_bytes + layout.size_bytes
    for _ in range(_MOST_CHUNKS):
        if offset + length > part.end:
            break
        header = _read_at(file, offset, length)
        size = int.from_bytes(header[layout.name_bytes :], layout.order) - (length if layout.counts_header else 0)
        if header.startswith(layout.samples):
            return offset + length, size
        offset += length + max(0, size) + -size % layout.alignment
    return None


def _is_trailer(file: io.FileIO, body: int, size: int, end: int, layout: _Chunks) -> bool:
    """Whether what follows `size` bytes of samples is chunks, tags or padding, and not more sound."""
    rest = _read_at(file, body + size, min(end - body - size, _MOST_PADDING + 1))
    if len(rest) < 8 or (len(rest) <= _MOST_PADDING and not any(rest) and size):
        return True
    # Some programs leave out the byte that aligns the next chunk.
    for chunk in (rest, rest[-size % layout.alignment :]):
        length = int.from_bytes(chunk[layout.name_bytes : layout.name_bytes + layout.size_bytes], layout.order)
        if chunk.startswith((*TAGS, b"LIST")) or (re.match(rb"[\w ]{4}", chunk) and length <= end - body - size):
            return True
    return False


def _read_at(file: io.FileIO, offset: int, count: int) -> bytes:
    if count <= 0:
        return b""
    file.seek(offset)
    return file.read(count)
