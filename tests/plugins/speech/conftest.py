"""A model that needs no training: each token is a tone, and the network reports which tone it hears."""

import numpy as np
import pytest
import soundfile
import torch

import layerline

RATE, FILTERS = 8000, 24
ARCH = "V -1 1 NFEAT 0\nC NFEAT NLABEL 3 2 1\nRO 2 0 3 1\n"


class Tones:
    tokens = ("|", "a", "b", "c", "é")
    step = 0.1
    """The seconds that a token takes: a tone, then a short pause."""

    def model(self, criterion="ctc", arch=ARCH, **flags):
        classes = len(self.tokens) + (criterion == "ctc")
        model = layerline.build(layerline.parse(arch, nfeat=FILTERS, nlabel=classes)).eval()
        weight, bias = list(model.parameters())[:2]
        with torch.no_grad():
            weight.zero_()
            bias.zero_()
            bias[-1 if criterion == "ctc" else 0] = 2 if criterion == "ctc" else 0.3
            for index in range(len(self.tokens)):
                taps = weight[index].view(FILTERS, -1)
                taps[:, 1] = -4 / FILTERS
                taps[self._filter(index), 1] += 4
        flags = {"samplerate": RATE, "filterbanks": FILTERS, "melfloor": 3000} | flags
        model.settings = {"flags": {name: str(v) for name, v in flags.items()}, "criterion": {"name": criterion}}
        model.tokens = list(self.tokens)
        model.extras = {"transitions": 3 * torch.eye(classes)} if criterion == "asg" else {}
        return model

    def say(self, text, rate=RATE):
        """Each word ends with the separator's tone. An underscore is silence."""
        times = np.arange(round(self.step * rate)) / rate
        envelope = 0.3 * np.sin(np.pi * np.minimum(times / 0.07, 1)) ** 2
        top = 2595 * np.log10(1 + RATE / 2 / 700)
        sounds = {"_": 0 * times}
        for index, token in enumerate(self.tokens):
            hertz = 700 * (10 ** (top * (self._filter(index) + 1) / (FILTERS + 1) / 2595) - 1)
            sounds[token] = envelope * np.sin(2 * np.pi * hertz * times)
        spelled = "".join(word if word.endswith("_") else f"{word}|" for word in text.split())
        return np.concatenate([sounds[token] for token in spelled]).astype(np.float32)

    def write(self, path, text):
        soundfile.write(path, self.say(text), RATE)
        return path

    def _filter(self, index):
        return 6 + 3 * index


@pytest.fixture(scope="session")
def tones():
    return Tones()


@pytest.fixture(scope="session")
def tone_folder(tones, tmp_path_factory):
    """A model folder that can stream."""
    folder = tmp_path_factory.mktemp("tones") / "model"
    tones.model(localnrmlleftctx=100).save(folder)
    return folder


@pytest.fixture
def listed(tones, tmp_path):
    """A list of three recordings, with one wrong word in its transcripts."""
    for name, text in {"one": "abc", "two": "ba cé", "three": "a b c"}.items():
        tones.write(tmp_path / f"{name}.wav", text)
    (tmp_path / "test.lst").write_text("1 one.wav 400 abc\n2 two.wav 600 ba cé\n3 three.wav 600 a b b\n", "utf-8")
    return tmp_path / "test.lst"
