"""A family's architecture, with the settings of one model filled in."""

import re
from collections.abc import Mapping
from string import Template

_SWITCH = re.compile(r"\.if \$(\w+)")
_INDENT = "  "


def filled(template: str, values: Mapping[str, object]) -> str:
    """The text with a value for each `$name`. Of each `.if $name`, only the lines that apply are left.

    A value that is a list gives a line for each item. Take words only from `Config.choice` or `Config.activation`.
    """
    words = {name: int(value) if isinstance(value, bool) else value for name, value in values.items()}
    # For each open directive, whether its lines apply, or None if it stays in the text.
    applies: list[bool | None] = []
    lines: list[str] = []
    for line in template.splitlines():
        code = line.partition("#")[0].strip()
        if switch := _SWITCH.fullmatch(code):
            applies.append(bool(values[switch[1]]))
            continue
        if code in (".else", ".end") and applies[-1] is not None:
            applies[-1:] = [not applies[-1]] if code == ".else" else []
            continue
        if False not in applies:
            lines += _filled_line(line.removeprefix(_INDENT * applies.count(True)), words)
        if code.startswith((".if ", ".for ", ".def ")):
            applies.append(None)
        elif code == ".end":
            applies.pop()
    return "".join(f"{line}\n" for line in lines)


def _filled_line(line: str, words: Mapping[str, object]) -> list[str]:
    name = line.strip().removeprefix("$")
    if isinstance(items := words.get(name), list):
        return [line.replace(f"${name}", str(item)) for item in items]
    return [Template(line).substitute(words)]
