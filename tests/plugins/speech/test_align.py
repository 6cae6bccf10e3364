"""`core align`."""

import itertools
import json
import tracemalloc

import numpy as np
import pytest
import soundfile

from layerline_plugins.speech import Transcriber
from layerline_plugins.speech.decoding.forced_path import ForcedPath, States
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
    assert [word.start for word in words] == pytest.approx([0, 0.4, 0.87, 1, 1.3, 1.7], abs=0.04)
    assert words[2].start == words[2].end and words[4].end == pytest.approx(1.57, abs=0.04) and words[4].confidence == 0


def random_words(count, seed, letters="abc"):
    rng = np.random.default_rng(seed)
    return ["".join(rng.permutation(list(letters))) for _ in range(count)]


@pytest.mark.parametrize("criterion", ["ctc", "asg"])
@pytest.mark.parametrize(("place", "count"), [(0, 118), (20, 8), (20, 50), (40, 30), (20, 3000)])
def test_an_unsaid_passage_is_marked_and_the_rest_keeps_its_times(tones, criterion, place, count):
    said, unsaid = random_words(40, 0), random_words(count, 1, "ébc")
    with pytest.warns(UserWarning, match=f"the recording lacks {count:,} words of the text"):
        found = Transcriber(tones.model(criterion)).align(
            (tones.say(" ".join(said)), RATE), " ".join(said[:place] + unsaid + said[place:])
        )
    assert [word.text for word in found.words if not word.said] == unsaid and len(found.warnings) == 1
    assert all(word.start == word.end and word.confidence == 0 for word in found.words if not word.said)
    assert [word.start for word in found.words if word.said] == pytest.approx(0.4 * np.arange(40), abs=0.05)


def test_what_was_not_said_is_marked_in_json_and_left_out_of_subtitles(tones, tone_folder, tmp_path):
    call = "align", tone_folder, tones.write(tmp_path / "a.wav", "cab bac abc"), f"cab bac {'écé ' * 9} abc"
    (found,) = json.loads(core_here(*call).stdout)
    assert [word.get("said", True) for word in found["words"]] == [True] * 2 + [False] * 9 + [True]
    assert "lacks 9 words" in found["warnings"][0]
    assert "\ncab bac abc\n" in core_here(*call, "--format=srt").stdout
    assert len(core_here(*call, "--format=ctm").stdout.splitlines()) == 3


def test_a_short_text_stays_together_where_it_is_said(tones):
    # Its first word is said better elsewhere.
    audio = tones.say(" ".join(["cabé", *random_words(30, 0), "cabb bacé éab céb", *random_words(10, 1)]))
    words = Transcriber(tones.model()).align((audio, RATE), "cabé bacé éab céb").words
    assert [word.start for word in words] == pytest.approx([12.5, 13, 13.5, 13.9], abs=0.05)


@pytest.mark.filterwarnings("ignore:.*cannot spell")
@pytest.mark.parametrize(
    ("text", "index"), [("42 cab bac", 0), ("cab bac $42.", 2), ("cab 4719B bac", 1), ("4B cab bac", 0)]
)
def test_a_number_takes_the_speech_in_its_place(tones, text, index):
    said = ["cab", "bac"]
    said.insert(index, "éaéb")
    number = Transcriber(tones.model()).align((tones.say(f"_____ {' '.join(said)} _____"), RATE), text).words[index]
    assert (number.start, number.end) == pytest.approx((0.5 + 0.4 * index, 0.87 + 0.4 * index), abs=0.05)


@pytest.mark.parametrize("dash", ["\u2014", "--", "\u2026"])
def test_a_dash_parts_two_words(tones, dash):
    found = Transcriber(tones.model()).align((tones.say("cab _____ bac"), RATE), f"cab{dash}bac")
    assert [(word.text, round(word.start, 1)) for word in found.words] == [(f"cab{dash}", 0), ("bac", 0.9)]
    assert found.text == f"cab{dash}bac"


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

    assert "two.wav: error: none of the text is said" in refusal("two.wav", "éc" * 20)
    for mistyped in "texts/zero.srt", "my texts/zero.TXT", "zero.doc", "zero.txxt", "texts/zero":
        assert f"{mistyped}: error: cannot read it" in refusal("two.wav", mistyped)
    assert "no word that the model's tokens can spell" in refusal("two.wav", "12 34")
    assert "missing.txt: error: cannot read it" in refusal("two.wav", "missing.txt")
    assert "would destroy the input" in refusal("one.wav", "one.txt", "-o", "one.txt", "--overwrite")
    soundfile.write("empty.wav", np.zeros(0), RATE)
    assert "none of the text is said" in refusal("empty.wav", "ab", "-o", "none.json")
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


@pytest.mark.parametrize("seed", range(20))
def test_a_path_that_may_jump_is_the_best_of_all(seed):
    rng, count, frames = np.random.default_rng(seed), 7, 5
    moves, emissions = rng.normal(size=(2, count)).astype("f"), rng.normal(size=(frames, count)).astype("f")
    jumps = np.where(rng.random((2, count)) < 0.3, -np.inf, rng.normal(-1, 1, (2, count))).astype("f")
    jumps[0, 0] = jumps[1, -1] = -1

    def score(path):
        def step(a, b):
            return max(moves[b - a, b] if b - a < 2 else -np.inf, jumps[0, a] + jumps[1, b] if b > a else -np.inf)

        start = 0 if path[0] == 0 else jumps[0, 0] + jumps[1, path[0]]
        end = 0 if path[-1] == count - 1 else jumps[0, path[-1]] + jumps[1, -1]
        return start + emissions[range(frames), path].sum() + sum(map(step, path, path[1:])) + end

    search = ForcedPath(States(np.arange(count), moves, 0, count - 1, jumps))
    found = [state for state, _ in [*search.push(emissions), *search.finish()]]
    assert found == list(max(itertools.combinations_with_replacement(range(count), frames), key=score))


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
