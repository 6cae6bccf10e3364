"""Training runs, and the other releases of Flashlight, in files that these tests write."""

import json
import re
import warnings

import pytest
import torch

import layerline
from checkpoint_writer import (
    convolution,
    criterion,
    ctc,
    linear,
    pack,
    plain,
    run_record,
    save,
    sequential,
    string,
    values,
)
from support import DATA


def acoustic_model(nfeat=8, hidden=8, nlabel=5):
    front = plain("View", "4q", -1, 1, nfeat, 0), convolution(nfeat, hidden, 3, px=-1)
    return sequential(*front, plain("Reorder", "4i", 2, 0, 3, 1), linear(hidden, nlabel))


def run(tmp_path, network, loss=None, **flags):
    return save(tmp_path / "run.bin", network, loss or ctc(), record=run_record(**flags))


@pytest.mark.parametrize("namespace", ["w2l", "fl::app::asr", "fl::pkg::speech"])
def test_criteria_of_every_namespace(tmp_path, namespace):
    flags = {"features_type": "mfsc", "filterbanks": 8}
    model = layerline.load(run(tmp_path, acoustic_model(), ctc(namespace), **flags))
    assert model.settings["criterion"] == {"name": "ctc", "scale": "sqrt_target"}

    transitions = values(5, 5)
    asg = criterion(f"{namespace}::AutoSegmentationCriterion", pack("qi", 5, 0), parameters=(transitions,))
    model = layerline.load(run(tmp_path, acoustic_model(), asg, **flags))
    assert model.settings["criterion"] == {"name": "asg", "scale": "none"}
    assert torch.equal(model.extras["transitions"], torch.from_numpy(transitions))


@pytest.mark.parametrize(
    ("flags", "nfeat"),
    [
        ({"features_type": "mfsc", "filterbanks": 8, "devwin": 2}, 24),
        ({"features_type": "mfcc", "mfcccoeffs": 13, "devwin": 0}, 13),
        ({"features_type": "pow", "samplerate": 16000, "framesizems": 25}, 257),
        ({"mfsc": "true", "mfcc": "false", "filterbanks": 40, "devwin": 0}, 40),
    ],
)
def test_variables_follow_from_the_flags(tmp_path, flags, nfeat):
    architecture = layerline.load(run(tmp_path, acoustic_model(nfeat), **flags)).architecture
    assert dict(architecture.variables) == {"NFEAT": nfeat, "NLABEL": 5}
    assert architecture.text == "V -1 1 NFEAT 0\nC NFEAT 8 3 1 -1\nRO 2 0 3 1\nL 8 NLABEL\n"


def test_sizes_that_only_happen_to_be_equal_stay_numbers(tmp_path):
    model = layerline.load(run(tmp_path, acoustic_model(8, 8, 8), features_type="mfsc", filterbanks=8))
    assert model.architecture.text == "V -1 1 NFEAT 0\nC NFEAT 8 3 1 -1\nRO 2 0 3 1\nL 8 NLABEL\n"


@pytest.mark.parametrize("filterbanks", [4, 7, 16, "many"])
def test_flags_that_do_not_fit_the_network_are_not_believed(tmp_path, filterbanks):
    with pytest.warns(layerline.ImportNote, match="shapes were not checked"):
        model = layerline.load(run(tmp_path, acoustic_model(), features_type="mfsc", filterbanks=filterbanks))
    assert not model.architecture.variables
    assert model.encode(torch.zeros(1, 6, 8))[0].shape == (1, 6, 5)


def test_the_host_and_the_user_are_not_kept(tmp_path):
    flags = {"features_type": "mfsc", "filterbanks": 8, "logadd": "true", "log_dir": "/home/jdoe", "rundir": "/jdoe"}
    settings = layerline.load(run(tmp_path, acoustic_model(), **flags)).settings
    assert settings["flags"] == {"features_type": "mfsc", "filterbanks": "8", "logadd": "true"}
    assert "jdoe" not in json.dumps(settings) and "gpu-17" not in json.dumps(settings)


def test_an_unknown_criterion_is_left_out_with_a_note(tmp_path):
    decoder = criterion("lab::Transducer", b"\xff" * 99)
    path = run(tmp_path, acoustic_model(), decoder, criterion="seq2seq", mfsc="true", filterbanks=8)
    with pytest.warns(layerline.ImportNote, match="left out, since the class lab::Transducer is not supported"):
        model = layerline.load(path)
    assert model.settings["criterion"]["name"] == "seq2seq"
    assert model.architecture.nlabel is None


def test_what_follows_a_language_model_is_left_out_with_a_note(tmp_path):
    path = save(tmp_path / "lm.bin", sequential(linear(3, 3)), plain("AdaptiveSoftMaxLoss"), version="0.1")
    with pytest.warns(layerline.ImportNote, match="after the network"):
        layerline.load(path)


@pytest.mark.parametrize(
    ("timestamp", "chosen", "dialect", "note"),
    [
        ("2021-07-22, 23:59:59", None, "rasr", "saved on 2021-07-22.* the dialect rasr"),
        ("2021-07-23, 00:00:00", None, "flashlight", "saved on 2021-07-23.* current form"),
        ("", None, "flashlight", "no date.* pass --dialect rasr"),
        ("2021-01-01, 00:00:00", "flashlight", "flashlight", None),
        ("2022-01-01, 00:00:00", "rasr", "rasr", None),
    ],
)
def test_the_date_decides_the_form_of_a_conformer(tmp_path, timestamp, chosen, dialect, note):
    decoder = pack("I", 0x80000063) + string("lab::Transducer")
    path = save(tmp_path / "run.bin", record=run_record(timestamp))
    path.write_bytes(path.read_bytes() + (DATA / "cases" / "rasr_cfr.bin").read_bytes() + decoder)
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        assert layerline.load(path, chosen).architecture.dialect == dialect
    about_conformers = [str(own.message) for own in notes if "Conformers" in str(own.message)]
    assert len(about_conformers) == bool(note)
    assert all(re.search(note, text) for text in about_conformers)
