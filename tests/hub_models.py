"""Small random models that transformers saves, and the published ones where they can be had."""

import json
import string

import tokenizers
import torch
import transformers

LETTERS = ["<pad>", "<s>", "</s>", "<unk>", "|", *string.ascii_uppercase, "'"]
TEXT = ["zero one two three four five six seven eight nine", "the quick brown fox jumps over the lazy dog"]
_WAVEFORM = {
    "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24,
    "conv_dim": [8, 8, 12], "conv_kernel": [10, 8, 4], "conv_stride": [8, 8, 5], "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 4, "vocab_size": len(LETTERS),
}  # fmt: skip
_CONFORMER = {
    "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24,
    "subsampling_conv_channels": 4, "num_mel_bins": 16,
}  # fmt: skip

_WHISPER_PART = {"layers": 2, "attention_heads": 2, "ffn_dim": 24}

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def randomised(model):
    """The model with no weight at its usual start, so that one in the wrong place shows."""
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.dim() > 1:
            tensor.normal_(std=tensor[0].numel() ** -0.5)
        elif tensor.is_floating_point():
            tensor.uniform_(*((0.5, 1.5) if name.endswith(("weight", "var")) else (-0.3, 0.3)))
    return model.eval()


def wav2vec2(folder, kind="Wav2Vec2ForCTC", vocabulary=None, tokenizer=None, **settings):
    kind = getattr(transformers, kind)
    model = randomised(kind(kind.config_class(**_WAVEFORM | settings)))
    model.save_pretrained(folder)
    (folder / "vocab.json").write_text(json.dumps(vocabulary or {token: i for i, token in enumerate(LETTERS)}))
    letters = transformers.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"), **tokenizer or {})
    transformers.Wav2Vec2Processor(transformers.Wav2Vec2FeatureExtractor(), letters).save_pretrained(folder)
    return model


def parakeet(folder, **settings):
    config = transformers.ParakeetCTCConfig(vocab_size=51, pad_token_id=50, encoder_config=_CONFORMER | settings)
    return _saved_with_pieces(randomised(transformers.ParakeetForCTC(config)), folder)


def transducer(folder, kind="TDT", **settings):
    """Its blank is likely enough that some frames have no token, and others several."""
    sizes = {"vocab_size": 51, "blank_token_id": 50, "pad_token_id": 50, "decoder_hidden_size": 12}
    config = getattr(transformers, f"Parakeet{kind}Config")(encoder_config=_CONFORMER, **sizes | settings)
    model = randomised(getattr(transformers, f"ParakeetFor{kind}")(config))
    with torch.no_grad():
        # A random encoder gives much the same for every frame, so its output is standardised.
        frames = model.get_audio_features(torch.randn(1, 400, 16)).pooler_output[0]
        model.encoder_projector.weight /= frames.std(dim=0)[:, None]
        model.encoder_projector.bias.sub_(frames.mean(dim=0)).div_(frames.std(dim=0))
        model.decoder.embedding.weight *= 8
        model.decoder.decoder_projector.weight *= 8
        predicted = model.decoder(torch.randint(51, (1, 50)))[0]
        scores = model.joint(predicted, (frames - frames.mean(dim=0)) / frames.std(dim=0))
        model.joint.head.bias -= scores.mean(dim=0)
        model.joint.head.bias[50] += 1.2
    # The durations follow the classes, and are no tokens.
    durations = list(range(51, model.joint.head.out_features))
    model.generation_config = transformers.GenerationConfig(
        decoder_start_token_id=50, pad_token_id=50, suppress_tokens=durations or None
    )
    return _saved_with_pieces(model, folder)


def _saved_with_pieces(model, folder):
    pieces = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    pieces.pre_tokenizer, pieces.decoder = tokenizers.pre_tokenizers.Metaspace(), tokenizers.decoders.Metaspace()
    pieces.train_from_iterator(
        TEXT, tokenizers.trainers.BpeTrainer(vocab_size=50, special_tokens=["<unk>"], show_progress=False)
    )
    pieces.add_special_tokens(["<pad>"])
    model.save_pretrained(folder)
    pieces.save(str(folder / "tokenizer.json"))
    transformers.ParakeetFeatureExtractor(feature_size=16).save_pretrained(folder)
    return model


def gpt2(folder, **settings):
    pieces = tokenizers.ByteLevelBPETokenizer()
    pieces.train_from_iterator(TEXT, vocab_size=280, min_frequency=1, special_tokens=["<end>"], show_progress=False)
    sizes = {"vocab_size": 280, "n_positions": 32, "n_embd": 16, "n_layer": 2, "n_head": 2}
    config = transformers.GPT2Config(**sizes | settings, bos_token_id=0, eos_token_id=0)
    model = randomised(transformers.GPT2LMHeadModel(config))
    model.save_pretrained(folder)
    pieces.save(str(folder / "tokenizer.json"))
    return model


def resnet(folder, kind="ResNetForImageClassification", **settings):
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [2, 2], "num_labels": 3}
    model = randomised(getattr(transformers, kind)(transformers.ResNetConfig(**sizes | settings)))
    model.save_pretrained(folder)
    return model


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_close(ours, theirs):
    """Within 2e-4 of the largest value."""
    assert ours.shape == theirs.shape
    assert (ours - theirs).abs().max() <= 2e-4 * theirs.abs().max()


def whisper(folder, tied=False):
    """It takes two seconds of audio, and knows two languages."""
    pieces = tokenizers.ByteLevelBPETokenizer()
    pieces.train_from_iterator(TEXT, vocab_size=280, min_frequency=1, show_progress=False)
    names = "endoftext startoftranscript en es translate transcribe nospeech notimestamps"
    pieces.add_special_tokens([f"<|{name}|>" for name in names.split()])
    sizes = {"d_model": 16, "num_mel_bins": 8, "max_source_positions": 100, "max_target_positions": 16}
    sizes |= {f"{part}_{key}": n for part in ("encoder", "decoder") for key, n in _WHISPER_PART.items()}
    ends = {"eos_token_id": 280, "pad_token_id": 280, "bos_token_id": 280, "decoder_start_token_id": 281}
    config = transformers.WhisperConfig(vocab_size=288, tie_word_embeddings=tied, **sizes, **ends)
    model = randomised(transformers.WhisperForConditionalGeneration(config))
    model.generation_config = transformers.GenerationConfig(
        **ends,
        max_length=16,
        is_multilingual=True,
        lang_to_id={"<|en|>": 282, "<|es|>": 283},
        no_timestamps_token_id=287,
        task_to_id={"translate": 284, "transcribe": 285},
        suppress_tokens=[5, *range(281, 288)],
        begin_suppress_tokens=[280],
    )
    model.save_pretrained(folder)
    pieces.save(str(folder / "tokenizer.json"))
    (extractor := transformers.WhisperFeatureExtractor(feature_size=8, chunk_length=2)).save_pretrained(folder)
    return model, extractor, pieces


CHAT_TEMPLATE = (
    "{% for message in messages %}{{ message.role + ':\\n' + message.content | trim + eos_token + '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ 'assistant:\\n' }}{% endif %}"
)
_DECODER = {"hidden_size": 16, "num_hidden_layers": 2, "vocab_size": 280, "bos_token_id": 0, "eos_token_id": 0}
_ATTENTION = {"num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 24}
_FAMILY_SIZES = {
    "Mamba2": {"num_heads": 4, "head_dim": 8, "state_size": 3, "n_groups": 2, "chunk_size": 8},
    "Qwen3": _ATTENTION | {"head_dim": 6},
    "Qwen3Moe": _ATTENTION | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 8},
}
_ENCODER = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


def language_model(folder, stem="Llama", head="ForCausalLM", **settings):
    """With a byte-level tokenizer and a chat template."""
    sizes = _DECODER | _FAMILY_SIZES.get(stem, _ATTENTION) | settings
    model = randomised(getattr(transformers, stem + head)(getattr(transformers, f"{stem}Config")(**sizes)))
    model.save_pretrained(folder)
    pieces = tokenizers.ByteLevelBPETokenizer()
    pieces.train_from_iterator(TEXT, vocab_size=280, min_frequency=1, special_tokens=["<end>"], show_progress=False)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=pieces._tokenizer, eos_token="<end>", chat_template=CHAT_TEMPLATE
    ).save_pretrained(folder)
    return model


def encoder(folder, stem="Bert", head="Model", **settings):
    """With word pieces that spell any word of small letters."""
    pieces = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "[MASK]", *sorted(set(" ".join(TEXT).split()))]
    pieces += [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    inner = {"hidden_dim" if stem == "DistilBert" else "intermediate_size": 24}
    sizes = _ENCODER | inner | {"vocab_size": len(pieces), "max_position_embeddings": 40, "pad_token_id": 1}
    model = randomised(getattr(transformers, stem + head)(getattr(transformers, f"{stem}Config")(**sizes | settings)))
    model.save_pretrained(folder)
    transformers.BertTokenizer({piece: index for index, piece in enumerate(pieces)}).save_pretrained(folder)
    return model


def with_pooling(folder, mode="mean_tokens", normalised=True, longest=12):
    """Add the files of sentence-transformers."""
    parts = [("", "Transformer"), ("1_Pooling", "Pooling"), ("2_Normalize", "Normalize")][: 2 + normalised]
    modules = [{"path": path, "type": f"sentence_transformers.models.{kind}"} for path, kind in parts]
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "sentence_bert_config.json").write_text(json.dumps({"max_seq_length": longest}))
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({f"pooling_mode_{mode}": True}))


def vit(folder, head="ForImageClassification", **settings):
    sizes = _ENCODER | {"intermediate_size": 24, "image_size": 16, "patch_size": 4, "num_labels": 3} | settings
    model = randomised(getattr(transformers, f"ViT{head}")(transformers.ViTConfig(**sizes)))
    model.save_pretrained(folder)
    height, width = sizes["image_size"] if isinstance(sizes["image_size"], list) else [sizes["image_size"]] * 2
    transformers.ViTImageProcessorPil(size={"height": height, "width": width}).save_pretrained(folder)
    return model
