"""Fills in the templates beside this file."""

import re
import unicodedata
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from ..analysis.inputs.examples import line_using
from ..errors import Error
from ..files import writing_folder
from ..registry.hooks import INTERFACE_VERSION
from ..registry.plugins import default_plugins

_OWN_PACKAGES = ("plugins", "contrib")
# For each optional part: its hook, its class and its summary.
_PARTS = {
    "activation": ("activations", "${Name}Activation", "x / (1 + |x|)"),
    "backend": ("backends", "${Name}Backend", "A backend on NumPy arrays"),
    "reader": ("readers", "${Name}Reader", "A cell of numbers with spaces between them, as an array"),
}


def write_package(folder: Path, parts: Sequence[str], *, block: bool = False, stateful: bool = False) -> dict[str, str]:
    """Write the package, with a layer or a `block` of text and with `parts`, and give the names that it uses."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise Error("it already exists; name a new or empty folder", place=folder)
    names = _template_values(folder, parts)
    package = names["package"]
    names["usage"] = _fill_template("stateful_usage.arch" if stateful else "usage.arch", names).strip()
    hooks = [
        _fill_template(
            "hook.py",
            names | {"part": part, "hook": hook, "target": Template(target).substitute(names), "summary": summary},
        )
        for part, (hook, target, summary) in _PARTS.items()
        if part in parts
    ]
    prefix = "block_" if block else ""
    plugin = _fill_template(f"{prefix}plugin.py", names | {"entry": "Entry, " if parts else ""})
    contents = {
        "pyproject.toml": _fill_template("pyproject.toml", names),
        "README.md": _fill_template(f"{prefix}README.md", names),
        f"{package}/__init__.py": "\n\n".join([plugin, *hooks]),
        f"tests/test_{'block' if block else 'layer'}.py": _fill_template(f"{prefix}test_layer.py", names),
    }
    if block:
        examples = default_plugins().call("example_block", token=names["token"])
        if not examples:
            raise Error("no installed plugin has a block to start from", notes=default_plugins().problems())
        contents[f"{package}/blocks.arch"] = examples[0]
    for file in [] if block else ["layer.py", "modules.py"]:
        contents[f"{package}/{file}"] = _fill_template(f"stateful_{file}" if stateful else file, names)
    for part in parts:
        contents[f"{package}/{part}.py"] = _fill_template(f"{part}.py", names)
        contents[f"tests/test_{part}.py"] = _fill_template(f"test_{part}.py", names)
    with writing_folder(folder) as staging:
        for path, text in contents.items():
            (staging / path).parent.mkdir(exist_ok=True)
            (staging / path).write_text(text, encoding="utf-8")
    return names


def _template_values(folder: Path, parts: Sequence[str]) -> dict[str, str]:
    plain = unicodedata.normalize("NFKD", folder.resolve().name).encode("ascii", "ignore").decode()
    words = re.findall(r"[a-z0-9]+", plain.lower())
    words = words[1:] if words[:1] == ["layerline"] else words
    if not words or words[0][0].isdigit():
        raise Error("the plugin is named after its folder, so start that name with a letter", place=folder)
    if "_".join(words) in _OWN_PACKAGES or _names_are_taken(words, parts):
        words = ["my", *words]
    return {
        "name": "_".join(words),
        "Name": "".join(word.capitalize() for word in words),
        "token": "".join(words).upper(),
        "package": "_".join(["layerline", *words]),
        "distribution": "-".join(["layerline", *words]),
        "activation_line": line_using("_".join(words), "activations", default_plugins()) or "",
        "interface": str(INTERFACE_VERSION),
    }


def _names_are_taken(words: list[str], parts: Sequence[str]) -> bool:
    """Whether another plugin has one of the names that the package would claim."""
    plugins, name = default_plugins(), "_".join(words)
    entries = [*plugins.table("layers").get("".join(words), [])]
    entries += [entry for part in parts for entry in plugins.table(_PARTS[part][0]).get(name, [])]
    others = [entry.plugin for entry in entries if not entry.gives_way] + [
        record for record in plugins.records() if record.name == name
    ]
    return any(not plugin.is_named(f"layerline-{name}") for plugin in others)


def _fill_template(template: str, names: dict[str, str]) -> str:
    return Template((files(__package__) / "templates" / f"{template}.txt").read_text(encoding="utf-8")).substitute(
        names
    )
