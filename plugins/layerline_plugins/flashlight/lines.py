"""What the importer of a class returns."""

from collections.abc import Mapping

import attrs

from .arrays import Array
from .cursor import Refusal

Setting = bool | int | float | str | tuple[int, ...]


@attrs.frozen
class Line:
    """One line of an architecture.

    `settings` are the keyword's arguments by name. One that the keyword lacks refuses the file, so none is ever lost.
    `weights` has the names of the `state_dict` of the layer's module.
    """

    token: str
    settings: Mapping[str, Setting] = attrs.field(factory=dict)
    weights: Mapping[str, Array] = attrs.field(factory=dict, eq=False)

    def number(self, setting: str) -> int:
        """A setting that is a whole number."""
        value = self.settings[setting]
        assert isinstance(value, int)
        return value

    def weights_under(self, name: str) -> dict[str, Array]:
        """The weights as those of a submodule called `name`."""
        return {f"{name}.{key}": array for key, array in self.weights.items()}

    def require(self, part: str, expected: "Line") -> None:
        """Refuse the file, by the setting's name, unless this line is as `expected`. `part` names it in the message."""
        if self.token != expected.token:
            found, wanted = self.token or "Sequential", expected.token or "Sequential"
            raise Refusal(f"{part} is {found}, and the keyword can only have {wanted} there")
        for name in {**self.settings, **expected.settings}:
            own, usual = self.settings.get(name, "as usual"), expected.settings.get(name)
            if own != usual:
                fixed = "has no argument for that" if usual is None else f"can only have {usual}"
                raise Refusal(f"{part} has the setting {name}={own}, and the keyword {fixed}")


@attrs.frozen
class Holder(Line):
    """A line that wraps or is followed by other `lines`, and has their weights. With no token, it is a Sequential."""

    lines: tuple[Line, ...] = ()


def unusual(**settings: tuple[Setting, Setting]) -> dict[str, Setting]:
    """Of pairs `(stored, usual)`, the stored values that differ."""
    return {name: stored for name, (stored, usual) in settings.items() if stored != usual}
