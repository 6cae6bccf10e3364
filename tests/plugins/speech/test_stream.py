import io
import select
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from layerline_plugins.speech import Transcriber
from support import core_here


@pytest.mark.parametrize("block", [61, 800, 100_000])
@pytest.mark.parametrize("criterion", ["ctc", "asg"])
def test_a_stream_gives_the_offline_words_and_times(criterion, block, tones):
    transcriber = Transcriber(tones.model(criterion, localnrmlleftctx=50, localnrmlrightctx=5))
    samples = tones.say("abc __ ba cé")
    (offline,) = transcriber.transcribe((samples, 8000))
    assert offline.text == "abc ba cé"
    assert tuple(transcriber.stream(np.split(samples, range(block, len(samples), block)))) == offline.words


def test_the_command_prints_what_it_prints_offline(tones, tone_folder, tmp_path):
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 8000)
    inputs = tones.write(tmp_path / "x.wav", "abc ba"), tmp_path / "gone.wav", tmp_path / "empty.wav"
    for options in ([], ["--timestamps"]):
        offline = core_here("transcribe", tone_folder, *inputs, *options, status=1)
        live = core_here("transcribe", tone_folder, *inputs, *options, "--stream", status=1)
        assert "abc" in offline.stdout
        assert (live.stdout, live.stderr) == (offline.stdout, offline.stderr)


@pytest.mark.slow
def test_words_come_while_standard_input_is_still_open(tones, tone_folder):
    wav = io.BytesIO()
    soundfile.write(wav, tones.say("abc __________ ba", 16000), 16000, format="WAV")
    # A recorder that writes to a pipe cannot know the length, and claims the largest.
    sound = bytearray(wav.getvalue())
    sound[4:8] = sound[40:44] = b"\xff\xff\xff\xff"
    command = [sys.executable, "-m", "layerline", "transcribe", tone_folder, "-", "--stream"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(sound[:40_000])
        assert select.select([process.stdout], [], [], 120)[0]
        assert process.stdout.read(100) == b"stdin\tabc"
        assert process.communicate(bytes(sound[40_000:]))[0] == b" ba\n"
    assert process.returncode == 0


def test_a_model_that_cannot_stream_is_refused_with_the_setting_or_the_line(tones, tmp_path):
    tones.model().save(tmp_path / "whole")
    uncut = "-", "--stream", "--segmenter=none"
    assert "--localnrmlleftctx" in core_here("transcribe", tmp_path / "whole", *uncut, status=1).stderr
    tones.model(arch="V -1 1 NFEAT 0\nC NFEAT NLABEL 3 2 1\nLN 0 2\nRO 2 0 3 1\n", localnrmlleftctx=9).save(
        tmp_path / "ln"
    )
    stderr = core_here("transcribe", tmp_path / "ln", *uncut, status=1).stderr
    assert "line 3" in stderr or "network.arch:3" in stderr
    assert "--localnrmlleftctx" not in stderr


def test_a_network_with_a_longest_input_streams_words(tones):
    arch = "V -1 1 NFEAT 0\nC NFEAT NLABEL 3 2 1\nRO 2 0 3 1\nPOSEMB NLABEL 500\n"
    transcriber = Transcriber(tones.model(arch=arch, localnrmlleftctx=100))
    (offline,) = transcriber.transcribe((samples := tones.say("ab ca"), 8000))
    assert offline.words and tuple(transcriber.stream([samples])) == offline.words
