"""Writes keywords.md from the layers' own classes. Run `make docs` after changing one."""

import json
from pathlib import Path

from click.testing import CliRunner

from layerline.cli.main import core

PAGE = Path(__file__).with_name("keywords.md")
HEAD = """# Keywords

Generated from the layers by `make docs`; `core explain KEYWORD` shows the same. Brackets mark optional arguments, with
their defaults. An argument shown with `=` can only be given by name. The plugin `contrib` is the package
`layerline-contrib`. [The language](language.md) has the rules that keywords share.
"""


def ask(*arguments: str):
    return json.loads(CliRunner().invoke(core, [*arguments, "--json"], catch_exceptions=False).stdout)


def section(name: str) -> list[str]:
    facts = ask("explain", name)
    lines = [f"## {name}", "", f"`{facts['usage']}`", "", facts["description"], ""]
    if facts["arguments"]:
        lines += ["| Argument | Default | Accepts | Meaning |", "|---|---|---|---|"]
        lines += ["| `{name}` | {default} | {accepts} | {meaning} |".format(**row) for row in facts["arguments"]]
        lines += [""]
    example = facts["examples"][0]
    first, *rest = example["text"].splitlines()
    lines += ["```arch", f"{first}  # {example['input']} -> {example['output']}", *rest, "```", ""]
    for dialect in facts["other_dialects"]:
        lines += [f"In the dialect `{dialect}`: {ask('explain', name, '--dialect', dialect)['description']}", ""]
    return lines


def page() -> str:
    layers = [row for row in ask("list-layers") if row["plugin"] in ("standard", "contrib")]
    lines = [HEAD, "| Keyword | Summary | Plugin |", "|---|---|---|"]
    lines += [f"| [`{row['name']}`](#{row['name'].lower()}) | {row['summary']} | {row['plugin']} |" for row in layers]
    lines += [""]
    for row in layers:
        lines += section(row["name"])
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
