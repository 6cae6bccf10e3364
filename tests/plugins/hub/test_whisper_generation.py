"""What a folder saves for `generate` gives Whisper the text that it has in transformers."""

import numpy as np
import pytest
import soundfile
import tokenizers
import transformers

import hub_models
import layerline
from hub_models import edit_json
from layerline_plugins import speech
from support import core_here

SAMPLES = np.random.default_rng(0).normal(0, np.linspace(0, 0.1, 20000)).astype(np.float32)
EN, ES, TRANSLATE, TRANSCRIBE, NO_TIMESTAMPS = 282, 283, 284, 285, 287
USUAL = {"forced_decoder_ids": [[1, None], [2, TRANSCRIBE]]}


@pytest.fixture
def folder(tmp_path):
    """Its text depends strongly on its prompt and on the tokens so far."""
    model, _, _ = hub_models.whisper(tmp_path / "source")
    for name, weight in model.model.decoder.state_dict().items():
        weight *= 4 if name.startswith("embed_") or "self_attn.v_proj.weight" in name else 1
    model.save_pretrained(tmp_path / "source")
    edit_json(tmp_path / "source" / "generation_config.json", **USUAL)
    return tmp_path / "source"


def their_tokens(folder, **options):
    features = transformers.WhisperFeatureExtractor.from_pretrained(folder)(SAMPLES, return_tensors="pt").input_features
    return (
        transformers.WhisperForConditionalGeneration.from_pretrained(folder).generate(features, **options)[0].tolist()
    )


def assert_same_text(folder, tokens, **options):
    """Through a model folder, which must keep the settings."""
    core_here("import", folder, "-o", folder.parent / "model", "--overwrite")
    expected = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).decode(tokens)
    (transcript,) = speech.transcribe(folder.parent / "model", (SAMPLES, 16000), segmenter="none", **options)
    assert transcript.text.encode().split() == expected.encode().split() != []


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"forced_decoder_ids": [[1, ES], [2, TRANSLATE], [3, NO_TIMESTAMPS]]}, {}),
        ({"forced_decoder_ids": [[1, None], [2, TRANSLATE]]}, {}),
        ({"forced_decoder_ids": [[1, EN], [2, NO_TIMESTAMPS]]}, {}),
        ({"forced_decoder_ids": [[1, ES], [2, TRANSLATE]]}, {"language": "en"}),
        ({"forced_decoder_ids": [[1, ES], [2, TRANSLATE]]}, {"task": "transcribe"}),
        ({"language": "Spanish"}, {}),
        ({"language": "english"}, {}),
        ({"language": "<|es|>", "task": "translate"}, {}),
        ({"language": "spanish", "task": "translate"}, {"language": "en"}),
        ({"task": "translate"}, {}),
        ({"task": "translate"}, {"task": "transcribe"}),
        ({"lang_to_id": {"<|en|>": EN}}, {}),
        ({"lang_to_id": {"<|es|>": ES}}, {}),
        ({"max_new_tokens": 3}, {}),
        ({"max_length": 5}, {}),
        ({"temperature": 0.5, "trained_by": "me", "num_beams": 1}, {}),
    ],
)
def test_the_prompt_and_the_length(folder, changes, options):
    edit_json(folder / "generation_config.json", **changes)
    assert_same_text(folder, their_tokens(folder, **options), **options)


def test_the_config_gives_forced_tokens_and_no_suppressed_ones(folder):
    usual = their_tokens(folder)
    edit_json(folder / "config.json", forced_decoder_ids=[[1, ES], [2, TRANSLATE]], begin_suppress_tokens=usual)
    assert_same_text(folder, usual)
    edit_json(folder / "generation_config.json", forced_decoder_ids=None, begin_suppress_tokens=None)
    assert their_tokens(folder) != usual
    assert_same_text(folder, their_tokens(folder))


def test_without_a_generation_config_the_config_has_the_settings(folder):
    (folder / "generation_config.json").unlink()
    forced = [[1, ES], [2, TRANSLATE], [3, NO_TIMESTAMPS]]
    edit_json(folder / "config.json", forced_decoder_ids=forced, suppress_tokens=[*range(281, 288)], max_length=9)
    edit_json(folder / "config.json", bad_words_ids=[their_tokens(folder)[:1]])
    assert_same_text(folder, their_tokens(folder))


@pytest.mark.parametrize("word", [slice(0, 1), slice(1, 3), slice(2, 5)])
def test_bad_words(folder, word):
    usual = their_tokens(folder)
    edit_json(folder / "generation_config.json", bad_words_ids=[usual[word], [280]])
    assert their_tokens(folder) != usual
    assert_same_text(folder, their_tokens(folder))


def test_any_of_several_ends_stops_the_text(folder):
    usual = their_tokens(folder)
    end = list(dict.fromkeys(usual))[2]
    for name in "config.json", "generation_config.json":
        edit_json(folder / name, eos_token_id=[280, end])
    assert their_tokens(folder) == usual[: usual.index(end) + 1]
    assert_same_text(folder, usual[: usual.index(end)])


@pytest.mark.parametrize(
    "change",
    [
        {"sequence_bias": [[[7], 5.0]]},
        {"min_new_tokens": 4},
        {"forced_eos_token_id": 280},
        {"return_timestamps": True},
        {"no_speech_threshold": 0.1},
        {"language": "klingon"},
        {"task": "sing"},
        {"forced_decoder_ids": [[2, TRANSLATE]]},
        {"bad_words_ids": [7]},
        {"task_to_id": {"translate": TRANSCRIBE}},
        {"new_trick": 1, "transformers_version": "6.0.0"},
    ],
)
def test_what_is_not_reproduced_is_refused(folder, change):
    edit_json(folder / "generation_config.json", **change)
    with pytest.raises(layerline.Error, match=f"in generation_config.json, {next(iter(change))}="):
        layerline.load(folder)


def test_a_saved_beam_search_needs_the_users_choice(folder):
    edit_json(folder / "generation_config.json", num_beams=3)
    soundfile.write(audio := folder.parent / "a.wav", SAMPLES, 16000)
    assert "num_beams=3" in core_here("transcribe", folder, audio, status=1).stderr
    assert_same_text(folder, their_tokens(folder, num_beams=1), beam=speech.Beam(beamsize=1))
