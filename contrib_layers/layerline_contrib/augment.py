"""SpecAugment."""

from typing import TYPE_CHECKING, Annotated, Literal

import attrs

from layerline import TIME, WIDTH, LayerError, NonNegative, Pointwise, Range, Shape

if TYPE_CHECKING:
    import torch

Masks = Annotated[int, Range(0, 1000)]


@attrs.frozen
class SpecAugment(Pointwise):
    """SpecAugment: in training only, mask random bands of frequency and of time.

    It takes (time, frequency, any, batch). Each utterance gets masks of its own.
    """

    token = "SAUG"
    examples = ("SAUG 80 3 2 10 1.0 2",)
    warp: Annotated[int, "accepted and unused, as in Flashlight"]
    F: Annotated[NonNegative, "the most bins in a frequency mask"]
    freq_masks: Annotated[Masks, "how many bands of frequency are masked"]
    T: Annotated[NonNegative, "the most frames in a time mask"]
    p: Annotated[float, Range(0, 1), "the largest share of the length in a time mask"]
    time_masks: Annotated[Masks, "how many stretches of time are masked"]
    fill: Annotated[Literal["zero", "mean"], "what a masked value becomes"] = attrs.field(default="zero", kw_only=True)

    def output(self, x: Shape) -> Shape:
        if x.time not in (TIME, None) or x.batch not in (3, None):
            raise LayerError(f"SAUG needs its input as (time, frequency, any, batch), but gets {x}")
        bins = x[WIDTH]
        if self.freq_masks and isinstance(bins, int) and bins < self.F:
            message = f"the frequency mask of {self.F} is wider than the {bins} features on axis 1"
            raise LayerError(message, argument="F")
        return x

    def build(self) -> "torch.nn.Module":
        from .modules.augment import Masking

        return Masking(self.F, self.freq_masks, self.T, self.p, self.time_masks, self.fill == "mean")
