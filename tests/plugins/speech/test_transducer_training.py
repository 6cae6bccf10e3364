"""A transducer from nothing."""

import itertools

import numpy as np
import pytest

from layerline_plugins.speech import Beam, Transcriber
from support import core_here

ENCODER = "V -1 1 NFEAT 0\nPD 0 6 0\nC NFEAT 48 7 4\nR\nRO 2 0 3 1\n"


@pytest.mark.slow
@pytest.mark.parametrize("criterion", ["rnnt", "tdt"])
def test_it_learns_resumes_and_streams(tones, tmp_path, monkeypatch, criterion):
    monkeypatch.chdir(tmp_path)
    words = ["".join(letters) for length in (1, 2) for letters in itertools.product("abc", repeat=length)]
    texts = [" ".join(np.random.default_rng(n).choice(words, 1 + n % 3)) for n in range(96)]
    rows = (f"{tones.write(f'{n}.wav', text)},{text}\n" for n, text in enumerate(texts))
    (tmp_path / "all.csv").write_text("path,text\n" + "".join(rows))
    (tmp_path / "net.arch").write_text(ENCODER)
    features = "--samplerate=8000", "--filterbanks=24", "--melfloor=3000", "--localnrmlleftctx=100", "--lr=0.003"
    command = "train", "--arch=net.arch", "--train=all.csv", f"--criterion={criterion}", *features, "--rundir=run"
    core_here(*command, "--epochs=2")
    core_here(*command, "--epochs=25", "--resume")
    text, greedy = "ca b ab", Transcriber("run/last", backend="torch")
    samples = tones.say(text)
    (offline,), (searched,) = (
        each.transcribe((samples, 8000)) for each in (greedy, Transcriber("run/last", beam=Beam(beamsize=4)))
    )
    assert offline.text == searched.text == text
    blocks = iter(np.split(samples, range(400, len(samples), 400)))
    stream = greedy.stream(blocks)
    first, waiting = next(stream), blocks.__length_hint__()
    assert waiting > 5 and (first, *stream) == offline.words
