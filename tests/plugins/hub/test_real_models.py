"""The published models. All but wav2vec2-base are large, and need LAYERLINE_EXHAUSTIVE=1."""

import json
import os
from functools import lru_cache

import numpy as np
import pytest
import soundfile
import torch
import transformers
from rapidfuzz.distance import Levenshtein

import layerline
from hub_models import assert_close
from layerline_plugins import speech
from layerline_plugins.training import tokenizer_of
from published import PARAKEET, WAV2VEC2, published, sentences
from support import SHARED, core_here, needs_shared

is_exhaustive = bool(os.environ.get("LAYERLINE_EXHAUSTIVE"))
exhaustive = pytest.mark.skipif(not is_exhaustive, reason="takes minutes; `make test-published` runs it")
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::layerline.ImportNote")]


@pytest.fixture(scope="module", params=[WAV2VEC2, pytest.param(PARAKEET, marks=exhaustive)])
def name(request):
    return request.param


@lru_cache(1)
def loaded(name):
    model = layerline.load(published(name))
    assert len(model.architecture.text.splitlines()) <= 60
    return model


def expected(name):
    lines = (SHARED / "sentences" / f"{name.split('/')[1]}.tsv").read_text().splitlines()
    return [line.split("\t")[1] for line in lines]


def word_error(texts):
    reference = " ".join(text for _, _, text in sentences()).split()
    return 100 * Levenshtein.distance(reference, " ".join(texts).lower().split()) / len(reference)


@needs_shared
@torch.no_grad()
def test_speech_outputs(name):
    model, audio = loaded(name), [samples for _, samples, _ in sentences()[:3]]
    theirs = transformers.AutoModelForCTC.from_pretrained(name, dtype=torch.float32).eval()
    extractor, settings = (
        transformers.AutoFeatureExtractor.from_pretrained(name),
        speech.speech_settings(model).features,
    )
    frames = [speech.front_ends[settings.kind](settings).features_of(samples) for samples in audio]
    rows, lengths = model.encode(torch.nn.utils.rnn.pad_sequence(frames, batch_first=True), list(map(len, frames)))
    for samples, own, row, length in zip(audio, frames, rows, lengths, strict=True):
        logits = theirs(**extractor(samples, sampling_rate=16000, return_tensors="pt")).logits[0]
        assert 0 <= len(logits) - length <= (name == PARAKEET)
        assert_close(row[:length], logits[:length])
        assert_close(model.encode(own[None])[0][0], logits[:length])


@needs_shared
@pytest.mark.parametrize(
    "options",
    [
        {"backend": "torch"},
        {"backend": "onnxruntime"},
        pytest.param({"backend": "torch", "batchsize": 1}, marks=exhaustive),
    ],
    ids=str,
)
def test_transcripts(name, options):
    found = speech.transcribe(loaded(name), SHARED / "sentences" / "en.lst", segmenter="none", **options)
    assert [transcript.text for transcript in found] == expected(name)


@needs_shared
@pytest.mark.parametrize("gap", [0, pytest.param(0.6, marks=exhaustive)])
def test_one_long_recording(name, gap):
    parts = [np.pad(samples, (0, round(16000 * gap))) for _, samples, _ in sentences()]
    transcriber, audio = speech.Transcriber(loaded(name)), (np.concatenate(parts), 16000)
    (transcript,) = transcriber.transcribe(audio)
    assert word_error([transcript.text]) <= word_error(expected(name)) + 2

    words, start = iter(transcriber.align(audio, " ".join(text for _, _, text in sentences())).words), 0
    for (_, samples, text), part in zip(sentences(), parts, strict=True):
        for written, word in zip(text.split(), words, strict=False):
            assert word.text == written and start - 0.2 <= word.start < word.end <= start + len(samples) / 16000 + 0.2
        start += len(part) / 16000


@needs_shared
def test_the_commands_take_the_name(tmp_path):
    _, samples, text = sentences()[0]
    soundfile.write(audio := tmp_path / "call.wav", samples, 16000)
    subtitles = core_here("transcribe", published(WAV2VEC2), audio, "--format=srt").stdout
    assert subtitles.startswith("1\n00:00:00,") and "\nTHAT AGENT IS ALREADY LOGGED ON" in subtitles
    (found,) = json.loads(core_here("align", published(WAV2VEC2), audio, text).stdout)
    assert found["text"] == text and min(found["words"], key=lambda word: word["confidence"])["text"] == "enter"


@exhaustive
@torch.no_grad()
def test_distilgpt2():
    model = loaded(name := "distilbert/distilgpt2")
    ids = torch.tensor([tokenizer_of(model).encode("A page of text is a model, and a model is").ids] * 2)
    logits, stream = transformers.GPT2LMHeadModel.from_pretrained(name).eval()(ids).logits[0], layerline.stream(model)
    assert_close(model.encode(ids, [ids.shape[1], 4])[0][1, :4], logits[:4])
    assert_close(torch.cat([stream.push(own) for own in ids[0, :, None].split(1)]), logits)


@exhaustive
@torch.no_grad()
def test_resnet_50():
    model, images = loaded(name := "microsoft/resnet-50"), torch.randn(2, 3, 224, 224)
    theirs = transformers.ResNetForImageClassification.from_pretrained(name).eval()
    assert_close(model(images).view(2, 1000), theirs(images).logits)
    rows = model.encode(images.permute(0, 3, 1, 2).flatten(2), [224, 150])[0]
    assert_close(rows[1], theirs(images[1:, :, :, :150]).logits)
    assert model.tokens[1] == "goldfish, Carassius auratus"
