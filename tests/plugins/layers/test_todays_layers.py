"""The keywords of today's Transformers, and weights that were stored in 16 bits."""

import json

import pytest
import torch

import layerline
from support import DATA, STEPPING_BACKENDS, assert_matches

LLAMA = "E 64 100\nRMS 64\nMHA 64 4 causal=1 kv_heads=2 rotary=10000 bias=0\nL 64 100"


def built(text, input="8,T,B,1"):
    return layerline.build(layerline.parse(text, input=input)).eval()


def stored_in(dtype):
    model = built(LLAMA, None)
    weights = {name: weight.to(dtype) for name, weight in model.state_dict().items()}
    return layerline.build(model.architecture, weights=weights).eval()


def test_norms():
    rows = torch.randn(2, 5, 8)
    assert_matches(built("RMS 8 2", "T,1,8,B").encode(rows)[0], rows / rows.square().mean(2, keepdim=True).sqrt())
    assert_matches(built("L2NORM").encode(rows)[0], rows / rows.norm(dim=2, keepdim=True))
    assert not built("L2NORM").encode(torch.zeros(1, 1, 8))[0].any()


def test_the_first_and_the_last_frame_of_padded_rows():
    rows = torch.randn(2, 5, 8)
    assert torch.equal(built("FIRST").encode(rows, [5, 2])[0][:, 0], rows[:, 0])
    assert torch.equal(built("LAST").encode(rows, [5, 2])[0][:, 0], rows[[0, 1], [4, 1]])
    assert torch.equal(built("LAST 0", "T,1,8,B").encode(rows, [3, 5])[0][:, 0], rows[[0, 1], [2, 4]])


def test_a_free_parameter_is_a_class_token_or_a_layer_scale():
    model, rows = built("FIRST\n@token PARAM 8 deviation=1\nCAT 1 @in"), torch.randn(2, 5, 8)
    y, lengths = model.encode(rows, [5, 2])
    assert lengths.tolist() == [6, 3] and torch.equal(y[1, :3], torch.cat([model["token"].weight[None], rows[1, :2]]))
    assert_matches(layerline.stream(built("PARAM 8 initial=0.5\nMUL @in")).push(rows[0]), rows[0] / 2)


@pytest.mark.parametrize(("causal", "reached"), [(1, [4, 5, 6]), (0, [2, 3, 4, 5, 6])])
def test_a_window_bounds_what_a_frame_sees(causal, reached):
    model, rows = built(f"MHA 8 4 kv_heads=2 window=3 causal={causal}"), torch.randn(1, 9, 8)
    changed = rows.index_fill(1, torch.tensor([4]), 3)
    moved = (model.encode(changed)[0] - model.encode(rows)[0])[0].abs().amax(1) > 1e-6
    assert moved.nonzero()[:, 0].tolist() == reached


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("kv_heads=3", "cannot be shared evenly"),
        ("head_size=3 rotary=10000", "in pairs"),
        ("scaling=linear factor=2", "needs rotary positions"),
        ("rotary=100 scaling=yarn factor=2", "needs a context"),
        ("rotary=100 factor=2", "factor has no effect"),
        ("rotary=100 scaling=llama3 factor=2 context=9 slow=5", "fast must be more than slow"),
        ("memory=@in window=2", "not to a memory"),
    ],
)
def test_options_of_attention_that_cannot_hold_are_refused(options, cause):
    (error,) = layerline.check_text(f"MHA 8 4 {options}", input="8,T,B,1").errors
    assert cause in error.message


def test_casting_a_model_leaves_its_rotary_frequencies_alone():
    model, rows = built("MHA 8 1 causal=1 rotary=10000"), torch.randn(1, 600, 8)
    rounded = {name: weight.bfloat16().float() for name, weight in model.state_dict().items()}
    expected = layerline.build(model.architecture, weights=rounded).eval().encode(rows)[0]
    assert torch.equal(model.bfloat16().float().encode(rows)[0], expected)


def test_a_folder_that_took_rms_from_contrib_needs_it_no_more(tmp_path):
    needed = json.loads((DATA / "format_1" / "model" / "model.json").read_text())["plugins"]
    assert any("RMS" in plugin["provides"].get("layers", ()) for plugin in needed if plugin["name"] == "contrib")
    built("contrib:RMS 8").save(tmp_path / "model")
    assert [plugin["name"] for plugin in json.loads((tmp_path / "model" / "model.json").read_text())["plugins"]] == [
        "standard"
    ]


@pytest.mark.parametrize("backend", STEPPING_BACKENDS)
@pytest.mark.parametrize(("precision", "least", "most"), [("fp32", 0, 1e-5), ("int8", 1e-4, 0.1)])
def test_a_precision_holds_for_weights_of_16_bits(backend, precision, least, most):
    model, ids = stored_in(torch.bfloat16), torch.randint(100, (9,))
    expected = model.encode(ids[None])[0][0].detach()
    whole = torch.from_numpy(layerline.compile(model, backend, precision).rows(ids))
    for y in whole, layerline.stream(model, backend=backend, precision=precision).push(ids):
        assert y.dtype == torch.float32 and least <= (y - expected).abs().max() / expected.abs().max() <= most
    assert {weight.dtype for weight in model.parameters()} == {torch.bfloat16}


def test_an_edit_keeps_the_stored_type_and_a_cast_model_computes_in_its_own():
    model = stored_in(torch.float16)
    with pytest.warns(layerline.RebuildNote):
        edited = layerline.rebuild(model, layerline.parse(f"{LLAMA}\n@new L 100 3"))
    assert {weight.dtype for weight in edited.parameters()} - {edited["new"].weight.dtype} == {torch.float16}
    assert model.bfloat16().encode(torch.tensor([[1, 2]]))[0].dtype == torch.bfloat16


def test_eight_billion_parameters_are_within_the_limit():
    text = "E 4096 128256\n.for i 32\nMHA 4096 32 kv_heads=8\nL 4096 21504\nL 21504 4096\n.end\nL 4096 128256"
    report = layerline.check(layerline.parse(text))
    assert report.params > 8e9 and report.diagnostics == ()
    with torch.device("meta"):
        assert sum(weight.numel() for weight in layerline.build(report.architecture).parameters()) == report.params


def test_fresh_weights_that_exceed_the_memory_are_refused(monkeypatch):
    monkeypatch.setattr("os.sysconf", lambda name: 1000)
    with pytest.raises(layerline.ArchitectureError, match="this machine has"):
        built("L 8 100000")
