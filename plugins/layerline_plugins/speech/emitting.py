"""Samples to emissions: of whole utterances, of long audio in pieces, and of streams."""

import bisect
import itertools
from collections.abc import Iterable, Iterator

import attrs
import numpy as np

import layerline
from layerline import Error, Place

from .acoustics import Acoustics
from .arrays import Emissions, as_array
from .cutting import Samples, is_steady, pieces, windows
from .facts import Lengths
from .recordings import Recording

# The longest utterances of the usual corpora are taken whole. Shorter pieces make attention cheaper.
_WHOLE_SECONDS = 40
_PIECE_SECONDS = 20
_BLOCK_SECONDS = 10
_POOL_PIECES = 8
_PAUSE_SECONDS = 0.25


@attrs.frozen
class Block:
    """Emissions `(t, NLABEL)` whose frames begin `step` seconds apart from `start` on, in audio that lasts to `end`.

    The `last` block ends an utterance.
    """

    emissions: Emissions
    start: float
    step: float
    end: float
    last: bool = True

    def frame_at(self, seconds: float) -> int:
        return min(max(0, round((seconds - self.start) / self.step)), len(self.emissions))


class Timeline:
    """The time of each frame in a row of blocks."""

    def __init__(self) -> None:
        self._frames, self._end = 0, 0.0
        self._runs: list[tuple[int, float, float]] = []

    def add(self, block: Block) -> None:
        if not self._runs or abs(self._time(self._frames, self._runs[-1]) - block.start) > 1e-6:
            self._runs.append((self._frames, block.start, block.step))
        self._frames, self._end = self._frames + len(block.emissions), block.end

    def span(self, first: int, end: int) -> tuple[float, float]:
        """The seconds between which the frames from `first` up to `end` lie."""
        runs = (
            self._runs[bisect.bisect(self._runs, n, key=lambda run: run[0]) - 1] for n in (first, max(first, end - 1))
        )
        start, stop = (round(min(self._time(n, run), self._end), 3) for n, run in zip((first, end), runs, strict=True))
        return start, stop

    @staticmethod
    def _time(frame: int, run: tuple[int, float, float]) -> float:
        return run[1] + (frame - run[0]) * run[2]


@attrs.frozen
class Emitter:
    acoustics: Acoustics
    lengths: Lengths
    segment: float | None
    pause: float | None
    channel: int | None

    def prepare_for(self, recordings: Iterable[Recording]) -> None:
        """Compile the network, or open its compiled program, unless all these recordings will be streamed."""
        seconds, streams = [recording.seconds() for recording in recordings], self._streams_long_audio
        padded = (self.lengths.padded_to or 0) / self.lengths.rate
        self.acoustics.prepare_for([max(own, padded) for own in seconds if not (streams and own > _WHOLE_SECONDS)])

    def read(self, recording: Recording) -> Samples | Iterator[Block]:
        """The samples of a short recording, to be batched, or else its blocks."""
        whole = 0 if self.pause else self._most_samples(_WHOLE_SECONDS)
        chunks, head = recording.blocks(self.lengths.rate, _BLOCK_SECONDS, self.channel), [np.zeros(0, np.float32)]
        for chunk in chunks:
            head.append(chunk)
            if sum(map(len, head)) > max(whole, self.lengths.fewest):
                if self._streams_long_audio:
                    return self.streamed(itertools.chain(head, chunks), recording.place, recording.start)
                return _joined(self._of_pieces(recording, itertools.chain(head, chunks)))
        samples = np.concatenate(head)
        is_usable = not self._warn_if_too_short(recording.place, len(samples)) and self._may_hold_speech(samples)
        return samples if is_usable else iter(())

    def blocks(self, recording: Recording) -> Iterator[Block]:
        found = self.read(recording)
        return iter(self.utterances([(recording.start, found)])) if isinstance(found, np.ndarray) else found

    def utterances(self, audio: list[tuple[float, Samples]]) -> list[Block]:
        """A block for each utterance, which is given with the time at which it starts."""
        found = self.acoustics.emissions([samples for _, samples in audio])
        return [self._block(*utterance, own) for utterance, own in zip(audio, found, strict=True)]

    def streamed(self, chunks: Iterable[Samples], place: Place, start: float) -> Iterator[Block]:
        model = self.acoustics.model
        features, network = model.front_end.stream(), layerline.stream(model.module, precision=model.precision)
        assert features is not None
        step, total, frames = self._seconds(self.lengths.stride or 1), 0, 0
        for chunk in itertools.chain(chunks, [None]):
            last, samples = chunk is None, np.zeros(0, np.float32) if chunk is None else chunk
            total += len(samples)
            if last and self._warn_if_too_short(place, total):
                return
            emissions = as_array(network.push(features.push(samples, last=last)))
            emissions = np.concatenate([emissions, as_array(network.finish())]) if last else emissions
            yield Block(emissions, start + frames * step, step, start + total / self.lengths.rate, last)
            frames += len(emissions)

    def _block(self, start: float, samples: Samples, emissions: Emissions) -> Block:
        stride = self.lengths.stride or self.acoustics.model.front_end.frames(len(samples)) / len(emissions)
        return Block(emissions, start, self._seconds(stride), start + len(samples) / self.lengths.rate)

    def _of_pieces(self, recording: Recording, chunks: Iterable[Samples]) -> Iterator[Block]:
        rate = self.lengths.rate
        if self.lengths.padded_to and not self.pause:
            cut = windows(chunks, rate, self._most_samples(_WHOLE_SECONDS), _PAUSE_SECONDS)
        else:
            longest, pause = self._most_samples(_PIECE_SECONDS), self.pause or _PAUSE_SECONDS
            cut = pieces(chunks, rate, longest, pause, overlap=not self.acoustics.model.facts.has_decoder)
        timed = ((recording.start + first / rate, own) for first, own in cut if len(own) >= self.lengths.fewest)
        usable = (piece for piece in timed if self._may_hold_speech(piece[1]))
        while pool := list(itertools.islice(usable, _POOL_PIECES)):
            yield from self.utterances(pool)

    def _may_hold_speech(self, samples: Samples) -> bool:
        # A model that pads its audio, as Whisper does, writes text even where there is none.
        return not (self.lengths.padded_to and is_steady(samples, self.lengths.rate))

    @property
    def _streams_long_audio(self) -> bool:
        return self.lengths.can_stream and self.acoustics.runs_module and not (self.segment or self.pause)

    def _seconds(self, frames: float) -> float:
        return frames * self.lengths.hop / self.lengths.rate

    def _most_samples(self, usual_seconds: float) -> int:
        wanted = round((self.segment or usual_seconds) * self.lengths.rate)
        return min(wanted, self.lengths.padded_to or wanted, self.lengths.most or wanted)

    def _warn_if_too_short(self, place: Place, samples: int) -> bool:
        fewest, rate = self.lengths.fewest, self.lengths.rate
        if samples < fewest:
            held = f"lasts {1000 * samples / rate:.0f} ms" if samples else "is empty"
            needed = f"the model needs {1000 * fewest / rate:.0f} ms"
            layerline.warn(f"the audio {held}, and {needed}, so there are no words", place=place)
        return samples < fewest


def _joined(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks, where those that overlap in time are trimmed to meet, and make one utterance."""
    held: Block | None = None
    for block in blocks:
        if held and block.end <= held.end:
            continue
        if held and block.start < held.end - 1e-6:
            seam = _seam(held, block)
            own, other = held.frame_at(seam), block.frame_at(seam)
            held = attrs.evolve(held, emissions=held.emissions[:own], last=False)
            block = attrs.evolve(block, emissions=block.emissions[other:], start=block.start + other * block.step)
        if held:
            yield held
        held = block
    if held:
        yield held


def _seam(before: Block, after: Block) -> float:
    """The time, in the middle half of their overlap, at which both blocks stay longest in one and the same class.

    Each piece may emit a token a frame sooner or later, so a seam near a change of class could lose or double it.
    """
    start = max(before.start, after.start)
    first, end = (before.frame_at(start + share * (before.end - start)) for share in (0.25, 0.75))
    offset = after.frame_at(before.start + first * before.step)
    own, other = before.emissions[first:end], after.emissions[offset : offset + end - first]
    pairs = zip(own.argmax(axis=1).tolist(), other.argmax(axis=1).tolist(), strict=False)
    longest, middle, frame = 0, (first + end) // 2, first
    for (a, b), run in itertools.groupby(pairs):
        length = len(list(run))
        if a == b and length > longest:
            longest, middle = length, frame + length // 2
        frame += length
    return before.start + middle * before.step


def checked_finite(place: Place, emissions: Emissions) -> Emissions:
    if not (emissions < np.inf).all():
        raise Error("the network's scores are not finite numbers; its weights or the audio are damaged", place=place)
    return emissions
