"""Seeded configurations of every family: ours equals transformers', and so does what comes back."""

import json
import random

import pytest
import safetensors.torch
import torch
import transformers

import hub_models
import layerline
from hub_models import assert_close
from layerline_plugins.hub import export_to_transformers

SEEDS = [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))]
ROTARY = [
    {"rope_type": "default"},
    {"rope_type": "linear", "factor": 2.5},
    {"rope_type": "dynamic", "factor": 2.0},
    {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0},
    {"rope_type": "yarn", "factor": 4.0},
    {"rope_type": "yarn", "factor": 4.0, "beta_fast": 2.0, "beta_slow": 0.5, "mscale": 1.0, "mscale_all_dim": 0.5},
    {"rope_type": "yarn", "factor": 2.0, "attention_factor": 1.3},
]


def chosen(rng, **choices):
    return {key: rng.choice(values) for key, values in choices.items()}


def decoder_settings(stem, rng, seed):
    settings = chosen(rng, num_hidden_layers=[1, 3], tie_word_embeddings=[True, False])
    if stem == "Mamba2":
        return settings | chosen(
            rng, n_groups=[1, 2, 4], conv_kernel=[2, 4], use_bias=[True, False], use_conv_bias=[True, False]
        )
    rope = {**ROTARY[(seed + len(stem)) % len(ROTARY)], "rope_theta": rng.choice([50.0, 10000.0])}
    rope |= {"original_max_position_embeddings": 32} if rope["rope_type"] in ("llama3", "yarn") else {}
    settings |= chosen(rng, num_key_value_heads=[1, 2, 4], head_dim=[4, 16], rms_norm_eps=[1e-6, 1e-2])
    settings |= {"rope_parameters": rope, "max_position_embeddings": 128}
    switch = [True, False]
    windows = {"use_sliding_window": switch, "sliding_window": [3, 9]}
    return settings | chosen(
        rng,
        **{
            "Llama": {"attention_bias": switch, "mlp_bias": switch, "hidden_act": ["silu", "gelu", "relu2"]},
            "Mistral": {"sliding_window": [None, 1, 5]},
            "Qwen2": windows | {"max_window_layers": [0, 1]},
            "Qwen3": windows | {"max_window_layers": [0, 2], "attention_bias": switch},
            "Qwen3Moe": windows
            | {"norm_topk_prob": switch, "num_experts_per_tok": [1, 2, 4], "decoder_sparse_step": [1, 1, 2]}
            | {"mlp_only_layers": [[], [1]]},
        }[stem],
    )


def back_again(model, folder, theirs):
    """Export, and check that transformers finds every weight that the original had, unchanged."""
    model.save(folder / "ours")
    export_to_transformers(layerline.load(folder / "ours"), folder / "back")
    assert json.loads((folder / "back" / "config.json").read_text())["architectures"] == [type(theirs).__name__]
    again, report = type(theirs).from_pretrained(folder / "back", output_loading_info=True)
    assert not any(report.values()), report
    ours = again.state_dict()
    for name, weight in theirs.state_dict().items():
        # Weight norm comes back as another split of the same weight.
        assert "parametrizations" in name or "num_batches" in name or torch.equal(ours[name], weight), name
    return again.eval()


def assert_short(model):
    assert len(model.architecture.text.splitlines()) <= 45


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("stem", ["Llama", "Mistral", "Qwen2", "Qwen3", "Qwen3Moe", "Mamba2"])
@torch.no_grad()
def test_language_models(tmp_path, stem, seed):
    rng = random.Random(f"{stem} {seed}")
    theirs = hub_models.language_model(tmp_path / "given", stem, **decoder_settings(stem, rng, seed))
    model, ids = layerline.load(tmp_path / "given"), torch.randint(1, 280, (2, 75))
    expected = theirs(ids).logits
    assert_short(model)
    scores = model.encode(ids, [75, 20])[0]
    assert_close(scores[0], expected[0])
    assert_close(scores[1, :20], expected[1, :20])
    stream = layerline.stream(model)
    assert_close(torch.cat([stream.push(chunk) for chunk in ids[0].split([1, 40, 1, 1, 32])]), expected[0])
    assert_close(back_again(model, tmp_path, theirs)(ids).logits, expected)


@pytest.mark.parametrize("stem", ["Llama", "Qwen3Moe"])
@torch.no_grad()
def test_language_models_with_another_head_or_none(tmp_path, stem):
    ids = torch.randint(1, 280, (2, 9))
    theirs = hub_models.language_model(tmp_path / "a", stem, "ForSequenceClassification", num_labels=3, pad_token_id=0)
    model = layerline.load(tmp_path / "a")
    assert_close(model.encode(ids, [9, 4])[0][1], theirs(ids[1:, :4]).logits)
    assert_close(back_again(model, tmp_path / "a", theirs)(ids).logits, theirs(ids).logits)

    theirs = hub_models.language_model(tmp_path / "b", stem, "Model")
    hub_models.with_pooling(tmp_path / "b", "lasttoken", normalised=False)
    model = layerline.load(tmp_path / "b")
    assert_close(model.encode(ids)[0][:, 0], theirs(ids).last_hidden_state[:, -1])
    back_again(model, tmp_path / "b", theirs)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("stem", ["Bert", "Roberta", "XLMRoberta", "DistilBert"])
@torch.no_grad()
def test_encoders(tmp_path, stem, seed):
    rng = random.Random(f"{stem} {seed}")
    head = ["ForSequenceClassification", "Model", "ForTokenClassification"][(seed + len(stem)) % 3]
    settings = chosen(rng, num_hidden_layers=[1, 3], num_attention_heads=[1, 4], num_labels=[2, 5])
    if stem == "DistilBert":
        settings |= chosen(rng, activation=["gelu", "relu"], sinusoidal_pos_embds=[True, False])
    else:
        settings |= chosen(rng, hidden_act=["gelu_new", "relu"], type_vocab_size=[1, 3], layer_norm_eps=[1e-12, 1e-2])
    theirs = hub_models.encoder(tmp_path / "given", stem, head, **settings)
    model, ids = layerline.load(tmp_path / "given"), torch.randint(2, 60, (2, 30))
    assert_short(model)
    outputs, lengths = model.encode(ids, [30, 7])
    for row, length, given in zip(outputs, lengths, (ids[:1], ids[1:, :7]), strict=True):
        assert_close(row[:length], theirs(given)[0].flatten(0, -2))
    assert_close(back_again(model, tmp_path, theirs)(ids)[0], theirs(ids)[0])


@pytest.mark.parametrize("seed", SEEDS)
@torch.no_grad()
def test_vit(tmp_path, seed):
    rng = random.Random(seed)
    settings = chosen(rng, image_size=[16, [8, 20], 18], patch_size=[4, [2, 4]], qkv_bias=[True, False])
    settings |= chosen(rng, num_channels=[1, 3], num_hidden_layers=[1, 3], hidden_act=["gelu", "silu"])
    theirs = hub_models.vit(tmp_path / "given", ["ForImageClassification", "Model"][seed % 2], **settings)
    model = layerline.load(tmp_path / "given")
    assert_short(model)
    pixels = torch.randn(3, settings["num_channels"], *theirs.base_model.embeddings.image_size)
    assert_close(model(pixels).flatten(0, 2), theirs(pixels)[0].flatten(0, -2))
    assert_close(back_again(model, tmp_path, theirs)(pixels)[0], theirs(pixels)[0])
    with pytest.raises(layerline.InputError):
        model(pixels[..., 4:])


def gpt2(folder, rng):
    settings = chosen(
        rng, tie_word_embeddings=[True, False], n_inner=[None, 20], activation_function=["gelu_new", "relu"]
    )
    return hub_models.gpt2(folder, **settings), {"input_ids": torch.randint(280, (2, 9))}


def resnet(folder, rng):
    switch = [True, False]
    settings = chosen(rng, layer_type=["basic", "bottleneck"], depths=[[1, 2], [2, 1]], hidden_act=["relu", "gelu"])
    settings |= chosen(rng, downsample_in_first_stage=switch, downsample_in_bottleneck=switch)
    return hub_models.resnet(folder, **settings), {"pixel_values": torch.randn(2, 3, 40, 40)}


def wav2vec2(folder, rng):
    settings = chosen(rng, do_stable_layer_norm=[True, False], feat_extract_norm=["group", "layer"])
    settings |= chosen(rng, kind=["Wav2Vec2ForCTC", "HubertForCTC", "Wav2Vec2Model"], conv_bias=[True, False])
    settings |= chosen(rng, conv_pos_batch_norm=[True, False]) if settings["kind"] == "HubertForCTC" else {}
    return hub_models.wav2vec2(folder, **settings), {"input_values": torch.randn(2, 4000)}


def parakeet(folder, rng):
    switch = [True, False]
    settings = chosen(
        rng, attention_bias=switch, convolution_bias=switch, scale_input=switch, subsampling_factor=[2, 8]
    )
    return hub_models.parakeet(folder, **settings), {"input_features": torch.randn(2, 50, 16)}


def whisper(folder, rng):
    inputs = {"input_features": torch.randn(2, 8, 200), "decoder_input_ids": torch.randint(280, (2, 5))}
    return hub_models.whisper(folder, tied=rng.random() < 0.5)[0], inputs


@pytest.mark.parametrize("seed", SEEDS[:6])
@pytest.mark.parametrize("make", [gpt2, resnet, wav2vec2, parakeet, whisper])
@torch.no_grad()
def test_the_other_families_come_back(tmp_path, make, seed):
    theirs, inputs = make(tmp_path / "given", random.Random(seed))
    again = back_again(layerline.load(tmp_path / "given"), tmp_path, theirs)
    assert_close(again(**inputs)[0], theirs(**inputs)[0])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("make", [gpt2, resnet, wav2vec2, parakeet, whisper])
@torch.no_grad()
def test_weights_keep_their_stored_type_and_compute_in_float32(tmp_path, make, dtype):
    theirs, inputs = make(tmp_path / "given", random.Random(0))
    theirs.to(dtype).save_pretrained(tmp_path / "given")
    layerline.load(tmp_path / "given").save(tmp_path / "ours")
    model = layerline.load(tmp_path / "ours")
    wide = layerline.load(tmp_path / "ours").float()
    # Only wav2vec2's positions, which are worked out from two weights, are wider.
    assert {weight.dtype for name, weight in model.named_parameters() if name != "layers.positions.weight"} == {dtype}
    x = next(iter(inputs.values()))
    x = {resnet: torch.randn(2, 40, 3 * 224), wav2vec2: x[..., None], whisper: x.mT}.get(make, x)
    assert_close(model.encode(x)[0], wide.encode(x)[0])
    assert_close(torch.from_numpy(layerline.compile(model, "numpy").rows(x[0])), wide.encode(x)[0][0])
    export_to_transformers(model, tmp_path / "back")
    written = safetensors.torch.load_file(tmp_path / "back" / "model.safetensors")
    assert {weight.dtype for name, weight in written.items() if weight.dim() == 2} == {dtype}
    assert transformers.AutoConfig.from_pretrained(tmp_path / "back").dtype == dtype
