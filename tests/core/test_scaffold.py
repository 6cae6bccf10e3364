import json

import numpy as np
import pytest

from support import Environment, assert_matches, core_here, run_exported_step

SAVE = "import layerline; layerline.build('net.arch', nfeat=8).save('model')"


@pytest.mark.slow
def test_from_nothing_to_an_installed_plugin_and_back(tmp_path):
    environment, package = Environment(tmp_path / "venv"), tmp_path / "Echo mix"
    core_here("new-plugin", package, "--activation", "--reader", "--backend")
    environment.run("-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, package)
    environment.install(*tmp_path.glob("*.whl"))

    for kind, name in [
        ("layers", "ECHOMIX"),
        ("activations", "echo_mix"),
        ("readers", "echo_mix"),
        ("backends", "echo_mix"),
    ]:
        rows = json.loads(environment.core(f"list-{kind}", "--json").stdout)
        assert [row["name"] for row in rows if row["plugin"] == "echo_mix"] == [name]
    (tmp_path / "net.arch").write_text("V -1 1 NFEAT 0\nECHOMIX NFEAT 5\n")
    report = json.loads(environment.core("check", "net.arch", "--nfeat", 8, "--json", cwd=tmp_path).stdout)
    assert (report["params"], report["receptive_field"], report["streamable"]) == (40, 5, True)
    findings = json.loads(environment.core("check-plugin", "echo_mix", "--json").stdout)
    passed = {finding["check"] for finding in findings if finding["outcome"] == "passed"}
    assert {"reach", "streaming", "reader", "backend numpy", "backend onnxruntime", "backend echo_mix"} <= passed
    environment.run("-m", "pytest", "-q", cwd=package)
    environment.run("-c", SAVE, cwd=tmp_path)

    environment.run("-m", "pip", "uninstall", "-y", "layerline-echo-mix")
    error = environment.core("check", "net.arch", "--nfeat", 8, cwd=tmp_path, status=1).stderr
    assert "net.arch:2:1: error: no installed plugin has ECHOMIX" in error
    error = environment.core("export", "model", "-o", "model.onnx", cwd=tmp_path, status=1).stderr
    assert "needs ECHOMIX from the plugin echo_mix (the package layerline-echo-mix 0.1.0)" in error


def test_it_never_overwrites(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "already exists" in core_here("new-plugin", tmp_path, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("folder", "token"), [("lstm", "MYLSTM"), ("contrib", "MYCONTRIB"), ("layerline-café", "CAFE")]
)
def test_names_never_clash_with_what_is_installed(tmp_path, folder, token):
    assert f"the keyword {token};" in core_here("new-plugin", tmp_path / folder).stdout


def test_a_name_that_cannot_be_a_keyword_is_refused(tmp_path):
    assert "start that name with a letter" in core_here("new-plugin", tmp_path / "3d", status=1).stderr


LOOP = """
import torch
from layerline import Carried


class EchoModule(torch.nn.Module):
    def __init__(self, size):
        super().__init__()
        self.map, self.hidden = torch.nn.Linear(size, size, bias=False), Carried()

    def forward(self, x, state=None):
        hidden, outputs = self.hidden.read(state, torch.zeros_like(x[0, :, 0])), []
        for frame in x[0].unbind(1):
            outputs.append(hidden := torch.tanh(frame + self.map(hidden)))
        self.hidden.write(state, hidden)
        return torch.stack(outputs, 1)[None]
"""
USE = """
import numpy as np, torch, layerline
model, ids = layerline.build(layerline.parse("E 8 11\\nECHO 8\\nL 8 11")).eval(), torch.randint(11, (2, 9))
expected = model.encode(ids)[0].detach()
for backend in "torch", "onnxruntime":
    stream, rows = layerline.stream(model, backend=backend), layerline.Hypotheses(model, backend=backend)
    assert torch.allclose(torch.cat(list(map(stream.push, ids[0].split(4)))), expected[0], atol=1e-5)
    rows.push(ids[:, :8])
    rows.select([1, 1, 0])
    assert torch.allclose(rows.push(ids[[1, 1, 0], 8:])[""], expected[[1, 1, 0], 8:], atol=1e-5)
model.save("model")
np.savez("expected.npz", ids=ids, y=expected)
"""


@pytest.mark.slow
@pytest.mark.parametrize("modules", [None, LOOP], ids=["as written", "a loop over frames"])
def test_an_installed_recurrent_layer_streams_is_searched_and_is_exported_with_its_state(modules, tmp_path):
    pytest.importorskip("onnxruntime")
    environment, package = Environment(tmp_path / "venv"), tmp_path / "echo"
    core_here("new-plugin", package, "--stateful")
    if modules:
        (package / "layerline_echo" / "modules.py").write_text(modules)
    environment.install(package)
    findings = json.loads(environment.core("check-plugin", "echo", "--backend=onnxruntime", "--json").stdout)
    passed = {finding["check"] for finding in findings if finding["outcome"] == "passed"}
    assert {"state", "streaming", "many callers", "reordering", "backend onnxruntime"} <= passed
    environment.run("-W", "error::UserWarning:layerline", "-c", USE, cwd=tmp_path)
    assert "next.echo_1:" in environment.core("export", "model", "--step", "-o", "step.onnx", cwd=tmp_path).stdout
    expected = np.load(tmp_path / "expected.npz")
    assert_matches(run_exported_step(tmp_path / "step.onnx", expected["ids"][:, :, None], [1] * 9), expected["y"])
