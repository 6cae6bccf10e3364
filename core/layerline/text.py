"""Small helpers for the wording of messages."""

import difflib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence


def printable(text: str) -> str:
    """Spell out control and invisible characters, so that a user's text cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else " " if c.isspace() else ascii(c)[1:-1] for c in text)


def json_text(data: object) -> str:
    """Indented JSON in which letters stand as they are. Only what `printable` would spell out is escaped."""
    lines = json.dumps(data, indent=2, ensure_ascii=False).split("\n")
    return "\n".join(
        line if line.isprintable() else "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in line)
        for line in lines
    )


def shortened(text: str, most: int = 40) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def counted(number: int, noun: str) -> str:
    """`counted(2, "layer")` is "2 layers"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    """`listed("abc")` is "a, b and c"."""
    *others, last = map(str, items)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def aligned(rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> list[str]:
    """One line for each row, with its cells in columns. Those in `right` hold numbers."""
    table = [[printable(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return [
        "  ".join(cell.rjust(widths[i]) if i in right else cell.ljust(widths[i]) for i, cell in enumerate(row)).rstrip()
        for row in table
    ]


def closest(word: str, names: Iterable[str], synonyms: Mapping[str, str] | None = None) -> tuple[str, ...]:
    """The names most like `word`, best first and without regard to case. A name also matches by its synonym."""
    word = word[:64].casefold()

    def likeness(name: str) -> float:
        direct = difflib.SequenceMatcher(None, word, name.casefold()).ratio()
        by_synonym = difflib.SequenceMatcher(None, word, (synonyms or {}).get(name, "").casefold()).ratio()
        return max(direct, by_synonym if by_synonym >= 0.7 else 0)

    ranked = sorted((-likeness(name), name) for name in set(names))
    return tuple(name for score, name in ranked[:4] if -score >= max(0.5, -ranked[0][0] - 0.25))
