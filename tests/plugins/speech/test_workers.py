"""`transcribe` and `test` under torchrun."""

import subprocess
import sys

import pytest

from support import core_here

pytestmark = pytest.mark.slow


def torchrun(*arguments):
    launch = "-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node=2"
    command = [sys.executable, *launch.split(), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300)


@pytest.fixture
def listed(tones, tmp_path):
    for number in range(40):
        tones.write(tmp_path / f"{number}.wav", f"{'abc'[: 1 + number % 3]} {'cé' * (1 + number % 4)}")
    (tmp_path / "test.lst").write_text("".join(f"{n} {n}.wav 700 a cé\n" for n in range(40)), "utf-8")
    return tmp_path / "test.lst"


def test_the_rates_are_those_of_one_process(tone_folder, listed):
    result = torchrun("-m", "layerline", "test", tone_folder, listed, "--show")
    assert (result.returncode, result.stdout) == (0, core_here("test", tone_folder, listed, "--show").stdout)


def test_transcripts_keep_their_order_and_each_error_is_said_once(tone_folder, listed):
    for number in range(3, 40, 4):
        (listed.parent / f"{number}.wav").write_text("not sound")
    alone = core_here("transcribe", tone_folder, listed, "--json", status=1)
    result = torchrun("-m", "layerline", "transcribe", tone_folder, listed, "--json")
    assert result.returncode and result.stdout == alone.stdout
    assert result.stderr.count(alone.stderr) == 1


def test_the_other_ranks_do_part_of_the_work(tone_folder, listed, tmp_path):
    (tmp_path / "counting.py").write_text(
        "import os, pathlib, time\n"
        "from layerline.cli.main import main\n"
        "from layerline_plugins.speech.pipeline import Pipeline\n"
        "whole, here = Pipeline.transcripts, pathlib.Path(__file__).parent\n"
        "def counted(self, share):\n"
        "    for own in share:\n"
        "        (here / f\"{own.id}.rank{os.environ['RANK']}\").touch()\n"
        "    while not any(here.glob('*.rank1')):\n"
        "        time.sleep(0.05)\n"
        "    return whole(self, share)\n"
        "Pipeline.transcripts = counted\n"
        "main()\n"
    )
    result = torchrun(tmp_path / "counting.py", "transcribe", tone_folder, listed)
    assert result.stdout == core_here("transcribe", tone_folder, listed).stdout
    assert sorted(int(path.stem) for path in tmp_path.glob("*.rank?")) == list(range(40))


def test_ranks_with_commands_of_their_own_work_alone(tone_folder, listed):
    command = f'"{sys.executable}" -m layerline transcribe "{tone_folder}" "{listed.parent}/$RANK.wav"'
    assert sorted(torchrun("--no-python", "sh", "-c", command).stdout.splitlines()) == ["0\ta cé", "1\tab cécé"]
