"""An exported file has the further inputs and outputs by name, and tied weights once."""

import pytest
import torch

import layerline
from support import assert_matches, core_here

onnx, onnxruntime = map(pytest.importorskip, ("onnx", "onnxruntime"))

TEXT = """\
.input @memory 64,S,B,1
@tokens E 64 500
.for i 2
  @block MHA 64 2 memory=@memory
.end
.output @block[0]
@output L 64 500 tie=@tokens
.output @output
SCALE 2
"""


@pytest.mark.parametrize(("precision", "bytes_each"), [("fp32", 4), ("bf16", 2)])
def test_export(tmp_path, precision, bytes_each):
    model = layerline.build(layerline.parse(TEXT)).eval()
    model.save(tmp_path / "model")
    core_here("export", tmp_path / "model", "-o", path := tmp_path / "model.onnx", "--precision", precision)
    onnx.checker.check_model(path)
    assert path.stat().st_size < 1.15 * bytes_each * model.report.params
    session = onnxruntime.InferenceSession(path)
    assert [port.name for port in session.get_outputs()] == ["output", "block[0]", "@output"]
    ids, memory = torch.randint(500, (1, 1, 2, 5)), torch.randn(1, 2, 11, 64)
    expected = model(ids, inputs={"memory": memory}, taps=["", "block[0]", "output"]).values()
    outputs = session.run(None, {"input": ids.numpy(), "memory": memory.numpy()})
    for ours, theirs in zip(outputs, expected, strict=True) if precision == "fp32" else ():
        assert_matches(ours, theirs)
