"""Rows that grow together, and are reordered between steps."""

import json
import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import layerline
from support import ROOT, STEPPING_BACKENDS, assert_matches, core_here

BODIES = [
    "MHA 8 2 causal=1\nPOSEMB 8 20\nMHA 8 2 memory=@memory",
    "TR 8 16 2 3 0.5 causal=1\nATT @memory @memory heads=2",
    "RO 0 2 1 3\nLSTM 8 8 2\nGRU 8 8\nRO 0 2 1 3\nSINPOSEMB 8\nATT @memory @memory",
    "RO 1 3 0 2\nPD 0 2 0\nC 8 8 3 1\nRO 2 0 3 1\nADD @tokens\nROPE 8 16 2 causal=1\nATT @memory @memory",
]


def decoder(body, size=8):
    return layerline.build(layerline.parse(f".input @memory {size},S,B,1\n@tokens E {size} 11\n{body}\nL {size} 5"))


@pytest.mark.parametrize("backend", STEPPING_BACKENDS)
@pytest.mark.parametrize("body", BODIES)
def test_each_row_equals_its_own_sequence(body, backend):
    torch.manual_seed(0)
    model = decoder(body)
    memory, ids = torch.randn(7, 8), torch.randint(11, (1, 2))
    rows = layerline.Hypotheses(model, {"memory": memory}, taps=["tokens"], backend=backend)
    rows.push(ids)
    for order in [0, 0, 0], [2, 0, 1, 1], [3], [0, 0]:
        rows.select(order)
        ids = torch.cat([ids[order], new := torch.randint(11, (len(order), 1))], dim=1)
        found = rows.push(new)
        expected = model.eval().taps(ids, None, ["", "tokens"], inputs={"memory": memory.expand(len(ids), -1, -1)})
        for path, (values, _) in expected.items():
            assert_matches(found[path], values[:, -1:])


@pytest.mark.parametrize("body", BODIES)
def test_a_step_runs_no_layer_on_earlier_frames_again(body):
    model = decoder(body)
    sizes = []
    for module in model.layers.modules():
        module.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].numel()))
    rows, steps = layerline.Hypotheses(model, {"memory": torch.randn(7, 8)}), []
    for _ in range(8):
        sizes.clear()
        rows.push(torch.zeros(2, 1, dtype=torch.long))
        rows.select([1, 0])
        steps.append(list(sizes))
    assert steps[3] and steps[7] == steps[3]


def test_a_network_that_looks_ahead_is_refused():
    with pytest.raises(layerline.Error, match="a frame for each that it gets"):
        layerline.Hypotheses(layerline.build(layerline.parse("V -1 1 NFEAT 0\nC 4 4 3 1 1", nfeat=4)))


LARGE = "MHA 64 2 causal=1\nMHA 64 2 memory=@memory"
FRAMES, KEYS = 500, 500 * 64


class NewTensors(TorchDispatchMode):
    """Notes the size of each tensor that an operation allocates."""

    def __init__(self):
        super().__init__()
        self.sizes = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        y = func(*args, **(kwargs or {}))
        if isinstance(y, torch.Tensor) and not (func.is_view or func._schema.is_mutable):
            self.sizes.append(y.numel())
        return y


def far_along(backend):
    rows = layerline.Hypotheses(decoder(LARGE, 64), {"memory": torch.randn(FRAMES, 64)}, backend=backend)
    rows.push(torch.zeros(1, FRAMES, dtype=torch.long))
    rows.push([[1]])
    return rows


def test_a_step_on_torch_neither_copies_its_keys_nor_maps_the_memory_again():
    rows = far_along("torch")
    with NewTensors() as new:
        for _ in range(20):
            rows.push([[1]])
    assert 0 < max(new.sizes) < KEYS / 10


def test_streams_that_keep_sharing_their_passes_do_not_copy_their_keys():
    calls = layerline.streams(layerline.build(layerline.parse("E 64 11\nMHA 64 2 causal=1")))
    calls.push({"early": torch.zeros(FRAMES, dtype=torch.long), "late": torch.zeros(9, dtype=torch.long)})
    token = torch.ones(1, dtype=torch.long)
    calls.push({"early": token, "late": token})
    with NewTensors() as new:
        for keys in ("early", "late"), ("late", "early"), ("early", "late"), ("early",), ("early",):
            calls.push(dict.fromkeys(keys, token))
    assert 0 < max(new.sizes) < KEYS / 10


def test_a_step_on_onnx_runtime_neither_copies_its_keys_nor_maps_the_memory_again(tmp_path, monkeypatch):
    onnxruntime = pytest.importorskip("onnxruntime")
    sessions, make = [], onnxruntime.InferenceSession

    def profiled(source, options, **others):
        options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / str(len(sessions)))
        sessions.append(make(source, options, **others))
        return sessions[-1]

    monkeypatch.setattr(onnxruntime, "InferenceSession", profiled)
    rows = far_along("onnxruntime")
    caches = list(rows._progress.stages[0].state.values())
    tracemalloc.start()
    rows.push([[1]])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < KEYS and all(a is b for a, b in zip(caches, rows._progress.stages[0].state.values(), strict=True))
    assert np.abs(caches[0][0, :, FRAMES + 1]).min() > 0

    start, step = (json.loads(Path(session.end_profiling()).read_text()) for session in sessions)
    assert sum(event["name"] == "model_run" for event in start) == 1
    last_run = max(event["ts"] for event in step if event["name"] == "model_run")
    kernels = [event["args"] for event in step if event["ts"] >= last_run and "output_size" in event["args"]]
    # A scatter reports the whole of the memory that it writes into.
    assert [kernel["op_name"] for kernel in kernels if int(kernel["output_size"]) > KEYS] == ["ScatterElements"] * 2


@pytest.mark.parametrize("backend", STEPPING_BACKENDS)
def test_the_weights_of_attention_can_be_tapped(backend):
    model, memory = decoder("@cross MHA 8 2 memory=@memory").eval(), torch.randn(7, 8)
    rows = layerline.Hypotheses(model, {"memory": memory}, taps=["cross:weights", "tokens", ":other"], backend=backend)
    outputs, cross = rows.push(torch.tensor([[1], [2], [3]])), model["cross"]
    queries, keys = cross.query(outputs["tokens"]).view(3, 1, 2, 4), cross.key(memory).view(7, 2, 4)
    assert rows.taps == ["cross:weights", "tokens"]
    assert_matches(outputs["cross:weights"], torch.einsum("bthd,shd->bths", queries / 2, keys).softmax(3))


@pytest.mark.parametrize("backend", [*STEPPING_BACKENDS, "numpy"])
def test_wrong_pushes_are_refused_and_change_nothing(backend):
    model, memory = decoder("POSEMB 8 3\nMHA 8 2 causal=1\nATT @memory @memory").eval(), torch.randn(7, 8)
    rows = layerline.Hypotheses(model, {"memory": memory}, backend=backend)
    assert isinstance(rows.push([[1], [2]])[""], np.ndarray)
    for ids, cause in [([[1], [-1]], "from 0 to 10"), ([[1]], "2 hypotheses"), ([[1] * 3] * 2, "at most 3 frames")]:
        with pytest.raises(layerline.InputError, match=cause):
            rows.push(ids)
    with pytest.raises(layerline.Error, match="must hold integers"):
        rows.push([[1.0], [2.0]])
    with pytest.raises(layerline.InputError, match="rows from 0 to 1"):
        rows.select([2])
    with pytest.raises(layerline.InputError, match="also needs the input memory"):
        rows.restarted().push([[1]])
    expected = model.encode(torch.tensor([[1, 3], [2, 4]]), inputs={"memory": memory.expand(2, -1, -1)})[0]
    assert_matches(rows.push([[3], [4]])[""], expected[:, 1:])


def test_an_exported_decoder_starts_from_its_memory(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model, memory, ids = decoder(BODIES[0]).eval(), torch.randn(1, 7, 8), torch.randint(11, (3, 6, 1))
    model.save(tmp_path / "model")
    core_here("export", tmp_path / "model", "--step", "-o", tmp_path / "mon modèle.onnx")
    start = onnxruntime.InferenceSession(tmp_path / "mon modèle.start.onnx")
    names = [port.name for port in start.get_outputs()]
    whole = {"memory": memory.numpy(), **dict(zip(names, start.run(None, {"memory": memory.numpy()}), strict=True))}
    step = runpy.run_path(str(ROOT / "docs/examples/stream_onnx.py"))["Step"](str(tmp_path / "mon modèle.onnx"), 3, 9)
    y = np.concatenate([step.push(chunk.numpy(), **whole) for chunk in ids.split([3, 1, 1, 1], 1)], 1)
    assert_matches(y, model.encode(ids, inputs={"memory": memory.expand(3, -1, -1)})[0])
