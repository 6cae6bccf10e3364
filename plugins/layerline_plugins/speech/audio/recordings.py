"""The recordings that a user's arguments name: sound files, folders, lists, tables, standard input and arrays."""

import collections
import io
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import attrs
import numpy as np
import soxr
from numpy.typing import ArrayLike

import layerline
from layerline import Error, Place
from layerline.files import StrPath
from layerline.text import listed, shortened

from ...readers import AudioError, Row, Stretch, read_rows, table_in
from ...readers.sound.audio import audio_seconds, channel_blocks, pcm_blocks
from ...readers.sound.channels import Mixer
from ...readers.stretches import stretch_of
from ...readers.tables.lists import SOUND_SUFFIXES, file_named_in
from ...readers.tables.reading import is_list
from ...readers.tables.rows import quoted_names
from ..arrays import Samples

Input = StrPath | bytes | BinaryIO | tuple[ArrayLike, int]
"""A sound file by its path, as bytes or open; a folder, list or table; "-" for standard input; samples and rate."""

STANDARD_INPUT = "-"
# What speech corpora call their columns.
AUDIO_COLUMNS = ("audio", "path", "audio_filepath", "wav_filename", "file_name", "filename", "file", "wav")
TEXT_COLUMNS = ("text", "transcript", "sentence", "transcription", "label")
WHOLE_FILE_IS_USED = "the file is longer than the row's duration, and all of it is used"
ADD_AN_OFFSET = "for a stretch of the file, give the row an offset, which may be 0"
_LIST_SUFFIXES = (".lst", ".list", ".txt", ".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xls", ".xlsx", ".ods")


@attrs.frozen
class Recording:
    """Audio with its id. For a list that cannot be read, `source` is the `Error`.

    `within` is its path below the folder that named it. With a `pcm_rate`, the file has bare samples at that rate.
    """

    id: str
    source: Path | int | bytes | tuple[ArrayLike, int] | Error
    reference: str | None = None
    row: Place | None = None
    stretch: Stretch | None = None
    within: Path | None = None
    pcm_rate: int | None = None

    @property
    def start(self) -> float:
        """The seconds of the file that come before this audio."""
        return self.stretch.offset if self.stretch else 0

    @property
    def file(self) -> Path | None:
        return self.source if isinstance(self.source, Path) else None

    @property
    def place(self) -> Place:
        """Where a message about it points: its row in a list, or else its file or id."""
        return self.row or Place(self.file or self.id)

    @property
    def can_be_read_again(self) -> bool:
        return isinstance(self.source, tuple | bytes) or bool(self.file and os.path.isfile(self.file))  # noqa: PTH113

    def blocks(self, rate: int, seconds: float, warn: Callable[..., None]) -> Iterator[Samples]:
        """The samples, in blocks `(N, channels)`. `warn` is told of any sound that is missing."""
        if isinstance(self.source, Error):
            raise self.source
        if isinstance(self.source, tuple):
            samples, size = channels_of(*self.source, rate, Mixer()), round(rate * seconds)
            yield from (samples[start : start + size] for start in range(0, len(samples), size))
            return
        if self.pcm_rate:
            yield from pcm_blocks(self.source, self.pcm_rate, rate, seconds=seconds)
            return
        try:
            yield from channel_blocks(self.source, rate, seconds=seconds, stretch=self.stretch, warn=warn)
        except AudioError as error:
            if self.source == 0:
                advice = "a pipe cannot carry every format; WAV works, as from: ffmpeg -i FILE -f wav -"
                raise Error(attrs.evolve(error.diagnostic, help=advice)) from None
            if isinstance(self.source, bytes):
                raise Error(error.diagnostic.message, place=self.place) from None
            raise (Error(error.diagnostic.brief, place=self.row) if self.row else error) from None

    def seconds(self) -> float:
        """The length, or 0 if finding it would consume a pipe or fails."""
        try:
            if isinstance(self.source, tuple):
                return len(np.asarray(self.source[0])) / self.source[1]
            if self.pcm_rate:
                return self.file.stat().st_size / 2 / self.pcm_rate if self.file else 0
            if isinstance(self.source, bytes):
                return audio_seconds(self.source)
            if self.stretch and self.stretch.duration < math.inf:
                return self.stretch.duration
            return audio_seconds(self.source) if isinstance(self.source, Path) and self.source.is_file() else 0
        except (Error, OSError, TypeError, ValueError, ZeroDivisionError):
            return 0


def recordings_in(inputs: Iterable[Input | list[Input]], columns: Sequence[str]) -> list[Recording]:
    """The recordings in `inputs`. A file's id is its name without the suffix, or its path if two are alike."""
    given = [own for group in inputs for own in (group if isinstance(group, list) else [group])]
    found = [(one, own) for one in given for own in _expanded(one)]
    paths = {own for _, own in found if isinstance(own, str | os.PathLike)}
    stems = collections.Counter(Path(path).stem for path in paths)
    recordings = []
    for number, (named, source) in enumerate(found):
        if isinstance(source, Recording):
            recordings.append(source)
        elif not isinstance(source, str | os.PathLike):
            recordings.append(_in_memory(source, number))
        elif source == STANDARD_INPUT:
            recordings.append(Recording("stdin", 0))
        elif not _is_list(path := Path(source)):
            within = path.relative_to(named) if isinstance(named, str | os.PathLike) and source is not named else None
            recordings.append(Recording(path.stem if stems[path.stem] == 1 else str(path), path, within=within))
        else:
            try:
                recordings += listed_in(path, columns)
            except Error as error:
                recordings.append(Recording(str(path), error))
    return recordings


def _in_memory(given: object, number: int) -> Recording:
    """An open file is read from where it stands. Its id is its name, and that of all else is its `number`."""
    if isinstance(given, tuple) and len(given) == 2:
        return Recording(str(number), given)
    if isinstance(given, io.TextIOBase):
        raise Error('a sound file must be opened for reading bytes, with the mode "rb"')
    if not isinstance(data := given.read() if hasattr(given, "read") else given, bytes | bytearray | memoryview):
        kinds = "a path, bytes, an open file, or samples with their rate as (samples, 16000)"
        raise Error(f"audio is {kinds}, not {type(given).__name__}")
    name = getattr(given, "name", None)
    return Recording(Path(name).stem if isinstance(name, str) else str(number), bytes(data))


def _expanded(given: Input) -> list[Input | Recording]:
    """The input itself or, for a folder, the sound files in and below it, sorted. Hidden ones are left out."""
    if not isinstance(given, str | os.PathLike) or given in ("", STANDARD_INPUT) or not os.path.isdir(given):  # noqa: PTH112
        return [given]
    files, failures, seen = [], list[OSError](), set()
    for folder, folders, names in os.walk(given, onerror=failures.append, followlinks=True):
        # A link may lead back to a folder above it.
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(folder, name) for name in names if not name.startswith(".")]
    sounds = sorted(path for path in files if path.suffix.lower() in SOUND_SUFFIXES)
    errors = [Error(f"cannot read it: {error.strerror}", place=error.filename) for error in failures]
    if not sounds and not errors:
        errors = [Error("the folder holds no file with the suffix of a sound file, such as .wav", place=given)]
    elif others := sorted(
        {path.suffix.lower() or "none" for path in files}
        - {*SOUND_SUFFIXES, *_LIST_SUFFIXES, ".wrd", ".tkn", ".ltr", ".id"}
    ):
        layerline.warn(f"files with other suffixes are left out: {shortened(listed(others), 80)}", place=given)
    return [*sounds, *(Recording(str(given), error) for error in errors)]


def listed_in(path: StrPath, columns: Sequence[str], *, with_text: bool = False) -> list[Recording]:
    """The recordings of a list or table. `columns` are the model's own names for its audio and text, if any."""
    return recordings_of(listed_rows(path, columns), columns, with_text=with_text)


def listed_rows(path: StrPath, columns: Sequence[str]) -> list[Row]:
    if Path(path).suffix.lower() in SOUND_SUFFIXES:
        raise Error("this is a sound file, not a list of them with their transcripts", place=path)
    rows = read_rows(table_in(path, "test"), (*columns, *AUDIO_COLUMNS, *TEXT_COLUMNS))
    if not rows:
        raise Error("it names no recordings", place=path)
    return rows


def recordings_of(rows: Sequence[Row], columns: Sequence[str], *, with_text: bool = False) -> list[Recording]:
    audio_names, text_names = (*columns[:1], *AUDIO_COLUMNS), (*columns[1:], *TEXT_COLUMNS)
    recordings = []
    for row in rows:
        audio = file_named_in(row.file, _cell(row, audio_names))
        reference = _cell(row, text_names) if with_text else None
        try:
            stretch = stretch_of(row)
        except Error as error:
            raise error.at(row.place) from None
        name = _cell(row, ("id",)) if "id" in row else ""
        name = name or (f"{audio.stem}@{stretch.offset:.10g}" if stretch else audio.stem)
        recordings.append(Recording(name, audio, reference, row.place, stretch))
    _warn_of_durations_without_offsets(rows, recordings)
    return recordings


def is_much_longer(seconds: float, row: Row) -> bool:
    """Whether sound of this length is far longer than the `duration` of a manifest's row that has no `offset`."""
    written = None if "offset" in row or is_list(row.file) else row.get("duration")
    try:
        return written is not None and 0 < float(written) < (seconds - 0.2) / 1.1
    except (TypeError, ValueError, OverflowError):
        return False


def _warn_of_durations_without_offsets(rows: Sequence[Row], recordings: Sequence[Recording]) -> None:
    for row, recording in zip(rows, recordings, strict=True):
        if is_much_longer(math.inf, row) and is_much_longer(recording.seconds(), row):
            layerline.warn(WHOLE_FILE_IS_USED, place=row.place, help=ADD_AN_OFFSET)
            return


def channels_of(samples: ArrayLike, own_rate: int, rate: int, mixer: Mixer) -> Samples:
    """An array `(N,)` or `(N, channels)`, of floats or of signed integers, as floats `(N, channels)` at `rate`."""
    array = np.asarray(samples)
    if array.dtype.kind != "f" and array.dtype not in (np.int16, np.int32):
        raise Error(f"samples must be floats, int16 or int32, and these are {array.dtype}")
    if array.ndim not in (1, 2) or (array.ndim == 2 and 0 < array.shape[0] < array.shape[1]):
        raise Error(f"samples must have the shape (samples,) or (samples, channels), and these have {array.shape}")
    if not own_rate >= 100:
        raise Error(f"the rate of samples is in Hz, and cannot be {own_rate}")
    floats = mixer.floats(array if array.ndim == 2 else array[:, None])
    if not np.isfinite(floats.sum(dtype=np.float64)):
        raise Error("it holds samples that are not finite numbers")
    return np.asarray(floats if own_rate == rate else soxr.resample(floats, own_rate, rate), np.float32)


def _cell(row: Row, names: tuple[str, ...]) -> str:
    name = next(filter(row.__contains__, names), None)
    if name is None:
        wanted = listed(map(repr, names[:3]), "or")
        raise Error(f"the row has no column {wanted}; it has {quoted_names(row)}", place=row.place)
    return "" if row[name] is None else str(row[name])


def _is_list(path: Path) -> bool:
    if path.suffix.lower() in _LIST_SUFFIXES + SOUND_SUFFIXES:
        return path.suffix.lower() in _LIST_SUFFIXES
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            head = file.read(2048)
    except OSError:
        return False
    # The first bytes of a sound file include a zero, and text has none.
    return bool(head) and b"\0" not in head
