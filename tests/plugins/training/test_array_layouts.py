"""An array reaches the network as its layout says, or the layout is asked for."""

import json

import attrs
import numpy as np
import pytest
import torch

import layerline
from support import core_here


@pytest.fixture
def seen():
    """The tensors that reach the keyword SPY."""
    tensors = []

    class Spying(torch.nn.Module):
        def forward(self, x):
            tensors.append(x.clone())
            return x

    @attrs.frozen
    class Spy(layerline.Pointwise):
        token = "SPY"

        def build(self):
            return Spying()

    layerline.register(Spy)
    return tensors


def image(height, width, channels):
    return np.arange(height * width * channels, dtype=np.float32).reshape(height, width, channels) / 100


def train(work, array, sizes, *flags, option="", status=0):
    height, width, channels = sizes
    np.save("a.npy", array)
    work.write("t.csv", "image,kind\na.npy,x\na.npy,y\n")
    work.write("net.arch", f"SPY\nC2 {channels} NLABEL {height} {width} 1 1\nRO 2 0 3 1\n")
    return core_here(
        "train", "--arch=net.arch", "--train=t.csv", f"--columns=image:array{option},kind:text", "--criterion=ce",
        f"--input={height},{width},{channels},B", "--rundir=run", "--iter=1", "--noplot", *flags, status=status,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("sizes", "order", "option"),
    [((6, 8, 3), "HWC", ""), ((8, 8, 3), "HWC", ""), ((6, 8, 3), "HCW", ""), ((8, 8, 3), "CHW", ":layout=CHW"),
     ((4, 4, 4), "CHW", ":layout=chw"), ((4, 4, 4), "HWC", ":layout=HWC"), ((6, 8, 1), "CHW", ":layout=CHW"),
     ((6, 8, 1), "HWC", ""), ((6, 8, 3), "WCH", ":layout=WCT")],
)  # fmt: skip
def test_the_network_gets_the_image(work, seen, sizes, order, option):
    array = image(*sizes).transpose(["HWC".index(letter) for letter in order])
    train(work, array, sizes, option=option)
    train(work, array, sizes, "--resume", "--iter=2", option=option)
    core_here("test", "run/last", "t.csv")
    assert len(seen) == 3
    for x in seen:
        assert x[0].tolist() == image(*sizes).T.tolist()


@pytest.mark.parametrize(
    ("shape", "sizes"),
    [((3, 8, 8), (8, 8, 3)), ((4, 4, 4), (4, 4, 4)), ((8, 4, 6), (8, 8, 3)), ((1, 6, 8), (6, 8, 1))],
)
def test_a_layout_that_is_not_clear_is_asked_for(work, seen, shape, sizes):
    stderr = train(work, np.ones(shape, np.float32), sizes, status=1).stderr
    assert "t.csv:2: error" in stderr and str(shape) in stderr and "image:array:layout=CHW" in stderr


def test_a_model_from_before_layouts_were_kept_is_fed_as_it_learned(work, seen):
    train(work, image(6, 8, 3), (6, 8, 3))
    manifest = json.loads(work.read("run/last/model.json"))
    del manifest["settings"]["columns"]["transposed_frame"]
    work.write("run/last/model.json", json.dumps(manifest))
    core_here("test", "run/last", "t.csv")
    assert seen[-1][0].tolist() == image(6, 8, 3).reshape(6, 3, 8).transpose(1, 2, 0).tolist()


def test_rows_with_other_layouts_do_not_mix(work, seen):
    np.save("b.npy", image(6, 3, 8))
    work.write("v.csv", "image,kind\nb.npy,x\n")
    stderr = train(work, image(6, 8, 3), (6, 8, 3), "--valid=v.csv", status=1).stderr
    assert "v.csv:2: error" in stderr and "(6, 3, 8), and an earlier row's has (6, 8, 3)" in stderr
