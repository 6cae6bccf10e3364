"""Sound files as mono float32 samples at a chosen rate, whole or in blocks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from layerline import Error
from layerline.files import StrPath

Samples = NDArray[np.float32]
Source = StrPath | int
"""A path, or an open file descriptor such as 0 for standard input."""

# A header that claims a lower rate is damaged, and resampling it would fill the memory.
_LOWEST_RATE = 100


class AudioError(Error):
    """A sound file cannot be read."""


def _error(source: Source, cause: str) -> AudioError:
    if isinstance(source, int):
        return AudioError(cause, place="standard input" if source == 0 else f"descriptor {source}")
    return AudioError(cause, place=source)


class _NonSeekingSoundFile(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # soundfile seeks after every read where it can, and the MP3 decoder then garbles the next samples.
        return False


def read_audio(source: Source, rate: int | None = None) -> Samples:
    """The whole file, with its channels averaged, at `rate` or at its own. A file with no samples gives none."""
    return np.concatenate([np.zeros(0, np.float32), *audio_blocks(source, rate, seconds=60)])


def audio_blocks(source: Source, rate: int | None = None, *, seconds: float = 10) -> Iterator[Samples]:
    """`read_audio` in pieces of about `seconds`, none of them empty, in bounded memory."""
    with _opened(source) as file:
        resampler = None if rate in (None, file.samplerate) else soxr.ResampleStream(file.samplerate, rate, 1)
        size = max(1, min(round(seconds * file.samplerate), 2**24 // file.channels))
        ended = False
        while not ended:
            channels = file.read(size, dtype="float32", always_2d=True)
            ended = len(channels) < size
            block = channels[:, 0] if file.channels == 1 else channels.mean(axis=1)
            if not np.isfinite(block).all():
                raise _error(source, "it holds samples that are not finite numbers")
            if resampler:
                block = resampler.resample_chunk(block, last=ended)
            if len(block):
                yield block


def audio_seconds(source: Source) -> float:
    """The length that the file's header states."""
    with _opened(source) as file:
        return float(file.frames / file.samplerate)


@contextmanager
def _opened(source: Source) -> Iterator[soundfile.SoundFile]:
    try:
        # libsndfile says only "System error" of a path, and closes a descriptor that it cannot use, so it gets a copy.
        if isinstance(source, int):
            descriptor = os.dup(source)
        else:
            with Path(source).open("rb") as raw:
                descriptor = os.dup(raw.fileno())
    except (OSError, ValueError) as error:
        raise _error(source, f"cannot read it: {getattr(error, 'strerror', error)}") from None
    try:
        with _NonSeekingSoundFile(descriptor) as file:
            if file.samplerate < _LOWEST_RATE:
                raise _error(source, f"its header gives a rate of {file.samplerate} Hz, so it is damaged")
            yield file
    except soundfile.LibsndfileError as error:
        if not isinstance(source, int) and Path(source).is_file() and not Path(source).stat().st_size:
            raise _error(source, "the file is empty") from None
        cause = error.error_string.removeprefix("Error : ").rstrip(".")
        raise _error(source, f"it cannot be read as WAV, FLAC, Ogg, MP3 or the like: {cause}") from None
