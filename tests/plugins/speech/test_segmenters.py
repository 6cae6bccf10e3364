"""The registry of segmenters, the voice detector, and which models it cuts for."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr
import torch
from hypothesis import given, settings, strategies as st

import layerline
import published
from layerline_plugins.speech import Segmenter, SegmenterSettings, segmenters, transcribe
from layerline_plugins.speech.segmenting.detector import Detector
from layerline_plugins.speech.settings import speech_settings
from support import core_here, needs_shared

RATE = 16000


@pytest.fixture(scope="module")
def sentences():
    return [samples for _, samples, _ in published.sentences()[10:16]]


def pieces_of(samples, rate=RATE, name="voice", block=50_000, **fields):
    segmenter = segmenters[name](SegmenterSettings(rate=rate, **fields))
    return list(segmenter.pieces(np.split(samples.astype(np.float32), range(block, len(samples), block))))


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("backend", ["torch", "auto"])
def test_the_detector_gives_the_results_of_its_package(sentences, tmp_path, monkeypatch, backend):
    if backend == "auto":
        pytest.importorskip("onnxruntime", reason="needs the extra onnx")
    monkeypatch.setenv("LAYERLINE_CACHE_GB", "1")
    monkeypatch.setenv("LAYERLINE_CACHE", str(tmp_path / "cache"))
    np.save(tmp_path / "x.npy", samples := np.concatenate([np.pad(sentence, 9000) for sentence in sentences]))
    # The package would set this process to one thread.
    script = (
        "import numpy, silero_vad, torch; x = torch.from_numpy(numpy.load('x.npy'));"
        "numpy.save('y.npy', silero_vad.load_silero_vad().audio_forward(x, 16000)[0])"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    theirs = np.load(tmp_path / "y.npy")
    assert theirs.min() < 0.01 and theirs.max() > 0.99
    np.testing.assert_allclose(Detector(backend).chances(samples), theirs, atol=1e-4)
    assert any(tmp_path.rglob("graph.onnx")) == (backend == "auto") and "silero_vad" not in sys.modules


@needs_shared
@pytest.mark.parametrize("rate", [8000, 16000, 22050])
def test_each_sentence_is_a_piece_at_any_level_and_other_sound_is_left_out(sentences, rate):
    rng, gains = np.random.default_rng(0), [1, 0.005, 1, 0.05, 3000, 1]
    parts = [
        part for gain, one in zip(gains, sentences, strict=True) for part in (gain * one, rng.normal(0, 1e-4, 99_000))
    ]
    starts = np.cumsum([0, *map(len, parts)]) / RATE
    found = pieces_of(soxr.resample(np.concatenate(parts), RATE, rate), rate)
    spans = np.array([(first, first + len(samples)) for first, samples in found]) / rate
    np.testing.assert_allclose(spans.flatten(), starts[:-1], atol=0.6)
    assert all(0.05 <= np.abs(samples).max() <= 2 for _, samples in found)


@needs_shared
@settings(max_examples=15)
@given(
    gaps=st.lists(st.integers(0, 30_000), min_size=20, max_size=30), seconds=st.floats(0.5, 30), overlap=st.booleans()
)
def test_pieces_are_in_order_and_short_enough_and_lose_no_speech(sentences, gaps, seconds, overlap):
    samples = np.concatenate([np.pad(sentences[n % 6], (0, gap)) for n, gap in enumerate(gaps)])
    kept, end = np.zeros_like(samples), 0
    for first, piece in pieces_of(samples, segment=round(seconds * RATE), may_overlap=overlap):
        assert len(piece) <= seconds * RATE and first >= end - overlap * 0.2 * seconds * RATE
        end = first + len(piece)
        kept[first:end] = 1
    assert kept[np.abs(samples) > 0.1].all()


def test_a_plugin_adds_a_segmenter(tones, tone_folder, tmp_path):
    class Second(Segmenter):
        def pieces(self, blocks):
            first = self.settings.rate * 3 // 10
            yield first, np.concatenate(list(blocks))[first : 2 * first]

    layerline.register(layerline.Entry("second", Second, "The second word."), "segmenters")
    call = "transcribe", tone_folder, tones.write(tmp_path / "a.wav", "ab ca bc")
    assert core_here(*call, "--segmenter=second", "--timestamps").stdout.split()[1::2] == ["0.30", "ca"]
    assert "the closest is voice" in core_here(*call, "--segmenter=voic", status=1).stderr
    listed = json.loads(core_here("list", "segmenters", "--json").stdout)
    assert [row["name"] for row in listed] == ["none", "pauses", "second", "voice"]


def test_none_leaves_a_recording_whole_as_far_as_it_can():
    samples = np.tile(np.r_[np.ones(500), np.zeros(500)] * (-1) ** np.arange(1000), 100)
    assert [len(piece) for _, piece in pieces_of(samples, 1000, "none")] == [100_000]
    parts = [piece for _, piece in pieces_of(samples, 1000, "none", limit=30_000)]
    assert 14_000 < min(map(len, parts)) <= max(map(len, parts)) <= 30_000
    assert np.count_nonzero(np.concatenate(parts)) == 50_000
    with pytest.raises(layerline.Error, match="longer than the 120 seconds"):
        pieces_of(samples, 100, "none")


def test_a_published_model_is_gated_until_it_is_trained(tones, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pytest.importorskip("hub_models", reason="needs transformers").wav2vec2(tmp_path / "source")
    core_here("import", "source", "-o", "imported")
    soundfile.write("a.wav", samples := np.sin(np.arange(2 * RATE) / 5) / 3, RATE)
    (tmp_path / "a.lst").write_text("a a.wav 2000 a\n")
    core_here("train", "--init=source", "--train=a.lst", "--rundir=run", "--iter=1", "--noplot")
    for model in "source", "imported":
        with pytest.warns(UserWarning, match="no speech was found"):
            assert transcribe(model, "a.wav")[0].text == ""
    assert speech_settings(layerline.load("run/last")).segmenter == "pauses"
    (alone, padded) = transcribe("run/last", (samples[1:], RATE), (np.pad(samples[1:], (0, 20 * RATE)), RATE))
    assert padded.text == alone.text != ""


def test_the_detector_leaves_the_number_of_threads_alone():
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        assert pieces_of(np.random.default_rng(0).normal(0, 0.1, RATE)) == [] and torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(before)
