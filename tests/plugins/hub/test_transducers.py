"""Small random transducers, against transformers."""

import json

import numpy as np
import pytest
import soundfile
import torch
import transformers
from transformers.loss.loss_tdt import tdt_loss

import hub_models
import layerline
from hub_models import assert_close
from layerline_plugins.speech import Transcriber, decode, speech_settings
from layerline_plugins.speech.losses import transducer
from support import core_here, run_and_imports, with_backend

KINDS, RATE, BLANK = ["TDT", "RNNT"], 16000, 50
SOUNDS = [
    (0.1 * np.random.default_rng(n).normal(size=n) * np.sin(np.arange(n) / 700)).astype(np.float32)
    for n in (9000, 30000, 4000, 17000)
]


def features_of(samples):
    return transformers.ParakeetFeatureExtractor(feature_size=16)(samples, sampling_rate=RATE, return_tensors="pt")


def their_tokens(theirs, samples):
    return [token for token in theirs.generate(**features_of(samples)).sequences[0].tolist() if token != BLANK]


@pytest.mark.parametrize("backend", ["torch", with_backend("onnxruntime")])
@pytest.mark.parametrize("kind", KINDS)
def test_greedy_decoding_is_that_of_transformers_alone_and_in_batches(tmp_path, kind, backend):
    theirs, model = hub_models.transducer(tmp_path, kind), layerline.load(tmp_path)
    expected = [their_tokens(theirs, samples) for samples in SOUNDS]
    assert len(set(map(len, expected))) > 2 and len({token for tokens in expected for token in tokens}) > 4
    texts = [" ".join("".join(model.tokens[n] for n in tokens).replace("▁", " ").split()) for tokens in expected]
    for batch in 1, 3:
        transcriber = Transcriber(model, segmenter="none", backend=backend, batchsize=batch)
        found = list(transcriber.transcribe([(samples, RATE) for samples in SOUNDS]))
        assert [transcript.text for transcript in found] == texts
    starts = [word.start for word in found[1].words]
    assert starts == sorted(starts) and all(0 < word.confidence <= 1 for word in found[1].words)
    inputs = features_of(SOUNDS[0])
    assert decode(model, inputs["input_features"][0, : inputs["attention_mask"].sum()]) == expected[0]


def test_utterances_share_the_steps_of_the_predictor(tmp_path):
    theirs, model, rows = hub_models.transducer(tmp_path), layerline.load(tmp_path), []
    model.parts["predictor"]["tokens"].register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0].numel()))
    list(Transcriber(model, segmenter="none", backend="torch").transcribe([(samples, RATE) for samples in SOUNDS]))
    assert rows[0] == len(SOUNDS) and len(rows) == 1 + max(len(their_tokens(theirs, samples)) for samples in SOUNDS)


def rnnt_loss(scores, labels):
    """Graves's forward variables, one at a time."""
    scores, reached = scores.log_softmax(dim=2), {(0, 0): torch.zeros(())}
    for t, u in list(np.ndindex(*scores.shape[:2]))[1:]:
        ways = [reached[t - 1, u] + scores[t - 1, u, BLANK]] if t else []
        ways += [reached[t, u - 1] + scores[t, u - 1, labels[u - 1]]] if u else []
        reached[t, u] = torch.stack(ways).logsumexp(dim=0)
    return -reached[len(scores) - 1, len(labels)] - scores[-1, -1, BLANK]


def their_loss(theirs, frames, labels):
    predicted = theirs.decoder(torch.tensor([[BLANK, *labels]]))
    scores = theirs.joint(predicted[:, None], frames[None, :, None])
    if not hasattr(theirs.config, "durations"):
        return rnnt_loss(scores[0], labels)
    targets, lengths = torch.tensor([labels], dtype=torch.long), torch.tensor([[len(frames)], [len(labels)]])
    return tdt_loss(scores[..., :51], scores[..., 51:], targets, *lengths, BLANK, [0, 1, 2, 3, 4], reduction="sum")


@pytest.mark.parametrize("kind", KINDS)
def test_losses_and_gradients_match_and_few_scores_are_held_at_once(tmp_path, monkeypatch, kind):
    theirs, model, pairs = hub_models.transducer(tmp_path, kind), layerline.load(tmp_path), []
    monkeypatch.setattr(transducer, "_SCORES_AT_ONCE", 20 * 56)
    model.parts["joiner"]["head"].register_forward_hook(lambda _, inputs, y: pairs.append(y.numel() // y.shape[-1]))
    loss = speech_settings(model).criterion.learned_loss(model, 51, BLANK)
    frames, lengths = torch.randn(4, 9, 12, requires_grad=True), [9, 1, 6, 5]
    labels, saved = [[3, 3, 7, 0], [4, 9], [], [1, 2, 3, 4, 5, 6]], []
    targets = torch.tensor([row + [-1] * (6 - len(row)) for row in labels])
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x.shape) or x, lambda x: x):
        ours = loss(frames, torch.tensor(lengths), targets)
    assert max(pairs) <= 21 < sum(pairs) and not [shape for shape in saved if len(shape) > 1 and shape[-1] > 50]
    expected = torch.stack([their_loss(theirs, frames[n, : lengths[n]], labels[n]) for n in range(4)])
    torch.testing.assert_close(ours, expected, rtol=1e-5, atol=0)
    our_inputs = [frames, model.parts["joiner"]["head"].weight, model.parts["predictor"]["tokens"].weight]
    their_inputs = [frames, theirs.joint.head.weight, theirs.decoder.embedding.weight]
    gradients = torch.autograd.grad(ours.sum(), our_inputs), torch.autograd.grad(expected.sum(), their_inputs)
    for pair in zip(*gradients, strict=True):
        assert_close(*pair)


@pytest.mark.parametrize("kind", KINDS)
def test_it_is_edited_tuned_and_goes_back_to_transformers(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    before = hub_models.transducer(tmp_path / "source", kind)
    core_here("import", "source", "-o", "model")
    for part in "predictor", "joiner":
        core_here("check", f"model/{part}.arch", "--strict")
        core_here("draw", f"model/{part}.arch", "-o", f"{part}.svg")
    (tmp_path / "new.arch").write_text((tmp_path / "model/joiner.arch").read_text().replace("ACT relu", "ACT silu"))
    core_here("edit", "model", "new.arch", "--joiner", "-o", "edited")
    soundfile.write("a.wav", SOUNDS[1], RATE, "FLOAT")
    (tmp_path / "a.lst").write_text("a a.wav 1875 the lazy dog\n")
    core_here("train", "--init=edited", "--train=a.lst", "--iter=150", "--lr=0.01", "--reportiters=150", "--rundir=run")
    assert core_here("transcribe", "run/last", "a.wav", "--backend=torch", "--beamsize=4").stdout == "a\tthe lazy dog\n"
    core_here("export", "run/last", "-o", "out", "--format=transformers")
    theirs, tokens = type(before).from_pretrained("out"), layerline.load("run/last").tokens
    theirs.generation_config = before.generation_config
    text = "".join(tokens[n] for n in their_tokens(theirs, SOUNDS[1])).replace("▁", " ").strip()
    assert text and core_here("transcribe", "run/last", "a.wav", "--backend=torch").stdout == f"a\t{text}\n"


def test_other_tokens_keep_the_durations_and_the_criterion_must_fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    theirs = hub_models.transducer(tmp_path / "source")
    soundfile.write("a.wav", SOUNDS[1], RATE)
    (tmp_path / "a.lst").write_text("a a.wav 1875 ab\n")
    (tmp_path / "tokens.txt").write_text("|\na\nb\n")
    command = ["train", "--init=source", "--train=a.lst", "--iter=1", "--lr=1e-9"]
    core_here(*command, "--tokens=tokens.txt", "--rundir=run")
    head, letter = layerline.load("run/last").parts["joiner"]["head"], layerline.load("source").tokens.index("a")
    assert_close(head.weight[[1, 3, 4, 5, 6, 7, 8]], theirs.joint.head.weight[[letter, *range(50, 56)]])
    assert "its criterion is tdt" in core_here(*command, "--criterion=rnnt", "--rundir=other", status=1).stderr


def test_parts_that_do_not_fit_and_options_that_do_not_apply_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub_models.transducer(tmp_path / "source")
    soundfile.write("a.wav", SOUNDS[0], RATE)
    assert "takes --beamsize alone" in core_here("transcribe", "source", "a.wav", "--wordscore=1", status=1).stderr
    text = layerline.load("source").parts["predictor"].architecture.text
    (tmp_path / "new.arch").write_text(text.replace("@projection L D D", "@projection L D 7"))
    core_here("edit", "source", "new.arch", "--predictor", "-o", "edited")
    assert "the joiner takes 12 features" in core_here("transcribe", "edited", "a.wav", status=1).stderr
    hub_models.edit_json(tmp_path / "source/config.json", durations=[0, 1, 2, 4, 8])
    assert "durations" in core_here("import", "source", "-o", "model", status=1).stderr


@pytest.mark.slow
def test_a_second_run_starts_without_torch_and_export_writes_each_part(tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime", reason="needs the extra onnx")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LAYERLINE_CACHE_GB", "1")
    monkeypatch.setenv("LAYERLINE_CACHE", str(tmp_path / "cache"))
    hub_models.transducer(tmp_path / "source")
    soundfile.write("a.wav", SOUNDS[1], RATE)
    command = "transcribe", "source", "a.wav", "--segmenter=none"
    first, (second, has_torch) = run_and_imports(*command)[0], run_and_imports(*command)
    assert first == second == core_here(*command, "--backend=torch").stdout and not has_torch
    core_here("export", "source", "-o", "m.onnx", "--step")
    assert {path.name for path in tmp_path.glob("*.onnx")} == {"m.onnx", "m.predictor.onnx", "m.joiner.onnx"}

    import onnx

    metadata = {entry.key: entry.value for entry in onnx.load("m.onnx").metadata_props}
    assert json.loads(metadata["joiner"])["durations"] == [0, 1, 2, 3, 4]
