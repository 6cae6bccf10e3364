"""A row of speech data as a training example: its audio as frames, and its transcript as a target."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch

from layerline import ReaderSpec

from ...readers import AudioReader, Row, RowError, cell
from ...readers.tables.rows import cell_error, quoted_names
from ...training import Column, Inputs, Labels, Loss, SettingNames
from ..features.front_end import FrontEnd
from ..spelling.scoring import ErrorRates
from ..spelling.targets import SpellingError, Targets
from ..spelling.tokens import Tokens, composed
from ..spelling.typed_text import normalised_words
from ..spelling.words import PathReader

# No token can start with a space.
_BLANK = " blank"


class AudioInputs(Inputs):
    """Columns of which some are audio, which goes through the front end."""

    def __init__(self, columns: Sequence[Column], front_end: FrontEnd) -> None:
        self._front_end = front_end
        self.nfeat = front_end.nfeat if len(columns) == 1 else None
        super().__init__(columns)

    def reader_for(self, column: Column) -> ReaderSpec:
        return (
            column.new_reader(sample_rate=self._front_end.rate)
            if column.reader == "audio"
            else super().reader_for(column)
        )

    def peek(self, row: Row) -> tuple[int, float] | None:
        if len(self.readers) > 1 or not isinstance(reader := self.readers[0], AudioReader):
            return None
        seconds = reader.seconds(row)
        return self._front_end.frames(int(seconds * self._front_end.rate + 0.5)), seconds

    def frames_of(self, column: Column, value: Any) -> torch.Tensor:
        if column.reader == "audio":
            return self._front_end.features_of(value).contiguous()
        return super().frames_of(column, value)


class _UnspellableRow(RowError):
    """A transcript has characters that the tokens lack."""


class Transcripts(Labels):
    """Text that is spelled, for a loss that finds its own alignment."""

    measures = ("wer", "ter")

    def __init__(self, column: Column, targets: Targets, names: SettingNames) -> None:
        self._column, self._targets, self._names = column, targets, names
        self._lacking: Counter[str] = Counter()
        self._forms: dict[str, str] = {}
        self.lines, self.classes, self.blank = targets.tokens.lines, class_names(targets.tokens), targets.tokens.blank
        self.varies = targets.settings.sample_chance > 0

    def _text(self, row: Row) -> str:
        if not isinstance(text := cell(row, self._column.name), str):
            raise cell_error(self._column.name, f"the cell must be text, not {type(text).__name__}")
        return " ".join(filter(None, map(self._spellable, text.split())))

    def _spellable(self, word: str) -> str:
        if word not in self._forms:
            self._forms[word] = " ".join(normalised_words(self._targets, word))
        return self._forms[word]

    def encode(self, row: Row, rng: random.Random | None = None) -> list[int]:
        try:
            return self._targets.encode(self._text(row), rng)
        except SpellingError as error:
            self._lacking.update(error.missing)
            lacking = quoted_names(character for character, _ in self._lacking.most_common(13))
            raise _UnspellableRow(str(error), help=f"add {lacking} to the tokens, mend these rows") from None

    def errors(self, row: Row, target: Sequence[int], emissions: torch.Tensor, loss: Loss) -> list[int]:
        rates = ErrorRates(self._targets)
        rates.add_path(self._text(row), loss.best_path(emissions))
        return [rates.word_errors, rates.words, rates.token_errors, rates.tokens]

    def prediction(self, emissions: torch.Tensor, loss: Loss) -> dict[str, Any]:
        reader = PathReader(self._targets)
        return {"prediction": " ".join(word.text for word in reader.joined(reader.letters(loss.best_path(emissions))))}

    def misfit(self, target: Sequence[int], frames: int, loss: Loss) -> str | None:
        if not target and not (loss.has_blank or loss.has_decoder):
            remedy = f"unless {self._names['surround']} is set"
            return f"the transcript is empty, which a criterion without a blank cannot learn {remedy}"
        return super().misfit(target, frames, loss)


def class_names(tokens: Tokens) -> list[str]:
    """A name for each class, by which two token sets can be compared."""
    return [_BLANK if index == tokens.blank else composed(name) for index, name in enumerate(tokens.names)]
