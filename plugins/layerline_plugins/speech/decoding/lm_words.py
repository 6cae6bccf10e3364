"""The words that an n-gram language model knows, from ARPA text or KenLM's binary form."""

import itertools
import mmap
import re
import struct
from pathlib import Path
from typing import BinaryIO

from layerline import Error
from layerline.files import StrPath

_BINARY = b"mmap lm "
# After 88 bytes that identify the format: the order, whether the words are stored, and the number of unigrams.
_HEADER = struct.Struct("<88xB11x?7xQ")
_FIRST_WORD = b"<unk>\0"
_MARKERS = {"<s>", "</s>", "<unk>", "<UNK>"}
_LONGEST_LINE = 2**16
_LINES_BEFORE_UNIGRAMS = 1000


def words_of(path: StrPath) -> list[str]:
    try:
        with Path(path).open("rb") as file:
            is_binary = file.read(len(_BINARY)) == _BINARY
            file.seek(0)
            found = _binary_words(file, path) if is_binary else _arpa_words(file, path)
        return [word for word in map(bytes.decode, found) if word not in _MARKERS]
    except OSError as error:
        raise Error(f"cannot read it: {error.strerror}", place=path) from None
    except UnicodeDecodeError:
        raise Error("its words are not UTF-8 text", place=path) from None


def _arpa_words(file: BinaryIO, path: StrPath) -> list[bytes]:
    lines = (line.split() for line in iter(lambda: file.readline(_LONGEST_LINE), b""))
    if [b"\\1-grams:"] not in itertools.islice(lines, _LINES_BEFORE_UNIGRAMS):
        raise Error("this is neither ARPA text nor KenLM's binary form; unpack it if it is compressed", place=path)
    unigrams = itertools.takewhile(lambda fields: not fields[0].startswith(b"\\"), filter(None, lines))
    return [fields[1] for fields in unigrams if fields[1:]]


def _binary_words(file: BinaryIO, path: StrPath) -> list[bytes]:
    """The file ends with its words, each closed by a zero byte."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        _, has_words, count = _HEADER.unpack_from(data) if len(data) >= _HEADER.size else (0, False, 0)
        start = len(data)
        # Another word may end as the first one does.
        while has_words and (start := data.rfind(_FIRST_WORD, 0, start)) >= 0:
            if len(words := data[start:-1].split(b"\0")) >= count:
                return words
    raise Error("it was built without its words, or is cut short", place=path, help="name them with --lexicon")


def order_of(path: StrPath) -> int:
    """The length of the longest n-grams, or 0 if the start of the file does not tell."""
    try:
        with Path(path).open("rb") as file:
            head = file.read(_LONGEST_LINE)
    except OSError as error:
        raise Error(f"cannot read it: {error.strerror}", place=path) from None
    if head.startswith(_BINARY) and len(head) >= _HEADER.size:
        return int(_HEADER.unpack_from(head)[0])
    return max(map(int, re.findall(rb"(?m)^ngram +(\d{1,3}) *=", head)), default=0)
