"""A sound file's samples as PyAV decodes them, with a record of any that are lost."""

import io
import re
from collections.abc import Iterator
from typing import Any

import attrs
import av
from numpy.typing import NDArray

from layerline import Error
from layerline.text import counted

from .containers import TAGS, Part, PartFile, parts_of

# Playlists name other files and addresses, and FFmpeg may open only those whose protocol is listed.
_NOTHING_ELSE = {"protocol_whitelist": "none"}
# Otherwise FFmpeg holds back seconds of a live stream to study them.
_LIVE = {"analyzeduration": "1", "max_probe_packets": "1"}
# The formats that give each frame its true time, and those that do so only for plain samples.
_TIMED, _TIMED_IF_PLAIN = {"flac", "ogg", "mp3", "mov", "matroska"}, {"wav", "w64", "aiff", "caf", "au"}
_STATING_LENGTH = {"flac", "mp3", "mov", "matroska", "au", "nistsphere", "wv", "tta"}
# A lossy decoder needs some sound before a point to be right at it.
_RUN_UP_SECONDS = 0.5
_LOSSLESS_SLACK, _LOSSY_SLACK = 0.005, 0.15
# ALAC needs no trimming, and FFmpeg would trim its last frame twice in a CAF file.
_DECODER_OPTIONS = {"flac": {"err_detect": "crccheck+explode"}, "alac": {"flags2": "+skip_manual"}}
_MOST_TRAILING_BYTES = 4096
_INTEGER_WAV = re.compile(rb"RIFF....WAVEfmt [\x10\x12]\0\0\0\x01\0.{14,16}(LIST.{4,1000}?)?data....", re.DOTALL)
_PROBED_BYTES, _SEARCHED_BYTES = 8192, 2**16
# A header that claims a lower rate is damaged, and resampling it would fill the memory.
_LOWEST_RATE = 100


class AudioError(Error):
    """A sound file cannot be read."""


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
        self._file, self.count = file, 0
        self.head: bytes | None = b""
        """The bytes so far, until the file is open."""

    def read(self, count: int) -> bytes:
        if self.head and (header := _INTEGER_WAV.match(self.head)) and len(self.head) >= header.end() + _PROBED_BYTES:
            self.head = None
            return b""
        data = self._file.read(count)
        self.count += len(data)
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
        self._current: tuple[_Track, float] | None = None

    def frames(self, start: float = 0) -> Iterator[Decoded]:
        """The sound up to the end. It begins at `start` seconds or, where seeking cannot be exact, earlier."""
        if not self._file.seekable():
            yield from self._pipe_frames()
            return
        for part in parts_of(self._file):
            if part.start == part.end:
                raise AudioError("the file is empty")
            yield from self._part_frames(part, start - self.time - _RUN_UP_SECONDS)

    def finish_early(self) -> None:
        """Note the damage so far, for a caller that needs no more frames."""
        if self._current:
            self._note_damage(*self._current)

    def _pipe_frames(self) -> Iterator[Decoded]:
        pipe = _Pipe(self._file)
        with _opened(pipe, None, _LIVE) as container:
            track, pipe.head = _Track(container), None
            self._current = track, 0
            yield from self._timed(track.frames())
            while pipe.read(io.DEFAULT_BUFFER_SIZE):
                pass
            self._note_losses(track, 0, pipe.count, 1)
            if track.is_plain and track.alone and (unread := pipe.count - track.end) > _MOST_TRAILING_BYTES:
                self.losses.append(f"its header ends the sound at {self.time:.2f} s, and {unread:,} more bytes follow")

    def _part_frames(self, part: Part, skip: float) -> Iterator[Decoded]:
        began = self.time
        with _opened(PartFile(self._file, part), part.format, {}) as container:
            track = _Track(container)
            self._current, frames = (track, began), track.frames()
            if track.worth_seeking(skip):
                if (landed := track.seek(skip)) is None:
                    yield from self._part_frames(part, 0)
                    return
                self.time, frames = began + landed[0], landed[1]
            yield from self._timed(frames)
            self._note_losses(track, began, part.end - part.start, part.share)

    def _timed(self, frames: Iterator[av.AudioFrame]) -> Iterator[Decoded]:
        for frame in frames:
            if frame.sample_rate < _LOWEST_RATE:
                raise AudioError(f"its header gives a rate of {frame.sample_rate} Hz, so it is damaged")
            time, self.time = self.time, self.time + frame.samples / frame.sample_rate
            yield Decoded(_samples_of(frame), frame.sample_rate, time)

    def _note_damage(self, track: "_Track", began: float) -> None:
        if damage := track.damage:
            places = "" if len(damage) == 1 else f" and in {counted(len(damage) - 1, 'later place')}"
            self.losses.append(f"it is damaged at {began + damage[0]:.2f} s{places}, and the sound there is missing")
            self.corrupt |= track.has_checksums

    def _note_losses(self, track: "_Track", began: float, size: int, share: float) -> None:
        seconds, damage = self.time - began, track.damage
        stated = seconds / share if 0 < share < 1 else track.promised_seconds(size)
        is_short = share == 0 or stated - seconds > track.slack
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
            self.losses.append(f"it has {count} sound tracks, and only the first is read")


class _Track:
    """The first sound track of a container. `damage` holds the times at which sound could not be decoded."""

    def __init__(self, container: av.container.InputContainer) -> None:
        if not container.streams.audio:
            raise AudioError("it has no sound track")
        self.container, self._stream = container, container.streams.audio[0]
        if self._stream.codec_context is None:
            raise AudioError("its sound is in a codec that PyAV cannot decode")
        codec = self._stream.codec_context.codec
        self._format = container.format.name.partition(",")[0]
        self.is_plain, self.has_checksums = codec.name.startswith("pcm_"), codec.name == "flac"
        self.slack = _LOSSLESS_SLACK if codec.lossless and not codec.lossy else _LOSSY_SLACK
        self.alone = len(container.streams) == 1
        self._has_true_times = self._format in _TIMED or (self.is_plain and self._format in _TIMED_IF_PLAIN)
        self._stream.codec_context.options = dict(_DECODER_OPTIONS.get(codec.name, {}))
        self.damage: list[float] = []
        self.end = 0

    def frames(self, time: float = 0) -> Iterator[av.AudioFrame]:
        expected = None
        for frame in self._decoded():
            jumped = frame is not None and expected is not None and (frame.time or 0) - expected > self.slack
            if (frame is None or (jumped and self._has_true_times)) and time not in self.damage[-1:]:
                self.damage.append(time)
            if frame is not None and frame.samples:
                seconds = frame.samples / max(1, frame.sample_rate)
                time, expected = time + seconds, None if frame.time is None else frame.time + seconds
                yield frame

    def _decoded(self) -> Iterator[av.AudioFrame | None]:
        """The frames, with None for each packet that is lost."""
        try:
            for packet in self.container.demux(self._stream):
                self.end = max(self.end, (packet.pos or 0) + packet.size)
                try:
                    yield from packet.decode()
                except av.FFmpegError:
                    # Where two MP3 files meet, the tags between them come as a packet.
                    if not bytes(packet).startswith(TAGS):
                        yield None
        except (av.FFmpegError, IndexError):
            yield None

    def _stated_seconds(self) -> float:
        if self._stream.duration and self._stream.time_base:
            return float(self._stream.duration * self._stream.time_base)
        whole = (self.container.duration or 0) - max(0, self.container.start_time or 0)
        return whole / av.time_base if self.alone else 0

    def promised_seconds(self, size: int) -> float:
        """The length that the header gives, or 0 if it has none and FFmpeg may have guessed from the file's `size`."""
        seconds, rate = self._stated_seconds(), self._stream.codec_context.bit_rate
        guessed = rate and self._stream.duration and self._format != "mov" and seconds * rate / 8 < 1.02 * size
        return seconds if self._format in _STATING_LENGTH and not guessed else 0

    def worth_seeking(self, seconds: float) -> bool:
        # After a seek, FFmpeg's times are wrong for FLAC in Ogg.
        exact = self._has_true_times and not (self._format == "ogg" and self.has_checksums)
        return exact and min(seconds, self._stated_seconds()) > 4 * _RUN_UP_SECONDS

    def seek(self, seconds: float) -> tuple[float, Iterator[av.AudioFrame]] | None:
        """The frames from a time no later than `seconds`, with that time. None if the file does not allow it."""
        first = next(self.frames(), None)
        if first is None or first.time is None or not self._stream.time_base:
            return None
        target = min(seconds, self._stated_seconds() - _RUN_UP_SECONDS)
        try:
            self.container.seek(int((first.time + target) / self._stream.time_base), stream=self._stream)
        except av.FFmpegError:
            return None
        frame = next(self.frames(), None)
        if frame is None or frame.time is None or not 0 <= (time := frame.time - first.time) <= seconds:
            return None
        self.damage.clear()
        return time, self._going_on(frame, time)

    def _going_on(self, frame: av.AudioFrame, time: float) -> Iterator[av.AudioFrame]:
        yield frame
        yield from self.frames(time + frame.samples / max(1, frame.sample_rate))


def _opened(file: object, format: str | None, options: dict[str, str]) -> av.container.InputContainer:
    try:
        return av.open(file, "r", container_options=_NOTHING_ELSE | options, metadata_errors="replace")
    except av.FFmpegError as error:
        if format:
            raise AudioError(f"it starts as {format}, and is unfinished or damaged: {error.strerror}") from None
        raise AudioError(f"it cannot be read as WAV, FLAC, MP3, M4A or the like: {error.strerror}") from None


def _samples_of(frame: av.AudioFrame) -> NDArray[Any]:
    array: NDArray[Any] = frame.to_ndarray()
    return array.T if frame.format.is_planar else array.reshape(frame.samples, -1)
