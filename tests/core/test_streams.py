"""Many streams in one pass."""

import random

import pytest
import torch

import layerline
from support import DATA, assert_matches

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
