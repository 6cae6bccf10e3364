"""Channels with different speech are transcribed apart, and all others as one."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from layerline_plugins.speech import transcribe
from support import core_here

RATE = 8000
LEFT, RIGHT = "cab abc __________________________ ba bac", "______________ éca aé ______________________"


def stereo(*channels):
    length = max(map(len, channels))
    return np.stack([np.pad(samples, (0, length - len(samples))) for samples in channels], 1).astype(np.float32)


def labelled(model, samples):
    return [(word.channel, word.text) for word in transcribe(model, (samples, RATE))[0].words]


@pytest.mark.parametrize("leak", [0, 0.01, 0.05])
def test_turns_are_merged_by_time_and_a_leak_is_not_heard_twice(tones, leak):
    call = stereo(tones.say(LEFT), tones.say(RIGHT))
    expected = [(0, "cab"), (0, "abc"), (1, "éca"), (1, "aé"), (0, "ba"), (0, "bac")]
    assert labelled(tones.model(melfloor=30), call + leak * call[:, ::-1]) == expected


def test_speech_at_once_stays_in_whole_turns_and_every_format_has_the_channel(tones, tone_folder, tmp_path):
    soundfile.write(path := tmp_path / "call.wav", stereo(tones.say("_ aba bab aba"), tones.say("céc écé")), RATE)
    assert core_here("transcribe", tone_folder, path).stdout == "call\t[channel 1] céc écé [channel 0] aba bab aba\n"
    (found,) = json.loads(core_here("transcribe", tone_folder, path, "--json").stdout)
    assert found["text"] == "céc écé aba bab aba" and [word["channel"] for word in found["words"]] == [1, 1, 0, 0, 0]
    ctm = core_here("transcribe", tone_folder, path, "--format=ctm").stdout.splitlines()
    assert [line.split()[1] for line in ctm] == ["1", "1", "1", "2", "2"]
    subtitles = core_here("transcribe", tone_folder, path, "--format=srt").stdout.splitlines()
    assert subtitles[2::4] == ["[channel 1] céc écé", "[channel 0] aba bab aba"]
    assert core_here("transcribe", tone_folder, path, "--timestamps").stdout.endswith("\taba\tchannel 0\n")
    assert core_here("transcribe", tone_folder, path, "--channel=1").stdout == "call\tcéc écé\n"


@pytest.mark.parametrize("kind", ["same", "panned", "delayed", "inverted", "silent", "hiss", "leak"])
def test_ordinary_stereo_is_one_text(tones, kind):
    left = tones.say(text := "cab abc éca ba " * 3)
    right = {
        "same": left,
        "panned": 0.3 * left,
        "delayed": np.roll(left, 3),
        "inverted": -left,
        "silent": 0 * left,
        "hiss": np.random.default_rng(0).normal(0, 0.2, len(left)),
        "leak": 0.02 * left,
    }[kind]
    assert labelled(tones.model(), stereo(left, right)) == [(None, word) for word in text.split()]


def test_channels_that_sound_unlike_and_say_the_same_are_one_text(tones):
    said = tones.say("cab abc éca ba " * 3)
    echoing = stereo(said, np.r_[np.zeros(900), 0.2 * said])
    assert labelled(tones.model(), echoing) == labelled(tones.model(), echoing.mean(axis=1)) != []


def test_each_voice_of_many_channels_is_found_however_late_it_enters(tones):
    early, late = tones.say("cab abc"), tones.say("_" * 900 + " éca aé")
    found = labelled(tones.model(), stereo(0 * early, early, late, early, 0 * early, -late))
    assert found == [(1, "cab"), (1, "abc"), (2, "éca"), (2, "aé")]


@pytest.mark.slow
def test_a_pipe_has_its_channels_told_apart_too(tones, tone_folder, tmp_path):
    soundfile.write(path := tmp_path / "call.wav", stereo(tones.say(LEFT), tones.say(RIGHT)), RATE)
    command = [sys.executable, "-m", "layerline", "transcribe", tone_folder, "-"]
    printed = subprocess.run(command, input=path.read_bytes(), capture_output=True, check=True).stdout.decode()
    assert printed == "stdin\t[channel 0] cab abc [channel 1] éca aé [channel 0] ba bac\n"


@pytest.mark.filterwarnings("ignore:.*there are no words")
@pytest.mark.parametrize("samples", [0, 2, 300, 80_001])
def test_stereo_of_any_length_is_taken(tones, samples):
    assert transcribe(tones.model(), (np.zeros((samples, 2), np.float32), RATE))[0].error is None
