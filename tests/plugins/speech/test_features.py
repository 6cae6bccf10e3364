from types import SimpleNamespace

import attrs
import numpy as np
import pytest
import torch

import layerline
from layerline_plugins.readers.sound.audio import read_audio
from layerline_plugins.speech import Features, FeatureSettings, Transcriber
from layerline_plugins.speech.settings import speech_settings
from support import DATA, assert_matches

FLAGS = {
    "mfsc80": {},
    "mfsc40_left20": {"filterbanks": "40", "localnrmlleftctx": "20"},
    "mfsc40_left10_right5": {"mfsc": "true", "localnrmlleftctx": "10", "localnrmlrightctx": "5"},
    "mfsc40_devwin2": {"features_type": "mfsc", "filterbanks": "40", "devwin": "2"},
    "mfcc40_devwin2": {"mfcc": "true", "mfsc": "false", "devwin": "2"},
    "pow": {"features_type": "pow", "devwin": "2"},
    "raw": {"mfsc": "false", "mfcc": "false", "pow": "false"},
}
CHIRP = read_audio(DATA / "features" / "chirp.wav")


def features(**flags):
    return Features(speech_settings(SimpleNamespace(settings={"flags": flags})).features)


@pytest.mark.parametrize("name", FLAGS)
def test_features_are_flashlights(name):
    expected = np.load(DATA / "features" / "chirp.npz")[name].T
    module = features(**FLAGS[name])
    assert_matches(module.features_of(CHIRP), expected)
    assert (module.frames(len(CHIRP)), module.nfeat) == expected.shape


@pytest.mark.parametrize("name", ["mfsc40_left10_right5", "mfcc40_devwin2"])
@pytest.mark.slow
def test_features_export_with_a_free_length(name):
    module = features(**FLAGS[name])
    free = torch.export.Dim.DYNAMIC
    exported = torch.export.export(module, (torch.rand(2, 4000),), dynamic_shapes=({0: free, 1: free},)).module()
    assert_matches(exported(torch.tensor(CHIRP).expand(3, -1))[2], module.features_of(CHIRP))


@pytest.mark.parametrize("block", [37, 160, 5000])
@pytest.mark.parametrize(
    "flags",
    [
        {"localnrmlleftctx": "20"},
        {"localnrmlleftctx": "4", "localnrmlrightctx": "7", "devwin": "2", "features_type": "mfcc"},
        {"localnrmlrightctx": "3", "framesizems": "5", "framestridems": "20"},
        {"localnrmlleftctx": "500", "features_type": "raw"},
    ],
)
def test_blocks_give_the_features_of_the_whole(flags, block):
    module = features(**flags)
    stream = module.stream()
    parts = [stream.push(CHIRP[start : start + block]) for start in range(0, len(CHIRP), block)]
    assert_matches(torch.cat([*parts, stream.push([], last=True)]), module.features_of(CHIRP))


@pytest.mark.parametrize("flags", [{}, {"localnrmlleftctx": "5"}, {"melfloor": "3", "localnrmlleftctx": "5"}])
def test_silence_divides_by_nothing(flags):
    assert features(**flags).features_of(np.zeros(4000)).abs().max() < 1e-5


def test_quiet_frames_after_a_loud_minute_keep_their_precision():
    noise = np.random.default_rng(0).uniform(-1, 1, 16000 * 61).astype(np.float32)
    noise[-16000:] *= 1e-3
    module = features(features_type="pow", localnrmlleftctx="20")
    assert_matches(module.features_of(noise)[-50:], module.features_of(noise[-16000:])[-50:])


def test_audio_shorter_than_a_frame_has_no_frames():
    assert features().features_of(np.zeros(399)).shape == (0, 80)


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("features_type", "plp"),
        ("filterbanks", "many"),
        ("filterbanks", "1e12"),
        ("filterbanks", ["40"]),
        ("samplerate", "0"),
        ("framesizems", "50000"),
        ("framestridems", "0"),
        ("melfloor", "nan"),
        ("lowfreqfilterbank", "9000"),
        ("localnrmlleftctx", "-3"),
        ("mfsc", "perhaps"),
        ("channels", "2"),
    ],
)
def test_a_bad_flag_is_named(flag, value, tones):
    model = tones.model()
    model.settings["flags"] = {flag: value}
    with pytest.raises(layerline.Error, match=f"--{flag}="):
        Transcriber(model)


def test_features_may_be_left_unnormalised_and_then_stream():
    settings = features(filterbanks="20", devwin="1").settings
    plain = Features(attrs.evolve(settings, normalise=False))
    whole, stream = plain.features_of(CHIRP), plain.stream()
    assert_matches((whole - whole.mean()) / whole.std(correction=0), Features(settings).features_of(CHIRP))
    assert whole[:, :20].mean() > 5 and Features(settings).stream() is None
    assert_matches(torch.cat([stream.push(CHIRP[:999]), stream.push(CHIRP[999:], last=True)]), whole)


def test_settings_without_filters_are_refused():
    with pytest.raises(layerline.Error, match="mfsc needs its sizes"):
        Features(FeatureSettings(kind="mfsc", rate=8000))
