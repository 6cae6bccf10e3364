"""Each network of the gallery checks, is drawn, and computes what the same network in plain PyTorch does."""

import re

import pytest
import torch

import gallery_modules as plain
import layerline
from layerline.drawing.svg import svg_of
from support import ROOT, SHARED, assert_matches, core_here, needs_shared

GALLERY = ROOT / "docs" / "examples" / "gallery"
NAMES = sorted(path.stem for path in GALLERY.glob("*.arch"))


def twins(source, reference, **options):
    """Both in evaluation mode with the same weights, which are paired in their order."""
    model = layerline.build(GALLERY / f"{source}.arch" if isinstance(source, str) else source, **options).eval()
    with torch.no_grad():
        for ours, theirs in zip(model.parameters(), reference.parameters(), strict=True):
            assert ours.squeeze().shape == theirs.squeeze().shape
            ours.add_(0.02 * torch.randn_like(ours))
            theirs.copy_(ours.view_as(theirs))
    return model, reference.eval()


def assert_streams(model, rows):
    stream = layerline.stream(model)
    assert_matches(torch.cat([*map(stream.push, rows.split(5)), stream.finish()]), model.encode(rows[None])[0][0])


@pytest.mark.parametrize("name", NAMES)
def test_each_is_short_clean_and_drawn(name):
    path = GALLERY / f"{name}.arch"
    assert len(NAMES) == 8 and len(path.read_text().splitlines()) <= 45
    core_here("check", path, "--strict")
    report = layerline.check(path)
    assert layerline.parse(str(report.architecture)) == report.architecture
    assert path.with_suffix(".svg").read_text(encoding="utf-8") == svg_of(report), "run `make docs`"


def test_resnet18_takes_any_image():
    model, reference = twins("resnet18", plain.resnet18())
    assert model.report.params == sum(own.numel() for own in model.parameters()) == 11_689_512
    for width, height in ((224, 224), (33, 97), (1, 1)):
        x = torch.randn(2, 3, width, height)
        assert_matches(model(x)[0, :, 0], reference(x))


def test_gpt2_is_tied_and_streams():
    report = layerline.check(GALLERY / "gpt2.arch")
    assert (report.params, report.streamable) == (124_439_808, True)
    model, reference = twins("gpt2", plain.GPT2(128, 2, 50), nlabel=50, variables={"D": 128, "LAYERS": 2})
    ids = torch.randint(50, (2, 23))
    assert_matches(model.encode(ids)[0], reference(ids))
    assert_streams(model, ids[0])


def test_llama_has_the_size_of_smollm_and_streams():
    assert layerline.check(GALLERY / "llama.arch").params == 134_515_008
    model, reference = twins(
        "llama", plain.Llama(24, 6, 2, 50), nlabel=50, variables={"D": 24, "HEADS": 6, "LAYERS": 2}
    )
    ids = torch.randint(50, (2, 23))
    assert_matches(model.encode(ids)[0], reference(ids))
    assert_streams(model, ids[0])


def test_the_hybrid_mixes_its_layers_by_depth_and_streams():
    model = layerline.build(GALLERY / "hybrid.arch").eval()
    kinds = [step.token for step in model.report.walk.leaves if step.token in ("MHA", "MAMBA2", "MOE")]
    assert kinds == ["MAMBA2", "MAMBA2", "MOE", "MHA", "MAMBA2", "MOE"]
    assert_streams(model, torch.randint(256, (90,)))


def test_ebranchformer_has_an_early_head():
    model, reference = twins("ebranchformer", plain.EBranchformer(16), variables={"D": 16})
    x = torch.randn(2, 41, 80)
    outputs = model.taps(x)
    assert_matches(outputs[""][0], reference(x))
    assert_matches(outputs["early"][0], reference.early(x))


@pytest.mark.parametrize(("name", "make"), [("denoiser", plain.Denoiser), ("gated_convolutions", plain.GatedStack)])
@pytest.mark.parametrize("length", [1, 37, 600])
def test_the_causal_networks_stream(name, make, length):
    model, reference = twins(name, make())
    x = torch.randn(2, length, 1)
    assert_matches(model.encode(x)[0], reference(x))
    assert_streams(model, x[0])
    assert model.report.lookahead == 0


def test_conformer():
    model, reference = twins("conformer", plain.Conformer(16), variables={"D": 16})
    x = torch.randn(2, 41, 80)
    assert_matches(model.encode(x)[0], reference(x))


@needs_shared
def test_the_specified_example(tmp_path):
    text = re.search(r"```\n(.*?)```", (SHARED / "spec" / "composition.md").read_text(encoding="utf-8"), re.DOTALL)[1]
    (path := tmp_path / "example.arch").write_text(text)
    core_here("check", path, "--nfeat=80", "--nlabel=29", "--strict")
    model, reference = twins(path, plain.specified_example(128), nfeat=80, nlabel=29, variables={"D": 128})
    x = torch.randn(2, 19, 80)
    outputs = model.taps(x, None, ["", "early", "block[5]"])
    assert_matches(outputs[""][0], reference(x))
    assert_matches(outputs["block[5]"][0], reference[:7](x))
    assert_matches(outputs["early"][0], reference[-1](reference[:7](x)))
