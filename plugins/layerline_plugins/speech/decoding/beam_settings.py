"""The settings of the beam search, under the names of Flashlight's flags."""

# ruff: noqa: RUF009

import math
from typing import Any

import attrs

from layerline import Error
from layerline.files import StrPath
from layerline.text import listed

_LARGEST_INT = 2**31 - 1
_USUAL_OWN_WIDTH, _WIDEST_OWN = 5, 100


def _setting(default: object, help: str, *choices: str) -> Any:
    return attrs.field(default=default, metadata={"help": help, "choices": choices})


@attrs.frozen(kw_only=True)
class Beam:
    """How flashlight-text searches. Each field is a flag of Flashlight's decoder, with its default but for lmweight."""

    lexicon: StrPath | None = _setting(None, "The words that may be found, spelled. By default, those of --lm.")
    lm: StrPath | None = _setting(None, "A language model: ARPA text, KenLM's binary form, or a ConvLM.")
    lmtype: str = _setting("kenlm", "The kind of language model.", "kenlm", "convlm")
    lm_vocab: StrPath | None = _setting(None, "The vocabulary of a ConvLM.")
    lm_memory: int = _setting(5000, "The most tokens in a batch of a ConvLM.")
    lmweight: float = _setting(
        attrs.Factory(lambda beam: 1.0 if beam.lm else 0.0, takes_self=True), "The weight of --lm.  [default: 1]"
    )
    wordscore: float = _setting(0.0, "Added for each word.")
    silscore: float = _setting(0.0, "Added for each frame of the word separator.")
    unkscore: float = _setting(-math.inf, "Added for each word that is not in the lexicon.")
    beamsize: int = _setting(2500, "The most hypotheses to keep.")
    beamsizetoken: int = _setting(250_000, "The most tokens to try at each frame.")
    beamthreshold: float = _setting(25.0, "Drop hypotheses this far below the best.")
    smearing: str = _setting("none", "How an unfinished word is scored.", "none", "max", "logadd")
    logadd: bool = _setting(False, "Sum the hypotheses that merge, instead of keeping the best.")
    decodertype: str = _setting("wrd", "Whether the language model is over words or tokens.", "wrd", "tkn")
    uselexicon: bool = _setting(True, "With false and decodertype tkn, any spelling may be found.")
    maxword: int = _setting(-1, "Read only so many words of the lexicon.")
    eosscore: float = _setting(0.0, "For a model with a decoder: added for the end of the sentence.")
    smoothingtemperature: float = _setting(1.0, "Divides the decoder's output before its softmax.")
    maxdecoderoutputlen: int = _setting(0, "The most tokens of a sentence; 0 allows as many as the audio can hold.")
    attentionthreshold: int = _setting(_LARGEST_INT, "Drop a hypothesis whose attention jumps by more frames.")
    hardselection: float = _setting(math.inf, "As in 2019: the end needs this multiple of the best score.")
    softselection: float = _setting(math.inf, "As in 2019: other tokens must be this near the best score.")

    def __attrs_post_init__(self) -> None:
        for field in attrs.fields(Beam):
            value, choices = getattr(self, field.name), field.metadata["choices"]
            if choices and value not in choices:
                raise Error(f"--{field.name} must be {listed(choices, 'or')}, not {value}")
            if field.type is float and not (math.isfinite(value) or value == field.default):
                raise Error(f"--{field.name} must be a finite number, not {value}")
        for name in ("beamsize", "beamsizetoken", "lm_memory"):
            if not (isinstance(value := getattr(self, name), int) and 1 <= value <= _LARGEST_INT):
                raise Error(f"--{name} must be a whole number from 1 to {_LARGEST_INT:,}, not {value}")
        if self.beamthreshold < 0:
            raise Error(f"--beamthreshold cannot be negative, and is {self.beamthreshold}")
        if self.smoothingtemperature <= 0 or not 0 <= self.maxdecoderoutputlen <= 100_000:
            raise Error("--smoothingtemperature must be above 0, and --maxdecoderoutputlen from 0 to 100,000")

    @property
    def is_greedy(self) -> bool:
        """Whether it only turns the lexicon off, as a file for Flashlight's `Test` does."""
        return attrs.evolve(self, lexicon=None, maxword=-1) == Beam(uselexicon=False)

    @property
    def needs_lexicon(self) -> bool:
        return self.decodertype == "wrd" or self.uselexicon


def own_beam_width(beam: Beam, search: str) -> int:
    """The width of a `search` that takes no other option."""
    usual = attrs.asdict(Beam(beamsize=beam.beamsize))
    if others := [name for name, value in attrs.asdict(beam).items() if value != usual[name]]:
        raise Error(f"{search} takes --beamsize alone, and not --{others[0]}")
    if (width := _USUAL_OWN_WIDTH if beam == Beam() else beam.beamsize) > _WIDEST_OWN:
        raise Error(f"{search} takes a --beamsize of at most {_WIDEST_OWN}")
    return width
