"""Whatever a folder's settings and files say, the result is that of transformers, or the cause is named."""

import json
import shutil

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
import transformers

import hub_models
import layerline
from hub_models import assert_close, edit_json
from layerline_plugins import speech
from support import core_here

pytestmark = pytest.mark.filterwarnings("error::layerline.ImportNote")

IDS = torch.tensor([[5, 270, 31, 8, 100]])
SAMPLES = np.random.default_rng(0).normal(0.2, np.linspace(0, 0.1, 20000)).astype(np.float32)


def refusal(folder):
    return core_here("import", folder, "-o", folder.parent / "refused", status=1).stderr


def assert_same_gpt2(folder):
    theirs = transformers.AutoModelForCausalLM.from_pretrained(folder)
    assert_close(layerline.load(folder).encode(IDS)[0], theirs(IDS).logits)


def assert_same_whisper(folder):
    model, theirs = layerline.load(folder), transformers.WhisperForConditionalGeneration.from_pretrained(folder)
    features = torch.randn(1, 8, 200)
    scores = model.decoder.encode(IDS, inputs={"memory": model.encode(features.mT)[0]})[0]
    assert_close(scores, theirs(features, decoder_input_ids=IDS).logits)


@pytest.mark.parametrize(
    "changes",
    [
        {"num_attention_heads": 4},
        {"n_embd": 64, "hidden_size": 16, "n_layer": 7, "num_hidden_layers": 2},
        {"n_positions": 8, "max_position_embeddings": 32},
        {"is_causal": True, "sliding_window": None},
        {"n_ctx": 4, "author": "me", "bad_words_ids": [[5]], "rope_theta": 10, "transformers_version": "4.12.0"},
    ],
)
def test_aliases_and_harmless_keys_of_gpt2(tmp_path, changes):
    hub_models.gpt2(tmp_path)
    edit_json(tmp_path / "config.json", **changes)
    assert_same_gpt2(tmp_path)


@pytest.mark.parametrize("alias", ["num_attention_heads", "num_key_value_heads"])
def test_aliases_of_whisper(tmp_path, alias):
    hub_models.whisper(tmp_path)
    edit_json(tmp_path / "config.json", **{alias: 4})
    assert_same_whisper(tmp_path)


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        ("gpt2", {"is_causal": False}, "is_causal=false is not supported"),
        ("gpt2", {"sliding_window": 2}, "sliding_window=2 is not supported"),
        ("gpt2", {"num_attention_heads": "4"}, 'num_attention_heads="4" must be like'),
        ("gpt2", {"per_layer_config": {"1": {"n_head": 4}}}, "per_layer_config="),
        ("gpt2", {"configuration_files": ["config.5.0.json"]}, "configuration_files="),
        ("gpt2", {"transformers_weights": "../other.safetensors"}, "must name a file beside it"),
        ("gpt2", {"new_trick": 1, "transformers_version": "5.100.0"}, "new_trick=1 is unknown"),
        ("wav2vec2", {"is_causal": True}, "is_causal=true is not supported"),
        ("whisper", {"is_causal": True}, "is_causal=true is not supported"),
        ("whisper", {"is_causal": False}, "is_causal=false is not supported"),
        ("parakeet", {"encoder_config": {"is_causal": True}}, "is_causal=true is not supported"),
    ],
)
def test_a_key_that_may_change_the_output_is_refused(tmp_path, family, changes, message):
    getattr(hub_models, family)(folder := tmp_path / "model")
    edit_json(folder / "config.json", **changes)
    assert message in refusal(folder)


@pytest.mark.parametrize("family", ["gpt2", "wav2vec2", "whisper", "parakeet", "resnet"])
def test_a_later_release_may_save_the_keys_that_are_known(tmp_path, family):
    getattr(hub_models, family)(tmp_path)
    expected = layerline.load(tmp_path).architecture
    for path in tmp_path.glob("*config.json"):
        edit_json(path, transformers_version="9.0.0")
    assert layerline.load(tmp_path).architecture == expected


def test_the_config_may_name_the_file_of_the_weights(tmp_path):
    weights = hub_models.gpt2(tmp_path).transformer.state_dict()
    safetensors.torch.save_file({name: 2 * tensor for name, tensor in weights.items()}, tmp_path / "new.safetensors")
    edit_json(tmp_path / "config.json", transformers_weights="new.safetensors")
    assert_same_gpt2(tmp_path)


@pytest.mark.parametrize("stored", ["head alone", "both", "both, and they differ"])
@pytest.mark.parametrize("family", ["gpt2", "whisper"])
def test_every_form_of_tied_weights(tmp_path, family, stored):
    if family == "gpt2":
        hub_models.gpt2(tmp_path)
        embedding, head, assert_same = "transformer.wte.weight", "lm_head.weight", assert_same_gpt2
    else:
        hub_models.whisper(tmp_path, tied=True)
        embedding, head, assert_same = "model.decoder.embed_tokens.weight", "proj_out.weight", assert_same_whisper
    weights = safetensors.torch.load_file(tmp_path / "model.safetensors")
    table = weights.pop(embedding) if stored == "head alone" else weights[embedding]
    weights[head] = table.flip(0) if "differ" in stored else table.clone()
    safetensors.torch.save_file(weights, tmp_path / "new.safetensors")
    (tmp_path / "new.safetensors").replace(tmp_path / "model.safetensors")
    assert_same(tmp_path)
    model = layerline.load(tmp_path)
    assert ("tie=" in (model.decoder or model).architecture.text) == ("differ" not in stored)


def test_an_adapter_of_peft_is_never_left_out(tmp_path):
    peft = pytest.importorskip("peft")
    config = peft.LoraConfig(r=2, target_modules=["c_attn"], fan_in_fan_out=True, init_lora_weights=False)
    tuned = peft.get_peft_model(hub_models.gpt2(tmp_path / "both"), config)
    for folder in tmp_path / "both", tmp_path / "adapter":
        tuned.save_pretrained(folder)
        assert "adapter_config.json" in (stderr := refusal(folder)) and "merge_and_unload" in stderr
    expected = tuned(IDS).logits
    tuned.merge_and_unload().save_pretrained(tmp_path / "merged")
    assert_close(layerline.load(tmp_path / "merged").encode(IDS)[0], expected)


@pytest.mark.parametrize("part", ["feature_extractor", "audio_processor", "unrelated"])
def test_the_processors_file_overrides_the_extractors_if_it_has_that_part(tmp_path, part):
    hub_models.wav2vec2(tmp_path)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=True).save_pretrained(tmp_path)
    (tmp_path / "processor_config.json").write_text(json.dumps({part: {"do_normalize": False}}))
    expected = transformers.Wav2Vec2FeatureExtractor.from_pretrained(tmp_path)(SAMPLES).input_values[0]
    settings = speech.speech_settings(layerline.load(tmp_path)).features
    assert_close(speech.front_ends[settings.kind](settings).features_of(SAMPLES)[:, 0], torch.tensor(expected))


def test_the_processors_file_overrides_the_image_processors(tmp_path):
    hub_models.resnet(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text('{"image_mean": 0}')
    (tmp_path / "processor_config.json").write_text('{"image_processor": {"image_mean": 0.5}}')
    assert layerline.load(tmp_path).settings["image_processor"] == {"image_mean": 0.5}


@pytest.mark.parametrize("family", ["wav2vec2", "parakeet"])
def test_without_a_feature_extractor_the_network_opens_and_takes_no_audio(tmp_path, family):
    getattr(hub_models, family)(source := tmp_path / "source")
    for path in source.glob("*processor_config.json"):
        path.unlink()
    soundfile.write(tmp_path / "a.wav", SAMPLES, 16000)
    core_here("import", source, "-o", tmp_path / "model")
    stderr = core_here("transcribe", tmp_path / "model", tmp_path / "a.wav", status=1).stderr
    assert "without a preprocessor_config.json" in stderr


def test_whispers_audio_is_padded_at_its_end(tmp_path):
    hub_models.whisper(folder := tmp_path / "model")
    edit_json(folder / "preprocessor_config.json", padding_side="left")
    assert 'padding_side="left" is not supported' in refusal(folder)


@pytest.mark.parametrize("family", ["gpt2", "wav2vec2", "whisper", "parakeet"])
def test_a_trainers_checkpoint_takes_its_processor_from_one_folder_up(tmp_path, monkeypatch, family):
    getattr(hub_models, family)(run := tmp_path / "my rün")
    expected = layerline.load(run)
    (checkpoint := run / "checkpoint-500").mkdir()
    for name in "config.json", "generation_config.json", "model.safetensors":
        if (run / name).exists():
            (run / name).rename(checkpoint / name)
    monkeypatch.chdir(checkpoint)
    core_here("import", ".", "-o", tmp_path / "model")
    model = layerline.load(tmp_path / "model")
    assert model.tokens and (model.tokens, model.settings) == (expected.tokens, expected.settings)
    assert layerline.load(shutil.copytree(checkpoint, run / "another model")).tokens is None
    (run / "config.json").write_text('{"vocab_size": 7}')
    assert "the folder above is of a model with another vocab_size" in refusal(checkpoint)
