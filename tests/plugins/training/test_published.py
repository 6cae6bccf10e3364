"""Fine-tuning models of transformers."""

import json

import numpy as np
import pytest
import torch

import hub_models
import layerline
from layerline_plugins.speech.settings import speech_settings
from support import core_here

RUN = ["train", "--init=source", "--rundir=run", "--noplot"]
SPEECH = [*RUN, "--train=train.lst", "--valid=dev.lst"]


def changed(name):
    before, after = (layerline.load(folder).state_dict()[f"layers.{name}"] for folder in ("source", "run/last"))
    return not torch.equal(before, after)


@pytest.mark.parametrize(("family", "first"), [("wav2vec2", "conv0.conv"), ("parakeet", "conv0")])
def test_the_model_brings_its_settings_and_suitable_defaults(work, family, first):
    getattr(hub_models, family)(work.path / "source")
    assert "ctc, adam at 0.0001" in core_here(*SPEECH, "--iter=2", "--freeze=block[0]").stderr
    core_here("train", "continue", "run", "--iter=4")
    assert [changed(f"{name}.weight") for name in (f"features.{first}", "block_0.att.key", "block_1.att.key")] == [
        False,
        False,
        True,
    ]
    before, after = (speech_settings(layerline.load(folder)) for folder in ("source", "run/last"))
    assert (before.features, before.targets) == (after.features, after.targets)
    tested = json.loads(core_here("test", "run/last", "dev.lst", "--json").stdout)
    assert tested["ter"] == pytest.approx(work.metrics()[-1]["valid"]["dev"]["ter"], abs=0.01)
    core_here(*SPEECH, "--init=run/last", "--rundir=thawed", "--iter=1", "--freeze=none")
    assert not torch.equal(
        *(work.weights(own)[f"layers.features.{first}.weight"] for own in ("run/last", "thawed/last"))
    )


@pytest.mark.parametrize("family", ["wav2vec2", "parakeet"])
def test_new_tokens_keep_the_weights_of_their_letters_and_of_the_blank(work, family):
    getattr(hub_models, family)(work.path / "source")
    core_here(*SPEECH, "--tokens=tokens.txt", "--iter=1", "--lr=0")
    old, new = layerline.load("source"), layerline.load("run/last")
    rows = [[token.lower() for token in old.tokens].index(token) for token in ("a", "b", "c", "<pad>")]
    assert new.tokens == list("|abc") and torch.equal(new["head"].weight[1:], old["head"].weight[rows])
    assert core_here("transcribe", "run/last", "dev0.wav").stdout.startswith("dev0\t")


@pytest.mark.slow
def test_an_encoder_gets_a_head_and_learns(work):
    hub_models.wav2vec2(work.path / "source", "Wav2Vec2ForPreTraining")
    assert "no head; fine-tune it" in core_here("transcribe", "source", "dev0.wav", status=1).stderr
    (work.path / "tokens.txt").unlink()
    stderr = core_here(
        *SPEECH, "--iter=500", "--reportiters=500", "--lr=0.01", "--freeze=none", "--samplerate=8000"
    ).stderr
    assert "no use is made of --samplerate" in stderr and layerline.load("run/last").tokens == list("|abc")
    assert json.loads(core_here("test", "run/last", "dev.lst", "--json").stdout)["ter"] < 25


def test_a_language_model_learns_text_through_its_tokenizer(work):
    hub_models.gpt2(work.path / "source")
    work.write("text.csv", "text\n" + "the lazy dog\n" * 8)
    core_here(*RUN, "--train=text.csv", "--columns=text:text", "--iter=60", "--reportiters=60", "--lr=0.03")
    assert json.loads(core_here("test", "run/last", "text.csv", "--json").stdout)["error"] == 0
    assert layerline.load("run/last").tokens == layerline.load("source").tokens


def test_a_resnet_learns_new_classes(work):
    hub_models.resnet(work.path / "source")
    for index in range(16):
        np.save(f"{index}.npy", np.random.default_rng(index).normal(index % 2, 0.3, (16, 224, 3)))
    work.write("images.csv", "image,kind\n" + "".join(f"{i}.npy,{('dark', 'light')[i % 2]}\n" for i in range(16)))
    core_here(
        *RUN, "--train=images.csv", "--columns=image:array,kind:text", "--iter=60", "--reportiters=60", "--lr=0.02"
    )
    assert json.loads(core_here("test", "run/last", "images.csv", "--json").stdout)["error"] == 0


@pytest.mark.parametrize(("epochs", "rates"), [(2, [1e-4, 1e-4]), (40, [2.5e-5, 1e-4])])
def test_the_schedule_fits_a_run_of_epochs(work, epochs, rates):
    hub_models.wav2vec2(work.path / "source")
    core_here(*RUN, "--train=train.lst", f"--epochs={epochs}", "--reportiters=3")
    found = [record["lr"] for record in work.metrics()]
    assert [found[0], max(found)] == pytest.approx(rates, rel=0.02)


def test_a_tuned_model_does_not_tell_where_its_source_lay(work):
    hub_models.wav2vec2(work.path / "source")
    core_here(*RUN, f"--init={work.path}/source", "--train=train.lst", "--iter=1")
    assert work.path.name not in work.read("run/last/model.json") + work.read("run/last/network.arch")
