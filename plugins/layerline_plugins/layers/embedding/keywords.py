"""Token ids to vectors, and positions added to them."""

from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, ClassVar

import attrs

from layerline import Layer, LayerError, Many, NonNegative, Positive, Probability, Range, Reach, Shape

if TYPE_CHECKING:
    import torch

Features = Annotated[Positive, "features"]


@attrs.frozen
class FromIds(Layer):
    takes = "ids"
    size: Features

    def output(self, x: Shape) -> Shape:
        if x.known and x[3] != 1:
            raise LayerError(f"{self.token} takes ids as (a, b, c, 1), and axis 3 is {x[3]} here")
        return Shape((self.size, *x.sizes[:3]))

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()


@attrs.frozen
class Embedding(FromIds):
    """Embedding: ids (a, b, c, 1) give (size, a, b, c)."""

    token = "E"
    examples = ("E 8 20",)
    tokens: Annotated[Positive, "ids run from 0 to one less than this"]

    def parameter_count(self) -> int:
        return self.size * self.tokens

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        return {"weight": (self.tokens, self.size)}

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.Embedding(self.tokens, self.size)


Cutoffs = Annotated[tuple[Positive, ...], Many(1, 64, commas=True, usage="c1,c2,..."), "where each band ends"]
Divisor = Annotated[float, Range(1, 1024), "each band is this many times narrower than the one before"]


def _bands(size: int, cutoffs: tuple[int, ...], divisor: float) -> list[tuple[int, int]]:
    """Each band's number of ids, and its width."""
    for before, after in pairwise(cutoffs):
        if after <= before:
            raise LayerError(f"the cutoffs must rise strictly, and {after} follows {before}", argument="cutoffs")
    bands = [(end - start, size // int(divisor**band)) for band, (start, end) in enumerate(pairwise((0, *cutoffs)))]
    if bands[-1][1] == 0:
        raise LayerError(f"a size of {size} leaves no columns for the last of {len(cutoffs)} bands", argument="size")
    return bands


@attrs.frozen
class AdaptiveSoftmax(Layer):
    """Adaptive softmax: the log-probability of each class on axis 0, through narrower maps for the rarer bands.

    The head scores the first band's classes and each later band. Band i goes through size // divisor**i features.
    """

    token = "ADAPTIVESM"
    gives_way: ClassVar[bool] = True
    examples = ("ADAPTIVESM 16 4,10,20",)
    takes = "floats"
    size: Features
    cutoffs: Cutoffs
    divisor: Divisor = attrs.field(default=4.0, kw_only=True)

    def __attrs_post_init__(self) -> None:
        self._later_bands()

    def _later_bands(self) -> list[tuple[int, int]]:
        return _bands(self.size, self.cutoffs, self.divisor)[1:]

    def output(self, x: Shape) -> Shape:
        return x.expect(0, self.size, "size").sized(0, self.cutoffs[-1])

    def parameter_count(self) -> int:
        later = sum(self.size + width * (self.size + ids) for ids, width in self._later_bands())
        return self.size * self.cutoffs[0] + later

    def reach(self, x: Shape) -> Reach:
        return Reach.frame()

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.AdaptiveSoftmax(self.size, self.cutoffs[0], self._later_bands())


@attrs.frozen
class AdaptiveEmbedding(FromIds):
    """Adaptive embedding: rarer bands of ids have narrower tables, each projected to the full size.

    Ids (a, b, c, 1) give (size, a, b, c). The table of band i has size // divisor**i columns.
    """

    token = "ADAPTIVEE"
    examples = ("ADAPTIVEE 32 4,10,20",)
    cutoffs: Cutoffs
    divisor: Divisor = attrs.field(default=4.0, kw_only=True)

    def __attrs_post_init__(self) -> None:
        self._bands()

    def _bands(self) -> list[tuple[int, int]]:
        return _bands(self.size, self.cutoffs, self.divisor)

    def parameter_count(self) -> int:
        return sum(width * (ids + self.size) for ids, width in self._bands())

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.AdaptiveEmbedding(self._bands(), self.size)


@attrs.frozen
class PositionEmbedding(Layer):
    """Add learned positions.

    It takes (features, time, batch, 1).
    """

    token = "POSEMB"
    examples = ("POSEMB 8 460 0.1",)
    takes = "floats"
    size: Features
    max_length: Annotated[Positive, "the most frames that it takes"]
    dropout: Annotated[Probability, "falls on the positions only"] = 0.0
    offset: Annotated[NonNegative, "further rows at the start of the table, which no frame reads, as in RoBERTa"] = (
        attrs.field(default=0, kw_only=True)
    )

    def output(self, x: Shape) -> Shape:
        frames = x.expect_sequence(self.size, "size")[1]
        if isinstance(frames, int) and frames > self.max_length:
            raise LayerError(f"POSEMB has {self.max_length} positions, and gets {frames} frames", argument="max_length")
        return x

    def parameter_count(self) -> int:
        return self.size * (self.offset + self.max_length)

    def reach(self, x: Shape) -> Reach:
        return Reach.position(self.max_length)

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.PositionEmbedding(self.max_length, self.size, self.dropout, self.offset)


@attrs.frozen
class SinusoidalPositions(Layer):
    """Add sinusoidal positions.

    It takes (features, time, batch, 1). Feature i has the phase (i * pi / 2) mod 2: that is a slip in Flashlight, on
    which trained weights depend.
    """

    token = "SINPOSEMB"
    examples = ("SINPOSEMB 8", "SINPOSEMB 7 2.5")
    takes = "floats"
    size: Features
    scale: Annotated[float, "multiplies the input first"] = 1.0
    halves: Annotated[bool, "all sines, then all cosines, as the oldest checkpoints have it"] = attrs.field(
        default=False, kw_only=True
    )

    def __attrs_post_init__(self) -> None:
        if self.halves and self.size % 2:
            raise LayerError("halves needs an even size", argument="size")

    def output(self, x: Shape) -> Shape:
        return x.expect_sequence(self.size, "size")

    def parameter_count(self) -> int:
        return 0

    def reach(self, x: Shape) -> Reach:
        return Reach.position()

    def build(self) -> "torch.nn.Module":
        from . import modules

        return modules.SinusoidalPositions(self.size, self.scale, self.halves)
