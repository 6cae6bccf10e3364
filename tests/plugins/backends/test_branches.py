"""Networks with branches, further inputs and tied weights on every backend."""

import numpy as np
import pytest
import torch

import layerline
from support import ROOT, assert_matches

GALLERY = ROOT / "docs" / "examples" / "gallery"
SMALL = {
    "denoiser": {"W": 2},
    "ebranchformer": {"D": 8, "NFEAT": 6},
    "gpt2": {"D": 64, "LAYERS": 1, "NLABEL": 9},
}
POOLED = """\
@x GN 2 4
MEAN 0 1
ACT sigmoid
MUL @x
SCALE 0.5
CAT 0 @in
SLICE 1 1 3
"""
DECODER = """\
.input @memory 8,S,B,1
.input @gain 1,T,B,1
E 8 5
MUL @gain
MHA 8 2 memory=@memory
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_the_gallery(backend, name):
    model = layerline.build(GALLERY / f"{name}.arch", variables=SMALL[name]).eval()
    run = layerline.compile(model, backend)
    for length in (21, 40):
        x = torch.randint(9, (length,)) if name == "gpt2" else torch.randn(length, model.architecture.nfeat)
        assert_matches(run.rows(x), model.encode(x[None])[0][0])


def test_pooling_broadcasting_and_joining_in_time(backend):
    model = layerline.build(layerline.parse(POOLED, input="T,3,4,B")).eval()
    run = layerline.compile(model, backend)
    for batch, length in ((2, 9), (1, 1)):
        x = torch.randn(batch, 4, 3, length)
        assert_matches(run(x), model(x))


def test_further_inputs(backend):
    model = layerline.build(layerline.parse(DECODER)).eval()
    run = layerline.compile(model, backend)
    for batch, length, memory in ((2, 5, 9), (1, 7, 3), (3, 1, 1)):
        ids = torch.randint(5, (1, 1, batch, length))
        inputs = {"memory": torch.randn(1, batch, memory, 8), "gain": torch.randn(1, batch, length, 1)}
        assert_matches(run(ids, inputs), model(ids, inputs=inputs))
    with pytest.raises(layerline.InputError, match="the ids must be from 0 to 4"):
        run(ids + 5, inputs)


def test_a_network_that_only_passes_its_input_on(backend):
    x = np.ones((1, 1, 2, 3), np.float32)
    assert_matches(layerline.compile(layerline.build(layerline.parse("FROM", nfeat=2)), backend)(x), x)
