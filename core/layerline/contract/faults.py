"""The errors that a layer raises for its arguments or its input. The core adds the file, line and column."""

from typing import Any

from ..errors import Error


class LayerError(Error, ValueError):
    """A layer cannot work with its arguments or its input.

    `argument` names the field to point at, and `suggest` is a better value for it, from which the corrected line is
    written. It `is_certain` if no other value can be meant. `axis` names the axis at fault, so that the message can
    say which line sized it. `layer` points the error at one of the layers that this one holds.
    """

    def __init__(
        self,
        message: str,
        *,
        argument: str | None = None,
        suggest: object = None,
        help: str | None = None,
        axis: int | None = None,
        layer: Any = None,
        is_certain: bool = False,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.argument = argument
        self.suggest = suggest
        self.help = help
        self.axis = axis
        self.layer = layer
        self.is_certain = is_certain


class LayerWarning(LayerError):
    """Yielded by `Layer.cautions`: the line works, but may not do what its author meant."""


class SizeMismatch(LayerError):
    """An axis does not have the size, or the role, that a layer wants. The checker words it and finds the fix."""

    def __init__(self, axis: int, size: int, noun: str, layout: str, argument: str | None) -> None:
        super().__init__(f"expected {size} {noun} on axis {axis}", argument=argument, axis=axis)
        self.wanted_axis = axis
        self.size = size
        self.noun = noun
        self.layout = layout


class LayoutMismatch(SizeMismatch):
    """Time or the batch is not on the axis where a sequence layer wants it."""


class BranchMismatch(LayerError):
    """Input number `branch` of a join differs from its first input on `axis`."""

    def __init__(self, branch: int, axis: int) -> None:
        super().__init__(f"the branches differ on axis {axis}", axis=axis)
        self.branch = branch


class NotStated(NotImplementedError):
    """The layer leaves this to be found by running its module."""
