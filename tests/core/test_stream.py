import attrs
import pytest
import torch

import layerline
from layerline import TIME, Reach, Window
from support import DATA, SHARED, assert_matches, needs_shared

STREAMING = DATA / "cases" / "net_streaming"


def streamed(model, rows, size):
    stream = layerline.stream(model)
    return torch.cat([*map(stream.push, rows.split(size)), stream.finish()])


@pytest.mark.parametrize("size", [1, 7, 50])
@pytest.mark.parametrize(
    "path",
    [STREAMING.with_suffix(".bin"), pytest.param(SHARED / "trained" / "tds_ctc", marks=needs_shared)],
    ids=["case", "trained"],
)
def test_streaming_equals_offline(path, size):
    model = layerline.load(next(path.glob("*.bin")) if path.is_dir() else path)
    rows = torch.randn(123, model.architecture.nfeat or 8)
    assert_matches(streamed(model, rows, size), model.encode(rows[None])[0][0])


def test_the_delay_is_the_reported_lookahead():
    model = layerline.build(STREAMING.with_suffix(".arch"), nfeat=8, nlabel=7)
    stream, given = layerline.stream(model), 0
    for seen in range(1, 60):
        given += len(stream.push(torch.randn(1, 8)))
        assert given == max(0, (seen - model.report.lookahead) // model.report.stride)
    assert model.training


def test_a_stream_starts_again_and_ignores_a_reused_buffer():
    model = layerline.build(STREAMING.with_suffix(".arch"), nfeat=8, nlabel=7).eval()
    stream, buffer = layerline.stream(model), torch.empty(5, 8)
    for rows in torch.randn(2, 40, 8):
        outputs = [stream.push(buffer.copy_(chunk)) for chunk in rows.split(5)]
        assert_matches(torch.cat([*outputs, stream.finish()]), model.encode(rows[None])[0][0])
    assert stream.finish().shape == (0, 7)


def test_token_ids_stream():
    model = layerline.load(DATA / "cases" / "net_conv_lm.bin")
    ids = torch.randint(5, (30,))
    assert_matches(streamed(model, ids, 4), model.encode(ids[None])[0][0])


def test_a_model_that_cannot_stream_names_its_lines():
    model = layerline.build(DATA / "cases" / "net_tds.arch", nfeat=8, nlabel=7)
    with pytest.raises(layerline.Error, match=r"(?s)LN normalises over time: lines 5 and 9.*TDS .* lines 6 and 10"):
        layerline.stream(model)


def test_wrong_chunks_are_refused():
    stream = layerline.stream(layerline.build(layerline.parse("RO 1 0 3 2\nPOSEMB 8 10", nfeat=8)))
    with pytest.raises(layerline.InputError, match="it takes 8"):
        stream.push(torch.zeros(3, 9))
    stream.push(torch.zeros(10, 8))
    with pytest.raises(layerline.InputError, match="POSEMB has 10 positions"):
        stream.push(torch.zeros(1, 8))


class Summing(torch.nn.Module):
    def forward(self, x):
        return x.cumsum(3)


def test_a_strangers_layers_stream_by_their_reach(plugins):
    @attrs.frozen
    class Smooth(layerline.Layer):
        token = "SMOOTH"

        def build(self):
            return torch.nn.Conv2d(1, 1, (1, 5), (1, 2), (0, 2), padding_mode="reflect")

        def reach(self, x):
            return x.reach_along({TIME: Window(5, 2, 2, fill=None)})

    @attrs.frozen
    class Sum(layerline.Layer):
        token = "SUM"

        def build(self):
            return Summing()

        def reach(self, x):
            return Reach.past("sums")

    plugins.register(Smooth)
    plugins.register(Sum)
    model = layerline.build(layerline.parse("SMOOTH\nSUM", nfeat=3, plugins=plugins)).eval()
    for length in (20, 21):
        rows = torch.randn(length, 3)
        with pytest.warns(UserWarning, match="SUM declares no state, so each step runs it again"):
            assert_matches(streamed(model, rows, 1), model.encode(rows[None])[0][0])
