"""Subtitles, and the files that `core transcribe` writes."""

import csv
import json

import av
import numpy as np
import pytest
import soundfile
from hypothesis import given, strategies as st

from layerline_plugins.speech import Transcriber, Word, transcribe
from layerline_plugins.speech.output.subtitles import srt, vtt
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
    assert "1 recording exist, and stay" in core_here(*command, "--format=srt", "-o", "out", status=1).stderr
    core_here(*command, "-o", "all.json", status=1)
    assert [own["text"] for own in json.loads((tmp_path / "all.json").read_text())] == ["ab", ""]
    assert "would destroy" in core_here(*command, "-o", "a.wav", "--overwrite", status=1).stderr
    assert (
        "would be written to a.srt"
        in core_here(*command[:2], "a.wav", "a.wav", "--format=srt", "-o", "x", status=1).stderr
    )


def texts_of_cues(text):
    words = [Word(word, 0.6 * index, 0.6 * index + 0.5) for index, word in enumerate(text.split())]
    return [" ".join(lines) for *_, lines in cues(srt(words))]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Please call Dr. Smith today.", "Ask for Mr. J. Lee.", "He is in the U.S. Army."],
        ["- Are you there?", "- Yes, I am.", "\u2014 So am I.", "Take No. 7 home."],
        ["Il a dit : « Viens ici ! »", "« Pourquoi pas ? »", "¿ Por qué no ?"],
        ["मैं घर जा रहा हूँ।", "तुम कहाँ हो।"],
        ["أين أنت الآن؟", "أنا في البيت۔", "شكرا لك جدا"],  # noqa: RUF001
        ["Πού είσαι τώρα;", "Είμαι στο σπίτι."],
    ],
)
def test_a_cue_is_a_sentence_with_its_punctuation(sentences):
    assert texts_of_cues(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    ("tokens", "words"), [("你好世界", ["你", "好", "世", "界"]), ("きょう。", ["きょ", "う。"]), ("ไปดี", ["ไป", "ดี"])]
)
def test_a_script_without_spaces_is_timed_within_its_sentences(tones, tokens, words):
    model, audio = tones.model(), (tones.say("abcé"), 8000)
    model.tokens = ["|", *tokens]
    for found in *transcribe(model, audio), Transcriber(model).align(audio, tokens):
        assert found.text == tokens and [word.text for word in found.words] == words
        assert [word.start for word in found.words] == pytest.approx(np.arange(0, 0.4, 0.4 / len(words)), abs=0.04)
        assert cues(srt(found.words))[0][2] == [tokens]


def test_ctm_names_the_file_and_the_channel(tones, tone_folder, tmp_path):
    soundfile.write(tmp_path / "call.wav", np.stack([tones.say("ab ca"), tones.say("ba cb")], 1), 8000)
    (tmp_path / "all.csv").write_text("path,offset\ncall.wav,0.3\n")
    result = core_here("transcribe", tone_folder, tmp_path / "all.csv", "--format=ctm", "--channel=1")
    name, channel, start, _, word, confidence = result.stdout.split()
    assert 0.5 < float(confidence) <= 1
    assert (name, channel, word) == ("call", "2", "cb") and float(start) == pytest.approx(0.3, abs=0.03)


def test_json_has_letters_as_they_are_and_no_control_characters(tones, tone_folder, tmp_path):
    audio = tones.write(tmp_path / "número\u009b\u202e.wav", "é")
    printed = core_here("transcribe", tone_folder, audio, "--json").stdout
    assert '"id": "número\\u009b\\u202e"' in printed and '"text": "é"' in printed
    assert json.loads(printed)[0]["id"] == audio.stem


@pytest.mark.parametrize(("suffix", "separator", "header"), [("csv", ",", [["id", "text"]]), ("tsv", "\t", [])])
def test_a_table_is_what_its_suffix_says_and_holds_no_formula(tones, tone_folder, tmp_path, suffix, separator, header):
    inputs, path = [tones.write(tmp_path / name, "ab c") for name in ("=1+1.wav", 'a,"b.wav')], tmp_path / f"x.{suffix}"
    core_here("transcribe", tone_folder, *inputs, "-o", path)
    assert list(csv.reader(path.open(), delimiter=separator)) == [*header, ["'=1+1", "ab c"], ['a,"b', "ab c"]]
    core_here("align", tone_folder, inputs[0], "@ab c", "-o", path, "--overwrite")
    assert list(csv.reader(path.open(), delimiter=separator))[len(header)][::3] == ["'=1+1", "'@ab"]
