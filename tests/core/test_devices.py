"""Choosing a device, and padded batches that make no copy to or from the host. Tests marked cuda need a GPU."""

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import layerline
from layerline_plugins import speech
from support import DATA, assert_matches, core_here

FRONT = "V -1 1 NFEAT 0\nC NFEAT 8 5 2 2\nLN 0 1 2\nM 3 1 2 1 1\nRO 2 0 3 1\n"
MASKED = [FRONT + "TR 8 16 2 5 0", FRONT + "CFR 8 16 2 4 3 0.1\nRMHA 8 2", "E 8 5\nMHA 8 2\nL 8 4"]
GROUPED = ["V -1 1 NFEAT 0\nC NFEAT 8 4 3 -1\nLSM 0", FRONT + "RO 0 2 1 3\nLSTM 8 4 1 1"]
LENGTHS = [40, 17, 29]


def built(text):
    model = layerline.build(layerline.parse(text, nfeat=8)).eval().requires_grad_(False)
    return model, torch.randint(5, (3, 40)) if text.startswith("E") else torch.randn(3, 40, 8)


class HostCopies(TorchDispatchMode):
    """Notes each operation that reads a value on the device, or that has data on both sides."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        y = func(*args, **(kwargs or {}))
        devices = {x.device.type for x in tree_leaves((args, y)) if isinstance(x, torch.Tensor) and x.dim()}
        # Packed sequences keep their sizes on the CPU, and a kernel takes them from there.
        is_packing = any(word in str(func) for word in ("pack", "lstm"))
        if (len(devices) > 1 and not is_packing) or (func is torch.ops.aten.lift_fresh.default and y.is_meta):
            self.operations.append(func)
        return y


@pytest.mark.parametrize("text", MASKED + GROUPED[:1])
def test_a_padded_batch_makes_no_copy_to_or_from_the_host(text, monkeypatch):
    model, x = built(text)
    model, x, make = model.to("meta"), x.to("meta"), torch.tensor

    def on_the_host(values, device=None, **options):
        assert device is None or torch.device(device).type == "cpu", "this is a copy from the host"
        return make(values, device=device, **options)

    monkeypatch.setattr(torch, "tensor", on_the_host)
    with HostCopies() as copies:
        y, lengths = model.encode(x, LENGTHS)
    assert y.is_meta and len(lengths) == 3 and copies.operations == []


@pytest.mark.parametrize("text", MASKED)
def test_a_recorded_batch_serves_other_lengths(text):
    """A trace on fake tensors stands in for a CUDA graph: it holds the operations, and none of the values."""
    model, x = built(text)
    recorded = make_fx(lambda x, n: model.encode(x, n), tracing_mode="fake", _allow_non_fake_inputs=True)
    replay = recorded(x, torch.tensor(LENGTHS))
    for lengths in LENGTHS, [9, 40, 40], [12, 21, 5]:
        (y, counts), (expected, expected_counts) = replay(x, torch.tensor(lengths)), model.encode(x, lengths)
        assert counts.tolist() == expected_counts.tolist() and not y[:, expected.shape[1] :].any()
        assert_matches(y[:, : expected.shape[1]], expected)
    with pytest.raises(RuntimeError):
        replay(x, torch.tensor([41, 2, 3]))


def test_lengths_that_cannot_be_read_are_refused_by_a_layer_that_needs_them():
    model, x = built("V -1 1 NFEAT 0\nC NFEAT 8 3 1 1\nLSM 0")
    with pytest.raises(layerline.InputError, match=r"(?s):3:1: .*cannot be read here.*LSM.*as a list"):
        model.to("meta").encode(x.to("meta"), torch.tensor(LENGTHS, device="meta"))


def test_another_device_gets_a_copy_and_its_results_stay_there():
    model, x = built(MASKED[0])
    run = layerline.compile(model, device="meta")
    assert (run.device, layerline.device_of(model).type) == ("meta", "cpu")
    assert run.encode(x, LENGTHS)[0].is_meta and run.outputs(x.mT[:, None])[""].is_meta
    causal, _ = built("RO 1 0 3 2\nMHA 8 2 causal=1\nRO 0 2 1 3\nGRU 8 8\nRO 0 2 1 3\nSINPOSEMB 8")
    rows = layerline.Hypotheses(causal, device="meta")
    for order in [0, 0, 1], [2, 1, 1], [0, 2, 1]:
        assert rows.push(x[:, :1].numpy())[""].is_meta
        rows.select(order)
    assert layerline.stream(causal, device="meta").push(x[0]).is_meta


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "cuda:99"}, "the device cuda:99 cannot be used"),
        ({"device": "gpu"}, "the device gpu cannot be used"),
        ({"device": "meta", "backend": "numpy"}, "numpy does not run on meta"),
        ({"device": "meta", "precision": "int8"}, "no precision int8 on meta"),
    ],
)
@pytest.mark.parametrize("make", [layerline.compile, layerline.stream, layerline.streams, layerline.Hypotheses])
def test_a_target_that_cannot_be_had_is_refused(make, options, cause):
    with pytest.raises(layerline.Error, match=cause):
        make(built("RO 1 0 3 2\nL 8 4")[0], **options)


@pytest.mark.parametrize("command", ["transcribe", "test", "align", "predict", "profile"])
def test_each_command_that_runs_a_model_takes_a_device(command):
    run = DATA / "run_1"
    arguments = [command, run / "run" / "last", *([] if command == "profile" else [run / "train.lst"])]
    assert core_here(*arguments, "--device", "CPU").stdout
    assert "the device cuda:99 cannot be used" in core_here(*arguments, "--device=cuda:99", status=1).stderr


@pytest.fixture
def without_tf32(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


@pytest.mark.cuda
@pytest.mark.usefixtures("without_tf32")
@pytest.mark.parametrize("text", MASKED + GROUPED[:1])
def test_a_padded_batch_goes_into_a_cuda_graph(text):
    model, x = built(text)
    others = [9, 40, 22] if text in MASKED else LENGTHS
    expected = model.encode(x, others)[0]
    model, x, graph = model.cuda(), x.cuda(), torch.cuda.CUDAGraph()
    lengths = torch.tensor(LENGTHS, device="cuda") if text in MASKED else LENGTHS
    model.encode(x, lengths)
    with torch.cuda.graph(graph):
        y, _ = model.encode(x, lengths)
    lengths[:] = torch.tensor(others) if text in MASKED else others
    graph.replay()
    assert_matches(y.cpu(), expected)


@pytest.mark.cuda
@pytest.mark.usefixtures("without_tf32")
def test_a_stream_on_a_gpu_gives_what_the_cpu_gives():
    model, rows = layerline.load(DATA / "cases" / "net_streaming.bin", input="T,8,1,B"), torch.randn(70, 8)
    stream = layerline.stream(model, device="auto")
    y = torch.cat([*map(stream.push, rows.split(9)), stream.finish()])
    assert y.is_cuda
    assert_matches(y.cpu(), model.encode(rows[None])[0][0])
    assert layerline.compile(model, "auto", "int8", device="auto").device == "cpu"


@pytest.mark.cuda
@pytest.mark.usefixtures("without_tf32")
@pytest.mark.parametrize("name", ["0.2/tds_ctc", "0.2/conv_glu_asg", "0.2/tds_s2s"])
def test_a_gpu_transcribes_as_the_cpu_does(name):
    path = DATA / "generations" / name
    options = {"tokens": path.with_name("tokens.txt")}
    texts = [
        speech.transcribe(path.with_suffix(".bin"), path.with_name("sound.wav"), device=device, **options)[0].text
        for device in ("cpu", "cuda")
    ]
    assert texts[0] == texts[1]
