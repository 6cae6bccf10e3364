"""The value of a flag, as text, a boolean, a choice or a number."""

import math
from collections.abc import Collection, Mapping

from layerline import Error
from layerline.text import listed, shortened

_TRUE, _FALSE = ("true", "t", "yes", "y", "1"), ("false", "f", "no", "n", "0")


class FlagValues:
    """Typed values from a mapping of flag names to strings. A flag that is missing or empty has its default."""

    def __init__(self, values: Mapping[str, object]) -> None:
        self.values = values

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def text(self, name: str, default: str = "") -> str:
        """A string, which unlike the other kinds may be set to nothing."""
        value = self.values.get(name, default)
        if not isinstance(value, str | int | float):
            raise self.error(name, "must be a string")
        return str(value).strip()

    def boolean(self, name: str, default: bool = False) -> bool:
        word = self.text(name).casefold()
        if word and word not in _TRUE + _FALSE:
            raise self.error(name, "must be true or false")
        return word in _TRUE if word else default

    def choice(self, name: str, choices: Collection[str], default: str) -> str:
        word = self.text(name).casefold() or default
        if word not in choices:
            raise self.error(name, f"must be {listed(choices, 'or')}")
        return word

    def number(self, name: str, default: float, least: float = -math.inf, most: float = math.inf) -> float:
        try:
            value = float(self.text(name) or default)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(name, "must be a number")
        if not least <= value <= most:
            raise self.error(name, f"must be at least {least:,}" if value < least else f"must be at most {most:,}")
        return value

    def integer(self, name: str, default: int, least: int, most: int) -> int:
        value = self.number(name, default, least, most)
        if not value.is_integer():
            raise self.error(name, "must be a whole number")
        return int(value)

    def error(self, name: str, reason: str) -> Error:
        shown = f"--{name}={shortened(str(self.values[name]))}" if name in self.values else f"--{name}"
        return Error(f"{shown} {reason}")
