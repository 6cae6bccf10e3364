"""`core fmt`, `core check --fix`, and both under pre-commit."""

import json
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import layerline
from support import DATA, ROOT, SHARED, core, core_here, needs_shared

SIZES = "--nfeat=8", "--nlabel=7"
TIDY = """\
# A block.
.def B d        # its size
  # twice
  .if d>4
    RES 2 1
      WN 0 L d d
      RES 1 1
        R       # inner
        SKIP 0 2
      SKIPL 0 3 1
        L d d
    T
  .else
    DO (1 / d)  # brackets
    # nothing more
  .end
.end

B 8  # short
# the end
"""


def after(command, text, folder, *options, status=0):
    (folder / "a.arch").write_bytes(text.encode())
    core_here(command, folder / "a.arch", *options, status=status)
    return (folder / "a.arch").read_bytes().decode()


@pytest.mark.parametrize("seed", range(5))
def test_any_spacing_gives_one_layout(seed, tmp_path):
    draw = random.Random(seed)

    def untidy(line):
        code, sign, comment = line.partition("#")
        spaced = "".join(draw.choice([" ", "\t", "   ", "\u00a0"]) + word for word in code.split())
        return spaced + " " * draw.randrange(4) + sign + comment + draw.choice(["", " \t"]) if line else "\n \n"

    assert after("fmt", "\n\n" + "\n".join(map(untidy, TIDY.splitlines())), tmp_path) == TIDY


def test_line_endings_the_mark_permissions_and_links_stay(tmp_path):
    (tmp_path / "real").write_bytes(b"\xef\xbb\xbf.if 1\r\nR\r\n.end")
    (tmp_path / "real").chmod(0o640)
    (tmp_path / "link.arch").symlink_to("real")
    core_here("fmt", tmp_path)
    assert (tmp_path / "real").read_bytes() == b"\xef\xbb\xbf.if 1\r\n  R\r\n.end\r\n"
    assert (tmp_path / "link.arch").is_symlink() and (tmp_path / "real").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("opener", ["RES N 1", "STRANGER 2"])
def test_lines_of_an_unknown_count_keep_their_place(opener, tmp_path):
    assert after("fmt", f"{opener}\n\tR\n\tT\nR\n", tmp_path) == f"{opener}\n  R\n  T\nR\n"


@pytest.mark.parametrize(
    "text",
    [
        "RES 1 1\n  SKIP 0 2\n  R\n  T\n  T\nR\n",
        "RES 2 1\n  RES 1 0\n    R\n    T\n  SKIP 0 3\nR\n",
        "RES 1 1\n  R\n  SKIPL 0 2 1\n    R\n    T\n",
    ],
)
def test_a_count_that_is_too_small_stays_in_sight(text, tmp_path):
    assert after("fmt", text.replace("  ", "\t"), tmp_path) == text
    assert "this line is indented" in core_here("check", tmp_path / "a.arch", *SIZES, "--strict", status=1).stderr


def test_check_changes_nothing_and_a_bad_file_stops_no_other(tmp_path):
    assert after("fmt", " R\n", tmp_path, "--check", status=1) == " R\n"
    assert after("fmt", "R\n", tmp_path, "--check") == "R\n"
    files = {"a.arch": b".for i 2\nR", "b.arch": b" R # caf\xe9", "c.ARCH": b" R", "d.txt": b" R"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    stderr = core_here("fmt", tmp_path, status=1).stderr
    assert "a.arch:1:1: error: this .for is never closed" in stderr and "b.arch:1: error: this is not UTF-8" in stderr
    assert {name: (tmp_path / name).read_bytes() for name in files} == files | {"c.ARCH": b"R\n"}


def test_standard_input():
    assert core("fmt", "-", input=".if 1\nR #語\n.end").stdout == ".if 1\n  R  #語\n.end\n"


@pytest.mark.parametrize(
    "folder", [DATA, ROOT / "docs", pytest.param(SHARED / "published", marks=needs_shared)], ids=lambda own: own.name
)
def test_real_files_keep_their_meaning_and_comments(folder, tmp_path):
    def meaning(text):
        report = layerline.check_text(text, nfeat=80, nlabel=29)
        comments = [own.rstrip() for own in re.findall("#.*", text)]
        return str(report.architecture), re.sub("#.*", "", text).split(), report.params, len(report.errors), comments

    paths = sorted(folder.rglob("*.arch"))
    assert len(paths) > 5
    for text in (path.read_bytes().decode() for path in paths):
        once = after("fmt", text, tmp_path)
        assert meaning(once) == meaning(text) and after("fmt", once, tmp_path, "--check") == once


def test_fix_mends_several_errors_and_keeps_all_else(tmp_path):
    wrong = "\ufeff.lett K 1 + 2\r\n@first V -1 1 8 0 # é\r\nADD first\r\nC 9  4 K 1 dilaton=2\r\nDO 0,1\r\nL 4 7"
    right = ".let K (1 + 2)\r\n@first V -1 1 8 0 # é\r\nADD @first\r\nC 8  4 K 1 dilation=2\r\nDO 0.1\r\nRO 2 0 3 1"
    assert after("check", wrong, tmp_path, "--fix", *SIZES) == f"\ufeff{right}\r\nL 4 7"


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("M 1 1 2 1", 0),
        ("DO 20", 1),
        ("TDS 8 4 1", 1),
        ("C 8 3,5 1 1", 1),
        ("C 8 9/2 1 1", 1),
        ("C NLABEL 4 1 1", 1),
        ("RELU", 1),
        ("C2 8 8 1 1 1 1 pz=1", 1),
        (".for i 2\nC 8 4 1 1\n.end", 1),
    ],
)
def test_fix_leaves_what_is_a_guess(line, status, tmp_path):
    text = f"V -1 1 NFEAT 0\n{line}\n"
    assert after("check", text, tmp_path, "--fix", *SIZES, status=status) == text


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("V -1 1 NFEAT 0\nC 80 4 1 1", "--nfeat=40"),
        ("C 80 4 1 1", "--nfeat=40"),
        ("V -1 NFEAT 1 0\nM 1 2 1 2\nRO 1 0 3 2\nL 40 4", "--nfeat=40"),
        ("V -1 1 NFEAT 0\nC NFEAT NLABEL 1 1\nC 29 4 1 1", "--nfeat=8 --nlabel=30"),
        ("L 80 4", "--input=40,T,B,1"),
        (".let D 16\nL 8 D\nL 16 4", "--input=8,T,B,1 --set=D=32"),
        (".let BIG 0\n.if BIG\nL 8 32\n.else\nL 8 16\n.end\nL 16 4", "--input=8,T,B,1 --set=BIG=1"),
    ],
)
def test_fix_does_not_follow_an_option_that_may_be_wrong(text, options, tmp_path):
    assert after("check", text, tmp_path, "--fix", *options.split(), status=1) == text


def test_fix_mends_the_other_sizes_under_a_wrong_option_and_says_what_it_left(tmp_path):
    (tmp_path / "a.arch").write_text("V -1 1 NFEAT 0\nC 80 4 1 1\nC 5 6 1 1\n")
    stderr = core_here("check", tmp_path / "a.arch", "--fix", "--nfeat=40", status=1).stderr
    assert (tmp_path / "a.arch").read_text() == "V -1 1 NFEAT 0\nC 80 4 1 1\nC 4 6 1 1\n"
    assert "a.arch:2:3: not fixed: the size here follows from --nfeat" in stderr


def test_fix_checks_as_often_for_many_errors_as_for_few(tmp_path, monkeypatch):
    check_text, calls = layerline.api.check_text, []
    monkeypatch.setattr(layerline.api, "check_text", lambda *a, **k: calls.append(1) or check_text(*a, **k))

    def checks(count):
        calls.clear()
        # The first BN cannot be mended, since the second would then be wrong.
        wrong, right = ("RO 1 0 3 2\nL NFEAT 4\n" + f"{lines}\nBN 9 0\nBN 9 0\nL 9 4\n" * count for lines in mistakes)
        assert after("check", wrong, tmp_path, "--fix", *SIZES, status=1) == right
        return len(calls)

    mistakes = "L 5 4\nDO 0,1", "L 4 4\nDO 0.1"
    assert checks(150) == checks(3)


def test_check_takes_several_files():
    files = ROOT / "docs" / "examples" / "mistake.arch", ROOT / "missing.arch", ROOT / "docs/examples/residual.arch"
    results = json.loads(core_here("check", *files, *SIZES, "--json", status=1).stdout)
    assert [len(own["diagnostics"]) for own in results] == [1, 1, 0]
    result = core_here("check", *files, *SIZES, status=1)
    assert "residual.arch\nline" in result.stdout and "missing.arch: error" in result.stderr


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
@pytest.mark.slow
def test_pre_commit_as_the_manual_sets_it_up(tmp_path, monkeypatch):
    def run(*command, cwd):
        return subprocess.run(command, cwd=tmp_path / cwd, capture_output=True, text=True)

    [config] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "editors.md").read_text("utf-8"), re.DOTALL)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), ":")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "home"))
    files = {
        "hooks/.pre-commit-hooks.yaml": (ROOT / ".pre-commit-hooks.yaml").read_text(),
        "user/.pre-commit-config.yaml": config.replace("URL", str(tmp_path / "hooks")),
        "user/a.arch": " V -1 1 NFEAT 0\nC NFEAT 4 1 1\nC 8 4 1 1",
        "user/b.arch": "R\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    for name in "hooks", "user":
        for command in "init -b main", "add .", "-c user.name=test -c user.email=test@localhost commit -m start":
            assert run("git", *command.split(), cwd=name).returncode == 0
    first, second = (run(sys.executable, "-m", "pre_commit", "run", "--all-files", cwd="user") for _ in range(2))
    assert (first.returncode, second.returncode) == (1, 0), second.stdout
    assert (tmp_path / "user" / "a.arch").read_text() == "V -1 1 NFEAT 0\nC NFEAT 4 1 1\nC 4 4 1 1\n"
