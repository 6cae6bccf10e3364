"""A fault at any stage of a run costs no finished update, and no run is overwritten."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import attrs
import pytest
import soundfile
import torch

import layerline
from layerline_plugins.readers import AudioReader
from sounds import encoded, noise
from support import core_here

FLAGS = ["--iter=9", "--reportiters=4", "--cachemb=0", "--nthread=0"]


class Fault(Exception):
    pass


class Tripwire(torch.nn.Module):
    """Calls `action` with the number of each training pass, and with 0 in validation."""

    passes = 0

    @staticmethod
    def action(number):
        pass

    def forward(self, x):
        Tripwire.passes += self.training
        Tripwire.action(Tripwire.passes if self.training else 0)
        return x


@pytest.fixture
def on_pass(work, monkeypatch):
    """Puts batch norm and a tripwire into the network, and gives the function that sets the wire's action."""

    @attrs.frozen
    class Trip(layerline.Pointwise):
        token = "TRIP"

        def build(self):
            return Tripwire()

    layerline.register(Trip)
    work.write("network.arch", work.read("network.arch").replace("\nR\nDO", "\nBN 16 2\nTRIP\nR\nDO"))

    def set_action(action):
        monkeypatch.setattr(Tripwire, "passes", 0)
        monkeypatch.setattr(Tripwire, "action", staticmethod(action))

    return set_action


def saved_update(work):
    return json.loads(work.read("run/last/training.json"))["update"]


def failing(function, when):
    """`function`, except that it raises the first time that `when` holds for its arguments."""
    raised = []

    def replacement(*arguments, **options):
        if not raised and when(*arguments):
            raised.append(True)
            raise Fault
        return function(*arguments, **options)

    return replacement


@pytest.mark.parametrize(
    ("stage", "finished"),
    [("reading", 6), ("forward", 5), ("backward", 6), ("step", 5), ("validation", 4), ("last validation", 9),
     ("first save", 4), ("saving best", 8), ("saving last", 8), ("metrics", 8)],
)  # fmt: skip
def test_a_fault_at_any_stage_loses_no_update(work, on_pass, monkeypatch, stage, finished):
    if stage == "saving best":
        work.append("train.cfg", "--valid=\n")
    work.train(*FLAGS, "--rundir=whole")
    on_pass(lambda number: None)
    save, write_text = layerline.Model.save, Path.write_text
    faults = {
        "reading": (AudioReader, "__call__", AudioReader.__call__, lambda *_: Tripwire.passes == 6),
        "forward": (Tripwire, "forward", Tripwire.forward, lambda *_: Tripwire.passes == 5),
        "backward": (torch.Tensor, "backward", torch.Tensor.backward, lambda *_: Tripwire.passes == 7),
        "step": (torch.optim.AdamW, "step", torch.optim.AdamW.step, lambda *_: Tripwire.passes == 6),
        "validation": (Tripwire, "forward", Tripwire.forward, lambda self, _: not self.training),
        "last validation": (Tripwire, "forward", Tripwire.forward, lambda *_: Tripwire.passes == 9),
        "first save": (layerline.Model, "save", save, lambda *_: True),
        "saving best": (layerline.Model, "save", save, lambda _, to: Tripwire.passes == 8 and "best" in to.name),
        "saving last": (layerline.Model, "save", save, lambda _, to: Tripwire.passes == 8 and "best" not in to.name),
        "metrics": (Path, "write_text", write_text, lambda to, _: Tripwire.passes == 8 and to.suffix == ".jsonl"),
    }
    owner, name, function, when = faults[stage]
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, failing(function, when))
        if stage == "reading":
            assert "run/last holds update 6; go on with --resume" in work.train(*FLAGS, status=1).stderr
        else:
            with pytest.raises(Fault):
                work.train(*FLAGS)
    assert saved_update(work) == finished
    work.train(*FLAGS, "--resume")
    assert work.distance("run/last", "whole/last") == work.distance("run/best", "whole/best") == 0
    ours, whole = ([record | {"seconds": 0} for record in work.metrics(run)] for run in ("run", "whole"))
    assert ours == whole


@pytest.mark.parametrize("damaged", ["end", "middle"])
def test_a_damaged_file_past_the_cache_is_skipped_and_named_once(work, damaged):
    data = bytearray(encoded(noise(8, 8000), 8000, "flac", "flac"))
    data[len(data) // 3 : None if damaged == "end" else len(data) // 2] = b""
    (work.path / "bad.flac").write_bytes(data)
    work.append("train.lst", "bad bad.flac 8000 ab\n")
    flags = ["--cachemb=0", "--epochs=2"]
    assert "--skipbad" in work.train(*flags, status=1).stderr
    stderr = work.train(*flags, "--skipbad", "--resume").stderr
    assert stderr.count("train.lst:23: warning: column 'audio': bad.flac: it is") == 1
    assert saved_update(work) == 12


@pytest.mark.parametrize("batch_size", [1, 4])
def test_rows_that_vanish_are_skipped_and_named_once(work, on_pass, batch_size):
    on_pass(lambda n: n == 1 and [Path(name).unlink() for name in ("dev1.wav", "train3.wav")])
    stderr = work.train("--cachemb=0", "--skipbad", "--epochs=2", f"--batchsize={batch_size}").stderr
    assert stderr.count("dev.lst:2: warning") == stderr.count("train.lst:4: warning") == 1
    assert len(work.metrics()) == 2


def test_a_validation_file_that_vanishes_stops_the_run_after_a_save(work, on_pass):
    on_pass(lambda n: n == 2 and Path("dev1.wav").unlink())
    stderr = work.train("--cachemb=0", status=1).stderr
    assert "dev.lst:2: error" in stderr and "--skipbad" in stderr and saved_update(work) == 6
    work.train("--cachemb=0", "--resume", "--skipbad")
    assert [record["update"] for record in work.metrics()] == [6] and layerline.load("run/best")


def test_a_validation_set_that_is_gone_is_no_perfect_score(work, on_pass):
    on_pass(lambda n: n == 5 and [path.unlink() for path in Path().glob("dev*.wav")])
    work.train(*FLAGS, "--skipbad")
    assert work.metrics()[-1]["valid"]["dev"] == {"wer": None, "ter": None, "loss": None}
    assert json.loads(work.read("run/last/training.json"))["best_update"] == 4


def test_a_run_whose_data_is_gone_stops(work, on_pass):
    on_pass(lambda n: n == 2 and [path.unlink() for path in Path().glob("train*.wav")])
    assert "cannot be read any more" in work.train(*FLAGS, "--skipbad", "--iter=100", status=1).stderr
    assert 2 <= saved_update(work) < 9


def test_a_row_that_wants_too_much_memory_is_named(work, on_pass):
    soundfile.write("long.wav", noise(70, 8000), 8000)
    work.append("train.lst", "long long.wav 70000 ab\n")
    on_pass(lambda n: None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Tripwire, "forward", lambda _, x: x + torch.empty(2**56 if x.shape[3] > 1000 else 0).sum())
        stderr = work.train(status=1).stderr
    assert "train.lst:23: warning: this row has 6,998 frames (70 s)" in stderr
    assert "train.lst:23: error: the machine has too little memory for this row" in stderr
    assert "--maxisz" in stderr and "--batchsize" in stderr
    work.train("--resume", "--maxisz=10000")


def test_asg_refuses_more_classes_than_it_can_bear(work):
    work.append("tokens.txt", "".join(f"t{number}\n" for number in range(10_000)))
    stderr = work.refusal("--criterion=asg")
    assert "--criterion=asg is too slow for 10,004 classes" in stderr and "--criterion=ctc" in stderr


@pytest.mark.skipif(not Path("/proc/sys").is_dir(), reason="needs a folder that even root cannot write to")
def test_an_unwritable_folder_is_found_before_the_first_update(work, on_pass):
    on_pass(lambda n: None)
    assert "/proc/sys: error: the run cannot be saved here" in work.train("--rundir=/proc/sys", status=1).stderr
    assert Tripwire.passes == 0


def test_a_run_without_its_last_is_not_started_afresh(work):
    work.train()
    shutil.rmtree("run/last")
    before = work.read("run/metrics.jsonl"), Path("run/best/weights.safetensors").read_bytes()
    for arguments in ("--resume", "--flagsfile=train.cfg"), ("continue", "run", "--flagsfile=train.cfg"):
        assert "--init run/best" in core_here("train", *arguments, status=1).stderr
    assert before == (work.read("run/metrics.jsonl"), Path("run/best/weights.safetensors").read_bytes())


@pytest.mark.parametrize("more", [0, 2])
def test_a_deleted_best_comes_back(work, more):
    work.train()
    shutil.rmtree("run/best")
    work.train("--resume", f"--iter={6 + more}", "--lr=0")
    assert work.distance("run/best", "run/last") == 0


@pytest.mark.parametrize("named", ["runs/exp", "runs"])
def test_continue_resumes_the_run_that_it_names(work, named):
    work.append("train.cfg", "--rundir=runs\n--runname=exp\n")
    work.train()
    assert "resumed after 6" in core_here("train", "continue", named, "--flagsfile", "train.cfg", "--iter=8").stderr
    assert work.metrics("runs/exp")[-1]["update"] == 8 and not Path("runs/exp/exp").exists()


def test_continue_never_starts_from_random_weights(work):
    assert "holds no run" in core_here("train", "continue", "old", "--flagsfile=train.cfg", status=1).stderr
    Path("old").mkdir()
    for name in "001_model_last.bin", "002_model_last.bin":
        Path("old", name).touch()
    for arguments in ("continue", "old"), ("--resume", "--rundir=old"):
        stderr = core_here("train", *arguments, "--flagsfile=train.cfg", status=1).stderr
        assert "core train fork old/002_model_last.bin" in stderr


def test_best_is_scored_again_on_another_validation_set(work):
    work.train("--iter=40", "--reportiters=20")
    # These rows have the wrong words, so every score on them is worse than any before.
    work.write("hard.lst", "".join(f"{line} ba ba\n" for line in work.read("dev.lst").splitlines()))
    shutil.copytree("run", "worse")
    hard = ["--resume", "--valid=dev:hard.lst", "--reportiters=20"]
    assert "best has been scored on them again" in work.train(*hard, "--iter=60", "--lr=0").stderr
    assert json.loads(work.read("run/last/training.json"))["best_update"] == 60
    before = Path("worse/best/weights.safetensors").read_bytes()
    work.write("junk.lst", "".join(f"{line.rsplit(' ', 1)[0]} c\n" for line in work.read("train.lst").splitlines()))
    work.train("--resume", "--rundir=worse", "--valid=dev:train.lst", "--train=junk.lst", "--iter=60")
    assert Path("worse/best/weights.safetensors").read_bytes() == before


def test_training_folds_letter_case_as_testing_does(work):
    work.train("--rundir=lower")
    for name in "train.lst", "dev.lst":
        lines = (line.rsplit(" ", 1) for line in work.read(name).splitlines())
        work.write(name, "".join(f"{start} {word.upper()}\n" for start, word in lines))
    work.train()
    assert work.distance("run/last", "lower/last") == 0
    tested = json.loads(core_here("test", "run/last", "dev.lst", "--json").stdout)
    assert tested["ter"] == pytest.approx(work.metrics()[-1]["valid"]["dev"]["ter"])


def test_training_takes_the_stretches_of_a_manifest(work):
    rows, parts, offset = [], [], 0
    for _, name, _, text in map(str.split, work.read("train.lst").splitlines()):
        parts.append(soundfile.read(name, dtype="int16")[0])
        rows.append({"audio_filepath": "all.flac", "offset": offset / 8000, "duration": len(parts[-1]) / 8000})
        rows[-1]["text"], offset = text, offset + len(parts[-1])
    soundfile.write("all.flac", torch.cat([*map(torch.from_numpy, parts)]).numpy(), 8000)
    work.write("train.jsonl", "\n".join(map(json.dumps, rows)))
    work.train("--rundir=files")
    for cache in 0, 100:
        work.train("--train=train.jsonl", f"--cachemb={cache}", f"--rundir=run{cache}")
        assert work.distance(f"run{cache}/last", "files/last") == 0


@pytest.mark.slow
def test_two_processes_save_when_either_cannot_read_a_row(work):
    data = bytearray(encoded(noise(8, 8000), 8000, "flac", "flac"))
    del data[len(data) // 3 : len(data) // 2]
    Path("bad.flac").write_bytes(data)
    work.append("dev.lst", "bad bad.flac 8000 ab\n")
    work.append("train.lst", "bad bad.flac 8000 ab\n" * 2)
    launch = "-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2 -m layerline train"
    command = [sys.executable, *launch.split(), "--flagsfile=train.cfg", "--cachemb=0", "--batchsize=1", "--iter=14"]
    failed = subprocess.run(command, capture_output=True, text=True)
    assert failed.returncode and "bad.flac" in failed.stderr and 0 < saved_update(work) < 14
    resumed = subprocess.run([*command, "--resume", "--skipbad"], capture_output=True, text=True)
    assert resumed.returncode == 0, resumed.stderr
    assert saved_update(work) == 14
