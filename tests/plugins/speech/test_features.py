import numpy as np
import pytest
import torch

import layerline
from layerline_plugins.readers.audio import read_audio
from layerline_plugins.speech.features import Features, FeatureStream
from layerline_plugins.speech.settings import FeatureSettings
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
    return Features(FeatureSettings.from_flags(flags))


@pytest.mark.parametrize("name", FLAGS)
def test_features_are_flashlights(name):
    expected = np.load(DATA / "features" / "chirp.npz")[name].T
    module = features(**FLAGS[name])
    assert_matches(module.of(CHIRP), expected)
    assert (module.settings.frames(len(CHIRP)), module.settings.nfeat) == expected.shape


@pytest.mark.parametrize("name", ["mfsc40_left10_right5", "mfcc40_devwin2"])
def test_features_export_with_a_free_length(name):
    module = features(**FLAGS[name])
    free = torch.export.Dim.DYNAMIC
    exported = torch.export.export(module, (torch.rand(2, 4000),), dynamic_shapes=({0: free, 1: free},)).module()
    assert_matches(exported(torch.tensor(CHIRP).expand(3, -1))[2], module.of(CHIRP))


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
    stream = FeatureStream(module)
    parts = [stream.push(CHIRP[start : start + block]) for start in range(0, len(CHIRP), block)]
    assert_matches(torch.cat([*parts, stream.push([], last=True)]), module.of(CHIRP))


@pytest.mark.parametrize("flags", [{}, {"localnrmlleftctx": "5"}, {"melfloor": "3", "localnrmlleftctx": "5"}])
def test_silence_divides_by_nothing(flags):
    assert features(**flags).of(np.zeros(4000)).abs().max() < 1e-5


def test_quiet_frames_after_a_loud_minute_keep_their_precision():
    noise = np.random.default_rng(0).uniform(-1, 1, 16000 * 61).astype(np.float32)
    noise[-16000:] *= 1e-3
    module = features(features_type="pow", localnrmlleftctx="20")
    assert_matches(module.of(noise)[-50:], module.of(noise[-16000:])[-50:])


def test_audio_shorter_than_a_frame_has_no_frames():
    assert features().of(np.zeros(399)).shape == (0, 80)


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
def test_a_bad_flag_is_named(flag, value):
    with pytest.raises(layerline.Error, match=f"--{flag}="):
        FeatureSettings.from_flags({flag: value})
