"""The three models that Flashlight trained on spoken digits."""

import importlib.util
import json
import os

import numpy as np
import pytest
import torch
from rapidfuzz.distance import Levenshtein

import layerline
from layerline_plugins.readers import read_rows
from layerline_plugins.readers.sound.audio import read_audio
from layerline_plugins.speech import Features, transcribe
from layerline_plugins.speech.settings import speech_settings
from support import SHARED, assert_matches, core_here, needs_shared

pytestmark = [pytest.mark.slow, needs_shared, pytest.mark.filterwarnings("ignore::layerline.ImportNote")]

DIGITS = SHARED / "digits"
WRONG = {"glu_asg": 7, "conformer_ctc": 6, "tds_ctc": 42}
BEAM = [f"--lexicon={DIGITS / 'lexicon.txt'}", f"--lm={DIGITS / 'digits.arpa'}", "--lmweight=1", "--beamsize=100"]
BEAM += ["--beamthreshold=50", "--smearing=max"]


def checkpoint(name):
    return SHARED / "trained" / name / "001_model_last.bin"


def run(command, name, *options):
    return core_here(command, checkpoint(name), DIGITS / "test.lst", "--tokens", DIGITS / "tokens.txt", *options).stdout


def expected(name, decoder):
    return checkpoint(name).with_name(f"{decoder}.tsv").read_text()


@pytest.mark.parametrize("name", WRONG)
def test_emissions_are_flashlights_alone_and_in_a_batch(name):
    model = layerline.load(checkpoint(name))
    features = Features(speech_settings(model).features)
    theirs = np.load(checkpoint(name).with_name("emissions.npz"))
    rows = [features.features_of(read_audio(DIGITS / "audio" / f"{key}.flac")) for key in theirs]
    batch, lengths = model.encode(torch.nn.utils.rnn.pad_sequence(rows, batch_first=True), list(map(len, rows)))
    for key, row, batched, length in zip(theirs, rows, batch, lengths, strict=True):
        assert_matches(model.encode(row[None])[0][0], theirs[key])
        assert_matches(batched[:length], theirs[key])


@pytest.mark.parametrize("batchsize", [1, 32])
@pytest.mark.parametrize("decoder", ["greedy", "beam"])
@pytest.mark.parametrize("name", WRONG)
def test_all_transcripts_are_flashlights(name, decoder, batchsize):
    if decoder == "beam":
        pytest.importorskip("flashlight.lib.text", reason="needs the extra beam")
    options = BEAM if decoder == "beam" else []
    assert run("transcribe", name, *options, "--batchsize", batchsize) == expected(name, decoder)


@pytest.mark.parametrize("backend", ["numpy", "onnxruntime", "jax", "mindspore"])
@pytest.mark.parametrize("name", WRONG)
def test_every_backend_gives_the_same_transcripts(name, backend):
    """JAX compiles for each length, so it takes all 300 only under LAYERLINE_EXHAUSTIVE."""
    if not importlib.util.find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    every = 75 if backend == "jax" and not os.environ.get("LAYERLINE_EXHAUSTIVE") else 1
    files = [DIGITS / row["audio"] for row in read_rows(DIGITS / "test.lst")[::every]]
    result = core_here("transcribe", checkpoint(name), *files, "--tokens", DIGITS / "tokens.txt", "--backend", backend)
    assert result.stdout.splitlines() == expected(name, "greedy").splitlines()[::every]


@pytest.mark.parametrize("name", WRONG)
def test_the_word_error_rate_is_flashlights(name):
    assert json.loads(run("test", name, "--json"))["wer"] == pytest.approx(WRONG[name] / 3)


def test_streaming_from_audio_gives_the_same_transcripts():
    assert run("transcribe", "tds_ctc", "--stream") == expected("tds_ctc", "greedy")


@pytest.mark.parametrize("noise", [0, 3e-5])
def test_a_long_recording_is_cut_at_its_pauses(noise):
    rows = read_rows(DIGITS / "test.lst")[::3]
    samples = np.concatenate([np.pad(read_audio(DIGITS / row["audio"]), (0, 4000)) for row in rows])
    samples += np.random.default_rng(0).normal(0, noise, len(samples))
    (transcript,) = transcribe(checkpoint("conformer_ctc"), (samples, 8000), tokens=DIGITS / "tokens.txt")
    assert Levenshtein.distance(transcript.text.split(), [row["text"] for row in rows]) <= 10


def test_an_imported_folder_needs_no_tokens_and_a_checkpoint_asks_for_them(tmp_path):
    audio = DIGITS / "audio" / "7_george_0.flac"
    assert (
        "--tokens; it was trained with tokens.txt"
        in core_here("transcribe", checkpoint("glu_asg"), audio, status=1).stderr
    )
    core_here("import", checkpoint("glu_asg"), "-o", tmp_path / "model", "--tokens", DIGITS / "tokens.txt")
    assert core_here("transcribe", tmp_path / "model", audio).stdout == "7_george_0\tseven\n"
