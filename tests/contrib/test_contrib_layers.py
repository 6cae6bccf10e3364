import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import layerline
from support import assert_matches, core_here, run_exported_step


def built(text, input):
    return layerline.build(layerline.parse(text, input=input))


def test_spec_augment_draws_masks_for_each_utterance_within_its_length():
    lengths = [40, 10] * 100
    masked = built("SAUG 80 3 1 8 0.5 1", "T,12,1,B").encode(torch.ones(200, 40, 12), lengths)[0] == 0
    widths = {
        (length, int(row[:length].all(0).sum()), int(row[:length].all(1).sum()))
        for row, length in zip(masked, lengths, strict=True)
    }
    assert {bins for _, bins, _ in widths} == {1, 2, 3}
    assert {frames for length, _, frames in widths if length == 40} == set(range(1, 9))
    assert {frames for length, _, frames in widths if length == 10} == set(range(1, 6))


def test_spec_augment_can_fill_with_the_utterances_mean():
    rows = torch.rand(2, 20, 6)
    y = built("SAUG 0 3 1 0 1 0 fill=mean", "T,6,1,B").encode(rows, [20, 8])[0][1, :8]
    changed = y[y != rows[1, :8]]
    assert len(changed) and torch.allclose(changed, rows[1, :8].mean())


def test_squeeze_and_excitation_gates_each_channel_by_one_factor():
    model, rows = built("SE 8 2", "T,1,8,B"), torch.rand(2, 5, 8) + 1
    w1, b1, w2, b2 = model.parameters()
    gates = torch.sigmoid(torch.relu(rows.mean(1) @ w1.T + b1) @ w2.T + b2)
    assert_matches(model.encode(rows)[0], rows * gates[:, None])


def test_rotary_attention_equals_rotation_in_the_complex_plane():
    attention = built("ROPE 8 8 1", "8,T,B,1").eval().layers.rope_0.attention
    x = torch.randn(6, 8)
    turns = torch.polar(torch.ones(6, 4), torch.arange(6.0)[:, None] * 10000 ** (-torch.arange(4) / 4))
    queries, keys = (torch.complex(*linear(x).chunk(2, 1)) * turns for linear in (attention.query, attention.key))
    weights = ((queries @ keys.conj().T).real / 8**0.5).softmax(1)
    assert_matches(attention(x[None, None])[0, 0], attention.output(weights @ attention.value(x)))


def test_experts_equal_a_loop_over_frames_and_only_the_chosen_ones_run():
    model, rows = built("MOE 8 6 16 2", "8,T,B,1"), torch.randn(1, 3, 8)
    mixture, frames_run = model.layers.moe_0, []
    shares, choices = mixture.router(rows[0]).softmax(1).topk(2)
    expected = [
        sum(share * mixture.experts[choice](x) for share, choice in zip(weights / weights.sum(), chosen, strict=True))
        for x, weights, chosen in zip(rows[0], shares, choices, strict=True)
    ]
    for expert in mixture.experts:
        expert.register_forward_hook(lambda module, inputs, output: frames_run.append(len(output)))
    assert_matches(model.encode(rows)[0][0], torch.stack(expected))
    assert sum(frames_run) == 3 * 2 and len(frames_run) == len(choices.unique())


@pytest.mark.parametrize("frames", [1, 2, 7, 150])
def test_captured_experts_cope_with_all_frames_choosing_alike_and_run_few_tiles(frames):
    model, rows = built("MOE 8 6 16 2", "8,T,B,1").eval(), torch.randn(frames, 8)
    run = layerline.compile(model, "numpy")
    for x in rows, rows[:1].expand(frames, -1):
        assert_matches(run.rows(x), model.encode(x[None])[0][0])
    pytest.importorskip("torch", "2.13", reason="an older one captures few frames apart from many")
    products = [
        node for node in layerline.capture(model, keep={"aten.matmul.default"}).nodes if "matmul" in node.operation
    ]
    tiles, tile = (size.at((1, 1, frames, 8)) for size in products[-1].shape[:2])
    assert tiles <= 2 * frames and tiles * tile <= 2 * 2 * frames + 4 * 16


def test_mamba_equals_its_recurrence_over_several_chunks():
    model, rows = built("MAMBA2 8 4 3 5 groups=2", "8,T,B,1").double(), torch.randn(1, 150, 8).double()
    layer = model.layers.mamba2_0
    gate, mixed, steps = layer.input(rows[0]).split([12, 32, 4], 1)
    mixed = torch.nn.functional.silu(layer.convolution(torch.nn.functional.pad(mixed.T, (3, 0))).T)
    memory, outputs = torch.zeros(4, 3, 5).double(), []
    for frame, step in zip(mixed, torch.nn.functional.softplus(steps + layer.step_bias), strict=True):
        value, (key, query) = frame[:12].view(4, 3), frame[12:].view(2, 2, 5).repeat_interleave(2, 1)
        memory = memory * (-step * layer.log_rate.exp()).exp()[:, None, None]
        memory = memory + step[:, None, None] * value[:, :, None] * key[:, None]
        outputs.append((memory @ query[:, :, None])[..., 0] + layer.skip[:, None] * value)
    y = (torch.stack(outputs).flatten(1) * torch.nn.functional.silu(gate)).view(150, 2, 6)
    y = (y * (y.square().mean(2, keepdim=True) + 1e-5).rsqrt()).flatten(1) * layer.gain
    assert_matches(model.encode(rows)[0][0], layer.output(y))


def test_a_step_of_mamba_does_the_same_work_at_any_position():
    stream = layerline.stream(built("MAMBA2 8 2 4 3", "8,T,B,1"))

    def operations_after(frames):
        stream.push(torch.randn(frames, 8))
        with FlopCounterMode(display=False) as counter:
            stream.push(torch.randn(1, 8))
        return counter.get_total_flops()

    assert 0 < operations_after(100) == operations_after(3900)


@pytest.mark.slow
@pytest.mark.parametrize("line", ["MOE 8 6 5 2", "MAMBA2 8 4 3 5 groups=2"])
def test_experts_and_mamba_export_whole_and_as_a_step(tmp_path, line):
    onnxruntime = pytest.importorskip("onnxruntime")
    model, rows = built(line, "8,T,B,1").eval(), torch.randn(2, 140, 8)
    model.save(tmp_path / "model")
    core_here("export", tmp_path / "model", "-o", tmp_path / "whole.onnx")
    core_here("export", tmp_path / "model", "-o", tmp_path / "step.onnx", "--step")
    (whole,) = onnxruntime.InferenceSession(tmp_path / "whole.onnx").run(None, {"input": rows[None].numpy()})
    assert_matches(whole[0], model.encode(rows)[0])
    assert_matches(run_exported_step(tmp_path / "step.onnx", rows.numpy(), [1, 70, 1, 68]), model.encode(rows)[0])
