"""Any join is checked, batched, streamed, captured and drawn from what it states."""

from typing import Annotated

import attrs
import pytest
import torch
from torch.nn import functional

import layerline
from layerline import CHANNELS, TIME, Join, Reach, Window
from layerline.drawing.svg import svg_of
from support import assert_matches


@attrs.frozen
class Concatenate(Join):
    symbol = "C"

    def output(self, *inputs):
        return inputs[0].sized(CHANNELS, sum(x[CHANNELS] for x in inputs))

    def reach(self, *inputs):
        return Reach.frame()

    def combine(self, *inputs):
        return torch.cat(inputs, 1)


@attrs.frozen
class LookAhead(Join):
    def reach(self, a, b):
        return a.reach_along({TIME: Window(2, pad=(0, 1))})

    def combine(self, a, b):
        return a * functional.pad(b, (0, 1))[..., 1:]


@attrs.frozen
class RunningSum(Join):
    def reach(self, a, b):
        return Reach.past("sums the past")

    def combine(self, a, b):
        return a + b.cumsum(3)


@attrs.frozen
class LessMean(Join):
    def reach(self, a, b):
        return Reach.utterance("averages over time")

    def combine(self, a, b):
        return a - b.mean(3, keepdim=True)


@attrs.frozen
class Unstated(Join):
    def combine(self, a, b):
        return a + b.flip(3)


class Mix(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.share = torch.nn.Parameter(torch.rand(4, 1, 1))

    def forward(self, a, b):
        return a + self.share * b


@attrs.frozen
class Learned(Join):
    def reach(self, a, b):
        return Reach.frame()

    def build(self):
        return Mix()


# Each case: how the block joins its input `x` and the branch `y`, the same in PyTorch, and its receptive field.
CASES = {
    "product": (lambda x, y: x * y, lambda x, y, _: x * y, 5),
    "square": (lambda x, y: y * y, lambda x, y, _: y * y, 5),
    "three": (lambda x, y: x.join(Concatenate(), y, 2 * x), lambda x, y, _: torch.cat([x, y, 2 * x], 1), 5),
    "window": (lambda x, y: x.join(LookAhead(), y), lambda x, y, _: LookAhead().combine(x, y), 6),
    "past": (lambda x, y: x.join(RunningSum(), y), lambda x, y, _: x + y.cumsum(3), 5),
    "utterance": (lambda x, y: x.join(LessMean(), y), lambda x, y, _: x - y.mean(3, keepdim=True), 5),
    "unstated": (lambda x, y: x.join(Unstated(), y), lambda x, y, _: x + y.flip(3), None),
    "weights": (lambda x, y: x.join(Learned(), y, name="mix"), lambda x, y, block: x + block.mix.share * y, 5),
}


def architecture(plugins, wiring, line="C 4 4 5 1 2"):
    @attrs.frozen
    class Joined(layerline.Block):
        token = "JOINED"
        branch: layerline.Layer

        def wire(self, x):
            return wiring(x, x.through(self.branch, "branch"))

    plugins.register(Joined)
    return layerline.parse(f"JOINED {line}", input="T,1,4,B", plugins=plugins)


@pytest.mark.parametrize("case", CASES)
def test_everything_follows(case, plugins, tmp_path):
    wiring, reference, receptive_field = CASES[case]
    model = layerline.build(architecture(plugins, wiring)).eval()
    report, block, x = model.report, model.layers.joined_0, torch.randn(3, 4, 1, 11)
    assert_matches(model(x), reference(x, block.branch(x), block))
    assert report.output.at(11, 3) == model(x).shape[::-1]
    assert (report.receptive_field, report.params) == (receptive_field, sum(p.numel() for p in model.parameters()))

    rows, lengths = x[:, :, 0].mT, [11, 4, 7]
    batch, _ = model.encode(rows, lengths)
    for row, length in enumerate(lengths):
        assert_matches(batch[row, :length], model.encode(rows[row : row + 1, :length])[0][0])

    assert report.streamable == (case not in ("utterance", "unstated"))
    for size in (1, 4) if report.streamable else ():
        stream = layerline.stream(model)
        assert_matches(torch.cat([*map(stream.push, rows[0].split(size)), stream.finish()]), batch[0])

    model.save(tmp_path / "model")
    run = layerline.compile(layerline.load(tmp_path / "model", plugins=plugins), "numpy")
    assert_matches(run(x.numpy()), model(x))
    assert_matches(run(x[:1, :, :, :6].numpy()), model(x[:1, :, :, :6]))


def test_a_product_of_different_shapes_is_an_error_in_check(plugins):
    (error,) = layerline.check(architecture(plugins, lambda x, y: x * y, "C 4 6 5 1 2")).errors
    assert error.message == "JOINED multiplies 6 channels with 4, on axis 2"
    assert error.notes == ("the two branches are (T, 1, 6, B) and (T, 1, 4, B)",)


@pytest.mark.parametrize("wiring", [lambda x, y: x + 1, lambda x, y: x.join(max, y), lambda x, y: x * "two"])
def test_what_cannot_be_joined_is_refused_with_its_line(plugins, wiring):
    with pytest.raises(layerline.ArchitectureError, match=":1:1: error: the plugin failed to wire JOINED"):
        layerline.check(architecture(plugins, wiring))


def test_a_join_is_drawn_with_its_own_symbol_and_shape(plugins):
    @attrs.frozen
    class Dense(layerline.Block):
        token = "DENSE"
        count: int
        lines: Annotated[tuple[layerline.Layer, ...], layerline.Lines("count")] = ()

        def wire(self, x):
            return x.join(Concatenate(), *(x.through(line) for line in self.lines))

    plugins.register(Dense)
    svg = svg_of(layerline.check_text("DENSE 2\nC 4 2 3 1 1\nC 4 3 1 1", input="T,1,4,B", plugins=plugins))
    assert svg.count(">C</text>") == 2
    assert all(f">{text}</text>" in svg for text in ("C 4 2 3 1 1", "C 4 3 1 1", "(T, 1, 9, B)"))
