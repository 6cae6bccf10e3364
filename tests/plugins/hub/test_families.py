"""Each family against transformers, on small random models."""

import json

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers

import hub_models
import layerline
from hub_models import LETTERS, assert_close
from layerline_plugins import speech
from layerline_plugins.training import tokenizer_of
from support import core_here

pytestmark = pytest.mark.filterwarnings("error::layerline.ImportNote", "error::layerline.ArchitectureWarning")

LARGE = {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
AUDIO = [np.random.default_rng(n).normal(0.001, 0.003, n).astype(np.float32) for n in (9000, 5130, 7681)]


def loaded(folder, **options):
    model = layerline.load(folder, **options)
    assert len(model.architecture.text.splitlines()) <= 60
    return model


def outputs(model, audio):
    """Each recording's output, from one padded batch."""
    settings = speech.speech_settings(model).features
    frames = [speech.front_ends[settings.kind](settings).features_of(samples) for samples in audio]
    rows, lengths = model.encode(torch.nn.utils.rnn.pad_sequence(frames, batch_first=True), list(map(len, frames)))
    return [row[:length] for row, length in zip(rows, lengths, strict=True)]


def assert_same_on_audio(model, theirs, extractor):
    for samples, batched in zip(AUDIO, outputs(model, AUDIO), strict=True):
        given = extractor(samples, sampling_rate=16000, return_tensors="pt")
        expected = theirs(**given)[0][0]
        if "attention_mask" in given:
            expected = expected[theirs._get_output_attention_mask(given.attention_mask, len(expected))[0]]
        assert_close(batched, expected)
        assert_close(outputs(model, [samples])[0], expected)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("Wav2Vec2ForCTC", {}),
        ("Wav2Vec2ForCTC", LARGE),
        ("Wav2Vec2ForCTC", LARGE | {"adapter_attn_dim": 4, "layer_norm_eps": 0.01, "num_conv_pos_embeddings": 7}),
        ("Wav2Vec2ForCTC", {"feat_extract_norm": "layer", "hidden_act": "gelu_new", "feat_extract_activation": "relu"}),
        ("Wav2Vec2ForCTC", {"do_stable_layer_norm": True}),
        ("Wav2Vec2Model", LARGE),
        ("Wav2Vec2ForPreTraining", {}),
        ("HubertForCTC", LARGE),
        ("HubertModel", {"feat_proj_layer_norm": False, "conv_pos_batch_norm": True}),
    ],
)
def test_wav2vec2_and_hubert(tmp_path, kind, settings):
    theirs = hub_models.wav2vec2(tmp_path, kind, **settings)
    theirs = theirs.wav2vec2 if "PreTraining" in kind else theirs
    assert_same_on_audio(loaded(tmp_path), theirs, transformers.Wav2Vec2FeatureExtractor())


def test_the_largest_form_of_wav2vec2_fits_a_page(tmp_path):
    stack = {"conv_dim": [4] * 7, "conv_kernel": [10, 3, 3, 3, 3, 2, 2], "conv_stride": [5, 2, 2, 2, 2, 2, 2]}
    hub_models.wav2vec2(tmp_path, **LARGE, **stack, adapter_attn_dim=4)
    assert loaded(tmp_path).report.stride == 320


@pytest.mark.parametrize("suffix", ["safetensors", "bin"])
def test_a_language_picks_its_adapter_and_its_tokens(tmp_path, suffix):
    vocabulary = {"eng": {own: i for i, own in enumerate(LETTERS)}, "fra": {"<pad>": 0, "|": 1, "é": 2, "a": 3}}
    hub_models.wav2vec2(tmp_path, vocabulary=vocabulary, tokenizer={"target_lang": "eng"}, adapter_attn_dim=4, **LARGE)
    theirs = transformers.Wav2Vec2ForCTC.from_pretrained(tmp_path)
    adapter = {
        name: torch.randn(4, *own.shape[1:]) if "lm_head" in name else torch.randn_like(own)
        for name, own in theirs._get_adapters().items()
    }
    (safetensors.torch.save_file if suffix == "safetensors" else torch.save)(
        adapter, tmp_path / f"adapter.fra.{suffix}"
    )
    assert loaded(tmp_path).tokens == LETTERS
    theirs.load_adapter("fra")
    model = loaded(tmp_path, language="fra")
    assert model.tokens == list(vocabulary["fra"])
    assert_same_on_audio(model, theirs.eval(), transformers.Wav2Vec2FeatureExtractor())
    core_here("import", tmp_path, "--language=fra", "-o", tmp_path / "french")
    assert layerline.load(tmp_path / "french").tokens == model.tokens
    assert "eng or fra" in core_here("transcribe", tmp_path, "a.wav", "--language=fr", status=1).stderr
    assert (
        "no choice of languages" in core_here("test", tmp_path / "french", "a.lst", "--language=eng", status=1).stderr
    )


@pytest.mark.parametrize(
    ("letters", "tokenizer", "settings"),
    [
        (LETTERS, {"do_lower_case": True}, {}),
        ([*"ab#é", "|", "[UNK]", "[PAD]"], {"pad_token": "[PAD]", "unk_token": "[UNK]"}, {"vocab_size": 9}),
        (["<pad>", *"ab c"], {"word_delimiter_token": " "}, {"vocab_size": 5}),
    ],
)
def test_text_is_that_of_the_tokenizer(tmp_path, letters, tokenizer, settings):
    model = hub_models.wav2vec2(
        tmp_path, "Wav2Vec2ForCTC", {own: i for i, own in enumerate(letters)}, tokenizer, **settings
    )
    processor = transformers.AutoProcessor.from_pretrained(tmp_path)
    samples = np.concatenate(AUDIO * 3)
    path = model(**processor(audio=samples, sampling_rate=16000, return_tensors="pt")).logits[0].argmax(1)
    expected = processor.tokenizer.decode(path).split()
    assert expected and speech.transcribe(tmp_path, (samples, 16000), segmenter="none")[0].text.split() == expected


@pytest.mark.parametrize(
    "settings",
    [{}, {"attention_bias": False, "convolution_bias": False, "scale_input": False, "subsampling_factor": 4}],
)
def test_parakeet(tmp_path, settings):
    theirs = hub_models.parakeet(tmp_path, **settings)
    assert_same_on_audio(loaded(tmp_path), theirs, transformers.ParakeetFeatureExtractor(feature_size=16))


@pytest.mark.parametrize("settings", [{}, {"tie_word_embeddings": False, "n_inner": 20, "activation_function": "relu"}])
def test_gpt2(tmp_path, settings):
    theirs, model = hub_models.gpt2(tmp_path, **settings), loaded(tmp_path)
    assert model.report.params == theirs.num_parameters()
    ids = torch.tensor([tokenizer_of(model).encode("the quick brown dog é").ids] * 2)
    expected, stream = theirs(ids).logits[0], layerline.stream(model)
    assert_close(model.encode(ids, [ids.shape[1], 3])[0][1, :3], expected[:3])
    assert_close(torch.cat([stream.push(own) for own in ids[0, :, None].split(2)]), expected)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"layer_type": "basic", "hidden_act": "gelu"},
        {"downsample_in_bottleneck": True, "downsample_in_first_stage": True},
        {"kind": "ResNetModel"},
    ],
)
def test_resnet(tmp_path, settings):
    theirs, model = hub_models.resnet(tmp_path, **settings), loaded(tmp_path)
    for size in (224, 224), (37, 50):
        images = torch.randn(2, 3, *size)
        result = theirs(images)
        assert_close(model(images).flatten(), result.get("logits", result.get("pooler_output")).flatten())


@pytest.mark.slow
@pytest.mark.parametrize("family", ["wav2vec2", "parakeet", "gpt2", "resnet"])
def test_import_edit_and_export(tmp_path, family):
    getattr(hub_models, family)(source := tmp_path / "source")
    core_here("import", source, "-o", folder := tmp_path / "model")
    core_here("check", folder / "network.arch", "--strict")
    text = (folder / "network.arch").read_text().replace("LAYERS 2", "LAYERS 1").replace("blocks=2", "blocks=1")
    (tmp_path / "new.arch").write_text(text)
    changes = json.loads(core_here("edit", folder, tmp_path / "new.arch", "-o", tmp_path / "small", "--json").stdout)
    assert changes["dropped"] and not changes["fresh"] and not changes["unsure"]
    onnxruntime = pytest.importorskip("onnxruntime")
    is_speech = family in ("wav2vec2", "parakeet")
    core_here("export", source, "-o", tmp_path / "model.onnx", *["--features"] * is_speech)
    core_here("export", tmp_path / "small", "-o", tmp_path / "small.onnx")
    if is_speech:
        (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"samples": AUDIO[0][None]})
        assert_close(torch.from_numpy(found)[0, 0], outputs(layerline.load(folder), AUDIO[:1])[0])
