"""The forms in which transformers saves a model, and the folders that must be refused."""

import json
import os
import shutil

import pytest
import safetensors.torch
import torch

import hub_models
import layerline
from hub_models import edit_json
from support import Environment, core_here, write_plugin

OWN_MHA = """
import attrs
import layerline

@attrs.frozen
class Attention(layerline.Pointwise):
    "Not attention at all."
    token = "MHA"

    def build(self):
        import torch
        return torch.nn.Identity()

@layerline.hookimpl
def layerline_layers():
    return [Attention]
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    return folder, hub_models.wav2vec2(folder)


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved[0], tmp_path / "model")


def assert_same_weights(folder, other, dtype=torch.float32):
    ours, expected = (layerline.load(own).state_dict() for own in (folder, other))
    assert ours.keys() == expected.keys() and {ours[name].dtype for name in ours if "positions" not in name} == {dtype}
    assert all(torch.equal(ours[name], expected[name].to(dtype)) for name in ours if "positions" not in name)


def refusal(folder, *options):
    stderr = core_here("import", folder, "-o", folder.parent / "out", *options, status=1).stderr
    assert not (folder.parent / "out").exists()
    return stderr


@pytest.mark.parametrize("form", ["shards", "pickle", "pickled shards", "bfloat16"])
def test_every_form_of_the_weights(saved, folder, form):
    weights = safetensors.torch.load_file(saved[0] / "model.safetensors")
    (folder / "model.safetensors").unlink()
    if form == "shards":
        saved[1].save_pretrained(folder, max_shard_size="8KB")
        assert len(list(folder.glob("*.safetensors"))) > 2
    elif form == "bfloat16":
        safetensors.torch.save_file(
            {name: own.bfloat16() for name, own in weights.items()}, folder / "model.safetensors"
        )
    elif form == "pickle":
        torch.save(weights, folder / "pytorch_model.bin")
    else:
        files = {name: f"part{number % 2}.bin" for number, name in enumerate(weights)}
        for file in set(files.values()):
            torch.save({name: weights[name] for name in files if files[name] == file}, folder / file)
        (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": files}))
    assert_same_weights(folder, saved[0], torch.bfloat16 if form == "bfloat16" else torch.float32)


def test_nothing_in_a_pickle_is_run(folder):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(folder / "sprung"),)

    (folder / "model.safetensors").unlink()
    torch.save({"lm_head.bias": Trap()}, folder / "pytorch_model.bin")
    assert "the weights cannot be read" in (stderr := refusal(folder)) and "False" not in stderr
    assert not (folder / "sprung").exists()


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config", {"model_type": "t5"}, "the known families are bert, distilbert, gpt2, hubert"),
        ("config", {"add_adapter": True}, "add_adapter=true is not supported"),
        ("config", {"hidden_act": "gelu\nL 1 1"}, "hidden_act="),
        ("config", {"hidden_size": "16\nT"}, "hidden_size="),
        ("config", {"hidden_size": 24}, "the weights do not fit"),
        ("config", {"num_hidden_layers": 1}, "no layer of the architecture has the weight layers.block_1"),
        ("config", {"num_hidden_layers": 10**9}, "limit"),
        ("config", {"conv_dim": [8]}, "conv_dim=[8] must be as long as"),
        ("config", {"auto_map": {"AutoModel": "own.Model"}}, "auto_map="),
        ("config", {"quantization_config": {"bits": 4}}, "quantization_config="),
        ("config", {"architectures": ["Wav2Vec2ForXVector"]}, "Wav2Vec2ForXVector"),
        ("tokenizer_config", {"tokenizer_class": "Other"}, 'in tokenizer_config.json, tokenizer_class="Other"'),
        ("processor_config", {"feature_extractor": {"feature_size": 80}}, "feature_size=80 is not supported"),
        ("vocab", {"A": "5"}, "the token 'A' has no number"),
    ],
)
def test_what_is_not_reproduced_is_refused_by_name(folder, file, changes, message):
    edit_json(folder / f"{file}.json", **changes)
    assert message in refusal(folder)


def test_damaged_folders(folder):
    assert "no choice of languages" in refusal(folder, "--language=fra")
    os.truncate(folder / "model.safetensors", 5000)
    assert "model.safetensors: error: the weights cannot be read" in refusal(folder)
    safetensors.torch.save_file({"pooler.weight": torch.ones(2)}, folder / "model.safetensors")
    assert "the weight pooler.weight belongs to a part that is not supported" in refusal(folder)
    (folder / "model.safetensors").rename(folder.parent / "outside.safetensors")
    assert "it has no weights" in refusal(folder)
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../outside.safetensors"}}')
    assert "which is not beside it" in refusal(folder)
    (folder / "config.json").write_text('{\n"model_type": wav2vec2}')
    assert "config.json:2: error: this is not JSON" in refusal(folder)


@pytest.mark.parametrize(
    "change", [{"features": {"kind": "hub:waveform", "rate": 0}}, {"targets": {"blank": 3}}, {"criterion": None}]
)
def test_the_settings_of_an_imported_folder_are_checked(folder, change):
    model = layerline.load(folder)
    model.settings["speech_settings"] |= change
    model.save(folder.parent / "own")
    assert "own: error: the " in core_here("transcribe", folder.parent / "own", "a.wav", status=1).stderr


@pytest.mark.slow
def test_a_strangers_keyword_does_not_replace_ours(folder, tmp_path):
    environment = Environment(tmp_path / "venv")
    environment.install(write_plugin(tmp_path, "other", __init__=OWN_MHA))
    environment.core("import", folder, "-o", tmp_path / "out")
    environment.core("edit", tmp_path / "out", tmp_path / "out" / "network.arch", "-o", tmp_path / "again")
    assert_same_weights(tmp_path / "again", folder)
