"""What transcription gives."""

import attrs

from layerline import Error


@attrs.frozen
class Word:
    """A word, and the seconds from the start of the recording between which the network emitted it.

    An aligned word has a `confidence`: the mean chance that the network gave its tokens.
    """

    text: str
    start: float
    end: float
    confidence: float | None = None


@attrs.frozen
class Transcript:
    """The words of one recording. One that could not be read has none, and an `error`."""

    id: str
    words: tuple[Word, ...] = ()
    error: Error | None = None
    letters: tuple[str, ...] | None = attrs.field(default=None, repr=False, eq=False)
    """The tokens as the best path had them, where they may differ from the words' spellings."""
    language: str | None = None
    """The code of the language that was asked for or found, where the model knows several."""

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)
