"""Samples to emissions: of whole utterances, of long audio in pieces, and of streams."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence

import attrs
import numpy as np

from layerline import Diagnostic, Error, InputError, Place, PluginError

from ..arrays import Emissions, Samples, as_emissions, head_of
from ..audio.recordings import Recording
from ..audio.sound import Sound
from ..segmenting.pauses import WHOLE_SECONDS
from ..segmenting.segmenter import Segmenter
from .model_info import Lengths
from .running import SpeechRunner

_SHORTEST_WORD_SECONDS = 0.1
_POOL_PIECES = 8
_USUAL_PIECE_SECONDS = 5


@attrs.frozen
class Piece:
    """An utterance that begins `start` seconds into its file."""

    start: float
    samples: Samples


@attrs.frozen
class Block:
    """Emissions `(t, NLABEL)` whose frames begin `step` seconds apart from `start` on, in audio that lasts to `end`.

    The `last` block ends an utterance. `piece` is what the network heard, unless it was streaming.
    """

    emissions: Emissions
    start: float
    step: float
    end: float
    last: bool = True
    piece: Piece | None = None
    decoded: object = None
    """What the decoder has already made of it, in a batch with others."""

    def frame_at(self, seconds: float) -> int:
        return min(max(0, round((seconds - self.start) / self.step)), len(self.emissions))


class Timeline:
    """The time of each frame in a row of blocks."""

    def __init__(self) -> None:
        self._frames, self.end = 0, 0.0
        self._runs: list[tuple[int, float, float]] = []

    def add(self, block: Block) -> None:
        run = self._runs[-1] if self._runs else None
        if not run or run[2] != block.step or abs(self._time(self._frames, run) - block.start) > 1e-6:
            self._runs.append((self._frames, block.start, block.step))
        self._frames, self.end = self._frames + len(block.emissions), block.end

    def span(self, first: int, end: int) -> tuple[float, float]:
        """The seconds between which the frames from `first` up to `end` lie."""
        runs = (
            self._runs[bisect.bisect(self._runs, n, key=lambda run: run[0]) - 1] for n in (first, max(first, end - 1))
        )
        start, stop = (round(min(self._time(n, run), self.end), 3) for n, run in zip((first, end), runs, strict=True))
        return start, stop

    @staticmethod
    def _time(frame: int, run: tuple[int, float, float]) -> float:
        return run[1] + (frame - run[0]) * run[2]


@attrs.frozen
class Emitter:
    """With `may_stream`, a long recording goes through a network that can stream, and not through the `segmenter`."""

    runner: SpeechRunner
    lengths: Lengths
    segmenter: Segmenter
    may_stream: bool
    channel: int | None

    def sound_of(self, recording: Recording) -> Sound:
        return Sound(recording, self.lengths.rate, self.channel)

    def prepare_for(self, recordings: Iterable[Recording]) -> None:
        """Compile the network, or open its compiled program, unless all these recordings will be streamed."""
        lengths = [recording.seconds() for recording in recordings]
        lengths = [seconds for seconds in lengths if not (self._streams_long_audio and seconds > WHOLE_SECONDS)]
        if padded := (self.lengths.padded_to or 0) / self.lengths.rate:
            lengths = [padded * max(1, seconds / _USUAL_PIECE_SECONDS) for seconds in lengths]
        self.runner.prepare_for(lengths)

    def pieces(self, chunks: Iterable[Samples], sound: Sound) -> Iterator[Piece | Block]:
        """The utterances in one voice of the sound or, if that is streamed, its blocks."""
        rate = self.lengths.rate
        head, rest = head_of(chunks, max(self.lengths.fewest, WHOLE_SECONDS * rate * self._streams_long_audio))
        if rest is not None and self._streams_long_audio:
            yield from self.streamed(itertools.chain([head], rest), sound)
        elif not self._warn_if_too_short(sound, len(head)):
            yield from self.as_pieces(self.segmenter.pieces(itertools.chain([head], rest or ())), sound)

    def as_pieces(self, cuts: Iterable[tuple[int, Samples]], sound: Sound) -> Iterator[Piece]:
        """What a segmenter has cut out of the sound, as the network can take it."""
        rate, start, limit = self.lengths.rate, sound.recording.start, self.segmenter.settings.limit
        for first, samples in cuts:
            if limit and len(samples) > limit:
                lasting = f"{len(samples) / rate:.2f} s, and the model takes {limit / rate:.2f} s at most"
                raise PluginError(f"the segmenter gave a piece of {lasting}")
            if len(samples) >= self._fewest_heard:
                yield Piece(start + first / rate, self._filled(np.asarray(samples, np.float32), len(samples)))

    def blocks_of(self, steps: Sequence[Piece | Block]) -> list[Block | Error]:
        """The block for each piece, or the network's refusal of it. What is a block already stays as it is."""
        try:
            emissions = iter(self.runner.emissions([step.samples for step in steps if isinstance(step, Piece)]))
        except InputError as error:
            # The network refuses some length, so each piece is tried alone.
            return [self.blocks_of([step])[0] for step in steps] if len(steps) > 1 else [error]
        return [self._block(step, next(emissions)) if isinstance(step, Piece) else step for step in steps]

    def blocks(self, sound: Sound) -> Iterator[Block]:
        """The emissions of all channels as one, in order and without overlaps."""
        steps, seams = self.pieces(sound.mixed(), sound), Seams()
        while pool := list(itertools.islice(steps, _POOL_PIECES)):
            for block in self.blocks_of(pool):
                if isinstance(block, Error):
                    raise refusal_of(sound.recording, block)
                yield from seams.push(block)
        yield from seams.push(None)

    def streamed(self, chunks: Iterable[Samples], sound: Sound) -> Iterator[Block]:
        import torch

        model, start = self.runner.model, sound.recording.start
        features, network = model.front_end.to(model.device).stream(), self.runner.stream()
        assert features is not None
        step, total, frames = self._seconds(self.lengths.stride or 1), 0, 0
        for chunk in itertools.chain(chunks, [None]):
            last, samples = chunk is None, np.zeros(0, np.float32) if chunk is None else chunk
            total += len(samples)
            if last and self._warn_if_too_short(sound, total):
                return
            block = torch.as_tensor(self._filled(samples, total) if last else samples, device=model.device)
            scores = network.push(features.push(block, last=last))
            emissions = as_emissions(torch.cat([scores, network.finish()]) if last else scores)
            yield Block(emissions, start + frames * step, step, start + total / self.lengths.rate, last)
            frames += len(emissions)

    def _block(self, piece: Piece, emissions: Emissions) -> Block:
        stride = self.lengths.stride or self.runner.model.front_end.frames(len(piece.samples)) / len(emissions)
        end = piece.start + len(piece.samples) / self.lengths.rate
        return Block(emissions, piece.start, self._seconds(stride), end, piece=piece)

    @property
    def _streams_long_audio(self) -> bool:
        # With another backend or precision, the user asks for speed, which whole pieces have more of.
        is_usual = self.runner.model.backend in ("auto", "torch") and self.runner.model.precision == "fp32"
        return self.may_stream and self.lengths.can_stream and is_usual

    def _seconds(self, frames: float) -> float:
        return frames * self.lengths.hop / self.lengths.rate

    @property
    def _fewest_heard(self) -> int:
        """Sound that is too short for the network is left out only if it is also too short to hold a word."""
        return min(self.lengths.fewest, round(_SHORTEST_WORD_SECONDS * self.lengths.rate))

    def _filled(self, end: Samples, total: int) -> Samples:
        """The `end` of an utterance of `total` samples, with silence after it if the network needs more."""
        return np.pad(end, (0, self.lengths.fewest - total)) if total < self.lengths.fewest else end

    def _warn_if_too_short(self, sound: Sound, samples: int) -> bool:
        fewest, rate = self._fewest_heard, self.lengths.rate
        if samples < fewest:
            held = f"lasts {1000 * samples / rate:.0f} ms" if samples else "is empty"
            sound.warn(f"the audio {held}, and the model needs {1000 * fewest / rate:.0f} ms, so there are no words")
        return samples < fewest


class Seams:
    """Trims the blocks of pieces that overlap in time, so that they meet and make one utterance."""

    def __init__(self) -> None:
        self._held: Block | None = None

    def push(self, block: Block | None) -> list[Block]:
        """The blocks that are final after this one or, with None, at the end."""
        held = self._held
        if block and not block.piece:
            return [block]
        if held and block and block.end <= held.end:
            return []
        if held and block and block.start < held.end - 1e-6:
            seam = _seam(held, block)
            kept, dropped = held.frame_at(seam), block.frame_at(seam)
            held = attrs.evolve(held, emissions=held.emissions[:kept], last=False)
            block = attrs.evolve(block, emissions=block.emissions[dropped:], start=block.start + dropped * block.step)
        self._held = block
        return [held] if held else []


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


def refusal_of(recording: Recording, error: Error) -> Error:
    """The network's error, led by the recording even where it points into the architecture."""
    if error.diagnostic.place is None:
        return error.at(recording.place)
    return Error(Diagnostic("error", recording.place, "the network cannot take it"), *error.diagnostics)
