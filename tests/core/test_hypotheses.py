"""Rows that grow together, and are reordered between steps."""

import pytest
import torch

import layerline
from support import assert_matches

BODIES = [
    "MHA 8 2 causal=1\nPOSEMB 8 20\nMHA 8 2 memory=@memory",
    "TR 8 16 2 3 0.5 causal=1\nATT @memory @memory heads=2",
    "RO 0 2 1 3\nLSTM 8 8 2\nGRU 8 8\nRO 0 2 1 3\nSINPOSEMB 8\nATT @memory @memory",
    "RO 1 3 0 2\nPD 0 2 0\nC 8 8 3 1\nRO 2 0 3 1\nADD @tokens\nROPE 8 16 2 causal=1\nATT @memory @memory",
]


@pytest.mark.parametrize("body", BODIES)
def test_each_row_equals_its_own_sequence(body):
    torch.manual_seed(0)
    model = layerline.build(layerline.parse(f".input @memory 8,S,B,1\n@tokens E 8 11\n{body}\nL 8 5"))
    memory, ids = torch.randn(7, 8), torch.randint(11, (1, 2))
    rows = layerline.Hypotheses(model, {"memory": memory}, taps=["tokens"])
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
    model = layerline.build(layerline.parse(f".input @memory 8,S,B,1\n@tokens E 8 11\n{body}\nL 8 5"))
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
