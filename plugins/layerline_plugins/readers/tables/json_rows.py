"""JSON Lines, or one JSON list of objects, as rows."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from layerline import Place
from layerline.files import read_text
from layerline.text import shortened

from .rows import Header, Row, RowError

_ESCAPED_HALF = re.compile(r"\\u[dD][89a-fA-F]")
_HALF = re.compile("[\ud800-\udfff]")
_START_OF_LIST = re.compile(r"\s*\[\s*(?=\{)")
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


def json_rows(file: str) -> Iterator[Row]:
    text, headers = read_text(file), dict[tuple[str, ...], Header]()
    for line, written in _items(file, text) if _START_OF_LIST.match(text) else enumerate(text.split("\n"), 1):
        if not (written := written.strip()):
            continue
        with _reporting_faults(file, line):
            record = _parsed(written)
        if not isinstance(record, dict):
            raise RowError(f"each row must be one JSON object, not {shortened(written)}", place=Place(file, line))
        names = tuple(record)
        if names not in headers:
            headers[names] = Header(file, names)
        yield Row(headers[names], line, tuple(record.values()))


def _parsed(written: str) -> Any:
    """Half an emoji, as a text that was cut short ends with, is no character and cannot be written. It is replaced."""
    value = json.loads(written)
    if not _ESCAPED_HALF.search(written):
        return value
    return json.loads(_HALF.sub("\N{REPLACEMENT CHARACTER}", json.dumps(value, ensure_ascii=False)))


def _items(file: str, text: str) -> Iterator[tuple[int, str]]:
    """The text of each item of a JSON list, with the line that it starts on."""
    with _reporting_faults(file, 1):
        count = len(json.loads(text))
    decoder, line, previous, end = json.JSONDecoder(), 1, 0, text.index("[") + 1
    for _ in range(count):
        gap = _BETWEEN_ITEMS.match(text, end)
        start = gap.end() if gap else end
        line, previous, end = line + text.count("\n", previous, start), start, decoder.raw_decode(text, start)[1]
        yield line, text[start:end]


@contextmanager
def _reporting_faults(file: str, line: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at character {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
        message = f"this is not JSON ({cause}); write one whole object on each line, or one list of objects"
        raise RowError(message, place=Place(file, line + getattr(error, "lineno", 1) - 1)) from None
