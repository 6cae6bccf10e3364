"""Whisper: a small random one against transformers, and the real whisper-tiny."""

import json

import numpy as np
import pytest
import soundfile
import torch

import hub_models
import layerline
from hub_models import assert_close
from layerline_plugins import speech
from layerline_plugins.speech.spelling.scoring import plain_words
from published import published, sentences
from support import SHARED, core_here, needs_shared

pytestmark = pytest.mark.filterwarnings("error::layerline.ImportNote")

TINY = "openai/whisper-tiny"
SENTENCES = SHARED / "sentences"


@pytest.mark.parametrize(
    "options", [{"task": "transcribe"}, {"language": "es", "task": "translate"}, {"language": "en"}]
)
def test_a_random_one_gives_the_tokens_of_transformers(tmp_path, options):
    theirs, extractor, pieces = hub_models.whisper(tmp_path / "source")
    core_here("import", tmp_path / "source", "-o", tmp_path / "model")
    model, samples = (
        layerline.load(tmp_path / "model"),
        np.random.default_rng(0).normal(0, np.linspace(0, 0.1, 20000)).astype("f"),
    )
    given, settings = extractor(samples, return_tensors="pt").input_features, speech.speech_settings(model).features
    assert_close(features := speech.front_ends[settings.kind](settings).features_of(samples), given[0].T)
    memory, ids = model.encode(features[None])[0], torch.tensor([[281, 283, 285, 287, 7, 9]])
    assert_close(model.decoder.encode(ids, inputs={"memory": memory})[0], theirs(given, decoder_input_ids=ids).logits)
    expected = pieces.decode(theirs.generate(given, **options)[0].tolist()).encode()
    (found,) = speech.transcribe(tmp_path / "model", (samples, 16000), segmenter="none", **options)
    assert found.text.encode().split() == expected.split() != []


def test_an_export_has_both_halves_or_neither(tmp_path, monkeypatch):
    onnxruntime = pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    theirs, extractor, _ = hub_models.whisper(tmp_path / "source")
    (tmp_path / "my modèle.decoder.onnx").write_text("mine")
    assert "already exists" in core_here("export", "source", "-o", "my modèle.onnx", status=1).stderr
    assert not (tmp_path / "my modèle.onnx").exists()

    core_here("export", "source", "-o", "my modèle.onnx", "--features", "--overwrite")
    encoder = onnxruntime.InferenceSession("my modèle.onnx")
    decoder = onnxruntime.InferenceSession(encoder.get_modelmeta().custom_metadata_map["decoder_file"])
    samples, ids = np.random.default_rng(0).normal(0, 0.1, 9000).astype("f"), torch.tensor([[281, 283, 285, 287, 7]])
    (memory,) = encoder.run(None, {"samples": samples[None]})
    (scores,) = decoder.run(None, {"input": ids[None, None].numpy(), "memory": memory})
    expected = theirs(extractor(samples, return_tensors="pt").input_features, decoder_input_ids=ids).logits
    assert_close(torch.from_numpy(scores[0]), expected)

    core_here("export", "source", "-o", "half.onnx", "--encoder")
    assert [path.name for path in tmp_path.glob("half*")] == ["half.onnx"]


def test_what_it_cannot_do_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub_models.whisper(tmp_path / "source")
    soundfile.write("a.wav", np.zeros(8000), 16000)
    (tmp_path / "a.lst").write_text("a a.wav 500 one\n")
    for call, message in [
        (["transcribe", "source", "a.wav", "--language=xx"], "no language 'xx'"),
        (["transcribe", "source", "a.wav", "--stream", "--segmenter=none"], "cannot stream"),
        (["transcribe", "source", "a.wav", "--lmweight=1"], "takes --beamsize alone"),
        (["align", "source", "a.wav", "one"], "ctc or asg"),
        (["train", "--init=source", "--train=a.lst", "--rundir=run"], "Whisper cannot be fine-tuned"),
    ]:
        assert message in core_here(*call, status=1).stderr


@pytest.fixture(scope="module")
def tiny():
    return layerline.load(published(TINY))


@needs_shared
@pytest.mark.slow
def test_the_sentences_and_their_languages(tiny):
    found = speech.transcribe(tiny, SENTENCES / "en.lst", backend="torch", segmenter="none")
    assert [f"{own.id}\t{own.text}" for own in found] == (SENTENCES / "whisper-tiny.tsv").read_text().splitlines()
    spanish = json.loads(core_here("transcribe", published(TINY), SENTENCES / "es.lst", "--json").stdout)
    assert {own.language for own in found} == {"en"} and {own["language"] for own in spanish} == {"es"}


@needs_shared
@pytest.mark.slow
def test_long_audio_is_timed_and_the_beam_search_is_no_worse(tiny):
    from rapidfuzz.distance import Levenshtein

    rows = sentences()[:24]
    parts = [np.pad(samples, (0, 16000 * (40 if i == 11 else 1))) for i, (_, samples, _) in enumerate(rows)]
    reference, errors = " ".join(text for *_, text in rows).split(), []
    for beam in None, speech.Beam(beamsize=3):
        (found,) = speech.transcribe(tiny, (np.concatenate(parts), 16000), beam=beam)
        errors.append(Levenshtein.distance(reference, plain_words(found.text)))
    assert errors[1] <= errors[0] + 2 and errors[0] < 0.2 * len(reference)
    starts = np.cumsum([0, *map(len, parts)]) / 16000
    spoken = [
        (start - 0.3, start + len(samples) / 16000 + 0.3) for start, (_, samples, _) in zip(starts, rows, strict=False)
    ]
    inside = [any(first <= (word.start + word.end) / 2 <= end for first, end in spoken) for word in found.words]
    assert np.mean(inside) > 0.97


@pytest.mark.slow
@pytest.mark.parametrize("level", [0, 1e-4, 0.003, 0.1])
@pytest.mark.parametrize("seconds", [1, 12, 45])
def test_silence_and_noise_are_no_text(tiny, level, seconds):
    noise = np.random.default_rng(seconds).normal(0, level, 16000 * seconds)
    noise[: 16000 * 5 * (seconds == 12)] = 0
    assert speech.transcribe(tiny, (noise, 16000))[0].text == ""
