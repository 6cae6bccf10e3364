import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import filelock
import pytest
import safetensors.torch

import layerline
from support import DATA, assert_matches, core_here

COMMAND = [sys.executable, "-m", "layerline", "train", "--flagsfile=train.cfg"]
RANDOM = ["--criterion=asg", "--lrcrit=0.01", "--critoptim=adam", "--saug_start_update=2", "--saug_fmaskf=3"]


def without_times(history):
    return [record | {"seconds": 0} for record in history]


def started(work, *arguments):
    """A run in a process of its own, once it has saved."""
    process = subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    while not (work.path / "run/metrics.jsonl").exists():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)
    return process


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_weights(work, number, status):
    flags = [*RANDOM, "--iter=60", "--reportiters=4", "--lrcosine"]
    with started(work, *flags) as process:
        process.send_signal(signal.SIGSTOP)
        try:
            assert "another run is using it" in work.train("--resume", status=1).stderr
        finally:
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == status
    assert work.metrics()[-1]["update"] < 60
    core_here("train", "--resume", "--rundir=run")
    work.train(*flags, "--rundir=whole")
    assert work.distance("run/last", "whole/last") == work.distance("run/best", "whole/best") == 0
    assert without_times(work.metrics()) == without_times(work.metrics("whole"))
    assert not list((work.path / "run").glob("*.partial"))


@pytest.mark.parametrize("optimiser", ["sgd", "adam", "adagrad", "adadelta", "rmsprop"])
def test_each_optimiser_keeps_its_state_without_a_pickle(work, optimiser):
    work.write("network.arch", work.read("network.arch").replace("\nR\n", "\nBN 16 2\nR\n"))
    flags = [f"--netoptim={optimiser}", "--momentum=0.5", "--lr=0.003", "--freeze=3"]
    work.train(*flags, "--iter=4")
    work.train(*flags, "--iter=9", "--resume")
    work.train(*flags, "--iter=9", "--rundir=whole")
    assert work.distance("run/last", "whole/last") == 0
    assert {path.suffix for path in (work.path / "run/last").iterdir()} == {".arch", ".json", ".safetensors", ".txt"}


def test_a_kill_between_the_two_renames_of_a_save_loses_nothing(work):
    work.train()
    (work.path / "run/last").rename(work.path / "run/.last.replaced")
    assert "resumed after 6" in work.train("--resume", "--iter=7").stderr


def test_a_new_run_never_overwrites_an_old_one(work):
    work.train()
    before = {path: path.read_bytes() for path in (work.path / "run").rglob("*") if path.is_file()}
    assert "go on with --resume" in work.train("--seed=5", status=1).stderr
    work.train("--resume")
    assert before == {path: path.read_bytes() for path in before}


def test_resuming_before_the_first_save_starts_from_the_beginning(work):
    assert "holds no save yet" in work.train("--resume").stderr


def test_a_run_cannot_resume_as_another(work):
    work.train()
    assert "had --filterbanks=12" in work.train("--resume", "--filterbanks=20", status=1).stderr
    assert "a new epoch starts" in work.train("--resume", "--batchsize=2", "--iter=8").stderr
    work.write("tokens.txt", "a\nb\nc\n|\n")
    assert "not those of the saved run" in work.train("--resume", status=1).stderr
    work.append("network.arch", "R\n")
    assert "not the network of the saved run" in work.train("--resume", "--tokens=", status=1).stderr


@pytest.mark.parametrize("name", ["training.json", "optimiser.safetensors"])
def test_a_damaged_state_is_named(work, name):
    work.train()
    work.write(f"run/last/{name}", '{"update": "six"}')
    assert "the state of the run is damaged" in work.train("--resume", "--iter=9", status=1).stderr


def test_a_save_that_cannot_be_written_leaves_the_old_one_whole(work):
    work.train()
    before = {path: path.read_bytes() for path in (work.path / "run/last").iterdir()}
    room = len(before[work.path / "run/last/weights.safetensors"]) + 1000
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        stderr = work.train("--resume", "--iter=12", status=1).stderr
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "run/last: error: cannot write it" in stderr
    assert before == {path: path.read_bytes() for path in (work.path / "run/last").iterdir()}
    assert sorted(path.name for path in (work.path / "run").iterdir()) == ["best", "last", "metrics.jsonl"]
    assert layerline.load("run/best").tokens


@pytest.mark.slow
def test_two_processes_give_the_weights_of_one_with_the_doubled_batch(work):
    # The last batch has one row, which leaves the second process none.
    work.write("train.lst", "".join(work.read("train.lst").splitlines(keepends=True)[:21]))
    flags = ["--set=DROP=0", "--criterion=asg", "--netoptim=sgd", "--lrcrit=0.01", "--maxgradnorm=5", "--iter=12"]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    result = subprocess.run([*torchrun, *COMMAND[1:], *flags, "--batchsize=1"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("in 2 processes") == 1
    work.train(*flags, "--batchsize=2", "--rundir=one")
    assert work.distance("run/last", "one/last") < 1e-5
    two, one = work.metrics()[-1], work.metrics("one")[-1]
    assert two["loss"] == pytest.approx(one["loss"], rel=1e-4)
    assert two["valid"]["dev"] == pytest.approx(one["valid"]["dev"], rel=1e-4)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_thread_of_the_process_group_lives_to_abort_the_exit(work):
    work.write(
        "train.py",
        "import atexit, pathlib\nfrom layerline.cli.main import main\n"
        "names = lambda: [path.read_text().strip() for path in pathlib.Path('/proc/self/task').glob('*/comm')]\n"
        "atexit.register(lambda: print('threads:', *names()))\nmain()\n",
    )
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    result = subprocess.run([sys.executable, *torchrun, "train.py", *COMMAND[3:]], capture_output=True, text=True)
    assert result.returncode == 0 and result.stdout.count("threads:") == 2 and "gloo" not in result.stdout


def test_a_run_that_the_first_release_saved_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA / "run_1", tmp_path / "copy"))
    stderr = core_here("train", "--resume", "--rundir=run", "--iter=8").stderr
    assert "resumed after 4" in stderr and "a new epoch starts" not in stderr
    ours, theirs = map(safetensors.torch.load_file, ("run/last/weights.safetensors", "expected.safetensors"))
    assert ours.keys() == theirs.keys()
    # Batch norm cancels the bias before it, so Adam moves that one by rounding alone.
    for name in ours.keys() - {"layers.res_2.c_0.bias", "layers.res_2.bn_1.running_mean"}:
        assert_matches(ours[name], theirs[name])


def test_a_locked_run_is_refused_on_any_system(work):
    work.train()
    with filelock.FileLock(work.path / "run/.lock"):
        assert "another run is using it" in work.train("--resume", "--iter=7", status=1).stderr
    assert "resumed after 6" in work.train("--resume", "--iter=7").stderr
    assert not (work.path / "run/.lock").exists()


def test_last_and_best_load_at_every_step_of_their_saves(work, monkeypatch):
    work.train()
    loads = []

    def watched(move):
        def move_and_load(source, target):
            move(source, target)
            loads.extend(layerline.load(f"run/{name}").tokens for name in ("last", "best"))

        return move_and_load

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))
    work.train("--resume", "--iter=12", "--reportiters=3")
    assert loads and all(tokens == ["|", "a", "b", "c"] for tokens in loads) and work.metrics()[-1]["update"] == 12
