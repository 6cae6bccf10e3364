"""Compiled models in the user's cache folder."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import soundfile
from safetensors.torch import save_file

import hub_models
import layerline
from support import SHARED, core, core_here, needs_shared, run_and_imports, write_distribution

pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.slow


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LAYERLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LAYERLINE_CACHE_GB", "1")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


@pytest.fixture
def model(cache, tones, tmp_path):
    tones.model().save("model")
    tones.write(tmp_path / "one.wav", "abc ba")
    return tmp_path / "model"


def entries():
    return json.loads(core_here("cache", "--json").stdout)["entries"]


def test_later_commands_need_no_torch_and_give_the_same(model):
    (model.parent / "test.lst").write_text("1 one.wav 700 abc bb\n")
    assert run_and_imports("transcribe", model, "one.wav") == ("one\tabc ba\n", True)
    shutil.copytree(model, "copy")
    for command, *rest in ("transcribe", "one.wav", "--timestamps"), ("test", "test.lst"), ("align", "test.lst"):
        uncached = core_here(command, model, *rest, "--backend=torch").stdout
        assert run_and_imports(command, "copy", *rest) == (uncached, False)
    assert [(own["model"], own["precision"]) for own in entries()] == [(str(model), "fp32")]


def test_a_changed_model_or_precision_has_an_entry_of_its_own(model, tones):
    assert core_here("transcribe", model, "one.wav").stdout == "one\tabc ba\n"
    tokens, times = model / "tokens.txt", (model / "tokens.txt").stat()
    tokens.write_text(tokens.read_text("utf-8").replace("a", "x"), "utf-8")
    os.utime(tokens, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert core_here("transcribe", model, "one.wav").stdout == "one\txbc bx\n"
    assert core_here("transcribe", model, "one.wav", "--precision=int8").stdout == "one\txbc bx\n"
    assert len(entries()) == 3


@pytest.mark.parametrize("name", ["entry.json", "graph.onnx", "weights"])
@pytest.mark.parametrize("damage", ["flipped", "cut", "gone"])
def test_a_damaged_entry_is_made_again(name, damage, model, cache):
    expected = core_here("transcribe", model, "one.wav", "--json").stdout
    [path] = cache.glob(f"*/**/{name}")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.unlink() if damage == "gone" else path.write_bytes(data if damage == "flipped" else data[:100])
    result = core_here("transcribe", model, "one.wav", "--json")
    assert (result.stdout, result.stderr) == (expected, "")
    [again] = cache.glob(f"*/**/{name}")
    assert again.read_bytes() not in (data, data[:100])


def test_an_entry_is_stale_once_code_that_made_it_has_changed(model, tmp_path, monkeypatch):
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "sitecustomize.py").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "code"), os.pathsep)
    assert [run_and_imports("transcribe", model, "one.wav")[1] for _ in range(2)] == [True, False]
    (tmp_path / "code" / "sitecustomize.py").write_text("# another version\n")
    assert run_and_imports("transcribe", model, "one.wav") == ("one\tabc ba\n", True)
    assert len(entries()) == 1


SHIFT = """
import pathlib, attrs, layerline

@attrs.frozen
class Shift(layerline.Pointwise):
    token = "SHIFT"

    def build(self):
        import shift_maths

        return shift_maths.Shift(int(pathlib.Path(__file__).with_name("steps.txt").read_text()))

@layerline.hookimpl
def layerline_layers():
    return [Shift]
"""
SHIFT_MATHS = """
import torch

class Shift(torch.nn.Module):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps + {more}

    def forward(self, x):
        return torch.cat([x[..., :1], x[..., 1:4].roll(self.steps, 3), x[..., 4:]], 3)
"""


def write_shift(folder, steps=0, more=0):
    """A plugin that turns a into b, b into c and c into a, as often as its data and a module beside it say."""
    write_distribution(folder, "shift", SHIFT)
    (folder / "layerline_shift").mkdir()
    (folder / "layerline_shift.py").rename(folder / "layerline_shift" / "__init__.py")
    (folder / "layerline_shift" / "steps.txt").write_text(str(steps))
    (folder / "shift_maths.py").write_text(SHIFT_MATHS.format(more=more))
    return folder


@pytest.mark.parametrize("change", ["elsewhere", "in place"])
def test_another_copy_of_a_plugin_with_the_same_version_is_compiled_anew(model, tmp_path, monkeypatch, change):
    with (model / "network.arch").open("a") as file:
        file.write("SHIFT\n")
    monkeypatch.setenv("PYTHONPATH", str(write_shift(tmp_path / "first")), os.pathsep)
    runs = [run_and_imports("transcribe", model, "one.wav") for _ in range(2)]
    assert runs == [("one\tabc ba\n", True), ("one\tabc ba\n", False)]
    if change == "elsewhere":
        monkeypatch.setenv("PYTHONPATH", str(write_shift(tmp_path / "second", more=1)), os.pathsep)
    else:
        (tmp_path / "first" / "layerline_shift" / "steps.txt").write_text("1")
    assert core("transcribe", model, "one.wav").stdout == "one\tbca cb\n"


@pytest.fixture
def published(cache, tones, tmp_path):
    """A Trainer's checkpoint, and a function that gives its words with their times."""
    pytest.importorskip("hub_models", reason="needs transformers").wav2vec2(folder := tmp_path / "run" / "checkpoint-5")
    tones.write(tmp_path / "one.wav", "abc ba")

    def words(*flags, status=0):
        result = core_here("transcribe", folder, "one.wav", "--segmenter=none", "--timestamps", *flags, status=status)
        return result.stderr if status else result.stdout

    return folder, words


def test_files_that_the_importer_does_not_read_compile_nothing(published):
    folder, words = published
    expected = words()
    (folder / "results").mkdir()
    for name in "out.json", "results/one.txt", "optimizer.pt", "pytorch_model.bin", "../vocab.json":
        (folder / name).write_text("{}")
    shutil.copytree(folder, copy := folder.with_name("checkpoint-6"))
    assert run_and_imports("transcribe", copy, "one.wav", "--segmenter=none", "--timestamps") == (expected, False)
    assert len(entries()) == 1


def test_the_cache_follows_each_file_that_the_importer_reads_or_looks_for(published):
    folder, words = published
    for name in "vocab.json", "tokenizer_config.json":
        (folder / name).rename(folder.parent / name)
    seen = [words()]

    def swap_tokens(source, target):
        ids = json.loads(source.read_text())
        letters = [token for token in ids if token.isalpha()]
        target.write_text(
            json.dumps(ids | {a: ids[b] for a, b in zip(letters, letters[1:] + letters[:1], strict=True)})
        )

    def change_weights():
        weights = layerline.read_weights(folder / "model.safetensors")
        save_file({name: -x if name == "lm_head.weight" else x for name, x in weights.items()}, "new.safetensors")
        Path("new.safetensors").replace(folder / "model.safetensors")

    above = folder.parent / "vocab.json"
    for change in lambda: swap_tokens(above, above), lambda: swap_tokens(above, folder / "vocab.json"), change_weights:
        change()
        assert words() == words("--backend=torch") not in seen
        seen.append(words())
    (folder / "adapter_config.json").write_text("{}")
    assert "adapter" in words(status=1)
    (folder / "adapter_config.json").unlink()
    assert words() == seen[-1] and len(entries()) == 4


def test_processes_can_fill_one_cache_at_once(model):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: core("transcribe", model, "one.wav"), range(3)))
    assert {(own.stdout, own.stderr) for own in results} == {("one\tabc ba\n", "")}
    assert run_and_imports("transcribe", model, "one.wav") == ("one\tabc ba\n", False)


def test_a_folder_that_cannot_be_made_costs_only_time(model, cache):
    cache.write_text("a file")
    assert core_here("transcribe", model, "one.wav").output == "one\tabc ba\n"
    assert cache.read_text() == "a file"


def test_the_limit_drops_what_was_used_longest_ago(model, tones, monkeypatch):
    for name, floor in ("second", 2900), ("third", 2800):
        tones.model(melfloor=floor).save(name)
    core_here("transcribe", model, "one.wav")
    monkeypatch.setenv("LAYERLINE_CACHE_GB", str(2.5 * entries()[0]["bytes"] / 1e9))
    for name in "second", model, "third":
        core_here("transcribe", name, "one.wav")
    assert [own["model"] for own in entries()] == ["third", str(model)]


def test_clearing_removes_only_the_caches_own_files(model, cache):
    core_here("transcribe", model, "one.wav")
    (cache / "thesis.txt").write_text("mine")
    assert "1 compiled model" in core_here("cache").stdout
    assert "0 compiled models" in core_here("cache", "--clear").stdout
    assert [path.name for path in cache.rglob("*") if path.is_file()] == ["thesis.txt"]


def test_a_limit_of_zero_turns_it_off_and_a_wrong_one_is_named(model, cache, monkeypatch):
    monkeypatch.setenv("LAYERLINE_CACHE_GB", "0")
    core_here("transcribe", model, "one.wav")
    assert not cache.exists()
    monkeypatch.setenv("LAYERLINE_CACHE_GB", "lots")
    assert "LAYERLINE_CACHE_GB must be a number" in core_here("transcribe", model, "one.wav", status=1).stderr


@needs_shared
@pytest.mark.parametrize("name", ["conformer_ctc", "glu_asg", "tds_ctc"])
def test_checkpoints_give_the_same_transcripts_and_notes_from_the_cache(name, cache):
    trained, digits = SHARED / "trained" / name, SHARED / "digits"
    command = "transcribe", next(trained.glob("*.bin")), digits / "test.lst", f"--tokens={digits / 'tokens.txt'}"
    uncached, *cached = (core(*command, *more) for more in (["--backend=torch"], [], []))
    assert [(own.stdout, own.stderr) for own in cached] == [(uncached.stdout, uncached.stderr)] * 2
    assert len(entries()) == 1


@pytest.mark.slow
def test_onnx_runtime_keeps_no_record_of_a_run(tones, tone_folder, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    (home := tmp_path / "home").mkdir()
    env = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "LAYERLINE_CACHE": str(tmp_path / "cache"), "CI": ""}
    core("transcribe", tone_folder, tones.write(tmp_path / "a.wav", "ab"), "--backend=onnxruntime", env=env)
    assert not list(home.iterdir())
    script = "import os, layerline_plugins.backends; assert os.environ['ORT_DISABLE_TELEMETRY'] == 'mine'"
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"ORT_DISABLE_TELEMETRY": "mine"}, check=True)


def test_a_later_run_of_whisper_needs_no_torch_and_gives_the_same(cache, tmp_path):
    hub_models.whisper(tmp_path / "whisper")
    soundfile.write("a.wav", np.random.default_rng(0).normal(0, np.linspace(0, 0.1, 20000)), 16000)
    for options in ["--timestamps"], ["--beamsize=3"]:
        arguments = "transcribe", "whisper", "a.wav", "--segmenter=none", *options
        expected = core_here(*arguments, "--backend=torch").stdout
        assert len(expected.split()) > 1
        assert run_and_imports(*arguments) == (expected, options == ["--timestamps"])
    assert run_and_imports(*arguments[:-1], "--timestamps")[1] is False


@needs_shared
@pytest.mark.parametrize("name", ["tds_s2s", "transformer_s2s"])
def test_a_later_run_of_flashlights_decoders_needs_no_torch_and_gives_the_same(name, cache):
    checkpoint, digits = next((SHARED / "seq2seq" / name).glob("*.bin")), SHARED / "digits"
    sounds = [digits / line.split()[1] for line in (digits / "test.lst").read_text().splitlines()[::30]]
    arguments = "transcribe", checkpoint, *sounds, "--tokens", digits / "tokens.txt", "--timestamps"
    expected = core_here(*arguments, "--backend=torch").stdout
    assert [run_and_imports(*arguments) for _ in range(2)] == [(expected, True), (expected, False)]


COMPILE = """
import sys, torch, layerline
torch.manual_seed(0)
model = layerline.build(layerline.parse("RO 1 0 3 2\\nL 8 1024\\nLN 0\\nL 1024 1024", nfeat=8)).eval()
x = torch.randn(9, 8)
{change}
y = torch.from_numpy(layerline.compile(model, "onnxruntime").rows(x))
assert torch.allclose(y, model.encode(x[None])[0][0], atol=1e-4)
print("torch._dynamo" in sys.modules)
"""


def test_compile_captures_a_model_once_and_again_after_any_change(cache):
    def captures(change=""):
        command = [sys.executable, "-c", COMPILE.format(change=change)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == "True"

    assert [captures(), captures()] == [True, False]
    assert captures("model.layers.l_3.bias.data[7] += 1")
    assert captures("model.layers.ln_2.eps = 1.0")
    assert captures("model.layers.l_1.register_forward_hook(lambda _, x, y: y.abs())")
    assert len(entries()) == 3
