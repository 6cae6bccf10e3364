"""Notebooks, highlighting and the VS Code extension."""

import json
import shutil
import subprocess
import zipfile
from xml.etree import ElementTree

import pytest
from IPython.core.formatters import DisplayFormatter
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.token import Error

import layerline
from support import ROOT

HOSTILE = "<script>$x$&amp;</script>"


def shown(value):
    return DisplayFormatter().format(value)[0]


def text_of(markup):
    root = ElementTree.fromstring(f"<root>{markup}</root>")
    assert not [own for own in root.iter() if own.tag.endswith("script")]
    return " ".join(root.itertext())


def test_an_architecture_and_its_model_show_as_one_drawing():
    architecture = layerline.read(ROOT / "docs" / "examples" / "residual.arch", nfeat=80, nlabel=29)
    drawing = shown(architecture)["image/svg+xml"]
    assert drawing == shown(layerline.build(architecture))["image/svg+xml"]
    assert "GLU 2" in text_of(drawing) and shown(architecture)["text/plain"] == layerline.check(architecture).table()


def test_a_report_and_a_profile_show_as_their_tables():
    model = layerline.build(ROOT / "docs" / "examples" / "residual.arch", nfeat=80, nlabel=29)
    for value in model.report, layerline.profile(model, 20):
        assert text_of(shown(value)["text/html"]).split() == value.table().split()


def test_an_architecture_with_a_wrong_shape_shows_its_error():
    data = shown(layerline.parse("V -1 1 8 0\nC 9 4 1 1", nfeat=8))
    assert "image/svg+xml" not in data and "write C 8 4 1 1" in text_of(data["text/html"])


def test_users_text_stays_text():
    assert HOSTILE in text_of(shown(layerline.check_text(f"R {HOSTILE}", name=HOSTILE))["text/html"])
    report = layerline.check_text(".def B n\nR\n.end\nB 1<NFEAT", name="<script>", nfeat=8)
    assert "B 1<NFEAT" in text_of(shown(report)["text/html"])
    assert "<script>" in text_of(shown(report.architecture)["image/svg+xml"])


def test_pygments_finds_the_lexer():
    tokens = get_lexer_by_name("arch").get_tokens(".def B n=2\n  @a C n 1e-5 # c\nADD @a")
    kinds = " ".join(f"{word}:{kind[-1]}" for kind, word in tokens if word.strip())
    expected = ".def:Keyword B:Function n:Attribute =:Operator 2:Number @a:Variable C:Function n:Name 1e-5:Number"
    assert kinds == f"{expected} # c:Single ADD:Function @a:Variable"
    for path in (ROOT / "docs").rglob("*.arch"):
        tokens = list(get_lexer_for_filename(path.name).get_tokens(text := path.read_text("utf-8")))
        assert "".join(word for _, word in tokens) == text and Error not in dict(tokens)


@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js")
@pytest.mark.slow
def test_one_command_packs_the_extension(tmp_path):
    shutil.copytree(ROOT / "editors", tmp_path / "editors", ignore=shutil.ignore_patterns("node_modules", "dist"))
    result = subprocess.run(["make", "-f", ROOT / "Makefile", "vsix"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    archive = zipfile.ZipFile(tmp_path / "editors" / "vscode" / "layerline.vsix")
    manifest = json.loads(archive.read("extension/package.json"))
    [language], [grammar] = (manifest["contributes"][key] for key in ("languages", "grammars"))
    assert all(json.loads(archive.read(f"extension{own[1:]}")) for own in (language["configuration"], grammar["path"]))
    assert b"textDocument/inlayHint" in archive.read(f"extension{manifest['main'][1:]}")
