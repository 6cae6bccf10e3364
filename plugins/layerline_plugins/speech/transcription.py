"""The decoding of one recording, whose blocks of emissions come one by one."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import attrs

from layerline import Error, Place
from layerline.text import counted

from .arrays import as_tensor
from .audio.sound import Sound
from .audio.voices import in_turns, say_the_same
from .decoding.confidence import SpelledChances
from .decoding.decoder import Decoder, Search
from .decoding.lapses import edge_of_skipped_speech, is_repetitive, is_too_long
from .emissions.emitting import Block, Emitter, Piece, Seams, Timeline, checked_finite, refusal_of
from .segmenting.cutting import halves
from .transcript import Transcript, Word, text_of

# A piece on which a decoder loses track is halved until it is this short.
_SHORTEST_RETRY_SECONDS = 3


class Utterance:
    """A search, with the time of each frame that it has been given."""

    def __init__(self, decoder: Decoder, place: Place) -> None:
        self.search, self._place, self._timeline = decoder.start(), place, Timeline()
        has_scores = not (self.search.rates_words or decoder.reads_features)
        self._chances = SpelledChances(decoder.targets) if has_scores else None

    def push(self, block: Block) -> list[Word]:
        """The words that are certain after this block."""
        search, span = self.search, self._timeline.span
        self._timeline.add(block)
        search.heard, search.decoded = block.frame_at(block.end), block.decoded
        emissions = checked_finite(self._place, block.emissions)
        segments = search.push(emissions if search.takes_arrays else as_tensor(emissions), last=block.last)
        if self._chances:
            self._chances.add(emissions)
            segments = [self._chances.rated(word) if word.confidence is None else word for word in segments]
        return [
            Word(
                part.text,
                *span(part.start, part.end),
                part.confidence and round(part.confidence, 3),
                attached=index > 0,
            )
            for segment in segments
            for index, part in enumerate(segment.parts or [segment])
        ]


class Transcription:
    """`steps` gives what the network must hear, and `add` takes each result. With `mixes`, there is one voice."""

    def __init__(self, sound: Sound, emitter: Emitter, decoder: Decoder, *, mixes: bool = False) -> None:
        self.sound, self._emitter, self._decoder, self._mixes = sound, emitter, decoder, mixes
        self.error: Error | None = None
        self._words: defaultdict[int | None, list[Word]] = defaultdict(list)
        self._seams: defaultdict[int | None, Seams] = defaultdict(Seams)
        self._utterances: dict[int | None, Utterance] = {}
        self._gaps: list[Error] = []
        self._languages: Counter[str] = Counter()
        self._letters: list[tuple[str, ...] | None] = []

    def steps(self) -> Iterator[tuple[int | None, Piece | Block]]:
        """Each voice's pieces or, where the network streams, its blocks, with the voice's channel."""
        sound, is_empty = self.sound, True
        try:
            for channel, chunks in [(None, sound.mixed())] if self._mixes else sound.voices():
                for step in self._emitter.pieces(chunks, sound):
                    is_empty = False
                    yield channel, step
                    if self.error:
                        return
        except Error as error:
            self.error = error.at(sound.recording.place)
        if is_empty and self._emitter.segmenter.finds_speech and not (self.error or sound.warnings):
            sound.warn("no speech was found in it", help="with --segmenter pauses, the model hears every sound")

    def add(self, channel: int | None, block: Block | Error | None) -> None:
        """Decode a voice's next block, or with None what is left of it."""
        try:
            if isinstance(block, Error):
                raise refusal_of(self.sound.recording, block)
            for ready in () if self.error else self._seams[channel].push(block):
                self._decode(channel, ready)
        except Error as error:
            self.error = self.error or error

    def words_in(self, block: Block | Error) -> list[Word]:
        """The words of a whole piece of live audio, which are not kept."""
        self.add(None, block)
        self.add(None, None)
        self._letters.clear()
        if self.error:
            raise self.error
        return self._words.pop(None, [])

    def finish(self) -> Transcript | None:
        """The transcript, or None if the voices turn out to be one, so that they must be heard again together."""
        for channel in list(self._seams):
            self.add(channel, None)
        name, warnings = self.sound.recording.id, tuple(self.sound.warnings)
        if self.error:
            return Transcript(name, error=self.error, warnings=warnings)
        if (words := self._merged()) is None:
            return None
        letters = self._letters[0] if len(self._letters) == 1 else None
        error = self.error_for_gaps()
        return Transcript(name, tuple(words), error, letters, self._language, warnings, is_partial=bool(error))

    @property
    def _language(self) -> str | None:
        return max(self._languages, key=self._languages.__getitem__, default=None)

    def _merged(self) -> list[Word] | None:
        comparison, start = self.sound.comparison, self.sound.recording.start
        voices = {
            channel: kept
            for channel, words in self._words.items()
            if channel is not None and comparison and (kept := comparison.without_leaks(words, channel, start))
        }
        if len(voices) < 2:
            return next(iter(voices.values()), self._words[None])
        return None if say_the_same(voices) else in_turns(voices)

    def _decode(self, channel: int | None, block: Block) -> None:
        utterance = self._utterances.pop(channel, None) or self._new_utterance()
        search, words = utterance.search, utterance.push(block)
        if not block.last:
            self._utterances[channel] = utterance
        if (
            block.piece
            and self._emitter.runner.model.info.decoder
            and not self._stands(channel, block, block.piece, search, words)
        ):
            return
        self._words[channel] += words
        self._letters.append(search.letters)
        if search.language:
            self._languages[search.language] += len(words)

    def _stands(self, channel: int | None, block: Block, piece: Piece, search: Search, words: list[Word]) -> bool:
        """Whether a decoder's words can be kept. If it lost track of the audio, the piece is decoded again in parts."""
        text, where = text_of(words), f"from {block.start:.2f} to {block.end:.2f} s"
        loops = search.is_endless or is_too_long(text, block.end - block.start)
        is_doubtful = search.is_full or ((search.cut_at or search.may_end_a_loop) and is_repetitive(text))
        if (loops or is_doubtful) and self._decode_halves(channel, piece):
            return False
        if loops:
            message = f"the decoder repeats itself {where}, so that part has no text"
            # Decoders loop most on music and noise, where no text is the right result.
            if search.has_speech:
                self._gaps.append(Error(message, place=self.sound.recording.place, help="try --beamsize"))
            else:
                self.sound.warn(message)
            return False
        # A pause that the user chose may be longer than what counts as skipped.
        is_all_speech = search.has_speech and not self._emitter.segmenter.settings.pause
        if search.cut_at:
            message = f"the text {where} stops at its limit of {search.cut_at:,} tokens"
            self.sound.warn(message, help="raise --maxdecoderoutputlen, or leave it out")
        elif is_all_speech and (edge := edge_of_skipped_speech(words, block.start, block.end)) is not None:
            return not self._decode_halves(channel, piece, edge - piece.start)
        return True

    def error_for_gaps(self) -> Error | None:
        if not self._gaps:
            return None
        others = len(self._gaps) - 1
        notes = (f"the text of {counted(others, 'other part')} is missing too",) if others else ()
        return Error(attrs.evolve(self._gaps[0].diagnostic, notes=notes))

    def _new_utterance(self) -> Utterance:
        search = (utterance := Utterance(self._decoder, self.sound.recording.place)).search
        search.has_speech, search.usual_language = self._emitter.segmenter.finds_speech, self._language
        return utterance

    def _decode_halves(self, channel: int | None, piece: Piece, near: float | None = None) -> bool:
        """Decode the piece again in two parts, unless it is too short for that."""
        rate, fewest = self._emitter.lengths.rate, self._emitter.lengths.fewest
        if len(piece.samples) < max(_SHORTEST_RETRY_SECONDS * rate, 4 * fewest):
            return False
        parts = [Piece(piece.start + first / rate, samples) for first, samples in halves(piece.samples, rate, near)]
        for block in self._emitter.blocks_of(parts):
            if isinstance(block, Error):
                raise refusal_of(self.sound.recording, block)
            self._decode(channel, block)
        return True
