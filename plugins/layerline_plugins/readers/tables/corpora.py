"""The folders of public speech corpora: the Hub's AudioFolder, LJSpeech and Common Voice."""

import os
from collections.abc import Iterator
from pathlib import Path

from layerline import Error, Place
from layerline.files import StrPath
from layerline.text import listed

from .lists import SOUND_FOLDERS, SOUND_SUFFIXES, file_named_in
from .rows import Header, Row, RowError

_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.tsv")
_SPLITS = {"train": ("train", "training"), "validation": ("dev", "validation", "valid", "val"), "test": ("test",)}
_BAR_COLUMNS = ("id", "path", "text", "other")


def table_in(path: StrPath, split: str | None = None) -> Path:
    """The table of a corpus's folder. Any other path is given back.

    Where the folder has several, `split` chooses: "train", "validation" or "test".
    """
    folder = Path(path)
    if not os.path.isdir(folder):  # noqa: PTH112
        return folder
    tables = _tables_in(folder) or (_tables_in(folder.absolute().parent) if folder.name in SOUND_FOLDERS else [])
    chosen = [table for name, table in tables if name in _SPLITS.get(split or "", ())] or [t for _, t in tables]
    if len(chosen) > 1:
        raise Error(f"it has several tables; give one of {listed(chosen, 'or')}", place=path)
    return chosen[0] if chosen else folder


def _tables_in(folder: Path) -> list[tuple[str, Path]]:
    """Each table, after the name of its split."""
    splits = [name for names in _SPLITS.values() for name in names]
    layouts = (
        [("", folder / file) for file in _METADATA],
        [(name, folder / f"{name}.tsv") for name in splits],
        [("", folder / "validated.tsv")],
        *([(name, root / name / file) for name in splits for file in _METADATA] for root in (folder, folder / "data")),
    )
    existing = ([(name, path) for name, path in layout if os.path.isfile(path)] for layout in layouts)  # noqa: PTH113
    return next(filter(None, existing), [])


def has_bars_and_no_header(file: str, text: str) -> bool:
    """Whether a table starts as LJSpeech's does: with the name of a recording, and then a bar."""
    name, bar, _ = text.lstrip().partition("\n")[0].partition("|")
    if not bar or not (name := name.strip().strip('"')) or any(separator in name for separator in ",;\t"):
        return False
    # The first recording may be the one that is missing.
    is_like_an_id = any(map(str.isdigit, name)) and Path(file).with_name("wavs").is_dir()
    return is_like_an_id or name.lower().endswith(SOUND_SUFFIXES) or os.path.isfile(file_named_in(file, name))  # noqa: PTH113


def bar_rows(file: str, text: str) -> Iterator[Row]:
    """Lines of `id|text`, `id|text|text with its numbers spelled out`, or with a speaker before or after the text.

    Quotes are text, and `other` is the cell that is not taken as the transcript.
    """
    lines = {
        number: [cell.strip() for cell in line.split("|")]
        for number, line in enumerate(text.split("\n"), 1)
        if line.replace("|", "").strip()
    }
    width = min(3, max(map(len, lines.values())))
    seconds, thirds = ([cells[i] for cells in lines.values() if cells[2:] and cells[2]] for i in (1, 2))
    is_speaker_last = _are_speakers(thirds, seconds) or all(map(str.isdecimal, thirds))
    is_speaker_first = _are_speakers(seconds, thirds)
    header = Header(file, _BAR_COLUMNS[: width + 1], "|")
    for number, (name, *texts) in lines.items():
        if not texts or any(texts[2:]):
            raise RowError("each line must be ID|TEXT or ID|TEXT|NORMALISED TEXT", place=Place(file, number))
        texts = texts[:2]
        ordered = texts if is_speaker_last or not (texts[-1] or is_speaker_first) else texts[::-1]
        name = name.strip('"')
        stem = Path(name).stem if name.lower().endswith(SOUND_SUFFIXES) else name
        yield Row(header, number, (stem, name, *ordered, "")[: width + 1])


def _are_speakers(cells: list[str], others: list[str]) -> bool:
    """Whether a column has single words, beside one that has sentences."""
    return not any(" " in cell for cell in cells) and any(" " in cell for cell in others)
