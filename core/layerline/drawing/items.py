"""What a drawing shows. Two items are equal when they would be drawn alike, so that repeats can be folded."""

import attrs


@attrs.frozen
class Box:
    """One line of the architecture."""

    text: str
    shape: str
    params: int
    reshapes: bool
    line: int = attrs.field(eq=False)


@attrs.frozen
class Join:
    """The end of a skip connection that passed over the `skipped` items before it, and through `branch`.

    With `skipped` 0 there is no skip, only the scale.
    """

    skipped: int
    branch: "tuple[Item, ...]" = ()
    scale: float = 1


@attrs.frozen(cache_hash=True)
class Group:
    """Items that occur `times` times in a row. No skip connection leaves them."""

    items: "tuple[Item, ...]"
    times: int = 1


Item = Box | Join | Group
