"""The files that wav2letter 0.2, Flashlight 0.4 and the streaming runtime wrote."""

import gzip
import shutil

import numpy as np
import pytest
import soundfile
import torch

import layerline
from layerline_plugins import speech
from support import DATA, assert_matches, core_here, index

GENERATIONS = DATA / "generations"
CASES = {f"{own}/{name}": entry for own in ("0.2", "0.4") for name, entry in index(GENERATIONS / own).items()}


def features_of(model, path):
    settings = speech.speech_settings(model).features
    return speech.front_ends[settings.kind](settings).features_of(soundfile.read(path, dtype="float32")[0])


@pytest.mark.filterwarnings("error::layerline.ImportNote")
@pytest.mark.parametrize("name", CASES)
def test_case(name, tmp_path):
    entry, expected, folder = CASES[name], np.load(GENERATIONS / f"{name}.npz"), (GENERATIONS / name).parent
    model, x = layerline.load(GENERATIONS / f"{name}.bin"), torch.from_numpy(expected["x"])
    assert sum(own.numel() for own in model.parameters()) == entry["params"]
    assert_matches(model(x.long() if entry["nfeat"] == 1 else x), expected["y"])
    options = {key: entry[key] for key in ("nfeat", "nlabel", "input")}
    assert list(layerline.check(GENERATIONS / f"{name}.arch", **options).output) == entry["shapes"][-1]
    if "features" in expected:
        features = features_of(model, folder / "sound.wav")
        assert_matches(features.T, expected["features"][0, 0])
        assert_matches(model.encode(features[None])[0], expected["emissions"][0])
        core_here("import", GENERATIONS / f"{name}.bin", "--tokens", folder / entry["tokens"], "-o", tmp_path / "model")
        (found,) = speech.transcribe(tmp_path / "model", folder / "sound.wav")
        assert found.error is None and found.text == entry.get("transcript", found.text)
    if "transitions" in expected:
        assert_matches(model.extras["transitions"], expected["transitions"].squeeze())


@pytest.fixture
def runtime(tmp_path):
    folder = shutil.copytree(GENERATIONS / "0.2" / "runtime", tmp_path / "runtime")
    (folder / "acoustic_model.bin").write_bytes(gzip.decompress((folder / "acoustic_model.bin.gz").read_bytes()))
    return folder


@pytest.mark.parametrize("name", ["acoustic_model.bin", ""])
def test_the_streaming_runtime(runtime, name):
    model, expected, sound = (
        layerline.load(runtime / name),
        np.load(runtime / "runtime.npz"),
        GENERATIONS / "0.2/sound.wav",
    )
    features = features_of(model, sound)
    assert_matches(features, expected["features"])
    assert_matches(model.encode(features[None])[0][0], expected["emissions"])
    spoken = core_here("transcribe", runtime / name, sound, "--stream").stdout
    assert spoken == core_here("transcribe", runtime / name, sound).stdout and len(spoken.split()) > 3


def test_the_runtimes_other_files_and_damaged_ones(runtime):
    with pytest.raises(layerline.Error, match="give acoustic_model"):
        layerline.load(runtime / "feature_extractor.bin")
    whole = (runtime / "acoustic_model.bin").read_bytes()
    for size in range(64, len(whole), len(whole) // 40):
        (runtime / "acoustic_model.bin").write_bytes(whole[:size])
        with pytest.raises(layerline.Error, match="cut short"):
            layerline.load(runtime)
    (runtime / "acoustic_model.bin").write_bytes(whole)
    (runtime / "transitions.bin").write_bytes((17 * 17).to_bytes(8, "little") + np.eye(17, dtype="<f4").tobytes())
    assert torch.equal(layerline.load(runtime).extras["transitions"], torch.eye(17))


def test_a_cut_file_of_0_4_is_called_cut(tmp_path):
    (tmp_path / "cut.bin").write_bytes((GENERATIONS / "0.4" / "tds_ctc.bin").read_bytes()[:30000])
    with pytest.raises(layerline.Error, match="cut short"):
        layerline.load(tmp_path / "cut.bin")


def test_tokens_that_end_with_the_bare_replabels_of_0_2(tmp_path):
    folder = GENERATIONS / "0.2"
    (tmp_path / "tokens.txt").write_text((folder / "letters.txt").read_text() + "\n1\n2\n")
    (found,) = speech.transcribe(folder / "conv_glu_asg.bin", folder / "sound.wav", tokens=tmp_path / "tokens.txt")
    assert found.text == CASES["0.2/conv_glu_asg"]["transcript"]
    core_here("import", folder / "conv_glu_asg.bin", "--tokens", tmp_path / "tokens.txt", "-o", tmp_path / "model")


@pytest.mark.parametrize(("name", "floor"), [("0.2/tds_ctc", 500), ("0.4/tds_ctc", 1)])
def test_melfloor_counts_only_before_0_3(name, floor):
    model = layerline.load(GENERATIONS / f"{name}.bin")
    model.settings["flags"]["melfloor"] = "500"
    assert speech.speech_settings(model).features.floor == floor
