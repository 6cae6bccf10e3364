"""Audio that is not in a file, subtitles from Python, and the confidence of words."""

import io
import json

import numpy as np
import pytest

from layerline import Error
from layerline_plugins.speech import Beam, subtitles, transcribe, write_subtitles
from support import core, core_here


def test_bytes_and_open_files(tones, tone_folder, tmp_path):
    path = tones.write(tmp_path / "un é.flac", "ab c")
    with path.open("rb") as file:
        found = transcribe(tone_folder, path.read_bytes(), io.BytesIO(path.read_bytes()), file)
    assert [(each.id, each.text) for each in found] == [("0", "ab c"), ("1", "ab c"), ("un é", "ab c")]
    with pytest.warns(UserWarning, match="^0: error"):
        assert [each.text for each in transcribe(tone_folder, b"no sound" * 99, path)] == ["", "ab c"]
    with path.open() as file, pytest.raises(Error, match='"rb"'):
        transcribe(tone_folder, file)


@pytest.mark.slow
def test_bare_samples(tones, tone_folder, tmp_path):
    (path := tmp_path / "a.pcm").write_bytes((tones.say("ab c", 22050) * 32767).astype("<i2").tobytes() + b"\0")
    assert core_here("transcribe", tone_folder, path, "--pcm=22050").stdout == "a\tab c\n"
    assert core("transcribe", tone_folder, path, "--pcm=22050", "--stream").stdout == "a\tab c\n"


def test_subtitles_are_those_of_the_command(tones, tone_folder, tmp_path):
    path = tones.write(tmp_path / "a.wav", "ab c")
    (transcript,) = transcribe(tone_folder, path)
    assert subtitles(transcript) == core_here("transcribe", tone_folder, path, "--format=srt").stdout
    write_subtitles(transcript, tmp_path / "a.VTT")
    assert (tmp_path / "a.VTT").read_text() == core_here("transcribe", tone_folder, path, "--format=vtt").stdout
    for name, cause in ("a.VTT", "exists"), ("a.txt", "srt or vtt"):
        with pytest.raises(Error, match=cause):
            write_subtitles(transcript, tmp_path / name)


@pytest.mark.parametrize("criterion", ["ctc", "asg"])
@pytest.mark.parametrize("searches", [False, True])
def test_a_word_between_two_tones_has_a_lower_confidence(tones, tmp_path, criterion, searches):
    (tmp_path / "lexicon.txt").write_text("ab a b |\nac a c |\n")
    if searches:
        pytest.importorskip("flashlight.lib.text", reason="needs the extra beam")
    samples = np.concatenate([tones.say("ab"), (tones.say("ab") + tones.say("ac")) / 2, tones.say("ac")])
    beam = Beam(lexicon=tmp_path / "lexicon.txt") if searches else None
    (found,) = transcribe(tones.model(criterion), (samples, 8000), beam=beam)
    clear, unclear, other = (word.confidence for word in found.words)
    assert 0 < unclear < min(clear, other) - 0.05 and max(clear, other) <= 1


def test_the_confidence_is_in_json_and_tables_and_not_in_plain_text(tones, tone_folder, tmp_path):
    command = "transcribe", tone_folder, tones.write(tmp_path / "a.wav", "ab")
    confidence = json.loads(core_here(*command, "--json").stdout)[0]["words"][0]["confidence"]
    assert f",ab,{confidence:.3f}," in core_here(*command, "--format=csv", "--timestamps").stdout
    assert core_here(*command, "--timestamps").stdout.endswith("\tab\n")
