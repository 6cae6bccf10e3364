"""Thread counts follow the container's CPU quota."""

import os
import subprocess
import sys

import pytest

import layerline
from support import DATA

V1, V2 = "3:cpuset:/\n2:cpu,cpuacct:/pod/box\n", "0::/pod/box\n"


def with_cgroups(folder, memberships, files):
    for name, text in {"memberships": memberships, **files}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n".replace("\n\n", "\n"))
    return folder / "memberships", folder


@pytest.mark.parametrize(
    ("memberships", "files", "expected"),
    [
        (V2, {}, 64),
        (V2, {"pod/box/cpu.max": "max 100000"}, 64),
        (V2, {"pod/box/cpu.max": "250000 100000"}, 3),
        (V2, {"pod/box/cpu.max": "800000 100000", "pod/cpu.max": "50000 100000"}, 1),
        (V2, {"cpu.max": "400000 100000"}, 4),
        (V1, {"cpu/cpu.cfs_quota_us": 200000, "cpu/cpu.cfs_period_us": 100000}, 2),
        (V1, {"cpu/pod/box/cpu.cfs_quota_us": -1, "cpu/pod/box/cpu.cfs_period_us": 100000}, 64),
    ],
)
def test_the_count_on_a_large_host(tmp_path, monkeypatch, memberships, files, expected):
    for name, path in zip(("_MEMBERSHIPS", "_CGROUPS"), with_cgroups(tmp_path, memberships, files), strict=True):
        monkeypatch.setattr(f"layerline.cpus.{name}", path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert layerline.cpu_count() == expected


@pytest.mark.slow
@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two processors")
@pytest.mark.parametrize(("chosen", "expected"), [({}, "on 1 thread"), ({"OMP_NUM_THREADS": "2"}, "on 2 threads")])
def test_a_command_keeps_to_the_quota_unless_the_user_chooses(tmp_path, chosen, expected):
    paths = with_cgroups(tmp_path, V2, {"cpu.max": "100000 100000"})
    script = (
        "from pathlib import *; from layerline import cpus; from layerline.cli.main import main;"
        f"cpus._MEMBERSHIPS, cpus._CGROUPS = {paths!r}; main()"
    )
    env = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"} | chosen
    command = [sys.executable, "-c", script, "profile", DATA / "format_1" / "model"]
    assert expected in subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
