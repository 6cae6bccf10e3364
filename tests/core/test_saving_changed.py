"""A model is what its folder says: a changed one is not saved, and a loaded one needs its folder no more."""

import os
import shutil
import subprocess
import sys

import pytest
import torch

import layerline
from support import DATA, core_here

TEXT = "V -1 1 NFEAT 0\nC 8 8 3 1 -1\nRES 2 1\nR\nDO 0.1\nSKIP 0 3\nSH 1\nRO 2 0 3 1\nTR 8 8 2 4 0 0\nL 8 5"


def built(text=TEXT):
    return layerline.build(layerline.parse(text, nfeat=8))


CHANGES = {
    "layers.res_2.r_0 is a GELU, and its line builds a ReLU": lambda m: setattr(m.layers.res_2, "r_0", torch.nn.GELU()),
    "layers.l_6.weight has the shape (9, 8)": lambda m: setattr(m.layers, "l_6", torch.nn.Linear(8, 9)),
    "layers.res_2 is a Identity": lambda m: setattr(m.layers, "res_2", torch.nn.Identity()),
    "layers.res_2.do_1.p is 0.5, and its line gives 0.1": lambda m: setattr(m.layers.res_2.do_1, "p", 0.5),
    "layers.sh_3.beta is 2.0": lambda m: setattr(m.layers, "sh_3", built("SH 2").layers.sh_0),
    "layers.c_1.dilation is (1, 2)": lambda m: setattr(m.layers, "c_1", built("V -1 1 8 0\nC 8 8 3 1 -1 2").layers.c_1),
    "layers.tr_5.norm1 is a Identity": lambda m: setattr(m.layers.tr_5, "norm1", torch.nn.Identity()),
    "layers.sh_3 has been removed": lambda m: delattr(m.layers, "sh_3"),
    "head, a Linear, has been added": lambda m: setattr(m, "head", torch.nn.Linear(5, 2)),
    "the weight layers.l_6.bias has been removed": lambda m: setattr(m.layers.l_6, "bias", None),
    "the weight scale has been added": lambda m: m.register_buffer("scale", torch.ones(1)),
    "layers is a Sequential": lambda m: setattr(m, "layers", torch.nn.Sequential(m.layers, torch.nn.ReLU())),
}


@pytest.mark.parametrize("message", CHANGES)
def test_a_changed_model_is_refused_before_anything_is_written(tmp_path, message):
    model = built()
    model.save(tmp_path / "m")
    before = {path: path.read_bytes() for path in (tmp_path / "m").iterdir()}
    CHANGES[message](model)
    with pytest.raises(layerline.Error) as refusal:
        model.save(tmp_path / "m", overwrite=True)
    assert message in str(refusal.value)
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}


def test_an_appended_module_is_not_skipped_in_silence(tmp_path):
    model = built()
    with pytest.warns(UserWarning, match="softmax will never run"):
        model.layers.add_module("softmax", torch.nn.Softmax(3))
    with pytest.raises(layerline.Error, match=r"layers\.softmax, a Softmax, has been added"):
        model.save(tmp_path / "m")


def test_a_module_may_be_replaced_by_its_like(tmp_path):
    model, x, state = built().eval(), torch.randn(2, 1, 8, 9), torch.get_rng_state()
    model.save(tmp_path / "first")
    assert torch.equal(state, torch.get_rng_state())
    model.layers.l_6, model.layers.c_1 = torch.nn.Linear(8, 5), built().layers.c_1
    model.save(tmp_path / "m")
    assert torch.equal(layerline.load(tmp_path / "m")(x), model(x))


def test_a_loaded_model_owns_its_weights(tmp_path):
    for name in "ab":
        built().save(tmp_path / name)
    model, x = layerline.load(tmp_path / "a"), torch.randn(2, 1, 8, 9)
    before = model(x)
    with (tmp_path / "a/weights.safetensors").open("r+b") as file:
        file.write((tmp_path / "b/weights.safetensors").read_bytes())
    assert torch.equal(model(x), before)
    os.truncate(tmp_path / "a/weights.safetensors", 0)
    assert torch.equal(model(x), before)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_loading_takes_little_more_memory_than_the_weights(tmp_path):
    built("RO 1 0 3 2\nL 8 6000\nL 6000 6000").save(tmp_path / "large")
    built().save(tmp_path / "small")
    script = (
        "import layerline, re\n"
        "def peak(): return int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]) * 1024\n"
        "layerline.load('small'); before = peak()\n"
        "[weight.sum() for weight in layerline.load('large').parameters()]; print(peak() - before)"
    )
    grown = int(subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True).stdout)
    assert 0.5 < grown / (4 * 6000**2) < 1.5


@pytest.mark.parametrize(
    "arguments",
    ["export am.bin -o am.bin", "export am.bin -o link.onnx", "export m -o m/weights.safetensors",
     "export m -o m/../m/model.json", "export m --tokens tokens.txt -o tokens.txt", "export w.onnx.data -o w.onnx",
     "import old/weights.safetensors -o old", "draw net.svg --nfeat 8 -o net.svg"],
)  # fmt: skip
def test_no_command_destroys_its_input(tmp_path, monkeypatch, arguments):
    if arguments.startswith("export"):
        pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    built().save("m")
    (tmp_path / "old").mkdir()
    for name in "am.bin", "w.onnx.data", "old/weights.safetensors":
        shutil.copy(DATA / "cases/net_conv_glu.bin", name)
    (tmp_path / "link.onnx").symlink_to("am.bin")
    (tmp_path / "tokens.txt").write_text("a\nb\nc\nd\ne\n")
    (tmp_path / "net.svg").write_text(TEXT)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert "would destroy the input" in core_here(*arguments.split(), "--overwrite", status=1).stderr
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
