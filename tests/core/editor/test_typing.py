"""Half-typed and damaged text raises in no feature. The server hides an exception, so these call past it."""

import random

import pytest
from lsprotocol import types

import layerline
from layerline.editor.formatting import formatted
from layerline.editor.settings import Settings
from layerline.lsp import annotations, assistance, diagnostics, navigation
from layerline.lsp.document import Document
from support import ROOT

GALLERY = sorted((ROOT / "docs" / "examples" / "gallery").glob("*.arch"))
FILE = types.TextDocumentIdentifier("untitled:1")


def use_every_feature(text, offset, sizes):
    document, before = Document(FILE.uri, text, "utf-32", Settings(sizes)), text[:offset].split("\n")
    position = types.Position(len(before) - 1, len(before[-1]))
    whole = types.Range(types.Position(0, 0), types.Position(len(document.lines), 0))
    assert not [own for own in diagnostics.diagnostics(document) if "could not be checked" in own.message]
    diagnostics.quick_fixes(document, types.CodeActionParams(FILE, whole, types.CodeActionContext([])))
    annotations.inlay_hints(document, types.InlayHintParams(FILE, whole))
    assert min(annotations.semantic_tokens(document, None).data, default=0) >= 0
    assert all(own.name.strip() for own in navigation.outline(document, None))
    params = types.ReferenceParams(types.ReferenceContext(True), FILE, position)
    for feature in assistance.hover, assistance.signature_help, assistance.completion, navigation.definition:
        feature(document, params)
    navigation.references(document, params)
    try:
        navigation.rename(document, types.RenameParams(FILE, position, "fresh"))
        formatted(text, "", document.plugins, document.dialect)
    except layerline.Error:
        pass


@pytest.mark.slow
@pytest.mark.parametrize("path", GALLERY, ids=lambda path: path.stem)
def test_typing_a_gallery_file(path):
    text = path.read_text("utf-8")
    for end in range(len(text) + 1):
        use_every_feature(text[:end], end, {"NFEAT": 80, "NLABEL": 29} if end % 8 else {})


@pytest.mark.slow
@pytest.mark.parametrize("path", GALLERY, ids=lambda path: path.stem)
def test_slips_in_the_middle(path):
    draw, text = random.Random(path.stem), path.read_text("utf-8")
    slips = [*"@.[]()=,#_ \n\t\r\ufeff語😀\0", "\n.end\n", "\n.else\n", "\n.def ", "\n.let ", "\n.input @", "WN 3 ", ""]
    for _ in range(100):
        at, slip = draw.randrange(len(text)), "".join(draw.choices(slips, k=draw.randint(1, 2)))
        use_every_feature(text[:at] + slip + text[at + draw.choice((0, 1, 5)) :], at + len(slip), {"NFEAT": 80})


@pytest.mark.parametrize(
    "text",
    [".if 1\n" * 2000, "WN 0 " * 1500 + "R", "R " * 9000, "C " + "(" * 4000, ".for i 99999999\nR\n.end"],
    ids=len,
)
def test_text_past_a_limit(text):
    use_every_feature(text, len(text), {})
