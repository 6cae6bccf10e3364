"""`core export --format transformers`, after edits and after tuning for speech."""

import json
import warnings

import numpy as np
import pytest
import safetensors.torch
import soundfile
import torch
import transformers

import hub_models
import layerline
from hub_models import assert_close, edit_json
from layerline_plugins.hub import export_to_transformers
from layerline_plugins.speech import transcribe
from support import core_here


def edited(folder, *replacements):
    model = layerline.load(folder / "given")
    lines = model.architecture.text
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in lines
        lines = lines.replace(old, new)
    (folder / "new.arch").write_text(lines)
    with warnings.catch_warnings(action="ignore"):
        layerline.rebuild(model, folder / "new.arch").save(folder / "ours")
    return layerline.load(folder / "ours")


def export(folder, *options, status=0):
    return core_here(
        "export", folder / "ours", "-o", folder / "là", "--format", "transformers", *options, status=status
    )


@pytest.mark.parametrize(
    ("stem", "replacements"),
    [
        ("Llama", ["LAYERS 2", "LAYERS 3", "INNER 24", "INNER 8", "ACT silu", "R"]),
        (
            "Llama",
            ["kv_heads=2", "kv_heads=1 head_size=8", "rotary=10000.0", "rotary=500 scaling=yarn factor=4 context=16"],
        ),
        (
            "Llama",
            ["@mid", "@middle", "ADD @middle", "DO 0.1\nADD @middle", "NLABEL bias=0", "NLABEL bias=0 tie=@tokens"],
        ),
        ("Mistral", ["window=4096", "window=3"]),
        (
            "Qwen2",
            [
                ".def BLOCK",
                ".def BLOCK w",
                "output_bias=0",
                "output_bias=0 window=w",
                "@block BLOCK",
                "@block BLOCK 4*i",
            ],
        ),
        ("Qwen3Moe", ["@block BLOCK 1", "@block BLOCK i", "MOE D 8 4 2", "MOE D 12 6 3"]),
        ("Mamba2", ["4 8 3 groups=2", "8 6 5 groups=4"]),
    ],
)
@torch.no_grad()
def test_an_edit_that_the_config_can_say_comes_back(tmp_path, stem, replacements):
    hub_models.language_model(tmp_path / "given", stem)
    model, ids = edited(tmp_path, *replacements), torch.randint(1, 280, (1, 20))
    export(tmp_path)
    theirs, report = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "là", output_loading_info=True)
    assert not any(report.values())
    assert_close(theirs(ids).logits, model.encode(ids)[0])


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("@norm RMS D", "SCALE 2\n@norm RMS D", "SCALE 2"),
        ("@norm RMS D", "@extra L D D\n@norm RMS D", "@extra L D D"),
        ("@norm RMS D", "@norm LN 0 size=D", "@norm LN"),
        ("@norm2 RMS D", "@norm2 RMS D epsilon=0.1", "epsilon=0.1"),
        ("ADD @mid", "ADD @in", "ADD @in"),
        ("  ADD @mid\n", "", "@norm1 RMS"),
        ("ACT silu", "ACT elu", "ACT elu"),
        ("causal=1", "window=3 causal=1", "window=3"),
        ("causal=1", "causal=0", "causal=0"),
        ("MUL @up", "ADD @up", "ADD @up"),
    ],
)
def test_an_edit_that_it_cannot_say_is_refused_with_its_line(tmp_path, old, new, shown):
    hub_models.language_model(tmp_path / "given")
    edited(tmp_path, old, new)
    place, source = export(tmp_path, status=1).stderr.splitlines()[:2]
    assert "network.arch:" in place and shown in source and not (tmp_path / "là").exists()


def test_pooling_comes_back_as_it_was_edited(tmp_path):
    hub_models.encoder(tmp_path / "given")
    hub_models.with_pooling(tmp_path / "given")
    edited(tmp_path, "MEAN 1", "FIRST", "  L2NORM\n", "")
    export(tmp_path)
    assert json.loads((tmp_path / "là" / "1_Pooling" / "config.json").read_text())["pooling_mode_cls_token"]
    assert len(json.loads((tmp_path / "là" / "modules.json").read_text())) == 2


def test_weights_that_were_written_wrongly_are_noticed(tmp_path, monkeypatch):
    hub_models.gpt2(tmp_path / "given")
    model, save_file = layerline.load(tmp_path / "given"), safetensors.torch.save_file

    def damaged(tensors, *arguments):
        name = "transformer.h.1.attn.c_proj.weight"
        save_file(tensors | {name: tensors[name].T.contiguous()}, *arguments)

    monkeypatch.setattr(safetensors.torch, "save_file", damaged)
    with pytest.raises(layerline.Error, match=r"block_1\.att\.output\.weight back as it was written"):
        export_to_transformers(model, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_paths_of_another_machine_are_not_kept_and_a_folder_cannot_name_other_files(tmp_path):
    hub_models.language_model(tmp_path / "given")
    edit_json(tmp_path / "given" / "config.json", _name_or_path="/home/someone/run")
    edit_json(tmp_path / "given" / "tokenizer_config.json", tokenizer_file="/home/someone/tokenizer.json")
    model = edited(tmp_path)
    assert "someone" not in (tmp_path / "ours" / "model.json").read_text()
    model.settings["transformers"]["files"]["../escaped.json"] = "{}"
    with pytest.raises(layerline.Error, match="damaged"):
        export_to_transformers(model, tmp_path / "out")


def test_wrong_calls(tmp_path):
    hub_models.gpt2(tmp_path / "given")
    edited(tmp_path)
    export(tmp_path)
    assert "already exists" in export(tmp_path, status=1).stderr
    assert "is for ONNX files" in export(tmp_path, "--step", status=2).stderr
    export(tmp_path, "--overwrite")
    (tmp_path / "là" / "chat_template.jinja").write_text("of another model")
    assert "would read its chat_template.jinja too" in export(tmp_path, "--overwrite", status=1).stderr
    layerline.build(layerline.parse("R", nfeat=1)).save(tmp_path / "ours", overwrite=True)
    assert "does not keep a config of transformers" in export(tmp_path, status=1).stderr


@pytest.mark.parametrize(
    ("make", "tokens"),
    [(hub_models.wav2vec2, None), (hub_models.wav2vec2, "|\no\nn\ne\n"), (hub_models.parakeet, None)],
)
@torch.no_grad()
def test_a_tuned_speech_model_transcribes_alike_in_transformers(tmp_path, monkeypatch, make, tokens):
    monkeypatch.chdir(tmp_path)
    make(tmp_path / "given")
    samples = np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32)
    soundfile.write("a.wav", samples, 16000, "FLOAT")
    (tmp_path / "a.lst").write_text("a a.wav 1000 one\nb a.wav 1000 one\n")
    (tmp_path / "tokens.txt").write_text(tokens or "")
    options = ["--tokens", "tokens.txt"] if tokens else []
    with torch.enable_grad():
        core_here("train", "--init", "given", "--train", "a.lst", "--iter", 2, "--rundir", "run", "--noplot", *options)
    core_here("export", "run/best", "-o", "out", "--format", "transformers")
    theirs, extractor = (
        transformers.AutoModelForCTC.from_pretrained("out"),
        transformers.AutoFeatureExtractor.from_pretrained("out"),
    )
    inputs = extractor(samples, sampling_rate=16000, return_tensors="pt")
    path = theirs.generate(**inputs)[0] if make is hub_models.parakeet else theirs(**inputs).logits[0].argmax(1)
    expected = transformers.AutoTokenizer.from_pretrained("out").decode(path)
    ours, again = (transcribe(name, "a.wav", segmenter="none")[0].text for name in ("run/best", "out"))
    assert (
        ours == again and ours.replace(" ", "") and [c for c in ours if c != " "] == [c for c in expected if c != " "]
    )
