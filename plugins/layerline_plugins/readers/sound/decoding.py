"""A sound file's samples as PyAV decodes them, with a record of any that are lost."""

import io
import re
from collections.abc import Iterator
from typing import Any, cast

import attrs
import av
import numpy as np
from numpy.typing import NDArray

from layerline.text import counted

from .containers import TAIL_BYTES, Part, PartFile, ends_abruptly, parts_of
from .track import RUN_UP_SECONDS, AudioError, TimedFrames, Track

# Playlists name other files and addresses, and FFmpeg may open only those whose protocol is listed.
_NOTHING_ELSE = {"protocol_whitelist": "none"}
# Otherwise FFmpeg holds back seconds of a live stream to study them.
_LIVE = {"analyzeduration": "1", "max_probe_packets": "1"}
# PyAV 18 refuses a file whose tags are not UTF-8 unless it is told otherwise. Later ones take any, and lack the option.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_MOST_TRAILING_BYTES = 4096
_INTEGER_WAV = re.compile(rb"RIFF....WAVEfmt [\x10\x12]\0\0\0\x01\0.{14,16}(LIST.{4,1000}?)?data....", re.DOTALL)
_PROBED_BYTES, _SEARCHED_BYTES = 8192, 2**16
# A header that claims a lower rate is damaged, and resampling it would fill the memory.
_LOWEST_RATE = 100


@attrs.frozen
class Decoded:
    """Samples `(N, channels)` in the file's own type, which begin `time` seconds into the recording."""

    samples: NDArray[Any]
    rate: int
    time: float


class _Pipe:
    """Standard input or the like, as a file without a name that counts its bytes.

    On opening a WAV file of integers, FFmpeg reads on through 64 KiB to look for S/PDIF, which would hold a live
    recording back for seconds. It is told once that the file has ended, and then goes back to the sound's start.
    """

    def __init__(self, file: io.FileIO) -> None:
        self._file, self.count, self.tail = file, 0, b""
        self.head: bytes | None = b""
        """The bytes so far, until the file is open."""

    def read(self, count: int) -> bytes:
        if self.head and (header := _INTEGER_WAV.match(self.head)) and len(self.head) >= header.end() + _PROBED_BYTES:
            self.head = None
            return b""
        data = self._file.read(count)
        self.count, self.tail = self.count + len(data), (self.tail + data)[-TAIL_BYTES:]
        if self.head is not None:
            self.head = self.head + data if self.count < _SEARCHED_BYTES else None
        return data


class Decoding:
    """One pass through a file. `time` is how far it has come, and `losses` says what sound was not read.

    `corrupt` is true if a FLAC file is damaged or cut off.
    """

    def __init__(self, file: io.FileIO) -> None:
        self._file = file
        self.time = 0.0
        self.losses: list[str] = []
        self.corrupt = False
        self._current: tuple[Track, float] | None = None

    def frames(self, start: float = 0) -> Iterator[Decoded]:
        """The sound up to the end. It begins at `start` seconds or, where seeking cannot be exact, earlier."""
        if not self._file.seekable():
            yield from self._pipe_frames()
            return
        for part in parts_of(self._file):
            if part.start == part.end:
                raise AudioError("the file is empty")
            yield from self._part_frames(part, start - self.time - RUN_UP_SECONDS)

    def finish_early(self) -> None:
        """Note the damage so far, for a caller that needs no more frames."""
        if self._current:
            self._note_damage(*self._current)

    def _pipe_frames(self) -> Iterator[Decoded]:
        pipe = _Pipe(self._file)
        with _opened(pipe, None, _LIVE) as container:
            track, pipe.head = Track(container), None
            self._current = track, 0
            yield from self._timed(track.frames(), 0)
            while pipe.read(io.DEFAULT_BUFFER_SIZE):
                pass
            self._note_losses(track, 0, pipe.count, 0 if ends_abruptly(track.format, lambda: pipe.tail) else 1)
            if track.is_plain and track.alone and (unread := pipe.count - track.end) > _MOST_TRAILING_BYTES:
                self.losses.append(f"its header ends the sound at {self.time:.2f} s, and {unread:,} more bytes follow")

    def _part_frames(self, part: Part, skip: float) -> Iterator[Decoded]:
        began = self.time
        with _opened(PartFile(self._file, part), part.format, {}) as container:
            track = Track(container)
            self._current, frames = (track, began), track.frames()
            if track.worth_seeking(skip):
                if (landed := track.seek(skip)) is None:
                    yield from self._part_frames(part, 0)
                    return
                self.time, frames = began + landed[0], landed[1]
            yield from self._timed(frames, began)
            is_cut = ends_abruptly(track.format, PartFile(self._file, part).tail)
            self._note_losses(track, began, part.end - part.start, 0 if is_cut else part.share)

    def _timed(self, frames: TimedFrames, began: float) -> Iterator[Decoded]:
        """The frames of a track that `began` at this time, with silence wherever it has no sound."""
        for start, frame in frames:
            if (rate := frame.sample_rate) < _LOWEST_RATE:
                raise AudioError(f"its header gives a rate of {rate} Hz, so it is damaged")
            samples = _samples_of(frame)
            for missing in range(round((began + start - self.time) * rate), 0, -rate):
                zero = 128 if samples.dtype == np.uint8 else 0
                yield self._next(np.full((min(missing, rate), samples.shape[1]), zero, samples.dtype), rate)
            yield self._next(samples, rate)

    def _next(self, samples: NDArray[Any], rate: int) -> Decoded:
        time, self.time = self.time, self.time + len(samples) / rate
        return Decoded(samples, rate, time)

    def _note_damage(self, track: Track, began: float) -> None:
        if damage := track.damage:
            places = "" if len(damage) == 1 else f" and in {counted(len(damage) - 1, 'later place')}"
            self.losses.append(f"it is damaged at {began + damage[0]:.2f} s{places}, and the sound there is missing")
            self.corrupt |= track.has_checksums

    def _note_losses(self, track: Track, began: float, size: int, share: float) -> None:
        seconds, damage = self.time - began, track.damage
        stated = seconds / share if 0 < share < 1 else track.promised_seconds(size)
        is_short = share == 0 or track.ends_within_frame or stated - seconds > track.slack
        if damage and damage[0] < seconds - track.slack:
            self._note_damage(track, began)
        elif is_short:
            promise = f" of the {began + stated:.2f} s that its header gives" if stated > seconds else ""
            cause = "cut off" if track.is_plain else "cut off or damaged"
            self.losses.append(f"it is {cause}, and holds {self.time:.2f} s{promise}")
        elif damage:
            self.losses.append(f"it is cut off or damaged after {self.time:.2f} s")
        self.corrupt |= (bool(damage) or is_short) and track.has_checksums
        if (count := len(track.container.streams.audio)) > 1:
            which = f"the default one, number {track.number + 1}," if track.number else "the first"
            self.losses.append(f"it has {count} sound tracks, and only {which} is read")


def _opened(file: Any, format: str | None, options: dict[str, str]) -> av.container.InputContainer:
    try:
        return cast(
            "av.container.InputContainer", av.open(file, "r", container_options=_NOTHING_ELSE | options, **_ANY_TAGS)
        )
    except av.FFmpegError as error:
        if format:
            raise AudioError(f"it starts as {format}, and is unfinished or damaged: {error.strerror}") from None
        raise AudioError(f"it cannot be read as WAV, FLAC, MP3, M4A or the like: {error.strerror}") from None


def _samples_of(frame: av.AudioFrame) -> NDArray[Any]:
    array: NDArray[Any] = frame.to_ndarray()
    return array.T if frame.format.is_planar else array.reshape(frame.samples, -1)
