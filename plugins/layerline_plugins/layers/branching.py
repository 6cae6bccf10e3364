"""Keywords that start a branch from a named line, and that join branches."""

from typing import Annotated, ClassVar

import attrs

from layerline import Axis, Block, Many, Reference, Wire

Others = Annotated[tuple[Reference, ...], Many(1, 1024), "the named lines to join the current tensor with"]
Crop = Annotated[bool, "first cut each to the shortest in time, dropping the end"]


@attrs.frozen
class From(Block):
    """Go on from a named line. Without a name it gives the current tensor, which a name before it then names."""

    token = "FROM"
    gives_way: ClassVar[bool] = True
    examples = ("@a L 8 8\nFROM @in\nADD @a",)
    name: Annotated[Reference | None, "the line whose output the next line takes"] = None

    def wire(self, x: Wire) -> Wire:
        return x.named(self.name) if self.name else x


@attrs.frozen
class Add(Block):
    """Add named lines to the current tensor. A fixed size of 1 broadcasts."""

    token = "ADD"
    gives_way: ClassVar[bool] = True
    examples = ("L 8 8\nADD @in", "C 8 8 2 2 1\nUP 2\nADD @in crop=1")
    names: Others
    crop: Crop = attrs.field(default=False, kw_only=True)

    def wire(self, x: Wire) -> Wire:
        return x.plus(*map(x.named, self.names), crop=self.crop)


@attrs.frozen
class Multiply(Block):
    """Multiply the current tensor by named lines. A fixed size of 1 broadcasts."""

    token = "MUL"
    gives_way: ClassVar[bool] = True
    examples = ("L 8 1\nACT sigmoid\nMUL @in",)
    names: Others
    crop: Crop = attrs.field(default=False, kw_only=True)

    def wire(self, x: Wire) -> Wire:
        return x.times(*map(x.named, self.names), crop=self.crop)


@attrs.frozen
class Concatenate(Block):
    """Put the current tensor and then named lines together along an axis."""

    token = "CAT"
    gives_way: ClassVar[bool] = True
    examples = ("L 8 4\nCAT 0 @in",)
    axis: Annotated[Axis, "the one axis on which their sizes may differ"]
    names: Others
    crop: Crop = attrs.field(default=False, kw_only=True)

    def wire(self, x: Wire) -> Wire:
        return x.cat(self.axis, *map(x.named, self.names), crop=self.crop)
