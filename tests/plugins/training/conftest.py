import json

import numpy as np
import pytest
import safetensors.torch
import soundfile

from support import core_here

PITCHES = {"a": 400, "b": 1200, "c": 2600}
WORDS = ["ab", "ba", "cab", "bc", "ca", "abc"]
NETWORK = """# A comment, so that lines and layers differ.
V -1 1 NFEAT 0
C NFEAT 16 5 2 -1
R
DO DROP
C 16 16 3 1 -1
R
RO 2 0 3 1
L 16 NLABEL
"""
FLAGS = """--arch=network.arch
--set=DROP=0.1
--train=train.lst
--valid=dev:dev.lst
--tokens=tokens.txt
--rundir=run
--samplerate=8000
--filterbanks=12
--criterion=ctc
--batchsize=4
--netoptim=adam
--lr=0.02
--iter=6
--noplot
"""


class Workspace:
    """A working folder with a language of tones: each letter is a pitch."""

    def __init__(self, path):
        self.path = path
        rng = np.random.default_rng(0)
        for name, count in (("train", 22), ("dev", 5)):
            lines = []
            for index in range(count):
                word = WORDS[index % len(WORDS)]
                tones = [np.sin(np.arange(rng.integers(700, 1100)) * 2 * np.pi * PITCHES[c] / 8000) for c in word]
                samples = 0.3 * np.concatenate([np.zeros(400), *tones, np.zeros(600)])
                soundfile.write(path / f"{name}{index}.wav", samples + rng.normal(0, 0.003, len(samples)), 8000)
                lines.append(f"{name}{index} {name}{index}.wav {len(samples) / 8:.1f} {word}\n")
            self.write(f"{name}.lst", "".join(lines))
        self.write("tokens.txt", "|\na\nb\nc\n")
        self.write("network.arch", NETWORK)
        self.write("train.cfg", FLAGS)

    def write(self, name, text):
        (self.path / name).write_bytes(text.encode())

    def read(self, name):
        return (self.path / name).read_text()

    def append(self, name, text):
        self.write(name, self.read(name) + text)

    def train(self, *arguments, status=0):
        return core_here("train", "--flagsfile=train.cfg", *arguments, status=status)

    def refusal(self, *arguments, status=1):
        stderr = self.train(*arguments, status=status).stderr
        assert not (self.path / "run").exists()
        return stderr

    def weights(self, folder="run/last"):
        return safetensors.torch.load((self.path / folder / "weights.safetensors").read_bytes())

    def metrics(self, run="run"):
        return [json.loads(line) for line in self.read(f"{run}/metrics.jsonl").splitlines()]

    def distance(self, one, other):
        one, other = self.weights(one), self.weights(other)
        assert one.keys() == other.keys()
        return float(np.max([(one[name] - other[name]).abs().max() for name in one]))


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Workspace(tmp_path)
