import torch

import layerline
from support import assert_matches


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


def test_rms_norm():
    rows = torch.randn(2, 5, 8)
    assert_matches(built("RMS 8 2", "T,1,8,B").encode(rows)[0], rows / rows.square().mean(2, keepdim=True).sqrt())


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
