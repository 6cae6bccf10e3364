"""The flag `columns`: its syntax, and the columns of a table that a `*` in it stands for."""

import glob
import json
import re
import warnings
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import attrs

import layerline
from layerline.text import shortened

from ....readers import Row
from ....readers.tables.rows import quoted_names
from ....training import Column
from ..parsing.values import FlagValues

_QUOTED_NAME = r'"(?:[^"\\]|\\.)*+"'
_ITEM = re.compile(rf"\s*+({_QUOTED_NAME}(?=\s*:)|[^:,]*+)([^,]*+),?")
# These only number the rows. In a table that is sorted by its target, they would give the answer away.
_ROW_NUMBERS = re.compile(r"id|row[ _]?(id|number)|#|unnamed: \d+", re.IGNORECASE)
# These may also be measurements, so their cells decide.
_PERHAPS_ROW_NUMBERS = ("idx", "index", "row")


def columns_of(flags: FlagValues) -> list[Column]:
    """What `--columns` says, which may be nothing. An option of a reader follows it as `:name=value`."""
    columns = []
    for item in _ITEM.finditer(flags.text("columns")):
        if not (written := item[0].removesuffix(",").strip()):
            continue
        name = str(_json_or_text(item[1])) if item[1].startswith('"') else item[1].strip()
        _, *words = map(str.strip, item[2].split(":"))
        if not (name and words) or not all("=" in option for option in words[1:]):
            form = "COLUMN:READER for each input and then for the target, as in --columns=path:audio,label:text"
            raise flags.error("columns", f"has {shortened(written)!r}; write {form}")
        try:
            layerline.readers.entry(words[0])
        except layerline.UnknownNameError as error:
            raise flags.error("columns", f"cannot be read: {error}") from None
        pairs = (option.partition("=") for option in words[1:])
        columns.append(Column(name, words[0], {key: _json_or_text(value) for key, _, value in pairs}))
    return columns


def expanded_columns(flags: FlagValues, rows: Sequence[Row]) -> str:
    """The flag's value with each input that has a `*` replaced by the other columns of the table that it matches."""
    header, (*inputs, target) = rows[0].header, columns_of(flags)
    if "*" in target.name and header.position(target.name) is None:
        raise flags.error("columns", "must end with the one column that is the target, by its name")
    taken = {header.position(column.name) for column in (*inputs, target)}
    columns, numbering = list[Column](), list[str]()
    for column in inputs:
        if "*" not in column.name or header.position(column.name) is not None:
            columns.append(column)
            continue
        pattern = glob.escape(column.name.casefold()).replace("[*]", "*")
        others = [name for position, name in enumerate(header.names) if name and position not in taken]
        matches = [name for name in others if fnmatchcase(name.casefold(), pattern)]
        taken.update(map(header.position, matches))
        numbering += [name for name in matches if _numbers_the_rows(name, rows, flags)]
        if not (names := [name for name in matches if name not in numbering]):
            shown = quoted_names(header.names)
            raise flags.error("columns", f"has {shortened(column.name)!r}, which matches no other column of {shown}")
        columns += [attrs.evolve(column, name=name) for name in names]
    if numbering:
        warnings.warn(f"the inputs leave out {quoted_names(numbering)}, which only names the rows", stacklevel=1)
    return ",".join(map(as_written, [*columns, target]))


def _numbers_the_rows(name: str, rows: Sequence[Row], flags: FlagValues) -> bool:
    if name.casefold() not in _PERHAPS_ROW_NUMBERS:
        return bool(_ROW_NUMBERS.fullmatch(name))
    cells = [str(row.get(name, "")) for row in rows]
    if not all(map(str.isdecimal, cells)):
        return False
    if len(set(cells)) < len(cells):
        advice = f"name it, as in {name}:scalar, if it is an input, and otherwise name the inputs without a *"
        raise flags.error("columns", f"matches {name!r}, which could number the rows or be an input; {advice}")
    return True


def as_written(column: Column) -> str:
    name = json.dumps(column.name, ensure_ascii=False) if re.search('[,:"]', column.name) else column.name
    options = (
        f"{key}={value if isinstance(value, str) and _json_or_text(value) == value else json.dumps(value)}"
        for key, value in column.options.items()
    )
    return ":".join([name, column.reader, *options])


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
