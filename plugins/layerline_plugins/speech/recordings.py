"""The recordings that a user's arguments name: sound files, lists, tables, standard input and arrays."""

import collections
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs
import numpy as np
import soxr
from numpy.typing import ArrayLike

from layerline import Error, Place
from layerline.files import StrPath
from layerline.text import listed

from ..readers import AudioError, Row, audio_blocks, audio_seconds, find_file, quoted_names, read_rows
from .cutting import Samples

Input = StrPath | tuple[ArrayLike, int]
"""A sound file, a list or table of them, "-" for standard input, or samples with their rate."""

STANDARD_INPUT = "-"
# What speech corpora call their columns.
AUDIO_COLUMNS = ("audio", "path", "audio_filepath", "wav_filename", "file_name", "filename", "file", "wav")
TEXT_COLUMNS = ("text", "transcript", "sentence", "transcription", "label")
_LIST_SUFFIXES = (".lst", ".list", ".txt", ".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xls", ".xlsx", ".ods")
_SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".sph")


@attrs.frozen
class Recording:
    """Audio with its id. For a list that cannot be read, `source` is the `Error`."""

    id: str
    source: Path | int | tuple[ArrayLike, int] | Error
    reference: str | None = None
    row: Place | None = None

    @property
    def place(self) -> Place:
        """Where a message about it points: its row in a list, or else its file or id."""
        return self.row or Place(self.source if isinstance(self.source, Path) else self.id)

    def blocks(self, rate: int, seconds: float) -> Iterator[Samples]:
        if isinstance(self.source, Error):
            raise self.source
        if isinstance(self.source, tuple):
            samples, size = mono(*self.source, rate), round(rate * seconds)
            yield from (samples[start : start + size] for start in range(0, len(samples), size))
            return
        try:
            yield from audio_blocks(self.source, rate, seconds=seconds)
        except AudioError as error:
            if self.source == 0:
                advice = "a pipe takes WAV, as from: ffmpeg -i FILE -f wav -"
                raise Error(attrs.evolve(error.diagnostic, help=advice)) from None
            raise (Error(error.diagnostic.brief, place=self.row) if self.row else error) from None

    def seconds(self) -> float:
        """The length, or 0 if finding it would consume a pipe or fails."""
        try:
            if isinstance(self.source, tuple):
                return len(np.asarray(self.source[0])) / self.source[1]
            return audio_seconds(self.source) if isinstance(self.source, Path) and self.source.is_file() else 0
        except (Error, OSError, TypeError, ValueError, ZeroDivisionError):
            return 0


def recordings_in(inputs: Iterable[Input | list[Input]], columns: Sequence[str]) -> list[Recording]:
    """The recordings in `inputs`. A file's id is its name without the suffix, or its path if two are alike."""
    given = [own for group in inputs for own in (group if isinstance(group, list) else [group])]
    for own in given:
        if not (isinstance(own, str | os.PathLike) or (isinstance(own, tuple) and len(own) == 2)):
            raise Error(f"audio is a path, or samples with their rate as (samples, 16000), not {type(own).__name__}")
    stems = collections.Counter(Path(path).stem for path in {own for own in given if not isinstance(own, tuple)})
    recordings = []
    for number, own in enumerate(given):
        if isinstance(own, tuple):
            recordings.append(Recording(str(number), own))
        elif own == STANDARD_INPUT:
            recordings.append(Recording("stdin", 0))
        elif not _is_list(path := Path(own)):
            recordings.append(Recording(path.stem if stems[path.stem] == 1 else str(path), path))
        else:
            try:
                recordings += listed_in(path, columns)
            except Error as error:
                recordings.append(Recording(str(path), error))
    return recordings


def listed_in(path: StrPath, columns: Sequence[str], *, with_text: bool = False) -> list[Recording]:
    """The recordings of a list or table. `columns` are the model's own names for its audio and text, if any."""
    audio_names, text_names = (*columns[:1], *AUDIO_COLUMNS), (*columns[1:], *TEXT_COLUMNS)
    if Path(path).suffix.lower() in _SOUND_SUFFIXES:
        raise Error("this is a sound file, not a list of them with their transcripts", place=path)
    rows = read_rows(path, (*audio_names, *text_names))
    if not rows:
        raise Error("it names no recordings", place=path)
    recordings = []
    for row in rows:
        written = _cell(row, audio_names)
        audio = find_file(written, Path(path).parent)
        reference = _cell(row, text_names) if with_text else None
        recordings.append(Recording(str(row.get("id", "")) or audio.stem, audio, reference, row.place))
    return recordings


def mono(samples: ArrayLike, own_rate: int, rate: int) -> Samples:
    """An array `(N,)` or `(N, channels)`, of floats between -1 and 1 or of signed integers, as a file would give it."""
    array = np.asarray(samples)
    if array.dtype.kind != "f" and array.dtype not in (np.int16, np.int32):
        raise Error(f"samples must be floats, int16 or int32, and these are {array.dtype}")
    if array.ndim not in (1, 2) or (array.ndim == 2 and 0 < array.shape[0] < array.shape[1]):
        raise Error(f"samples must have the shape (samples,) or (samples, channels), and these have {array.shape}")
    if not own_rate >= 100:
        raise Error(f"the rate of samples is in Hz, and cannot be {own_rate}")
    scaled = array.astype(np.float32) / (1 if array.dtype.kind == "f" else np.iinfo(array.dtype).max + 1)
    row = scaled.mean(axis=1) if array.ndim == 2 else scaled
    return np.asarray(row if own_rate == rate else soxr.resample(row, own_rate, rate), np.float32)


def _cell(row: Row, names: tuple[str, ...]) -> str:
    name = next(filter(row.__contains__, names), None)
    if name is None:
        wanted = listed(map(repr, names[:3]), "or")
        raise Error(f"the row has no column {wanted}; it has {quoted_names(row)}", place=row.place)
    return "" if row[name] is None else str(row[name])


def _is_list(path: Path) -> bool:
    if path.suffix.lower() in _LIST_SUFFIXES + _SOUND_SUFFIXES:
        return path.suffix.lower() in _LIST_SUFFIXES
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(2048)
    except OSError:
        return False
    # The header of every sound format has a zero byte, and text has none.
    return bool(head) and b"\0" not in head
