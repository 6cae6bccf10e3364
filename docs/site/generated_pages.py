"""MkDocs hooks that add the pages with no file of their own: the front page, the gallery and the API reference."""

import importlib
import inspect
import json
import re
from pathlib import Path

from mkdocs.structure.files import File

DOCS = Path(__file__).resolve().parent.parent


def on_files(files, config):
    modules = re.findall(r"'api/([\w.]+)\.md'", str(config.nav))
    pages = {"index.md": front_page(), "gallery.md": gallery(), "LICENSE.txt": read(DOCS.parent / "LICENSE")}
    for name, text in (pages | {f"api/{module}.md": reference(module) for module in modules}).items():
        files.append(File.generated(config, name, content=text))
    return files


def read(path):
    return path.read_text(encoding="utf-8")


def front_page():
    text = read(DOCS.parent / "README.md").replace("](docs/", "](").replace("](LICENSE)", "](LICENSE.txt)")
    return text.replace("composition.md#gallery", "gallery.md").replace("<details>", "<details markdown>")


def gallery():
    """Each network of the table in composition.md, with its text and its drawing."""
    rows = re.findall(r"^\| \[(.+?)\]\((examples/gallery/\w+)\.arch\) \| (.+?) \|", read(DOCS / "composition.md"), re.M)
    sections = (
        f"## {title}\n\n{shows}.\n\n```arch\n{read(DOCS / f'{path}.arch')}```\n\n![{title}]({path}.svg)\n"
        for title, path, shows in rows
    )
    return "\n".join(["# Gallery\n", *sections])


def reference(name):
    """A module's public names, and for a class the members that public-names.md lists."""
    rows = re.findall(r"^\| `(\w+)` \|(.*)", read(DOCS / "public-names.md"), re.M)
    members, module = {own: re.findall(r"`(\w+)`", row) for own, row in rows}, importlib.import_module(name)
    lines = [f"# {name}", "", inspect.getdoc(module) or "", ""]
    for own in sorted(module.__all__, key=str.casefold):
        if not inspect.ismodule(getattr(module, own)):
            lines += [f"::: {name}.{own}", "    options:", f"      members: {json.dumps(members.get(own, []))}", ""]
    return "\n".join(lines)
