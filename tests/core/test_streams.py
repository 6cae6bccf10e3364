"""Many streams in one pass."""

import random

import attrs
import pytest
import torch

import layerline
from layerline.analysis.inputs.examples import examples_of, reports_for
from layerline.model.building.probe import ModuleProbe
from support import DATA, ROOT, assert_matches

WIDE = "V -1 1 NFEAT 0\nPD 0 4 0\nC NFEAT 64 5 2\nRO 2 0 3 1\nRES 2 1\nL 64 64\nR\nSKIP 0 3\nLN 0\nL 64 40\n"


def built(text, **options):
    return layerline.build(layerline.parse(text, nfeat=8, **options)).eval()


def alone(model, chunks, precision="fp32"):
    stream = layerline.stream(model, precision=precision)
    return [*map(stream.push, chunks), stream.finish()]


def together(model, chunks_of, seed, precision="fp32"):
    """Callers join, wait and leave at random."""
    draw, streams = random.Random(seed), layerline.streams(model, precision=precision)
    left, outputs = {key: list(own) for key, own in chunks_of.items()}, {key: [] for key in chunks_of}
    while left:
        for key, y in streams.push({key: own.pop(0) for key, own in left.items() if draw.random() < 0.7}).items():
            outputs[key].append(y)
            if not left[key]:
                outputs[key].append(streams.finish(key))
                del left[key]
    assert list(streams) == []
    return outputs


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["net_streaming", "net_conv_lm", "wide"])
def test_each_equals_its_own_stream_chunk_by_chunk(name, seed):
    model = built(WIDE) if name == "wide" else layerline.load(DATA / "cases" / f"{name}.bin")
    draw = random.Random(seed)

    def chunk(frames):
        return torch.randint(5, (frames,)) if name == "net_conv_lm" else torch.randn(frames, 8)

    chunks_of = {key: [chunk(draw.choice((0, 1, 3, 10, 10))) for _ in range(draw.randint(4, 9))] for key in "abcde"}
    for key, outputs in together(model, chunks_of, seed).items():
        expected = alone(model, chunks_of[key])
        assert [len(own) for own in outputs] == [len(own) for own in expected]
        assert_matches(torch.cat(outputs), torch.cat(expected))


def test_in_int8_a_loud_caller_does_not_change_a_quiet_one():
    model = built(WIDE)
    chunks_of = {gain: (gain * torch.randn(60, 8)).split(10) for gain in (0.1, 1, 1000)}
    for gain, outputs in together(model, chunks_of, 0, "int8").items():
        y, exact = torch.cat(outputs), torch.cat(alone(model, chunks_of[gain]))
        assert_matches(y, torch.cat(alone(model, chunks_of[gain], "int8")))
        assert 1e-5 < (y - exact).norm() / exact.norm() < 0.05


def test_a_refused_chunk_names_its_stream_and_none_is_taken():
    model, rows = built(WIDE), torch.randn(20, 8)
    streams = layerline.streams(model)
    with pytest.raises(layerline.InputError, match=r"the stream 'bad'.*it takes 8"):
        streams.push({"good": rows, "bad": torch.zeros(3, 9)})
    assert len(streams) == 0
    assert_matches(streams.push({"good": rows})["good"], alone(model, [rows])[0])
    with pytest.raises(layerline.Error, match="no stream is open under the key 'bad'"):
        streams.finish("bad")


def test_a_model_that_cannot_stream_is_refused_at_once():
    with pytest.raises(layerline.Error, match="normalises over time"):
        layerline.streams(built("LN 0 1"))


def assert_all_equal_offline(model, make_rows):
    rows_of = {key: make_rows(length) for key, length in zip("abc", (48, 36, 24), strict=True)}
    chunks_of = {key: rows.split(size) for (key, rows), size in zip(rows_of.items(), (7, 7, 3), strict=True)}
    for key, outputs in together(model, chunks_of, 0).items():
        assert_matches(torch.cat(outputs), model.encode(rows_of[key][None])[0][0])


@pytest.mark.parametrize("name", ["denoiser", "gated_convolutions", "gpt2"])
def test_the_gallery_streams_together(name):
    options = {"nlabel": 50, "variables": {"D": 64, "LAYERS": 2}} if name == "gpt2" else {}
    model = layerline.build(ROOT / "docs" / "examples" / "gallery" / f"{name}.arch", **options).eval()
    assert_all_equal_offline(model, lambda n: torch.randint(50, (n,)) if name == "gpt2" else torch.randn(n, 1))


@pytest.mark.parametrize("entry", layerline.Plugins().registry("layers").entries(), ids=lambda entry: entry.name)
def test_every_keyword_that_streams_alone_streams_together(entry):
    for text in examples_of(entry.target):
        report = next(reports_for(layerline.parse(text, nfeat=8, nlabel=7), ModuleProbe()))
        model, x = layerline.build(report.architecture).eval(), report.walk.input
        if not report.streamable:
            with pytest.raises(layerline.Error, match="cannot stream"):
                layerline.streams(model)
        elif x.values == "integers":
            assert_all_equal_offline(model, lambda n: torch.randint(3, (n,)))
        else:
            assert_all_equal_offline(model, lambda n, x=x: torch.rand(n, x.frame_size) + 0.1)


BAD_CHUNKS = {
    "too large": (torch.tensor([1, 5]), "from 0 to 4, and the input holds 5"),
    "negative": (torch.tensor([-1]), "holds -1"),
    "floats": (torch.zeros(2, 1), "float32"),
    "too long": (torch.zeros(30, dtype=torch.long), "24 positions"),
    "no tensor": (None, "got a NoneType"),
}


@pytest.mark.parametrize("kind", BAD_CHUNKS)
def test_one_callers_bad_chunk_leaves_every_stream_as_it_was(kind):
    model, (chunk, cause) = built("E 8 5\nPOSEMB 8 24\nMHA 8 2 causal=1"), BAD_CHUNKS[kind]
    ids, streams = {key: torch.randint(5, (24,)) for key in ("good", "bad")}, layerline.streams(model)
    first = streams.push({key: row[:10] for key, row in ids.items()})
    with pytest.raises(layerline.InputError, match=f"(?s)the stream 'bad'.*{cause}") as refusal:
        streams.push({"good": ids["good"][10:], "bad": chunk, "new": ids["good"]})
    assert (refusal.value.key, list(streams)) == ("bad", ["good", "bad"])
    for key, rest in streams.push({key: row[10:] for key, row in ids.items()}).items():
        assert_matches(torch.cat([first[key], rest]), model.encode(ids[key][None])[0][0])


class CheckedSum(torch.nn.Module):
    """A running sum that changes its state in place, and only then objects to what it was given."""

    def __init__(self):
        super().__init__()
        self.total = layerline.Carried()

    def forward(self, x, state=None):
        total = self.total.read(state, torch.zeros_like(x[0, :, :1]))
        y = x.cumsum(2) + total
        self.total.write(state, total.copy_(y[0, :, -1:]))
        if y.abs().max() > 1000:
            raise ValueError("too loud")
        return y


@attrs.frozen
class Sum(layerline.Pointwise):
    token = "SUM"

    def build(self):
        return CheckedSum()

    def reach(self, x):
        return layerline.Reach.past("sums")


@pytest.mark.parametrize("is_alone", [False, True])
def test_a_failure_in_the_last_layer_undoes_the_earlier_ones(plugins, is_alone):
    plugins.register(Sum)
    text = ".input @memory 8,S,B,1\nV -1 1 8 0\nC 8 8 3 2 1\nRO 2 0 3 1\nMHA 8 2 causal=1\nSUM\nMHA 8 2 memory=@memory"
    model, rows, memory = built(text, plugins=plugins), torch.randn(30, 8), torch.randn(5, 8)
    stream, streams = layerline.stream(model, {"memory": memory}), layerline.streams(model, {"memory": memory})

    def push(chunk, other):
        return stream.push(other) if is_alone else streams.push({"good": chunk, "bad": other})["good"]

    first = push(rows[:11], rows[:11])
    with pytest.raises(ValueError, match="too loud"):
        push(rows[11:], torch.full((9, 8), 1e6))
    outputs = [first, push(rows[11:], rows[11:]), stream.finish() if is_alone else streams.finish("good")]
    assert_matches(torch.cat(outputs), model.encode(rows[None], inputs={"memory": memory[None]})[0][0])


@pytest.mark.parametrize("precision", ["fp32", "int8"])
@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_one_callers_nan_stays_in_its_own_stream(precision, value):
    model, chunks = built(WIDE), torch.randn(40, 8).split(10)
    outputs = together(model, {"bad": torch.full((40, 8), value).split(10), "good": chunks}, 0, precision)
    assert_matches(torch.cat(outputs["good"]), torch.cat(alone(model, chunks, precision)))


def test_a_nan_of_a_push_that_failed_is_not_left_among_the_keys(plugins):
    plugins.register(Sum)
    model, rows = built("RO 1 0 3 2\nMHA 8 2 causal=1\nSUM", plugins=plugins), torch.randn(12, 8)
    calls = layerline.streams(model)
    calls.push({"ahead": rows[:9], "behind": rows[:2]})
    calls.push({"ahead": rows[9:10], "behind": rows[2:3]})
    with pytest.raises(layerline.InputError, match="too loud"):
        calls.push({"ahead": torch.full((2, 8), 1e6), "behind": torch.full((3, 8), torch.nan)})
    last = calls.push({"ahead": rows[10:11], "behind": rows[3:4]})
    assert_matches(torch.cat([last["behind"], last["ahead"]]), model.encode(rows[None])[0][0, [3, 10]])


def test_a_constant_input_has_all_the_rows_of_a_layer_that_shares_nothing(plugins):
    class Joined(torch.nn.Module):
        def forward(self, x, speaker):
            return torch.cat([x, speaker.expand(-1, -1, x.shape[2], -1)], 3)[..., 4:12]

    @attrs.frozen
    class Speaker(layerline.Layer):
        token = "SPEAKER"
        speaker: layerline.Reference

        def build(self):
            return Joined()

        def output(self, x, speaker):
            return x

        def reach(self, x, speaker):
            return layerline.Reach.frame()

    plugins.register(Speaker)
    model = built(".input @who 8,1,B,1\nRO 1 0 3 2\nSPEAKER @who\nSINPOSEMB 8", plugins=plugins)
    rows, who = torch.randn(2, 5, 8), torch.randn(1, 8)
    outputs = layerline.streams(model, {"who": who}).push(dict(enumerate(rows)))
    assert_matches(torch.stack(list(outputs.values())), model.encode(rows, inputs={"who": who.expand(2, -1)})[0])
