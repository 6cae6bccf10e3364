import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import layerline
from support import DATA, assert_matches

FORMAT_1 = DATA / "format_1"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FORMAT_1 / "model", tmp_path / "model")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def edit(folder, **fields):
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(manifest | fields))


def test_format_1_opens_whole(folder, tmp_path):
    """This folder was saved by the first release. Never write it again: add one for each new format."""
    expected = np.load(FORMAT_1 / "expected.npz")
    layerline.load(folder).save(tmp_path / "again")
    for model in map(layerline.load, (folder, tmp_path / "again")):
        assert not model.training
        assert_matches(model.encode(torch.tensor(expected["ids"]))[0], expected["output"])
        assert model.tokens == ["|", "a", "é", "b B"]
        assert model.settings == {"criterion": {"name": "asg"}, "flags": {"criterion": "asg"}}
        assert_matches(model.extras["transitions"], expected["transitions"])


def test_format_2_opens_whole(tmp_path):
    """The first folder with a decoder. Never write it again."""
    expected = np.load(DATA / "format_2" / "expected.npz")
    layerline.load(DATA / "format_2" / "model").save(tmp_path / "again")
    for model in map(layerline.load, (DATA / "format_2" / "model", tmp_path / "again")):
        memory = model.encode(torch.tensor(expected["features"]))[0]
        assert_matches(
            model.decoder.encode(torch.tensor(expected["ids"]), inputs={"memory": memory})[0], expected["scores"]
        )
        assert (model.decoder.settings["end"], model.tokens, model.decoder.training) == (9, list("|abcdefgh"), False)


def test_a_folder_keeps_dialect_variables_input_and_comments(tmp_path):
    text = "# mine\nTR SIZE 8 2 0 0\n"
    architecture = layerline.parse(text, dialect="cpc", variables={"SIZE": 4}, input=(4, "T", "B", 1))
    layerline.build(architecture).save(tmp_path)
    loaded = layerline.load(tmp_path).architecture
    assert (loaded, loaded.text, loaded.input) == (architecture, text, (4, "T", "B", 1))
    assert sorted(contents(tmp_path)) == ["model.json", "network.arch", "weights.safetensors"]


def test_saving_overwrites_only_when_asked_and_keeps_other_files(folder):
    (folder / "notes.txt").write_text("mine")
    other, before = layerline.build(layerline.parse("R", nfeat=1)), contents(folder)
    with pytest.raises(layerline.Error, match="already exists"):
        other.save(folder)
    assert contents(folder) == before
    other.save(folder, overwrite=True)
    assert layerline.load(folder).tokens is None
    assert (folder / "notes.txt").read_text() == "mine"


FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))"
# A shell's background jobs start with the signal ignored.
CTRL_C = "import signal; signal.signal(2, signal.default_int_handler); os.fsync = lambda _: os.kill(os.getpid(), 2)"


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits")
@pytest.mark.parametrize("fault", [FULL_DISK, CTRL_C], ids=["full disk", "ctrl-c"])
@pytest.mark.slow
def test_a_failed_save_leaves_the_old_model_whole(folder, fault):
    before = contents(folder)
    script = f"import os, layerline; m = layerline.build(layerline.parse('E 99 99'))\n{fault}\n"
    script += "m.save('model', overwrite=True)"
    result = subprocess.run([sys.executable, "-c", script], cwd=folder.parent, capture_output=True, text=True)
    assert result.returncode < 0 or "cannot write it" in result.stderr
    layerline.load(folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda folder: edit(folder, format=4), "format version 4, which is newer"),
        (lambda folder: edit(folder, variables=[]), "variables must be an object"),
        (lambda folder: (folder / "model.json").write_text("{"), "not JSON"),
        (lambda folder: (folder / "model.json").unlink(), "not a model folder"),
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"x" * 99), "weights cannot be read"),
        (lambda folder: (folder / "network.arch").write_text("E 8 9"), "weights do not fit"),
    ],
)
def test_a_damaged_folder_says_what_is_wrong(folder, damage, says):
    damage(folder)
    with pytest.raises(layerline.Error, match=says):
        layerline.load(folder)


def test_a_folder_names_the_plugin_that_it_needs(folder):
    with pytest.raises(layerline.Error, match=r"(?s)from the plugin contrib .*pip install"):
        layerline.load(folder, plugins=layerline.Plugins(disable=["contrib"]))


def test_a_pickle_is_never_opened(tmp_path):
    torch.save({}, tmp_path / "model.pt")
    with pytest.raises(layerline.Error, match="PyTorch checkpoint"):
        layerline.load(tmp_path / "model.pt")
