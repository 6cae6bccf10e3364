"""Saves that are killed, that happen while the model is read, and that replace private files."""

import itertools
import os
import shutil
import stat
import sys
import threading
from pathlib import Path

import pytest
import safetensors.torch
import torch

import layerline
from layerline.files import writing_folder
from support import core_here

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX permissions")


def model_number(number):
    """A model in which every file holds this number."""
    model = layerline.build(layerline.parse(f"# {number}\nL 2 2", input=(2, "T", "B", 1)))
    for parameter in model.parameters():
        parameter.data.fill_(number)
    model.settings, model.tokens = {"number": number}, [str(number)]
    return model


def number_in(folder):
    model = layerline.load(folder)
    weight, comment = next(model.parameters()).flatten()[0], model.architecture.text.split()[1]
    (number,) = {model.settings["number"], int(model.tokens[0]), int(weight.item()), int(comment)}
    return number


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.fixture
def folder(tmp_path):
    model_number(1).save(tmp_path / "work" / "mé dl")
    return tmp_path / "work" / "mé dl"


@pytest.fixture
def at_each_step(monkeypatch):
    """Calls a function before and after each change to a file system. It does not see its own changes."""

    def watch(function):
        busy = threading.Lock()

        def call():
            if busy.acquire(blocking=False):
                try:
                    function()
                finally:
                    busy.release()

        def watched(change):
            return lambda *arguments, **options: (call(), change(*arguments, **options), call())[1]

        for name in ("mkdir", "rename", "replace", "unlink", "rmdir", "fsync"):
            monkeypatch.setattr(os, name, watched(getattr(os, name)))
        return busy.acquire

    return watch


@pytest.mark.parametrize("is_working_folder", [False, True])
def test_a_kill_at_any_step_leaves_a_whole_model(folder, tmp_path, monkeypatch, at_each_step, is_working_folder):
    (folder / "notes.txt").write_text("mine")
    monkeypatch.chdir(folder if is_working_folder else tmp_path)
    # A kill leaves the files as they are at that instant.
    left = []
    stop = at_each_step(lambda: left.append(shutil.copytree(folder.parent, tmp_path / str(len(left)))))
    model_number(2).save("." if is_working_folder else folder, overwrite=True)
    stop()
    numbers = []
    for copy in left:
        before = tree(copy)
        numbers.append(number_in(copy / folder.name))
        assert tree(copy) == before
        model_number(3).save(copy / folder.name, overwrite=True)
        assert number_in(copy / folder.name) == 3
        names = {path.name for path, content in tree(copy).items() if content}
        assert names == {"model.json", "network.arch", "tokens.txt", "weights.safetensors", "notes.txt"}
        assert sum(map(bool, tree(copy).values())) == len(names)
    assert numbers == sorted(numbers) and set(numbers) == {1, 2}


def test_edit_into_the_working_folder_has_a_model_at_every_step(folder, tmp_path, monkeypatch, at_each_step):
    shutil.copytree(folder, tmp_path / "source")
    (tmp_path / "new.arch").write_text("L 2 2\nL 2 3\n")
    monkeypatch.chdir(folder)
    sizes = []
    at_each_step(lambda: sizes.append(layerline.load(folder).report.params))
    core_here("edit", tmp_path / "source", tmp_path / "new.arch", "-o", ".", "--overwrite")
    assert sizes == sorted(sizes) and set(sizes) == {6, 15} and Path.cwd() == folder


def test_loading_at_any_step_of_a_save_disturbs_neither(folder, at_each_step):
    numbers = []
    at_each_step(lambda: numbers.append(number_in(folder)))
    model_number(2).save(folder, overwrite=True)
    assert numbers == sorted(numbers) and set(numbers) == {1, 2}


@pytest.mark.parametrize("opened_before", range(4))
def test_a_save_at_any_step_of_a_load_gives_one_whole_model(folder, monkeypatch, opened_before):
    counter, open_file, newer = itertools.count(), Path.open, model_number(2)

    def open_after_a_save(path, *arguments, **options):
        if folder in path.parents and next(counter) == opened_before:
            newer.save(folder, overwrite=True)
        return open_file(path, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_after_a_save)
    assert number_in(folder) == 2


def test_two_saves_at_once_both_end_well(folder):
    with writing_folder(folder, overwrite=True) as staged:
        model_number(2).save(staged)
        model_number(3).save(folder, overwrite=True)
        assert number_in(folder) == 3
    assert number_in(folder) == 2 and len(list(folder.iterdir())) == 4


def test_a_folder_that_an_earlier_release_left_half_swapped_opens_unchanged(folder):
    folder.rename(folder.with_name(f".{folder.name}.replaced"))
    before = tree(folder.parent)
    assert number_in(folder) == 1 and tree(folder.parent) == before
    with pytest.raises(layerline.Error, match="already exists"):
        model_number(2).save(folder)
    model_number(2).save(folder, overwrite=True)
    assert number_in(folder) == 2 and list(folder.parent.iterdir()) == [folder]


def test_the_cache_never_files_one_save_under_another(folder, tmp_path, monkeypatch):
    pytest.importorskip("onnxruntime")
    monkeypatch.setenv("LAYERLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LAYERLINE_CACHE_GB", "1")
    cache = layerline.ModelCache(folder, "onnxruntime", "fp32")
    assert cache.can_store
    with cache.loading():
        model_number(2).save(folder, overwrite=True)
        model = layerline.load(folder)
        model_number(1).save(folder, overwrite=True)
    cache.store(model, torch.nn.Unflatten(1, (-1, 2)), 8, {"number": 2})
    assert layerline.ModelCache(folder, "onnxruntime", "fp32").facts is None


def test_a_private_folder_stays_private_also_while_it_is_saved(folder, monkeypatch):
    folder.chmod(0o700)
    modes, save_file = [], safetensors.torch.save_file

    def watched(tensors, path, metadata):
        modes.append(min(mode_of(parent) for parent in path.parents if folder.parent in parent.parents))
        save_file(tensors, path, metadata)

    monkeypatch.setattr(safetensors.torch, "save_file", watched)
    model_number(2).save(folder, overwrite=True)
    assert modes == [0o700] and mode_of(folder) == 0o700


def test_replaced_files_keep_their_permissions_and_new_ones_get_the_strictest(folder):
    (folder / "tokens.txt").unlink()
    modes = {"model.json": 0o664, "network.arch": 0o440, "weights.safetensors": 0o600}
    for name, mode in modes.items():
        (folder / name).chmod(mode)
    model_number(2).save(folder, overwrite=True)
    assert {path.name: mode_of(path) for path in folder.iterdir()} == modes | {"tokens.txt": 0o600}


def test_a_replaced_output_keeps_its_permissions_and_group(folder, tmp_path):
    (drawing := tmp_path / "network.svg").touch(0o640)
    group = 4321 if os.geteuid() == 0 else [os.getegid(), *os.getgroups()][-1]
    os.chown(drawing, -1, group)
    os.utime(drawing, (0, 0))
    core_here("draw", folder / "network.arch", "--input", "2,T,B,1", "-o", drawing, "--overwrite")
    assert "<svg" in drawing.read_text() and drawing.stat().st_mtime > 0
    assert (mode_of(drawing), drawing.stat().st_gid) == (0o640, group)


def test_a_folder_in_the_way_of_a_file_is_refused_before_anything_changes(folder):
    (folder / "tokens.txt").unlink()
    (folder / "tokens.txt").mkdir()
    before = tree(folder)
    with pytest.raises(layerline.Error, match=r"tokens\.txt: error: it is in the way"):
        model_number(2).save(folder, overwrite=True)
    assert tree(folder) == before
