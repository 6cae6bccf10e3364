"""Sound files as mono float32 samples at a chosen rate, whole or in blocks."""

import io
import itertools
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

import layerline
from layerline import Place
from layerline.files import StrPath

from ..stretches import Stretch
from .channels import Mixer
from .decoding import Decoded, Decoding
from .track import AudioError

Samples = NDArray[np.float32]
Source = StrPath | int | bytes
"""A path, an open file descriptor such as 0 for standard input, or the contents of a file."""
Warn = Callable[..., None]

_MOST_VALUES = 2**24
# Lengths in a manifest are rounded, and a lossy file has no exact one.
_SLACK_SECONDS = 0.1


def read_audio(
    source: Source,
    rate: int | None = None,
    *,
    channel: int | None = None,
    stretch: Stretch | None = None,
    strict: bool = False,
) -> Samples:
    """All that `audio_blocks` gives, as one array. A file with no samples gives none."""
    blocks = audio_blocks(source, rate, seconds=60, channel=channel, stretch=stretch, strict=strict)
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def audio_blocks(
    source: Source,
    rate: int | None = None,
    *,
    seconds: float = 10,
    channel: int | None = None,
    stretch: Stretch | None = None,
    strict: bool = False,
) -> Iterator[Samples]:
    """The file or its `stretch`, at `rate` or at its own, in pieces of about `seconds` and in bounded memory.

    Channels are mixed, unless `channel` picks one, counting from 0. Sound that cannot be read gives a warning or,
    with `strict` and a FLAC file, an error.
    """
    mixer = Mixer(channel)
    yield from _blocks(source, rate, seconds, stretch, mixer.mono, layerline.warn, strict=strict)
    mixer.warn_if_cancelled(_place_of(source))


def channel_blocks(
    source: Source, rate: int, *, seconds: float = 10, stretch: Stretch | None = None, warn: Warn = layerline.warn
) -> Iterator[Samples]:
    """As `audio_blocks`, but each block is `(N, channels)`. `warn` is called as `layerline.warn` would be."""
    return _blocks(source, rate, seconds, stretch, Mixer().floats, warn, strict=False)


def pcm_blocks(source: Source, own_rate: int, rate: int, *, seconds: float) -> Iterator[Samples]:
    """As `channel_blocks`, for one channel of little-endian 16-bit samples with no header."""

    def blocks() -> Iterator[Samples]:
        with _opened(source) as file:
            held = b""
            while data := file.read(2 * round(seconds * own_rate)):
                held += data
                yield np.frombuffer(held, "<i2", len(held) // 2)[:, None] / np.float32(2**15)
                held = held[len(held) // 2 * 2 :]

    return _resampled(blocks(), (1,), own_rate, rate)


def _blocks(
    source: Source,
    rate: int | None,
    seconds: float,
    stretch: Stretch | None,
    convert: Callable[[NDArray[Any]], Samples],
    warn: Warn,
    *,
    strict: bool,
) -> Iterator[Samples]:
    silent = True
    with _decoding(source) as decoding:
        frames = _within(decoding, stretch) if stretch else decoding.frames()
        for own_rate, run in itertools.groupby(frames, lambda frame: frame.rate):
            rate, converted = rate or own_rate, map(convert, _regrouped(run, round(seconds * own_rate)))
            for shape, alike in itertools.groupby(converted, lambda block: block.shape[1:]):
                for block in _resampled(alike, shape, own_rate, rate):
                    silent = False
                    yield block
        if decoding.losses and ((strict and decoding.corrupt) or silent):
            raise AudioError(decoding.losses[0])
        if stretch and silent:
            raise AudioError(f"it lasts {decoding.time:.2f} s, and the offset is {stretch.offset:g} s")
    if stretch and decoding.time + _SLACK_SECONDS < stretch.end < math.inf:
        decoding.losses.append(f"it ends at {decoding.time:.2f} s, and the stretch goes on to {stretch.end:g} s")
    for loss in decoding.losses:
        warn(loss, place=_place_of(source))


def audio_seconds(source: Source) -> float:
    """The length of the sound, from decoding the end of the file or, where that cannot be found, all of it."""
    with _decoding(source) as decoding:
        for _ in decoding.frames(math.inf):
            pass
        return round(decoding.time, 9)


def _place_of(source: Source) -> Place:
    if isinstance(source, bytes):
        return Place("the bytes")
    if isinstance(source, int):
        return Place("standard input" if source == 0 else f"descriptor {source}")
    return Place(source)


@contextmanager
def _decoding(source: Source) -> Iterator[Decoding]:
    with _opened(source) as file:
        yield Decoding(file)


@contextmanager
def _opened(source: Source) -> Iterator[io.FileIO]:
    try:
        with ExitStack() as stack:
            try:
                name = _descriptor_for(source, stack) if isinstance(source, bytes) else source
                file = stack.enter_context(io.FileIO(name, closefd=not isinstance(name, int)))
            except ValueError as error:
                raise AudioError(f"cannot read it: {error}") from None
            yield file
    except OSError as error:
        raise AudioError(f"cannot read it: {error.strerror}", place=_place_of(source)) from None
    except AudioError as error:
        raise error.at(_place_of(source)) from None


def _descriptor_for(contents: bytes, stack: ExitStack) -> int:
    file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    file.write(contents)
    file.seek(0)
    return file.fileno()


def _within(decoding: Decoding, stretch: Stretch) -> Iterator[Decoded]:
    for frame in decoding.frames(stretch.offset):
        count = len(frame.samples)
        first, end = (round(min(max((t - frame.time) * frame.rate, 0), count)) for t in (stretch.offset, stretch.end))
        if first < end:
            yield Decoded(frame.samples[first:end], frame.rate, frame.time + first / frame.rate)
        if end < count:
            decoding.finish_early()
            return


def _regrouped(frames: Iterable[Decoded], size: int) -> Iterator[NDArray[Any]]:
    """The samples in arrays of `size` rows, and a shorter one wherever the channels change or the sound ends."""
    for (channels, _), alike in itertools.groupby(frames, lambda frame: (frame.samples.shape[1], frame.samples.dtype)):
        rows, held, count = max(1, min(size, _MOST_VALUES // channels)), [], 0
        for frame in alike:
            held.append(frame.samples)
            if (count := count + len(frame.samples)) >= rows:
                *whole, rest = np.split(np.concatenate(held), range(rows, count + 1, rows))
                yield from whole
                held, count = [rest], len(rest)
        if count:
            yield np.concatenate(held)


def _resampled(blocks: Iterator[Samples], shape: tuple[int, ...], own_rate: int, rate: int) -> Iterator[Samples]:
    """`shape` is that of one sample: empty, or the number of channels."""
    resampler = None if rate == own_rate else soxr.ResampleStream(own_rate, rate, math.prod(shape))
    for block in blocks:
        if not np.isfinite(block).all():
            raise AudioError("it holds samples that are not finite numbers")
        if len(converted := resampler.resample_chunk(block) if resampler else block):
            yield converted
    if resampler and len(rest := resampler.resample_chunk(np.zeros((0, *shape), np.float32), last=True)):
        yield rest
