"""The sound track of a container: its frames as PyAV decodes them, each at its time on the container's clock."""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any

import av

from layerline import Error

from .containers import TAGS, flac_position, is_partial_mp3_frame

TimedFrames = Iterator[tuple[float, av.AudioFrame]]

# The formats that give each frame its true time, and those that do so only for plain samples.
_TIMED, _TIMED_IF_PLAIN = {"flac", "ogg", "mp3", "mov", "matroska"}, {"wav", "w64", "aiff", "caf", "au"}
# These have a clock too, but cannot seek by it exactly.
_BROADCAST = {"mpegts", "mpeg", "flv", "asf"}
_STATING_LENGTH = {"flac", "mp3", "mov", "matroska", "au", "nistsphere", "wv", "tta"}
RUN_UP_SECONDS = 0.5
"""A lossy decoder needs this much sound before a point to be right at it."""
_LOSSLESS_SLACK, _LOSSY_SLACK = 0.005, 0.15
# ALAC needs no trimming, and FFmpeg would trim its last frame twice in a CAF file.
_DECODER_OPTIONS = {"flac": {"err_detect": "crccheck+explode"}, "alac": {"flags2": "+skip_manual"}}
# Timestamps jitter by less than the first. A clock that goes back by more than the second has started again.
_JITTER_SECONDS, _RESTART_SECONDS = 0.15, 1
# A few bytes can claim a gap of any length, and its silence takes time and memory.
_MOST_SILENCE_SECONDS = 4 * 3600
_FRAMES_TO_CONFIRM = 100


class AudioError(Error):
    """A sound file cannot be read."""


class Track:
    """The default sound track of a container, or else the first.

    `damage` holds the times at which sound could not be decoded. Time 0 is the start of the picture or of the sound,
    whichever is earlier.
    """

    def __init__(self, container: av.container.InputContainer) -> None:
        if not (streams := container.streams.audio):
            raise AudioError("it has no sound track")
        self.number = next((n for n, stream in enumerate(streams) if _is_marked(stream, "default")), 0)
        self.container, self._stream = container, streams[self.number]
        if self._stream.codec_context is None:
            raise AudioError("its sound is in a codec that PyAV cannot decode")
        codec = self._stream.codec_context.codec
        self.format = container.format.name.partition(",")[0]
        self.is_plain, self.has_checksums = codec.name.startswith("pcm_"), codec.name == "flac"
        self.slack = _LOSSLESS_SLACK if codec.lossless and not codec.lossy else _LOSSY_SLACK
        self.alone = len(container.streams) == 1
        self._picture = next(
            (video for video in container.streams.video if not _is_marked(video, "attached_pic")), None
        )
        self._has_true_times = self.format in _TIMED or (self.is_plain and self.format in _TIMED_IF_PLAIN)
        self._has_clock = self._has_true_times or self.format in _BROADCAST or self._picture is not None
        self._stream.codec_context.options = dict(_DECODER_OPTIONS.get(codec.name, {}))
        self._origin: float | None = None
        self._silence = 0.0
        self.damage: list[float] = []
        self.end = 0
        """The position in the file after the last packet so far."""
        self.ends_within_frame = False

    def frames(self, time: float = 0) -> TimedFrames:
        """Each frame with its start, from `time` on. Where sound is missing, there is a gap between two."""
        expected, is_after_loss = None, False
        for frame in _without_stray_times(self._decoded()):
            jumped = frame is not None and expected is not None and (frame.time or 0) - expected > self.slack
            if (frame is None or (jumped and self._has_true_times)) and not is_after_loss:
                self.damage.append(time)
                is_after_loss = True
            if frame is not None and frame.samples:
                seconds = _seconds_of(frame)
                stamped = expected if frame.time is None else frame.time
                expected = None if stamped is None else stamped + seconds
                if (start := self._start_of(frame, time, self.slack if is_after_loss else _JITTER_SECONDS)) is not None:
                    yield start, frame
                    time, is_after_loss = start + seconds, False

    def _start_of(self, frame: av.AudioFrame, time: float, tolerance: float) -> float | None:
        """Where a frame belongs if the sound so far ends at `time`. None if the sound has drifted past the picture."""
        if frame.time is None or not self._has_clock:
            return time
        if self._origin is None:
            self._origin, tolerance = min(frame.time, self._picture_start(frame.time)) - time, _LOSSLESS_SLACK
        late = frame.time - self._origin - time
        if late > tolerance and self._silence + late <= _MOST_SILENCE_SECONDS:
            self._silence += late
            return time + late
        if abs(late) > _RESTART_SECONDS:
            self._origin += late
            self.damage += [time] if late > 0 and time not in self.damage[-1:] else []
        elif late < -_JITTER_SECONDS and self._picture is not None:
            return None
        return time

    def _picture_start(self, default: float) -> float:
        picture = self._picture
        if picture is None or picture.start_time is None or not picture.time_base:
            return default
        return float(picture.start_time * picture.time_base)

    def _decoded(self) -> Iterator[av.AudioFrame | None]:
        """The frames, with None for each packet that is lost."""
        try:
            for packet in self.container.demux(self._stream):
                self.end = max(self.end, (packet.pos or 0) + packet.size)
                if packet.size and self.format == "mp3":
                    self.ends_within_frame = is_partial_mp3_frame(bytes(packet))
                elif packet.size and self.format == "flac":
                    # FFmpeg counts the frames that it finds, and so hides those that are lost.
                    block_size = int.from_bytes((self._stream.codec_context.extradata or b"")[2:4])
                    packet.pts = packet.dts = flac_position(bytes(packet), block_size)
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
        guessed = rate and self._stream.duration and self.format != "mov" and seconds * rate / 8 < 1.02 * size
        return seconds if self.format in _STATING_LENGTH and not guessed else 0

    def worth_seeking(self, seconds: float) -> bool:
        # After a seek, FFmpeg's times are wrong for FLAC in Ogg.
        exact = self._has_true_times and not (self.format == "ogg" and self.has_checksums)
        return exact and min(seconds, self._stated_seconds()) > 4 * RUN_UP_SECONDS

    def seek(self, seconds: float) -> tuple[float, TimedFrames] | None:
        """The frames from a time no later than `seconds`, with that time. None if the file does not allow it."""
        if next(self.frames(), None) is None or self._origin is None or not self._stream.time_base:
            return None
        target = min(seconds, self._stated_seconds() - RUN_UP_SECONDS)
        try:
            self.container.seek(int((self._origin + target) / self._stream.time_base), stream=self._stream)
        except av.FFmpegError:
            return None
        frame = next((frame for frame in self._decoded() if frame is not None and frame.samples), None)
        if frame is None or frame.time is None or not 0 <= (time := frame.time - self._origin) <= seconds:
            return None
        self.damage.clear()
        return time, self._going_on(frame, time)

    def _going_on(self, frame: av.AudioFrame, time: float) -> TimedFrames:
        yield time, frame
        yield from self.frames(time + _seconds_of(frame))


def _without_stray_times(frames: Iterator[av.AudioFrame | None]) -> Iterator[av.AudioFrame | None]:
    """The frames. Where the clock jumps and soon comes back, those between lose their timestamps, which are damaged."""
    waiting, expected = deque[av.AudioFrame | None](), None
    while True:
        waiting.extend(itertools.islice(frames, 0 if waiting else 1))
        if not waiting:
            return
        if (frame := waiting.popleft()) is not None:
            if expected is not None and frame.time is not None and abs(frame.time - expected) > _RESTART_SECONDS:
                waiting.extend(itertools.islice(frames, _FRAMES_TO_CONFIRM - len(waiting)))
                later = [other for other in waiting if other is not None]
                starts = itertools.accumulate(map(_seconds_of, [frame, *later]), initial=expected)
                pairs = zip([frame, *later], starts, strict=False)
                if any(other.time is not None and abs(other.time - start) < _JITTER_SECONDS for other, start in pairs):
                    frame.pts = None
            start = expected if frame.time is None else frame.time
            expected = None if start is None else start + _seconds_of(frame)
        yield frame


def _seconds_of(frame: av.AudioFrame) -> float:
    return frame.samples / max(1, frame.sample_rate)


def _is_marked(stream: Any, disposition: str) -> bool:
    return bool(stream.disposition & av.stream.Disposition[disposition])
