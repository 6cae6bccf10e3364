"""Jobs over many recordings: where their subtitles go, and going on after a kill."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from layerline_plugins.speech.output.journal import Journal
from layerline_plugins.speech.pipeline import Pipeline
from support import core_here

TEXTS = {"a.wav": "ab", "día 1/a.wav": "ba", "día 1/b c.wav": "c a", "z/y/x.wav": "cé"}


@pytest.fixture(autouse=True)
def recordings(tones, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in TEXTS.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        tones.write(Path("in", name), text)


def files_in(folder):
    """A folder counts too, if it is empty."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file() or not any(path.iterdir()))
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in paths}


def stopped_after(count, monkeypatch, *command):
    add, left = Journal.add, iter(range(count))

    def limited(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        add(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Journal, "add", limited)
        core_here(*command, status=1)


def heard_by(monkeypatch, *command):
    heard, transcripts = [], Pipeline.transcripts

    def noted(self, recordings):
        heard.extend(recording.file.relative_to("in").as_posix() for recording in recordings)
        return transcripts(self, recordings)

    with monkeypatch.context() as patch:
        patch.setattr(Pipeline, "transcripts", noted)
        core_here(*command)
    return heard


def test_subtitles_mirror_the_folder_or_lie_beside_each_file(tones, tone_folder):
    tones.write("in/a.flac", "cc")
    core_here("transcribe", tone_folder, "in", "--format=srt", "-o", "out")
    written = files_in("out")
    assert sorted(written) == ["a.flac.srt", "a.wav.srt", "día 1/a.srt", "día 1/b c.srt", "z/y/x.srt"]
    assert b"\nba\n" in written["día 1/a.srt"]
    Path("in/z/y/x.srt").write_text("mine")
    assert "1 recording exist" in core_here("transcribe", tone_folder, "in", "--beside").stderr
    beside = {name: text for name, text in files_in("in").items() if not name.endswith((".wav", ".flac"))}
    assert beside == written | {"z/y/x.srt": b"mine"}
    assert "already exists" in core_here("transcribe", tone_folder, "in", "--beside", status=1).stderr
    assert "whole file" in core_here("transcribe", tone_folder, "-", "--beside", status=1).stderr


@pytest.mark.parametrize(
    "output", [["--format=vtt", "-o", "{}"], ["-o", "{}/all.json"], ["-o", "{}/all.csv", "--overwrite"]]
)
def test_a_stopped_job_goes_on_with_the_rest(tone_folder, monkeypatch, output):
    whole, broken = (["transcribe", tone_folder, "in", *(word.format(to) for word in output)] for to in "xy")
    core_here(*whole)
    stopped_after(2, monkeypatch, *broken)
    assert heard_by(monkeypatch, *broken) == list(TEXTS)[2:]
    assert files_in("y") == files_in("x")


def test_what_was_half_written_is_not_trusted_and_an_edit_stays(tone_folder, monkeypatch):
    whole, broken = (["transcribe", tone_folder, "in", "--format=srt", "-o", to] for to in "xy")
    core_here(*whole)
    stopped_after(3, monkeypatch, *broken)
    os.truncate("y/a.srt", 9)
    Path("y/día 1/a.srt").write_text("mended")
    Path("y/día 1/b c.srt").unlink()
    os.truncate(journal := Path("y/.srt.unfinished"), journal.stat().st_size - 5)
    assert heard_by(monkeypatch, *broken) == list(TEXTS)[2:]
    assert files_in("y") == files_in("x") | {"día 1/a.srt": b"mended"}


def test_a_changed_recording_or_other_options_are_not_taken_for_done(tones, tone_folder, monkeypatch):
    command = ["transcribe", tone_folder, "in", "-o", "all.tsv"]
    stopped_after(3, monkeypatch, *command)
    tones.write("in/a.wav", "cab")
    assert heard_by(monkeypatch, *command) == ["a.wav", "z/y/x.wav"] and "\tcab\n" in Path("all.tsv").read_text()
    command = ["transcribe", tone_folder, "in", "--format=srt", "-o", "out"]
    stopped_after(2, monkeypatch, *command)
    assert "other options" in core_here(*command, "--pause=0.3", status=1).stderr
    assert heard_by(monkeypatch, *command, "--pause=0.3", "--overwrite") == list(TEXTS)


@pytest.mark.slow
def test_a_killed_process_leaves_what_the_next_one_needs(tone_folder):
    script = """if True:
        import os, signal
        from layerline import files
        from layerline.cli.main import main

        put, count = files.put_file, iter(range(2))
        files.put_file = lambda *paths: os.kill(os.getpid(), signal.SIGKILL) if next(count, 9) > 2 else put(*paths)
        main()
    """
    command = ["transcribe", tone_folder, "in", "--format=srt", "-o"]
    assert subprocess.run([sys.executable, "-c", script, *command, "y"]).returncode == -9
    assert len(list(Path("y").rglob("*.partial"))) == 1
    assert "after the 3 recordings" in core_here(*command, "y").stderr
    core_here(*command, "x")
    assert files_in("y") == files_in("x")


@pytest.mark.slow
def test_a_terminal_shows_the_time_of_the_audio(tones, tone_folder):
    tones.write("in/long.wav", "abc " * 150)
    (reader, terminal), shown = pty.openpty(), b""
    command = [
        sys.executable,
        "-m",
        "layerline",
        "transcribe",
        tone_folder,
        "in/long.wav",
        "--segment=5",
        "-o",
        "a.srt",
    ]
    subprocess.run(command, stderr=terminal, check=True)
    os.close(terminal)
    with suppress(OSError):
        while part := os.read(reader, 4096):
            shown += part
    os.close(reader)
    assert b"0:01:00 of 0:01:00 of audio" in shown and shown.count(b"of 0:01:00") > 5
