"""The published models, with default settings, on recordings as people make them."""

import json
import os
from functools import lru_cache

import numpy as np
import pytest
import soundfile

from layerline_plugins.speech import Transcriber
from layerline_plugins.speech.spelling.scoring import plain_words
from meetings import RATE, Meeting, made_meeting, read, recorded_meeting
from published import PARAKEET, PARAKEET_TDT, WAV2VEC2, published, sentences
from support import SHARED, core, needs_shared

pytestmark = [pytest.mark.slow, needs_shared]
exhaustive = pytest.mark.skipif(not os.environ.get("LAYERLINE_EXHAUSTIVE"), reason="`make test-published` runs it")

WHISPER, FAULTS = "openai/whisper-base", SHARED / "faults"
KICKED = "you have been kicked from this conference"
LEFT, RECORDED = "the leader has left the conference", "the conference is now being recorded"


@lru_cache(2)
def transcriber(name, segmenter=None):
    return Transcriber(published(name), precision="int8", **({"segmenter": segmenter} if segmenter else {}))


def heard(name, audio, segmenter=None):
    (found,) = transcriber(name, segmenter).transcribe(audio)
    return found


def plain(transcript):
    return " ".join(plain_words(transcript.text))


def excess_of(name, meeting):
    """The word errors beyond those at the true cuts, the words that are lost, and those that are lost there."""
    found, apart = heard(name, (meeting.samples, RATE)), transcriber(name, "none").transcribe(meeting.sentences())
    assert not meeting.invented(found.words)
    (errors, lost), (true_errors, truly_lost) = map(meeting.errors, [found.text, " ".join(one.text for one in apart)])
    return errors - true_errors, lost, truly_lost


@pytest.mark.parametrize("name", [WAV2VEC2, WHISPER])
def test_the_meeting_is_heard_as_well_as_its_sentences_one_by_one(name):
    excess, lost, _ = excess_of(name, recorded_meeting())
    assert excess <= 0.01 * 592 and lost <= 6


@pytest.mark.parametrize(("name", "count"), [(WAV2VEC2, 4), pytest.param(WHISPER, 2, marks=exhaustive)])
def test_so_are_meetings_with_more_noise_and_echo(name, count):
    # In noise, a shift of a few milliseconds changes several of wav2vec2's words, so several meetings count together.
    meetings = (made_meeting([row[1:] for row in sentences()], seed) for seed in range(count))
    excess, lost, truly_lost = np.mean([excess_of(name, meeting) for meeting in meetings], axis=0)
    assert excess <= 0.01 * 592 and lost <= max(6, truly_lost)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("noisy.flac", RECORDED),
        ("far_speaker.flac", f"{KICKED} {LEFT} {RECORDED} you will now be placed into the conference"),
        ("inverted_stereo.wav", "seven"),
    ],
)
@pytest.mark.parametrize("name", ["openai/whisper-tiny", WHISPER])
def test_whisper_hears_the_sentences(name, file, text):
    assert plain(heard(name, FAULTS / file)).replace("7", "seven") == text


def test_each_sentence_is_in_its_own_language():
    text = plain(heard(WHISPER, FAULTS / "two_languages.ogg"))
    assert text.startswith(f"{LEFT} por favor ingrese la clave") and RECORDED in text
    assert text.endswith("expulsado por el sistema de esta conferencia")


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_speech_that_whisper_skips_is_heard_again(precision):
    # No pause parts the two, so they share a piece.
    spanish = read(SHARED / "sentences/audio/es-conf-muted.flac")
    audio = np.concatenate([sentences()[12][1], spanish, sentences()[13][1]]), RATE
    text = plain(*Transcriber(published(WHISPER), precision=precision).transcribe(audio))
    assert text.startswith(RECORDED) and "usted ahora" in text and text.endswith("placed into the conference")


@pytest.mark.parametrize("scale", [32768, 100, 1e-3])
def test_the_level_of_a_float_file_does_not_matter(tmp_path, scale):
    soundfile.write(tmp_path / "a.wav", scale * sentences()[10][1], RATE, "FLOAT")
    assert plain(heard(WHISPER, tmp_path / "a.wav")) == KICKED


@pytest.mark.filterwarnings("ignore:.*(no speech was found|repeats itself)")
def test_music_is_no_text_and_without_the_detector_no_loop():
    assert heard(WHISPER, FAULTS / "music.ogg").text == ""
    assert len(heard(WHISPER, FAULTS / "music.ogg", "none").words) < 30, "a loop has hundreds of words"


def test_two_channels_are_two_labelled_texts_and_eight_can_be_one():
    words = heard(WHISPER, FAULTS / "two_channels.flac").words
    left, right = (plain_words(" ".join(word.text for word in words if word.channel == n)) for n in (0, 1))
    assert left[:2] + left[-3:] == ["weasels", "have", "our", "phone", "system"]
    assert " ".join(right) == "please enter the number you wish to call"
    surround = heard(WHISPER, FAULTS / "surround.m4a")
    assert plain(surround) == sentences()[0][2] and {word.channel for word in surround.words} == {None}


@pytest.mark.parametrize(("file", "starts"), [("late.mp4", [5]), ("gap.ts", [0, 8])])
def test_times_are_those_of_the_video(file, starts):
    words = heard(WHISPER, FAULTS / file).words
    assert [word.start for word in words[::6]] == pytest.approx(starts, abs=0.3)


@pytest.mark.parametrize("name", [WAV2VEC2, pytest.param(PARAKEET, marks=exhaustive)])
def test_zeros_after_a_sentence_do_not_matter(name):
    assert plain(heard(name, (np.pad(sentences()[10][1], (0, 20 * RATE)), RATE))) == KICKED


@pytest.mark.parametrize("name", [WAV2VEC2, *(pytest.param(name, marks=exhaustive) for name in (PARAKEET, WHISPER))])
def test_the_detector_costs_single_sentences_half_a_point_at_most(name):
    everything = Meeting(None, [(0, 0, text) for *_, text in sentences()])
    errors = [
        everything.errors(
            " ".join(one.text for one in transcriber(name, segmenter).transcribe(SHARED / "sentences/en.lst"))
        )
        for segmenter in (None, "none")
    ]
    assert errors[0][0] <= errors[1][0] + 0.005 * 592


@pytest.mark.filterwarnings("ignore:.*the recording lacks")
@pytest.mark.parametrize("name", [WAV2VEC2, pytest.param(PARAKEET, marks=exhaustive)])
def test_aligning_a_text_that_has_more_or_less_than_was_said(name):
    rows = sentences()
    audio, said = (
        (np.concatenate([np.pad(row[1], (0, 6400)) for row in rows[:10]]), RATE),
        " ".join(row[2] for row in rows[:10]).split(),
    )
    align, unsaid = transcriber(name).align, " ".join(row[2] for row in rows[36:]).split()
    expected = [word.start for word in align(audio, " ".join(said)).words]
    for place, count in (0, 118), (46, 50), (46, 12), (len(said), 60):
        words = align(audio, " ".join(said[:place] + unsaid[:count] + said[place:])).words
        assert [word.said for word in words] == [True] * place + [False] * count + [True] * (len(said) - place)
        assert [word.start for word in words if word.said] == pytest.approx(expected, abs=0.1)
    alone = align(audio, next(text for name, _, text in rows if name == "conf-getconfno")).words
    assert 31.8 <= alone[0].start < alone[-1].end <= 35.6


def test_the_readmes_first_job_and_a_second_run_without_torch(tmp_path):
    soundfile.write(
        audio := tmp_path / "réunion du matin.flac", read(SHARED / "sentences/meeting.opus")[: 32 * RATE], RATE
    )
    cache = {"LAYERLINE_CACHE_GB": "1", "LAYERLINE_CACHE": str(tmp_path / "cache")}
    core("transcribe", published(WHISPER), audio, "-o", tmp_path / "meeting.srt", env=cache)
    number, times, text = (tmp_path / "meeting.srt").read_text().splitlines()[:3]
    assert (number, text) == ("1", "That agent is already logged on.") and "00:00:11,5" < times < "00:00:12,3"

    pytest.importorskip("onnxruntime", reason="needs the extra onnx")
    call = "transcribe", published(WAV2VEC2), audio, "--json", "--precision=int8"
    first, second = core(*call, env=cache), core(*call, env=cache | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "segmenting.detector" in second.stderr and " torch\n" not in second.stderr
    assert first.stdout == second.stdout and json.loads(second.stdout)[0]["text"].startswith("THAT AGENT IS")


@exhaustive
@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_the_transducer_hears_the_meeting(precision):
    meeting = recorded_meeting()
    (found,) = Transcriber(published(PARAKEET_TDT), precision=precision).transcribe((meeting.samples, RATE))
    assert meeting.errors(found.text)[0] <= 0.035 * 592 and not meeting.invented(found.words)


@exhaustive
@pytest.mark.parametrize(("backend", "batch"), [("torch", 32), ("torch", 1), ("onnxruntime", 32)])
def test_the_transducer_gives_the_sentences_of_transformers(backend, batch):
    uncut = Transcriber(published(PARAKEET_TDT), segmenter="none", backend=backend, batchsize=batch)
    for listed, suffix in ("en.lst", "tsv"), ("es.lst", "es.tsv"):
        expected = (SHARED / "sentences" / f"parakeet-tdt-0.6b-v3.{suffix}").read_text("utf-8").splitlines()
        assert [f"{one.id}\t{one.text}" for one in uncut.transcribe(SHARED / "sentences" / listed)] == expected
