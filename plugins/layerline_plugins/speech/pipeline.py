"""Recordings to words. Their pieces are gathered into pools, so that short ones share a batch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import attrs

from layerline import Error

from .arrays import Samples
from .audio.recordings import Recording
from .audio.sound import Sound
from .decoding.decoder import Decoder, DecoderSetup
from .emissions.emitting import Block, Emitter, Piece
from .settings import SpeechSettings
from .spelling.targets import Targets
from .transcript import Transcript, Word
from .transcription import Transcription, Utterance

_POOL_SECONDS, _MOST_POOL_STEPS = 120, 1000

OnProgress = Callable[[Recording, float], None]
"""Is told how many seconds of a recording are done."""
_Pool = list[tuple[Transcription, int | None, Piece | Block | None]]
"""What is to be decoded next, each with its recording and its channel. None ends a recording."""


@attrs.frozen
class Pipeline:
    setup: DecoderSetup
    emitter: Emitter
    decoder: Decoder
    decoder_name: str
    on_progress: OnProgress = lambda recording, seconds: None

    @property
    def settings(self) -> SpeechSettings:
        return self.setup.info.settings

    @property
    def targets(self) -> Targets:
        return self.setup.targets

    @property
    def rate(self) -> int:
        return self.emitter.lengths.rate

    @property
    def column_names(self) -> list[str]:
        """What the table that the model learned from called its audio and its text, if it named them."""
        return [column.name for column in self.settings.columns]

    def transcripts(self, recordings: Sequence[Recording]) -> Iterator[Transcript]:
        """The transcripts in order."""
        self.emitter.prepare_for(recordings)
        sounds = map(self.emitter.sound_of, recordings)
        yield from self._run(Transcription(sound, self.emitter, self.decoder) for sound in sounds)

    def streamed(self, chunks: Iterable[Samples], sound: Sound) -> Iterator[Word]:
        """The words of the sound, whose samples are these chunks, each as soon as it is certain."""
        utterance = Utterance(self.decoder, sound.recording.place)
        for block in self.emitter.streamed(chunks, sound):
            yield from utterance.push(block)

    def blocks_of(self, pieces: Sequence[Piece]) -> list[Block | Error]:
        """What the network makes of these pieces, in batches."""
        return self._with_batch_results(self.emitter.blocks_of(pieces)) if pieces else []

    def _run(self, transcriptions: Iterable[Transcription]) -> Iterator[Transcript]:
        """The network hears one pool while the one before is decoded and the next is read."""
        worker, previous = ThreadPoolExecutor(1), iter(list[Transcript]())
        try:
            for pool in self._pools(transcriptions):
                # A decoder takes all the cores itself, and would only be held up.
                yield from previous if self.setup.info.has_parts else ()
                blocks = worker.submit(self.emitter.blocks_of, [step for _, _, step in pool if step])
                yield from previous
                previous = self._decoded(pool, blocks.result)
            yield from previous
        finally:
            worker.shutdown(cancel_futures=True)

    def _pools(self, transcriptions: Iterable[Transcription]) -> Iterator[_Pool]:
        pool: _Pool = []
        seconds = 0.0
        for transcription in transcriptions:
            for channel, step in transcription.steps():
                if seconds >= _POOL_SECONDS or len(pool) >= _MOST_POOL_STEPS:
                    yield pool
                    pool, seconds = [], 0
                pool.append((transcription, channel, step))
                if isinstance(step, Piece):
                    seconds += max(len(step.samples), self.emitter.lengths.padded_to or 0) / self.rate
                else:
                    seconds += len(step.emissions) * step.step
            pool.append((transcription, None, None))
            if transcription.error:
                # The empty pool has this one decoded before more is read, so that messages come in order.
                yield from (pool, [])
                pool, seconds = [], 0
        yield pool

    def _decoded(self, pool: _Pool, pending: Callable[[], list[Block | Error]]) -> Iterator[Transcript]:
        blocks = iter(self._with_batch_results(pending()))
        for transcription, channel, step in pool:
            recording = transcription.sound.recording
            if step:
                transcription.add(channel, block := next(blocks))
                self.on_progress(recording, block.end - recording.start if isinstance(block, Block) else 0)
                continue
            with transcription.sound as sound:
                transcript = transcription.finish()
                if transcript is None:
                    (transcript,) = self._run([Transcription(sound, self.emitter, self.decoder, mixes=True)])
            yield transcript

    def _with_batch_results(self, blocks: list[Block | Error]) -> list[Block | Error]:
        """Pieces that may overlap are trimmed before they are decoded, so those cannot be decoded ahead."""
        whole = {n: block for n, block in enumerate(blocks) if isinstance(block, Block) and block.piece}
        if whole and not self.emitter.segmenter.settings.may_overlap:
            results = self.decoder.decode_together([block.emissions for block in whole.values()])
            for (place, block), result in zip(whole.items(), results or (), strict=False):
                blocks[place] = attrs.evolve(block, decoded=result)
        return blocks
