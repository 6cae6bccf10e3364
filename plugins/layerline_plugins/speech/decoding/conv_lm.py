"""A network as the language model of a beam search."""

from collections.abc import Iterable, Sequence

import layerline
from layerline import Error, Model
from layerline.files import StrPath, read_text

from ...search import PrefixScores
from ..spelling.tokens import fields_of

History = tuple[int, ...]

_END, _UNKNOWN = "</s>", "<unk>"
_LONGEST_HISTORY = 49


def vocabulary_of(model: Model, path: StrPath, vocabulary: StrPath | None) -> list[str]:
    if vocabulary is None and model.tokens is None:
        raise Error("a ConvLM needs its vocabulary; give --lm_vocab", place=path)
    lines = read_text(vocabulary).split("\n") if vocabulary else model.tokens or []
    entries = [fields[0] for line in lines if (fields := fields_of(line))]
    if _END not in entries or _UNKNOWN not in entries:
        raise Error(
            f"a ConvLM's vocabulary has an entry a line, among them {_END} and {_UNKNOWN}", place=vocabulary or path
        )
    return entries


class ConvLM:
    """Scores in natural logarithms. A state is the last ids of a sentence. `use` says what each index stands for."""

    def __init__(self, path: StrPath, vocabulary: StrPath | None, batch_tokens: int) -> None:
        model = layerline.load(path, input="T,B,1,1")
        self.vocabulary = vocabulary_of(model, path, vocabulary)
        if model.report.output.frame_size != len(self.vocabulary):
            sizes = (
                f"{len(self.vocabulary):,} entries, and the language model scores {model.report.output.frame_size:,}"
            )
            raise Error(f"the vocabulary has {sizes}", place=vocabulary or path)
        self._index = {name: index for index, name in reversed(list(enumerate(self.vocabulary)))}
        self._scores, self._ids = PrefixScores(model, batch_tokens), list[int]()
        self.start: History = (self._index[_END],)

    def use(self, names: Sequence[str]) -> None:
        self._ids = [self._index.get(name, self._index[_UNKNOWN]) for name in names]

    def advance(self, history: History, index: int) -> tuple[History, float]:
        """The next state and the score. The index -1 is the sentence's end."""
        token = self._index[_END] if index < 0 else self._ids[index]
        return (*history, token)[-_LONGEST_HISTORY:], float(self._scores.after(history)[token])

    def prefetch(self, sentences: Iterable[Sequence[int]]) -> None:
        """Score in batches what follows each of these."""
        ids = ((*self.start, *(self._ids[index] for index in sentence[-_LONGEST_HISTORY:])) for sentence in sentences)
        self._scores.prefetch(history[-_LONGEST_HISTORY:] for history in ids)
