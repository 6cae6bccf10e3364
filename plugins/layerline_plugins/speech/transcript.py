"""What transcription gives."""

from collections.abc import Iterable

import attrs

from layerline import Error


@attrs.frozen
class Word:
    """A word, and the seconds from the start of the recording between which the network emitted it.

    Its `confidence` is the chance of its least certain token or, for an aligned word, the mean chance of its tokens.
    """

    text: str
    start: float
    end: float
    confidence: float | None = attrs.field(default=None, eq=False)
    channel: int | None = None
    """Its channel, counting from 0, if the channels hold different speech."""
    attached: bool = False
    """Whether no space comes before it, as after a dash or in Chinese."""
    said: bool = True
    """False for a word of an aligned text that the recording lacks. It then has no length."""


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
    warnings: tuple[str, ...] = ()
    """Why the words may be incomplete, such as a file that is cut off."""
    is_partial: bool = attrs.field(default=False, kw_only=True)
    """Whether the `error` is only that a decoder lost some pieces, so that `words` has those of the rest."""

    @property
    def text(self) -> str:
        return text_of(self.words)


def text_of(words: Iterable[Word]) -> str:
    return "".join(word.text if word.attached else f" {word.text}" for word in words).removeprefix(" ")
