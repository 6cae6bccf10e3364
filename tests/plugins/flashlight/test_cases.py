"""Checkpoints that Flashlight itself wrote."""

import numpy as np
import pytest
import torch

import layerline
from support import CASES, DATA, SHARED, assert_matches, needs_shared, options_of

pytestmark = pytest.mark.filterwarnings("ignore::layerline.ImportNote", "ignore::layerline.ArchitectureWarning")


def imported(name):
    # Nothing in a bare network tells the older Conformer from the newer.
    return layerline.load(DATA / "cases" / f"{name}.bin", "rasr" if CASES[name]["dialect"] == "rasr" else None)


def assert_as_flashlight(model, case):
    x = torch.from_numpy(case["x"]).requires_grad_("dx" in case)
    y = model(x)
    assert_matches(y, case["y"])
    if "dx" in case:
        y.backward(torch.from_numpy(case["dy"]))
        assert_matches(x.grad, case["dx"])


@pytest.mark.parametrize("name", CASES)
def test_case_matches_from_its_checkpoint_and_from_its_folder(name, tmp_path):
    case, model = np.load(DATA / "cases" / f"{name}.npz"), imported(name)
    assert not model.training
    assert_as_flashlight(model, case)
    model.save(tmp_path / "model")
    assert_as_flashlight(layerline.load(tmp_path / "model"), case)


@pytest.mark.parametrize("name", CASES)
def test_imported_architecture_has_the_shapes_and_parameters_of_the_case(name):
    entry, model = CASES[name], imported(name)
    report = layerline.check(model.architecture, input=entry["input"])
    own = layerline.check(DATA / "cases" / f"{name}.arch", **options_of(entry))
    assert [list(step.shape) for step in report.layers] == [list(step.shape) for step in own.layers] == entry["shapes"]
    assert report.params == own.params == entry["params"] == sum(p.numel() for p in model.parameters())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ac_quarter", None),
        ("adaptivee", "ADAPTIVEE 32 4,10,20\n"),
        ("cpc_c_grouped", None),
        ("cpc_tr_pre_ln_causal", None),
        ("saug_eval", "SAUG 80 3 2 4 1 2\n"),
        ("tds_2019", None),
        ("tds_streaming", None),
        ("res_repeated", "RES 2 1 3\n  L 12 12\n  T\n  SKIP 0 3 0.8\n"),
    ],
)
def test_text_is_what_a_person_would_write(name, text):
    assert imported(name).architecture.text == (text or (DATA / "cases" / f"{name}.arch").read_text())


def test_cpc_is_recognised_by_its_class_and_cannot_be_forced():
    assert imported("cpc_tr").architecture.dialect == "cpc"
    with pytest.raises(layerline.Error, match="needs the dialect cpc, not flashlight"):
        layerline.load(DATA / "cases" / "cpc_tr.bin", "flashlight")
    with pytest.raises(layerline.Error, match="Flashlight's own, which the dialect cpc replaces"):
        layerline.load(DATA / "cases" / "tr.bin", "cpc")


@needs_shared
@pytest.mark.parametrize("name", ["conformer_ctc", "glu_asg", "tds_ctc"])
def test_training_run(name):
    model = layerline.load(SHARED / "trained" / name / "001_model_last.bin")
    own = layerline.check(SHARED / "trained" / name / "network.arch", nfeat=24, nlabel=17)
    assert dict(model.architecture.variables) == {"NFEAT": 24, "NLABEL": 17}
    assert [str(step.shape) for step in model.report.layers] == [str(step.shape) for step in own.layers]
    assert model.report.params == own.params
    assert model.settings["criterion"] == {"name": name[-3:], "scale": "sqrt_target"}
    assert model.settings["flags"]["samplerate"] == "8000"
    assert {key: tuple(value.shape) for key, value in model.extras.items()} == (
        {"transitions": (17, 17)} if name == "glu_asg" else {}
    )
    assert layerline.check(model.architecture, nlabel=40).output[0] == 40
