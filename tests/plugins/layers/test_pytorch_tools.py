"""PEFT, torchinfo, synchronised batch norm and torch.compile work on our models."""

import copy

import pytest
import torch
import torchinfo

import layerline
from support import CASES, DATA, assert_matches, options_of

SPEECH = """V -1 1 NFEAT 0
C 8 8 3 1 -1
WN 3 C 8 8 4 2 -1
AC 8 8 5 1 -1 0 2
BN 8 2
LN 0 1 2
RO 2 0 3 1
BN 8 0
TR 8 16 2 4 0 0
WN 0 L 8 8
L 8 5
"""
LENGTHS = [21, 14, 17]


def built(text=SPEECH):
    return layerline.build(layerline.parse(text, nfeat=8))


def test_the_modules_are_pytorchs():
    layers, kinds = built().layers, torch.nn
    assert isinstance(layers.c_1, kinds.Conv2d) and isinstance(layers.wn_2, kinds.Conv2d)
    assert isinstance(layers.bn_4, kinds.BatchNorm2d) and isinstance(layers.ln_5, kinds.LayerNorm)
    assert isinstance(layers.l_10, kinds.Linear) and isinstance(built("E 4 9").layers.e_0, kinds.Embedding)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "targets"),
    [(SPEECH, ["c_1", "wn_2", "ac_3", "query", "linear1", "wn_9", "l_10"]), ("E 8 9\nL 8 5", ["e_0"])],
)
def test_lora_learns_merges_and_saves(tmp_path, text, targets):
    peft = pytest.importorskip("peft")

    model = built(text).eval()
    x = torch.randn(3, 21, 8) if text == SPEECH else torch.randint(9, (3, 21))
    before, names = model.encode(x, LENGTHS)[0], list(model.state_dict())
    tuned = peft.get_peft_model(model, peft.LoraConfig(r=2, target_modules=targets))
    assert_matches(tuned.encode(x, LENGTHS)[0], before)
    learning = {name: weight for name, weight in tuned.named_parameters() if weight.requires_grad}
    assert len(learning) == 2 * len(targets) and all("lora_" in name for name in learning)
    optimiser = torch.optim.Adam(learning.values(), 0.05)
    for _ in range(2):
        tuned.encode(x, LENGTHS)[0].square().sum().backward()
        optimiser.step()
    assert all(weight.grad.any() for weight in learning.values())
    after, lengths = tuned.encode(x, LENGTHS)
    assert (after - before).abs().max() > 0.01
    assert_matches(after[1, : lengths[1]], tuned.encode(x[1:2, :14])[0][0])
    assert_matches(layerline.compile(model, "numpy").rows(x[0]), after[0])
    with pytest.raises(layerline.Error, match="merge_and_unload"):
        model.save(tmp_path / "m")
    tuned.merge_and_unload().save(tmp_path / "m")
    assert_matches(model.encode(x, LENGTHS)[0], after)
    assert_matches(layerline.load(tmp_path / "m").encode(x, LENGTHS)[0], after)
    assert list(model.state_dict()) == names


TIED = {
    "head": "@tokens E 8 9\nL 8 8\n@head L 8 9 tie=@tokens  # shared",
    "loop": "E 8 9\n@a L 8 8\n.for i 2\n  @b L 8 8 tie=@a\n.end\nL 8 8 tie=@b[1]",
    "attention": "E 8 9\n@a MHA 8 2\nMHA 8 2 tie=@a",
    "block": ".def B\n  L 8 8\n  R\n.end\nE 8 9\n@a B\nB tie=@a",
    "weight norm": "E 8 9\n@a WN 0 L 8 8\nWN 0 L 8 8 tie=@a",
}


@pytest.mark.parametrize(
    ("name", "targets"), [*((name, "all-linear") for name in TIED), ("head", ["tokens"]), ("loop", ["b_1"])]
)
def test_lora_merges_into_tied_weights_without_changing_the_output(tmp_path, name, targets):
    peft = pytest.importorskip("peft")

    built(TIED[name]).save(tmp_path / "before")
    model, x = layerline.load(tmp_path / "before"), torch.randint(9, (3, 21))
    before = model.encode(x)[0]
    tuned = peft.get_peft_model(model, peft.LoraConfig(r=2, target_modules=targets, init_lora_weights=False))
    expected = tuned.eval().encode(x)[0]
    assert (expected - before).abs().max() > 0.01
    merged = copy.deepcopy(tuned).merge_and_unload()
    assert_matches(merged.encode(x)[0], expected)
    assert_matches(layerline.compile(merged, "numpy").rows(x[0, :, None]), expected[0])
    merged.save(tmp_path / "merged")
    assert_matches(layerline.load(tmp_path / "merged").encode(x)[0], expected)

    unloaded = tuned.unload()
    assert_matches(unloaded.encode(x)[0], before)
    assert sum(weight.numel() for weight in unloaded.parameters()) == unloaded.report.params


@pytest.mark.filterwarnings("error")
def test_batch_norm_converts_with_its_axes_and_its_masks(tmp_path):
    plain, x = built(), torch.randn(3, 21, 8)
    synced = torch.nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(plain))
    assert sum(isinstance(module, torch.nn.SyncBatchNorm) for module in synced.modules()) == 2
    for training in True, False:
        assert_matches(synced.train(training).encode(x, LENGTHS)[0], plain.train(training).encode(x, LENGTHS)[0])
    synced.save(tmp_path / "m")
    assert_matches(layerline.load(tmp_path / "m").encode(x)[0], plain.encode(x)[0])
    synced.load_state_dict(dict(plain.state_dict()))


def test_batch_statistics_can_be_measured_afresh():
    model, batches = built("V -1 1 NFEAT 0\nBN 8 2"), [torch.randn(4, 1, 8, 10) + shift for shift in (1, 5)]
    torch.optim.swa_utils.update_bn(batches, model)
    assert_matches(model.layers.bn_1.running_mean, torch.cat(batches).mean((0, 1, 3)))


def test_torchinfo_summarises_every_reference_network():
    for name, entry in CASES.items():
        model = layerline.build(layerline.read(DATA / "cases" / f"{name}.arch", **options_of(entry)))
        shape = model.report.input.at(1, 1)[::-1]
        x = torch.zeros(shape, dtype=torch.long) if model.report.input.values == "integers" else torch.ones(shape)
        assert torchinfo.summary(model, input_data=x, verbose=0).total_params == model.report.params, name


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wrapper", "in place", "method"])
@pytest.mark.parametrize("training", [False, True])
def test_encode_compiles_as_one_graph(way, training):
    torch.compiler.reset()
    model, graphs = built(SPEECH.replace("8 4 2 -1", "8 5 2 -1")).train(training), []
    eager = copy.deepcopy(model)

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    if way == "in place":
        model.compile(backend=backend)
    encode = model.encode
    if way != "in place":
        encode = (
            torch.compile(model, backend=backend).encode if way == "wrapper" else torch.compile(encode, backend=backend)
        )
    for step in range(6):
        x, lengths = torch.randn(3, 21 + 2 * step, 8), torch.tensor([21 + 2 * step, 9 + step, 17])
        for ours, theirs in zip(encode(x, lengths), eager.encode(x, lengths), strict=True):
            assert_matches(ours, theirs)
        # The second graph has free sizes, and serves all later batches.
        assert len(graphs) == min(step + 1, 2)
    assert_matches(model.layers.bn_4.running_var, eager.layers.bn_4.running_var)
    with pytest.raises(layerline.InputError, match="row 1 has the length 99"):
        encode(x, torch.tensor([5, 99, 5]))


@pytest.mark.slow
def test_rows_that_are_padded_apart_compile_too():
    torch.compiler.reset()
    model, graphs, x = built().eval(), [], torch.randn(3, 21, 8)
    compiled = torch.compile(model, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    assert_matches(compiled.encode(x, LENGTHS)[0], model.encode(x, LENGTHS)[0])
    assert len(graphs) == 1
