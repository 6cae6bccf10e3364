"""An installed package adds a front end, a decoder and a join, and the real commands use them."""

import json

import numpy as np
import pytest
import soundfile

from support import Environment, write_plugin

PLUGIN = """
import attrs
from layerline import Block, Entry, Join, Layer, Reach, hookimpl

@attrs.frozen
class Larger(Join):
    symbol = "M"

    def reach(self, a, b):
        return Reach.frame()

    def combine(self, a, b):
        return a.maximum(b)

@attrs.frozen
class Maxout(Block):
    "The larger of the input and a layer's output."

    token = "MAXOUT"
    examples = ("MAXOUT C 8 8 3 1 1",)
    branch: Layer

    def wire(self, x):
        return x.join(Larger(), x.through(self.branch))

@hookimpl
def layerline_layers():
    return [Maxout]

@hookimpl
def layerline_front_ends():
    return [Entry("pitches", "layerline_lab.speech:Pitches")]

@hookimpl
def layerline_decoders():
    return [Entry("shout", "layerline_lab.speech:Shout")]
"""
SPEECH = """
import attrs
import torch
from layerline_plugins.speech import Decoder, FrontEnd

class Pitches(FrontEnd):
    nfeat = 3
    framewise = True

    def __init__(self, settings):
        super().__init__(settings)
        angles = torch.tensor([400, 1200, 2600])[:, None] * torch.arange(self.window) * 2 * torch.pi / self.rate
        self.register_buffer("waves", torch.cat([angles.sin(), angles.cos()])[:, None] / 20)

    def forward(self, samples):
        parts = torch.nn.functional.conv1d(samples[:, None], self.waves, stride=self.hop).transpose(1, 2) ** 2
        return parts[..., :3] + parts[..., 3:]

class Shout(Decoder):
    def decode(self, emissions):
        words = self.words_in(emissions.argmax(1).tolist())
        return [attrs.evolve(word, text=word.text.upper()) for word in words]
"""
NETWORK = "V -1 1 NFEAT 0\nC NFEAT 16 5 2 2\nMAXOUT C 16 16 7 1 3\nRO 2 0 3 1\nL 16 NLABEL\n"


@pytest.mark.slow
def test_a_front_end_a_decoder_and_a_join(work):
    environment = Environment(work.path / "venv")
    environment.install(write_plugin(work.path, "lab", __init__=PLUGIN, speech=SPEECH))
    work.write("network.arch", NETWORK)

    report = json.loads(environment.core("check", "network.arch", "--nfeat=3", "--nlabel=5", "--json").stdout)
    assert (report["receptive_field"], report["lookahead"], report["streamable"]) == (17, 7, True)
    assert "0 failed, 0 skipped" in environment.core("check-plugin", "lab", "--backend=numpy").stdout

    environment.core("train", "--flagsfile=train.cfg", "--features_type=pitches", "--iter=200", "--lrcosine")
    assert json.loads(work.read("run/last/model.json"))["variables"]["NFEAT"] == 3
    for options, text in (([], "cab"), (["--decoder=shout"], "CAB"), (["--decoder=shout", "--stream"], "CAB")):
        assert environment.core("transcribe", "run/last", "dev2.wav", *options).stdout == f"dev2\t{text}\n"
    refusal = environment.core("test", "run/last", "dev.lst", "--decoder=xyz", status=1).stderr
    assert "there are beam, greedy, shout and whisper" in refusal

    onnxruntime = pytest.importorskip("onnxruntime", reason="needs the extra onnx")
    environment.core("export", "run/last", "-o", "lab.onnx", "--features")
    session = onnxruntime.InferenceSession("lab.onnx")
    facts = session.get_modelmeta().custom_metadata_map
    assert json.loads(facts["features"])["kind"] == "pitches"
    path = session.run(None, {"samples": soundfile.read("dev2.wav", dtype=np.float32)[0][None]})[0].argmax(-1).ravel()
    assert "".join(dict.fromkeys(json.loads(facts["tokens"])[index] for index in path)).replace("#", "") == "cab|"
