"""What a drawing shows. Two items are equal when they would be drawn alike, so that repeats can be folded."""

from typing import Literal

import attrs


@attrs.frozen
class Box:
    """One line of the architecture or, if it is a `remark`, a heading, an input or an output.

    Others may link to its `anchor`, and it `reads` those of others. One that is `detached` does not take the tensor
    from above it.
    """

    text: str
    shape: str
    params: int
    reshapes: bool
    line: int = attrs.field(eq=False)
    anchor: str | None = None
    reads: tuple[str, ...] = ()
    detached: bool = False
    is_tied: bool = attrs.field(default=False, kw_only=True)
    remark: Literal["heading", "loop", "port"] | None = None


@attrs.frozen
class Junction:
    """The circle of a join. Its skip connection passed over the `skipped` items before it, and through `branch`.

    A join with one input has neither. `shape` is empty unless the join changes the shape.
    """

    symbol: str
    caption: str
    shape: str
    params: int
    skipped: int = 0
    branch: "tuple[Item, ...]" = ()

    @property
    def has_skip(self) -> bool:
        return bool(self.skipped or self.branch)


@attrs.frozen(cache_hash=True)
class Group:
    """Items that occur `times` times in a row. No skip connection leaves them."""

    items: "tuple[Item, ...]"
    times: int = 1


Item = Box | Junction | Group
