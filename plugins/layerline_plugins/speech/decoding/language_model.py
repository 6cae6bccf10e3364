"""The language model of a beam search, in the form that flashlight-text takes."""

import re
import sys
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any, Protocol

from layerline import Error
from layerline.extras import import_extra
from layerline.text import shortened

from .beam_settings import Beam
from .lm_words import order_of, words_of

_LAST_PYTHON_WITH_WHEELS = (3, 12)
_HIGHEST_ORDER = 6


def decoder_library() -> Any:
    try:
        return import_extra("flashlight.lib.text.decoder", "beam")
    except Error as error:
        if sys.version_info[:2] <= _LAST_PYTHON_WITH_WHEELS:
            raise
        raise Error(
            error.diagnostic.message,
            notes=["flashlight-text has no wheel for Python 3.13 or later, so pip must compile it and KenLM there"],
            help="use an environment with Python 3.11 or 3.12, or leave out --lexicon and --lm to decode greedily",
        ) from None


class _Scorer(Protocol):
    @property
    def start(self) -> Any: ...

    def advance(self, state: Any, index: int, /) -> tuple[Any, float]: ...


class LanguageModel:
    """What `beam` names, which may be nothing. `use` must be called before the first search."""

    def __init__(self, beam: Beam) -> None:
        self._beam, self._library = beam, decoder_library()
        self._network = None
        if beam.lm and beam.lmtype == "convlm":
            from .conv_lm import ConvLM

            self._network = ConvLM(beam.lm, beam.lm_vocab, beam.lm_memory)
        self._scorer: _Scorer | None = self._network
        self._native = self._library.ZeroLM()

    @property
    def is_batched(self) -> bool:
        return self._network is not None

    @cached_property
    def words(self) -> list[str]:
        if self._network:
            return [word for word in self._network.vocabulary if not re.fullmatch("<.+>", word) or word[1:-1].isdigit()]
        return words_of(self._beam.lm) if self._beam.lm else []

    def use(self, names: Sequence[str]) -> None:
        """Say which word or token each index stands for."""
        if self._network:
            self._network.use(names)
        elif (path := self._beam.lm) and (order := order_of(path)) > _HIGHEST_ORDER:
            self._scorer = _HighOrder(str(path), order, names)
        elif path:
            dictionary = import_extra("flashlight.lib.text.dictionary", "beam").Dictionary()
            for index, name in enumerate(names):
                # The blank's name may be a token's too, and no language model knows a name with a space.
                dictionary.add_entry(f"{name} {index}" if dictionary.contains(name) else name, index)
            try:
                self._native = import_extra("flashlight.lib.text.decoder.kenlm", "beam").KenLM(str(path), dictionary)
            except (RuntimeError, ValueError) as error:
                raise Error(f"KenLM cannot read it: {_cause(error)}", place=path) from None

    def new(self) -> Any:
        """The object for one search. The caller must keep it for as long as that lasts."""
        return _adapter_class(self._library)(self._scorer) if self._scorer else self._native

    def prefetch(self, sentences: Iterable[Sequence[int]]) -> None:
        if self._network:
            self._network.prefetch(sentences)


def _cause(error: Exception) -> str:
    return shortened(" ".join(str(error).split("\n")[-1].split()), 200)


class _HighOrder:
    """An n-gram model through the package kenlm, which can be built for any order."""

    def __init__(self, path: str, order: int, names: Sequence[str]) -> None:
        refusal = Error(
            f"the language model has order {order}, and the KenLM of flashlight-text was built for {_HIGHEST_ORDER}",
            place=path,
            help=f"with a C++ compiler, run: MAX_ORDER={max(order, 20)} pip install --no-cache-dir -I kenlm",
        )
        try:
            import kenlm
        except ImportError:
            raise refusal from None
        config = kenlm.Config()
        config.show_progress = False
        try:
            self._model = kenlm.Model(path, config)
        except OSError as error:
            raise (
                refusal if "MAX_ORDER" in str(error) else Error(f"KenLM cannot read it: {_cause(error)}", place=path)
            ) from None
        self._names, self._new_state, self.start = names, kenlm.State, kenlm.State()
        self._model.BeginSentenceWrite(self.start)

    def advance(self, state: Any, index: int) -> tuple[Any, float]:
        after = self._new_state()
        return after, self._model.BaseScore(state, "</s>" if index < 0 else self._names[index], after)


@cache
def _adapter_class(library: Any) -> Any:
    class Adapter(library.LM):  # type: ignore[misc]
        def __init__(self, scorer: _Scorer) -> None:
            library.LM.__init__(self)
            self._scorer, self._states = scorer, dict[Any, Any]()

        def start(self, start_with_nothing: bool) -> Any:
            self._states[state := library.LMState()] = self._scorer.start
            return state

        def score(self, state: Any, index: int) -> tuple[Any, float]:
            child = state.child(index)
            self._states[child], score = self._scorer.advance(self._states[state], index)
            return child, score

        def finish(self, state: Any) -> tuple[Any, float]:
            return self.score(state, -1)

    return Adapter
