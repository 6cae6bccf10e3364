"""Subtitles, and the files that `core transcribe` writes."""

import json

import av
import pytest
from hypothesis import given
from hypothesis import strategies as st

from layerline_plugins.speech import Word
from layerline_plugins.speech.subtitles import srt, vtt
from support import core_here


def seconds(clock):
    return sum(float(part) * 60**power for power, part in enumerate(reversed(clock.replace(",", ".").split(":"))))


def cues(text):
    blocks = [block.split("\n") for block in text.split("\n\n") if block]
    assert [int(lines[0]) for lines in blocks] == list(range(1, len(blocks) + 1))
    return [(*map(seconds, lines[1].split(" --> ")), lines[2:]) for lines in blocks]


@given(st.lists(st.tuples(st.text("ab,.\u8a9e", min_size=1, max_size=60), st.floats(0, 2), st.floats(0.02, 1))))
def test_cues_are_readable_and_lose_nothing(parts):
    words, now = [], 3590
    for text, gap, length in parts:
        words.append(Word(text, round(now + gap, 3), now := round(now + gap + length, 3)))
    found, previous = cues(srt(words)), 0
    assert "".join(line.replace(" ", "") for *_, lines in found for line in lines) == "".join(w.text for w in words)
    for start, end, lines in found:
        assert previous <= start < end <= start + 7.31 and len(lines) <= 2
        assert all(len(line) + line.count("\u8a9e") <= 42 for line in lines)
        previous = end


def test_a_cue_ends_at_a_sentence_or_a_pause():
    times = {"Good": 0, "morning": 0.4, "all.": 0.8, "How": 1.3, "odd": 4}
    found = cues(srt([Word(text, start, start + 0.4) for text, start in times.items()]))
    assert found == [(0, 1.3, ["Good morning all."]), (1.3, 2.3, ["How"]), (4, 5, ["odd"])]


def test_markup_stays_text():
    words = [Word("<b>&", 0, 1), Word("-->", 1, 2)]
    assert vtt(words).endswith("\n&lt;b&gt;&amp; --&gt;\n\n")
    assert "<b>" not in srt(words) and srt(words).count("-->") == 1


@pytest.mark.parametrize("suffix", ["srt", "vtt"])
def test_ffmpeg_reads_the_file(tones, tone_folder, tmp_path, suffix):
    audio, path = tones.write(tmp_path / "a.wav", "cab é ______________ ab"), tmp_path / f"a.{suffix}"
    core_here("transcribe", tone_folder, audio, "-o", path)
    with av.open(path) as file:
        found = [(round(float(own.pts * own.time_base), 1), bytes(own).decode()) for own in file.demux() if own.size]
    assert found == [(0, "cab é"), (2, "ab")]
    assert core_here("transcribe", tone_folder, audio, "--format", suffix).stdout == path.read_text(encoding="utf-8")


def test_several_recordings(tones, tone_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tones.write("a.wav", "ab")
    (tmp_path / "all.csv").write_text("id,path\n../up,a.wav\ngone,gone.wav\n")
    command = ["transcribe", tone_folder, "all.csv"]
    assert "-o FOLDER" in core_here(*command, "--format=srt", status=2).stderr
    core_here(*command, "--format=srt", "-o", "out", status=1)
    assert [path.name for path in tmp_path.rglob("*.srt")] == ["_up.srt"]
    assert "already exists" in core_here(*command, "--format=srt", "-o", "out", status=1).stderr
    core_here(*command, "-o", "all.json", status=1)
    assert [own["text"] for own in json.loads((tmp_path / "all.json").read_text())] == ["ab", ""]
    assert "would destroy" in core_here(*command, "-o", "a.wav", "--overwrite", status=1).stderr
    assert (
        "would be written to a.srt"
        in core_here(*command[:2], "a.wav", "a.wav", "--format=srt", "-o", "x", status=1).stderr
    )
