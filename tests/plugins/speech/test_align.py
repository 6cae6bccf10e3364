"""`core align`."""

import itertools
import json
import tracemalloc

import numpy as np
import pytest
import soundfile

from layerline_plugins.speech import Transcriber
from layerline_plugins.speech.forced_path import ForcedPath, States
from support import core_here

RATE = 8000


def assert_in_place(words, text, step):
    """Each word lies in the time that its tones take."""
    start = 0
    spoken = iter(words)
    for written in text.split():
        if not written.endswith("_"):
            word = next(spoken)
            assert start - 0.03 <= word.start < start + 0.06 and 0 < start + step * len(written) - word.end < 0.09
        start += step * (len(written) + (not written.endswith("_")))


@pytest.mark.parametrize(("criterion", "flags"), [("ctc", {}), ("asg", {}), ("ctc", {"localnrmlleftctx": 100})])
@pytest.mark.parametrize("options", [{}, {"segment": 1}])
def test_each_word_gets_its_own_time(tones, criterion, flags, options):
    said = "___ cab ab _____ bac é ca abc cab ba ____"
    text = " ".join(said.replace("_", "").split())
    found = Transcriber(tones.model(criterion, **flags), **options).align((tones.say(said), RATE), text)
    assert found.text == text
    assert_in_place(found.words, said, tones.step)


def test_text_as_people_write_it(tones):
    transcriber, audio = Transcriber(tones.model()), (tones.say("cab ab ba cé bbb ca"), RATE)
    with pytest.warns(UserWarning, match="cannot spell 1 word, such as '42'"):
        words = transcriber.align(audio, '"Cab, AB-ba" \u2014\r\nce\u0301! 42 (cà).').words
    assert [word.text for word in words] == ['"Cab,', 'AB-ba"', "\u2014", "ce\u0301!", "42", "(cà)."]
    assert [word.start for word in words] == pytest.approx([0, 0.4, 0.87, 1, 1.17, 1.7], abs=0.04)
    assert words[2].start == words[2].end and words[4].end == words[5].start and words[4].confidence == 0


def test_a_wrong_word_has_a_low_confidence(tones):
    right, wrong, _ = Transcriber(tones.model()).align((tones.say("cab aaa ba"), RATE), "cab bcb ba").words
    assert right.confidence > 0.9 > 0.1 > wrong.confidence


def test_the_command(tones, tone_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tones.write("one.wav", "cab ab"), tones.write("two.wav", "ba")
    (tmp_path / "one.txt").write_bytes(b"\xef\xbb\xbfCab\r\n\r\n\tab.\r\n")
    (tmp_path / "all.csv").write_text("path,text\none.wav,Cab ab.\ntwo.wav,ba\n")
    (found,) = json.loads(core_here("align", tone_folder, "one.wav", "one.txt").stdout)
    assert found["text"] == "Cab ab." and found["words"][1].keys() == {"text", "start", "end", "confidence"}
    assert json.loads(core_here("align", tone_folder, "one.wav", "Cab ab.").stdout) == [found]
    lines = [line.split() for line in core_here("align", tone_folder, "all.csv", "--format=ctm").stdout.splitlines()]
    assert [(line[0], line[4]) for line in lines] == [("one", "Cab"), ("one", "ab."), ("two", "ba")]
    assert float(lines[1][2]) + float(lines[1][3]) == pytest.approx(found["words"][1]["end"])
    core_here("align", tone_folder, "all.csv", "--format=vtt", "-o", "subtitles")
    assert (tmp_path / "subtitles" / "one.vtt").read_text().endswith("\nCab ab.\n\n")

    def refusal(*arguments):
        return core_here("align", tone_folder, *arguments, status=1).stderr

    assert "two.wav: error: the text is longer than the recording" in refusal("two.wav", "cab " * 20)
    assert "no word that the model's tokens can spell" in refusal("two.wav", "12 34")
    assert "missing.txt: error: cannot read it" in refusal("two.wav", "missing.txt")
    assert "would destroy the input" in refusal("one.wav", "one.txt", "-o", "one.txt", "--overwrite")
    soundfile.write("empty.wav", np.zeros(0), RATE)
    assert "longer than the recording" in refusal("empty.wav", "ab", "-o", "none.json")
    assert not (tmp_path / "none.json").exists()


@pytest.mark.parametrize("seed", range(20))
def test_the_path_is_the_best_of_all(seed):
    rng, count, frames = np.random.default_rng(seed), 5, 7
    moves, emissions = rng.normal(size=(3, count)).astype("f"), rng.normal(size=(frames, count)).astype("f")
    moves[2, rng.random(count) < 0.5] = -np.inf
    search = ForcedPath(States(np.arange(count), moves, 1, count - 2))
    found = [state for state, _ in [*search.push(emissions), *search.finish()]]
    paths = [np.cumsum(steps) for steps in itertools.product(range(3), repeat=frames) if steps[0] <= 1]
    allowed = [path for path in paths if count - 2 <= path[-1] < count]
    best = max(allowed, key=lambda path: emissions[range(frames), path].sum() + moves[np.diff(path), path[1:]].sum())
    assert found == best.tolist()


@pytest.mark.slow
def test_an_hour_takes_bounded_memory_and_survives_speech_that_the_text_lacks(tones):
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abc"), 3)) for _ in range(9000)]
    audio, kept = tones.say(" ".join(words)), [*range(4000), *range(4050, 9000)]
    transcriber = Transcriber(tones.model(localnrmlleftctx=100))
    tracemalloc.start()
    found = transcriber.align((audio, RATE), " ".join(words[index] for index in kept)).words
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < audio.nbytes + 100 * 2**20
    astray = [index for index, word in zip(kept, found, strict=True) if abs(word.start - 0.4 * index) > 0.05]
    assert all(3990 < index < 4060 for index in astray)
