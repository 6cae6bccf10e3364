"""The manual's examples run, and what is generated or listed in it is current."""

import json
import re
import runpy
import shlex
import shutil
import string
import subprocess
import sys

import pytest
import soundfile
import torch

import layerline
from support import ROOT, SHARED, Environment, core, core_here, needs_shared

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def follow(page, environment, folder):
    """Do as a reader would: save each block that starts with a file's name, and run each command. Gives the output."""
    output = ""
    for language, text in blocks(page):
        if language == "console":
            for command in re.findall(r"^\$ (.*)", text.replace("\\\n", " "), re.MULTILINE):
                program, *arguments = shlex.split(command, comments=True)
                if program == "pip":
                    environment.install(*(word if word[0] == "-" else folder / word for word in arguments[1:]))
                elif program == "python":
                    output += environment.run(*arguments, cwd=folder).stdout
                else:
                    output += environment.core(*arguments, cwd=folder).stdout
        elif name := re.match(r"# (\S+\.\w+)\n", text):
            (folder / name[1]).parent.mkdir(parents=True, exist_ok=True)
            (folder / name[1]).write_text(text[name.end() :], encoding="utf-8")
    return output


@pytest.mark.slow
def test_write_a_layer(tmp_path):
    page = DOCS / "write-a-layer.md"
    output = follow(page, Environment(tmp_path / "venv"), tmp_path)
    assert "ok   DELTA 0.5" in output
    assert "0 failed, 0 skipped" in output
    assert "receptive field  2 frames" in output
    assert len(page.read_text().splitlines()) <= 100


@pytest.mark.slow
def test_write_an_importer(tmp_path):
    output = follow(DOCS / "write-an-importer.md", Environment(tmp_path / "venv"), tmp_path)
    assert "first: 4 layers, 36 parameters" in output and "second: 3 layers, 72 parameters" in output
    assert layerline.load(tmp_path / "first").encode(torch.ones(1, 1, 4))[0].tolist() == [[[24, 24]]]


@pytest.mark.slow
def test_first_network(tmp_path):
    environment = Environment(tmp_path / "venv")
    output = follow(DOCS / "first-network.md", environment, tmp_path)
    assert re.search(r"^test0\S*\t(rising|falling)$", output, re.MULTILINE)
    assert json.loads(environment.core("test", "run/last", "test.csv", "--json", cwd=tmp_path).stdout)["error"] <= 10

    text = (tmp_path / "whistle.arch").read_text()
    broken = text.replace("RO 2", "# RO 2").replace("C 32 32", "C 64 32").replace("DO 0.1", "DO 0,1")
    (tmp_path / "broken.arch").write_text(broken)
    errors = layerline.check(tmp_path / "broken.arch", nfeat=80, nlabel=2).errors
    assert [error.help for error in errors] == [
        "write C 32 32 5 1 -1",
        "write DO 0.1",
        "put RO 2 0 3 1 before this line",
    ]


@needs_shared
@pytest.mark.slow
def test_from_flashlight(tmp_path):
    digits = SHARED / "digits"
    shutil.copy(next((SHARED / "trained" / "glu_asg").glob("*.bin")), tmp_path / "am.bin")
    shutil.copy(digits / "tokens.txt", tmp_path)
    rows = [line.split() for line in (digits / "dev.lst").read_text().splitlines()[::6]]
    soundfile.write(tmp_path / "hello.wav", *soundfile.read(digits / rows[0][1]))
    (tmp_path / "new_tokens.txt").write_text("\n".join("|'" + string.ascii_lowercase))
    (tmp_path / "new.lst").write_text("".join(f"{row[0]} {digits / row[1]} {row[2]} {row[3]}\n" for row in rows))
    output = follow(DOCS / "from-flashlight.md", Environment(tmp_path / "venv"), tmp_path)
    assert output.splitlines()[0].endswith(f"\t{rows[0][3]}")
    assert (tmp_path / "tuned.onnx").exists()


@pytest.mark.slow
def test_composition(tmp_path):
    page, environment = DOCS / "composition.md", Environment(tmp_path / "venv")
    assert "block[3]" in follow(page, environment, tmp_path)
    environment.run("-c", "\n".join(text for language, text in blocks(page) if language == "python"), cwd=tmp_path)
    assert (tmp_path / "gated.svg").exists() and (tmp_path / "gated" / "network.arch").exists()


def test_the_readme_shows_the_real_network():
    assert ("arch", (DOCS / "examples" / "residual.arch").read_text()) in blocks(ROOT / "README.md")


def test_the_readme_shows_the_real_error():
    error = core("check", "mistake.arch", "--nfeat", 8, "--nlabel", 7, cwd=DOCS / "examples", status=1).stderr
    assert error in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["models.md", "plugins.md", "decoders.md", "editors.md"])
@pytest.mark.slow
def test_python_examples(name, tmp_path):
    script = "\n".join(text for language, text in blocks(DOCS / name) if language == "python")
    assert "assert" in script
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_language_example_checks():
    report = layerline.check(layerline.parse(blocks(DOCS / "language.md")[0][1], nfeat=80, nlabel=29))
    assert report.diagnostics == ()


def test_the_keyword_reference_is_current():
    generated = runpy.run_path(str(DOCS / "make_keywords.py"))["page"]()
    assert (DOCS / "keywords.md").read_text(encoding="utf-8") == generated, "run `make docs`"


@pytest.mark.parametrize("dialect", layerline.default_plugins().dialects())
def test_every_argument_has_a_meaning(dialect):
    entries = layerline.default_plugins().registry("layers", dialect).entries()
    keywords = [own.name for own in entries if own.plugin.name in ("standard", "contrib")]
    facts = [json.loads(core_here("explain", own, "--dialect", dialect, "--json").stdout) for own in keywords]
    meanings = {(own["name"], row["name"]): row["meaning"] for own in facts for row in own["arguments"]}
    assert len(meanings) > 150 and [name for name, meaning in meanings.items() if not meaning] == []


@pytest.mark.slow
def test_the_site_builds_strictly(tmp_path):
    result = subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    pages = {str(path.relative_to(tmp_path)): path.read_text("utf-8") for path in tmp_path.rglob("*.html")}
    assert {page.with_suffix(".html").name for page in PAGES[1:]} <= pages.keys()
    assert pages["gallery.html"].count("<img") == len(list(DOCS.glob("examples/gallery/*.arch")))
    assert '<span class="k">.def</span>' in pages["gallery.html"]
    assert "A checked model in training mode" in pages["api/layerline.html"]
    assert "Look-ahead" in (tmp_path / "search" / "search_index.json").read_text("utf-8")
    assert not [name for name, text in pages.items() if re.search(r'<(script|link|img)[^>]*="(https?:)?//', text)]


def test_every_hook_is_documented():
    sources = [path.read_text() for folder in ("core", "plugins") for path in (ROOT / folder).rglob("*.py")]
    hooks = re.findall(r'@hookspec.*\n\s*def (\w+)\(.*\n\s*(""")?', "\n".join(sources))
    assert len(hooks) >= 12
    page = (DOCS / "plugins.md").read_text()
    assert [name for name, docstring in hooks if not docstring or f"`{name}(" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
