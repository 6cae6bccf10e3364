"""Sequence-to-sequence decoders and ConvLM, against Flashlight's results."""

import json
import shutil

import numpy as np
import pytest
import torch

import layerline
from layerline_plugins import speech
from layerline_plugins.search import PrefixScores
from layerline_plugins.speech.decoding.conv_lm import ConvLM
from support import DATA, SHARED, STEPPING_BACKENDS, assert_matches, core_here, index, needs_shared

FOLDER = DATA / "seq2seq"
CASES = index(FOLDER)
REFUSED = {"rnn_neural_soft": "neural", "rnn_location_median": "location", "rnn_neuralloc": "neuralloc"}
DECODERS = [name for name, entry in CASES.items() if "flags" in entry and name not in REFUSED]
DIGITS = SHARED / "digits"


def case(name):
    model, entry = layerline.load(FOLDER / f"{name}.bin"), CASES[name]
    loss = speech.speech_settings(model).criterion.learned_loss(model, entry["nlabel"]).eval()
    return model, loss, {key: torch.from_numpy(own) for key, own in np.load(FOLDER / f"{name}.npz").items()}


@pytest.mark.parametrize("name", DECODERS)
def test_scores_loss_and_gradient(name):
    (model, loss, expected), entry = case(name), CASES[name]
    assert (model.report.params, model.decoder.report.params) == (entry["params"], entry["decoder_params"])
    assert_matches(model(expected["x"])[0], expected["h"])
    # wav2letter 0.2 counts the padding of a batch as further ends of the sentence.
    lengths = expected["lengths"] - 1 if entry["pad"] else torch.full((3,), expected["target"].shape[1] - 1)
    real = torch.arange(expected["target"].shape[1]) <= lengths[:, None]
    h, frames, targets = expected["h"].requires_grad_(), expected["frames"].long(), expected["target"][:, :-1].long()
    assert_matches(loss.scores(h, frames, targets, lengths) * real[:, :, None], expected["scores"])
    targets = torch.where(real[:, 1:], targets, -1)
    assert_matches(loss(h, frames, targets), expected["loss"])

    loss.train().replacing = 0
    for module in model.decoder.modules():
        vars(module).update({key: 0.0 for key in ("dropout", "p") if isinstance(getattr(module, key, None), float)})
    (found := loss(h, frames, targets)).sum().backward()
    assert_matches(found, expected["train_loss"])
    assert_matches(h.grad, expected["dh"])


@pytest.mark.parametrize("name", DECODERS)
def test_greedy_paths(name):
    model, loss, expected = case(name)
    for x, h, frames, path in zip(*(expected[key] for key in ("x", "h", "frames", "greedy")), strict=True):
        assert loss.best_path(h[:frames]) == path[path >= 0].tolist()
        assert frames < len(h) or speech.decode(model, x[0].T) == path[path >= 0].tolist()


@pytest.mark.parametrize("name", DECODERS)
def test_greedy_paths_on_onnx_runtime(name):
    pytest.importorskip("onnxruntime")
    model, _, expected = case(name)
    decoder = speech.Transcriber(model, tokens=FOLDER / "tokens.txt", backend="onnxruntime")._pipeline.decoder
    padding, ran = range(CASES[name]["eos"], CASES[name]["nlabel"]), set()
    assert decoder._setup.runner.decoder
    for module in model.decoder.modules():
        module.register_forward_hook(lambda module, *_: ran.add(type(module).__name__))
    for h, frames, path in zip(*(expected[key] for key in ("h", "frames", "greedy")), strict=True):
        steps = decoder._setup.steps(h[:frames].numpy())
        assert steps.greedy(model.decoder.settings["longest"], padding)[0] == path[path >= 0].tolist()
        # Only the check of the ids runs in PyTorch.
        assert ran == {"Embedding"}


@pytest.mark.parametrize("backend", STEPPING_BACKENDS)
@pytest.mark.parametrize("name", [name for name in DECODERS if "beam" in CASES[name]])
def test_beams(name, backend):
    pytest.importorskip("flashlight.lib.text", reason="needs the extra beam")
    model, _, expected = case(name)
    beam = speech.Beam(**CASES[name]["beam"], uselexicon=False, decodertype="tkn")
    search = speech.Transcriber(
        model, tokens=FOLDER / "tokens.txt", beam=beam, backend=backend
    )._pipeline.decoder.sentences
    for h, frames, paths, scores in zip(*(expected[k] for k in ("h", "frames", "beam", "beam_scores")), strict=True):
        found, end = search.hypotheses(h[:frames])[0][:3], CASES[name]["eos"]
        assert_matches([own.score for own in found], scores)
        assert [[t for t in own.tokens if 0 <= t != end] for own in found] == [
            p[(p >= 0) & (p != end)].tolist() for p in paths
        ]


@pytest.mark.parametrize("name", REFUSED)
def test_other_kinds_give_their_encoder_and_are_refused_by_name(name):
    with pytest.warns(layerline.ImportNote, match=f"the attention {REFUSED[name]} is not supported"):
        model, expected = layerline.load(FOLDER / f"{name}.bin"), np.load(FOLDER / f"{name}.npz")
    assert_matches(model(torch.from_numpy(expected["x"]))[0], expected["h"])
    with pytest.raises(layerline.Error, match=f"encoder alone, since the attention {REFUSED[name]} is"):
        speech.decode(model, torch.zeros(30, 6))


def test_an_encoder_without_its_decoder_is_exported_only_on_request(tmp_path):
    pytest.importorskip("onnxruntime")
    name, path = next(iter(REFUSED)), tmp_path / "model.onnx"
    assert "encoder alone, since the" in core_here("export", FOLDER / f"{name}.bin", "-o", path, status=1).stderr
    assert not path.exists()
    core_here("export", FOLDER / f"{name}.bin", "-o", path, "--encoder")
    assert path.exists()


@pytest.mark.parametrize("name", ["rnn_multikv", "rnn_feeding_step", "tr_pretrain"])
def test_a_decoder_is_an_architecture_like_any_other(name, tmp_path):
    core_here("import", FOLDER / f"{name}.bin", "--tokens", FOLDER / "tokens.txt", "-o", folder := tmp_path / "model")
    core_here("check", folder / "decoder.arch", "--strict")
    core_here("draw", folder / "decoder.arch", "-o", tmp_path / "decoder.svg")
    (tmp_path / "new.arch").write_text((folder / "decoder.arch").read_text().replace("@scores", "DO 0.3\n@scores"))
    core_here("edit", folder, tmp_path / "new.arch", "--decoder", "-o", tmp_path / "one")
    core_here("edit", tmp_path / "one", folder / "network.arch", "-o", tmp_path / "two")
    edited, x = layerline.load(tmp_path / "two"), torch.randn(40, 6)
    assert "DO 0.3" in edited.decoder.architecture.text
    assert speech.decode(edited, x) == speech.decode(layerline.load(FOLDER / f"{name}.bin"), x)
    assert {own.dtype for own in edited.double().decoder.parameters()} == {torch.float64}
    pytest.importorskip("onnxruntime")
    assert "memory: float32" in core_here("export", folder, "--decoder", "-o", tmp_path / "decoder.onnx").stdout


@pytest.mark.parametrize("name", ["convlm_letters", "convlm_words"])
def test_convlm(name):
    expected = np.load(FOLDER / f"{name}.npz")
    assert_matches(layerline.load(FOLDER / f"{name}.bin")(torch.from_numpy(expected["x"]).long()), expected["y"])
    lm = ConvLM(FOLDER / f"{name}.bin", FOLDER / f"{name}.vocab", 100)
    for number, words in enumerate(map(str.split, CASES[name]["sentences"])):
        lm.use(words)
        lm.prefetch(range(count) for count in range(0, len(words), 2))
        state, scores = lm.start, []
        for place in [*range(len(words)), -1]:
            state, score = lm.advance(state, place)
            scores.append(score)
        assert_matches(scores, expected[f"sentence{number}"])


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("setting", ["greedy", "beam", "beam_lexicon", "beam_convlm"])
@pytest.mark.parametrize("name", ["tds_s2s", "transformer_s2s"])
def test_the_digit_models_give_flashlights_transcripts(name, setting, tmp_path, monkeypatch):
    pytest.importorskip("flashlight.lib.text", reason="needs the extra beam")
    monkeypatch.chdir(DIGITS)
    folder = SHARED / "seq2seq" / name
    core_here("import", folder / "001_model_last.bin", "--tokens=tokens.txt", "-o", tmp_path / "model")
    options = [] if setting == "greedy" else [f"--flagsfile={folder / setting}.cfg"]
    expected = [line.split("\t")[:2] for line in (folder / f"{setting}.tsv").read_text().splitlines()]
    for model in [tmp_path / "model"], [folder / "001_model_last.bin", "--tokens=tokens.txt"]:
        found = core_here("transcribe", *model, "test.lst", *options).stdout
        assert [line.split("\t") for line in found.splitlines()] == expected


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        ["--lm=convlm_words", "--lexicon=lexicon.txt"],
        ["--lm=convlm_letters", "--decodertype=tkn", "--uselexicon=false"],
    ],
)
def test_convlm_helps_a_ctc_model_and_its_calls_are_batched(options, tmp_path, monkeypatch):
    pytest.importorskip("flashlight.lib.text", reason="needs the extra beam")
    monkeypatch.chdir(shutil.copytree(FOLDER, tmp_path / "lm"))
    shutil.copy(DIGITS / "lexicon.txt", ".")
    sizes, compute = [], PrefixScores._compute
    monkeypatch.setattr(PrefixScores, "_compute", lambda self, own: (sizes.append(len(own)), compute(self, own)))
    call = [
        "test",
        SHARED / "trained/tds_ctc/001_model_last.bin",
        DIGITS / "dev.lst",
        "--tokens",
        DIGITS / "tokens.txt",
        "--json",
    ]
    lm = [f"{options[0]}.bin", f"--lm_vocab={options[0][5:]}.vocab", *options[1:], "--lmtype=convlm", "--lmweight=1"]
    greedy, searched = (json.loads(core_here(*call, *own).stdout) for own in ([], [*lm, "--beamsize=20"]))
    assert searched["wer"] < greedy["wer"] and searched["decoder"] == "beam" and max(sizes) > 1


def test_flags_are_translated_on_import_and_again_only_if_they_are_edited(tmp_path):
    core_here("import", FOLDER / "w2l_tr.bin", "--tokens", FOLDER / "tokens.txt", "-o", tmp_path / "model")
    model = layerline.load(tmp_path / "model")
    settings = speech.speech_settings(model)
    assert speech.SpeechSettings.stored_in(model) == settings and settings.criterion.name == "transformer"
    model.settings["speech_settings"]["features"]["floor"] = 7
    assert speech.speech_settings(model).features.floor == 7
    model.settings["flags"]["samplerate"] = "22050"
    assert (
        features := speech.speech_settings(model).features
    ).rate == 22050 and features.floor == settings.features.floor
