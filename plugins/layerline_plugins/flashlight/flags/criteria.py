"""Flashlight's sequence-to-sequence criteria, which build their decoder from flags."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch

import layerline
from layerline import Model

from ...speech import DecoderLoss
from ..decoder_text import ATTENTIONS, DecoderShape
from .parsing.values import FlagValues

_MOST = 10**6


class _FromFlags(DecoderLoss):
    has_blocks: ClassVar[bool]

    def __init__(self, classes: int, flags: Mapping[str, object]) -> None:
        super().__init__(classes, flags)
        own = self._flags = FlagValues({name.lower(): value for name, value in flags.items()})
        self.smoothing = own.number("labelsmooth", 0, 0, 1)
        self.replacing = 1 - own.number("pctteacherforcing", 100, 0, 100) / 100
        self.feeds_guesses = own.text("samplingstrategy").lower() == "model" and not self.has_blocks

    def start_on(self, model: Model, earlier: Model | None, shared: Mapping[int, int]) -> None:
        flags = self._flags
        if self.replacing or flags.text("samplingstrategy").lower() == "gumbel":
            flags.choice("samplingstrategy", ("rand",) if self.has_blocks else ("rand", "model"), "rand")
        if earlier and earlier.decoder:
            super().start_on(model, earlier, shared)
        else:
            model.parts["decoder"] = self._new_decoder(model)
            self.adapt_to(model)

    def _new_decoder(self, model: Model) -> Model:
        flags, window = self._flags, self._window()
        if not flags.integer("encoderdim", 0, 0, _MOST):
            raise flags.error("encoderdim", "must give the size of the decoder")
        longest = flags.integer("maxdecoderoutputlen", 200, 1, 100_000)
        shape = DecoderShape(
            size=flags.integer("encoderdim", 0, 1, _MOST),
            classes=self.classes,
            attention=flags.choice("attention", ATTENTIONS, "content"),
            heads=flags.integer("numattnhead", 8, 1, _MOST),
            has_window=window is not None,
            rounds=flags.integer("decoderattnround", 1, 1, 256),
            layers=flags.integer("decoderrnnlayer", 1, 1, 256),
            feeds_input=flags.boolean("inputfeeding") and not self.has_blocks,
            blocks=flags.integer("am_decoder_tr_layers", 1, 1, 256) if self.has_blocks else 0,
            context=longest,
            dropout=flags.number("am_decoder_tr_dropout" if self.has_blocks else "decoderdropout", 0, 0, 0.999),
            layerdrop=flags.number("am_decoder_tr_layerdrop", 0, 0, 0.999),
        )
        if (given := model.report.output.frame_size) != (needed := shape.size * (1 + shape.has_values)):
            raise flags.error(
                "encoderdim", f"needs {needed} features a frame for its attention, and the network gives {given}"
            )
        decoder = layerline.build(layerline.parse(shape.text(model.architecture.plugins)))
        torch.nn.init.uniform_(decoder["tokens"].get_parameter("weight").detach()[-1], -0.1, 0.1)
        decoder.settings = {
            "start": self.classes,
            "end": self.classes - len(self.end_tokens),
            "longest": longest,
            "window": window,
            "trains_with_window": flags.boolean("trainwithwindow"),
        }
        return decoder

    def _window(self) -> dict[str, Any] | None:
        flags = self._flags
        if not flags.number("pretrainwindow", 0, 0):
            return None
        kind, deviation = (
            flags.choice("attnwindow", ("no", "softpretrain", "soft", "step"), "no"),
            flags.number("softwstd", 5, 1e-3),
        )
        if kind == "step":
            ends = {"first": flags.number("minsil", 0), "end": flags.number("maxsil", 50)}
            return {"kind": kind, **ends, "slowest": flags.number("minrate", 3), "fastest": flags.number("maxrate", 10)}
        if kind == "soft":
            return {
                "kind": kind,
                "deviation": deviation,
                "rate": flags.number("softwrate", 5),
                "offset": flags.number("softwoffset", 10),
            }
        return None if kind == "no" else {"kind": "diagonal", "deviation": deviation}


class RNNCriterion(_FromFlags):
    has_blocks, end_tokens = False, ("$", "<pad>")


class TransformerCriterion(_FromFlags):
    has_blocks, end_tokens = True, ("$", "<pad>")


class OldRNNCriterion(_FromFlags):
    has_blocks, end_tokens = False, ("$",)


class OldTransformerCriterion(_FromFlags):
    has_blocks, end_tokens = True, ("$",)
