"""`core export`, and the manual's example on what it writes."""

import importlib.util
import json
import subprocess
import sysconfig
import venv
from collections import Counter
from pathlib import Path

import attrs
import numpy as np
import pytest
import soundfile
import torch

import layerline
from support import DATA, ROOT, SHARED, assert_matches, core_here, needs_shared

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

EXAMPLE = ROOT / "docs" / "examples" / "transcribe_onnx.py"
TOKENS = ["|", "a", "é", "c"]
STRIDED = "V -1 1 NFEAT 0\nC NFEAT 64 4 2 -1\nR\nC 64 64 3 3 -1\nRO 2 0 3 1\nL 64 NLABEL"


def saved(folder, text=STRIDED, criterion=None, **options):
    torch.manual_seed(0)
    model = layerline.build(layerline.parse(text, **{"nfeat": 12, "nlabel": 5} | options)).eval()
    if criterion:
        flags = {"samplerate": "8000", "filterbanks": "12", "replabel": str(int(criterion == "asg"))}
        model.settings, model.tokens = {"flags": flags, "criterion": {"name": criterion}}, TOKENS
        model.extras = {"transitions": torch.randn(5, 5)} if criterion == "asg" else {}
    model.save(folder)
    return model


def run(path, x):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: np.asarray(x)})[0]


def metadata(path):
    return onnxruntime.InferenceSession(path).get_modelmeta().custom_metadata_map


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def out(tmp_path):
    return tmp_path / "modèle 1.onnx"


def test_time_and_batch_are_free(tmp_path, out):
    model = saved(tmp_path / "m")
    printed = core_here("export", tmp_path / "m", "-o", out).stdout
    assert "input: float32 (batch, 1, 12, time)\n  output: float32 (1, batch, frames, 5)" in printed
    onnx.checker.check_model(out, full_check=True)
    for frames in (1, 2, *range(90, 96)):
        x = torch.randn(1 + frames % 3, 1, 12, frames)
        assert_matches(run(out, x), model(x))


def test_a_bare_checkpoint_needs_its_input(tmp_path, out):
    checkpoint, case = DATA / "cases" / "c_valid.bin", np.load(DATA / "cases" / "c_valid.npz")
    assert "pass --input" in core_here("export", checkpoint, "-o", out, status=1).stderr
    core_here("export", checkpoint, "-o", out, "--input", "T,1,6,B")
    assert_matches(run(out, case["x"]), case["y"])


def test_token_ids_outside_the_table_are_refused(tmp_path, out):
    model, ids = saved(tmp_path / "m", "E 8 11\nL 8 NLABEL"), torch.tensor([[[[0, 10, 3]]]])
    core_here("export", tmp_path / "m", "-o", out)
    assert_matches(run(out, ids), model(ids))
    with pytest.raises(Exception, match="out of data bounds"):
        run(out, ids - 1)


def test_the_metadata_says_how_to_decode(tmp_path, out):
    model = saved(tmp_path / "m", criterion="asg")
    core_here("export", tmp_path / "m", "-o", out)
    facts = metadata(out)
    assert json.loads(facts["tokens"]) == [*TOKENS, "<1>"]
    assert torch.equal(torch.tensor(json.loads(facts["transitions"])), model.extras["transitions"])
    assert (facts["criterion"], facts["sample_rate"], facts["stride"]) == ("asg", "8000", "6")
    assert json.loads(facts["features"]).items() >= {"kind": "mfsc", "filters": 12, "hop": 80}.items()


def test_tokens_come_from_a_file_as_people_save_it(tmp_path, out):
    saved(tmp_path / "m", criterion="ctc")
    tokens = tmp_path / "tokens.txt"
    tokens.write_text("|\nx\n")
    assert "3 classes" in core_here("export", tmp_path / "m", "-o", out, "--tokens", tokens, status=1).stderr
    tokens.write_bytes("\ufeff|\r\nx \r\n\r\ny\r\nz".encode())
    core_here("export", tmp_path / "m", "-o", out, "--tokens", tokens)
    assert (json.loads(metadata(out)["tokens"]), metadata(out)["blank"]) == (["|", "x", "y", "z", "#"], "4")


def test_features_need_their_settings(tmp_path, out):
    saved(tmp_path / "m")
    assert "no feature settings" in core_here("export", tmp_path / "m", "-o", out, "--features", status=1).stderr
    assert names_in(tmp_path) == ["m"]


def test_a_file_is_replaced_only_on_request(tmp_path, out):
    saved(tmp_path / "m", "R")
    out.write_text("mine")
    assert "--overwrite" in core_here("export", tmp_path / "m", "-o", out, status=1).stderr
    assert out.read_text() == "mine"
    core_here("export", tmp_path / "m", "-o", out, "--overwrite")
    assert run(out, -np.ones((1, 1, 12, 2), np.float32)).max() == 0


class Branching(torch.nn.Module):
    def __init__(self, condition):
        super().__init__()
        self.condition = condition

    def forward(self, x):
        return x + 1 if self.condition(x.shape[3]) else x


@pytest.mark.parametrize("condition", [lambda n: n % 5 == 3, lambda n: n > 1000], ids=["remainder", "threshold"])
def test_a_graph_that_is_wrong_for_some_length_is_not_written(tmp_path, out, monkeypatch, condition):
    @attrs.frozen
    class Branch(layerline.Pointwise):
        """Branches on the length."""

        token = "BRANCH"

        def build(self):
            return Branching(condition)

    plugins = layerline.Plugins()
    plugins.register(Branch, "layers")
    monkeypatch.setattr("layerline.api.default_plugins", lambda: plugins)
    saved(tmp_path / "m", "BRANCH")
    out.write_text("old")
    assert "differs from PyTorch" in core_here("export", tmp_path / "m", "-o", out, "--overwrite", status=1).stderr
    assert (out.read_text(), names_in(tmp_path)) == ("old", ["m", out.name])


def test_a_network_that_magnifies_rounding_is_exported(tmp_path, out):
    model, x = saved(tmp_path / "m", "LN 1\nLN 1", input="T,12,1,B"), torch.randn(1, 1, 12, 9)
    with torch.no_grad():
        model.layers.ln_0.bias.fill_(3000)
    model.save(tmp_path / "m", overwrite=True)
    printed = core_here("export", tmp_path / "m", "-o", out).stdout
    assert 1e-4 < float(printed.split("PyTorch by ")[1].split()[0]) < 1e-2
    assert np.abs(run(out, x) - model(x).detach().numpy()).max() < 1e-2


@pytest.mark.slow
def test_weights_past_the_limit_of_one_file_go_beside_it(tmp_path, out, monkeypatch):
    monkeypatch.setattr("layerline_plugins.backends.onnx.exporting.MOST_INLINE_BYTES", 10_000)
    model, x, beside = saved(tmp_path / "m"), torch.randn(2, 1, 12, 31), Path(f"{out}.data")
    beside.write_text("mine")
    assert "already exists" in core_here("export", tmp_path / "m", "-o", out, status=1).stderr
    assert (beside.read_text(), out.exists()) == ("mine", False)
    core_here("export", tmp_path / "m", "-o", out, "--overwrite")
    assert out.stat().st_size < 20_000 < beside.stat().st_size
    assert_matches(run(out, x), model(x))


@pytest.mark.parametrize(("precision", "bytes_a_weight"), [("bf16", 2.2), ("int8", 1.3)])
@pytest.mark.slow
def test_a_lower_precision_makes_a_smaller_file(tmp_path, out, precision, bytes_a_weight):
    model, x = saved(tmp_path / "m", STRIDED.replace("64", "256")), torch.randn(2, 1, 12, 50)
    core_here("export", tmp_path / "m", "-o", out, "--precision", precision)
    onnx.checker.check_model(out, full_check=True)
    assert out.stat().st_size < bytes_a_weight * model.report.params
    assert (torch.from_numpy(run(out, x)) - model(x)).norm() < 0.05 * model(x).norm()


def test_a_product_that_int8_harms_computes_in_float32(tmp_path, out):
    """One feature dwarfs the others, so a scale for each row fails. A large offset must not hide that."""
    model = saved(tmp_path / "m", "L 64 64\nL 64 64\n@wide L 64 64\n@deaf L 64 64", input="64,T,B,1")
    with torch.no_grad():
        model["wide"].bias[0], model["deaf"].weight[:, 0] = 200, 0
        model["deaf"].bias += 30
    model.save(tmp_path / "m", overwrite=True)
    printed = core_here("export", tmp_path / "m", "-o", out, "--precision", "int8").stdout
    x = torch.randn(1, 2, 50, 64)
    assert (torch.from_numpy(run(out, x)) - model(x)).square().mean().sqrt() < 0.05 * model(x).std()
    assert Counter(node.op_type for node in onnx.load(out).graph.node)["MatMulInteger"] == 3
    assert "25.0% of the products compute in float32" in printed and out.stat().st_size < 2 * model.report.params
    again = ["export", tmp_path / "m", "-o", out, "--precision=int8", "--overwrite"]
    assert "and the limit is 0.1%" in core_here(*again, "--max-error=0.1", status=1).stderr
    core_here(*again, "--max-error=1000")
    assert Counter(node.op_type for node in onnx.load(out).graph.node)["MatMulInteger"] == 4


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_a_precision_that_is_too_coarse_is_refused(tmp_path, out, precision):
    model = saved(tmp_path / "m", "@wide L 64 64\n@cancel L 64 64", input="64,T,B,1")
    with torch.no_grad():
        model["wide"].bias += 200
        model["cancel"].bias -= 200 * model["cancel"].weight.sum(1)
    model.save(tmp_path / "m", overwrite=True)
    stderr = core_here("export", tmp_path / "m", "-o", out, "--precision", precision, status=1).stderr
    assert f"at {precision} the results differ from PyTorch's by" in stderr and names_in(tmp_path) == ["m"]


def test_a_model_that_standardises_its_input_is_compared_in_that_range(tmp_path, out):
    model = saved(tmp_path / "m", "L 64 64\nR\nL 64 1", input="64,T,B,1")
    model.scaling = layerline.Scaling(model.report, (torch.full((64,), 5e4), torch.full((64,), 1e3)))
    model.save(tmp_path / "m", overwrite=True)
    core_here("export", tmp_path / "m", "-o", out, "--precision", "int8")
    x = 5e4 + 1e3 * torch.randn(1, 2, 50, 64)
    assert (torch.from_numpy(run(out, x)) - model(x)).square().mean().sqrt() < 0.05 * model(x).std()


def test_gains_are_folded_and_a_tds_block_copies_twice(tmp_path, out):
    saved(tmp_path / "m", "V -1 NFEAT 1 0\nWN 3 C2 1 4 3 1 1 1\nBN 4 2\nDO 0.1\n" + "TDS 4 3 12 0.1 0 1 0\n" * 3)
    core_here("export", tmp_path / "m", "-o", out)
    nodes = Counter(node.op_type for node in onnx.load(out).graph.node if node.name.startswith("line6/"))
    del nodes["Reshape"], nodes["Concat"]  # these only make and apply shapes
    assert nodes == {"Transpose": 2, "Conv": 1, "Gemm": 2, "Relu": 2, "Add": 2, "LayerNormalization": 2}
    assert not [node for node in onnx.load(out).graph.node if node.name.startswith(("line3/", "line4/"))]


@pytest.fixture(scope="module")
def without_torch(tmp_path_factory):
    """The Python of a new environment that holds onnxruntime and NumPy, and nothing else."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    for name in ("numpy", "onnxruntime"):
        for path in Path(importlib.util.find_spec(name).origin).parent.parent.glob(f"{name}*"):
            (packages / path.name).symlink_to(path)
    python = folder / "bin" / "python"
    assert subprocess.run([python, "-I", "-c", "import torch"], capture_output=True).returncode
    return python


def transcribed(python, *files):
    return subprocess.run(
        [python, "-I", "-X", "utf8", EXAMPLE, *files], capture_output=True, encoding="utf-8", check=True
    ).stdout


@pytest.mark.parametrize("criterion", ["ctc", "asg"])
@pytest.mark.slow
def test_the_example_transcribes_without_torch(tmp_path, out, without_torch, criterion):
    saved(tmp_path / "m", criterion=criterion)
    time = np.arange(12_000) / 8000
    soundfile.write(tmp_path / "a.wav", np.sin(2 * np.pi * 900 * time * np.sin(9 * time)) / 2, 8000)
    core_here("export", tmp_path / "m", "-o", out, "--features")
    expected = core_here("transcribe", tmp_path / "m", tmp_path / "a.wav").stdout.partition("\t")[2]
    assert expected.strip()
    assert transcribed(without_torch, out, tmp_path / "a.wav") == expected


@needs_shared
@pytest.mark.parametrize("name", ["glu_asg", "tds_ctc"])
@pytest.mark.slow
def test_the_example_gives_flashlights_transcripts(tmp_path, out, without_torch, name):
    trained, digits = SHARED / "trained" / name, SHARED / "digits"
    core_here("export", trained / "001_model_last.bin", "-o", out, "--features", "--tokens", digits / "tokens.txt")
    expected = dict(line.split("\t") for line in (trained / "greedy.tsv").read_text().splitlines())
    for line in (digits / "test.lst").read_text().splitlines()[::61]:
        key, path = line.split()[:2]
        soundfile.write(tmp_path / "a.wav", *soundfile.read(digits / path, dtype="int16"))
        assert transcribed(without_torch, out, tmp_path / "a.wav").strip() == expected[key]


def test_the_manual_shows_the_example_as_it_is():
    assert EXAMPLE.read_text().split('"""\n\n', 1)[1] in (ROOT / "docs" / "export.md").read_text()
