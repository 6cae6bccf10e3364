"""Live text from published models, none of which can stream."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from layerline import Error
from layerline_plugins.speech import LostSpeechError, Transcriber, transcription
from layerline_plugins.speech.emissions.running import SpeechRunner
from meetings import RATE, Meeting, read
from published import published, sentences
from support import SHARED, needs_shared

pytestmark = [pytest.mark.slow, needs_shared]

TINY = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def tiny():
    return Transcriber(published(TINY), backend="torch")


def spoken(rows):
    return [np.pad(samples, (0, 2 * RATE)) for _, samples, _ in rows]


def test_each_sentence_comes_within_a_second_and_a_half_whatever_the_chunks(tiny):
    rows, session, words = sentences()[10:13], tiny.session(language="en"), []
    for samples in spoken(rows):
        heard = [word for chunk in np.array_split(samples[: -RATE // 2], 37) for word in session.push(chunk)]
        assert heard and session.push(samples[-RATE // 2 :]) == []
        words += heard
    assert session.finish() == []
    assert Meeting(None, [(0, 0, row[2]) for row in rows]).errors(" ".join(word.text for word in words))[0] <= 2
    assert all(0 < word.confidence <= 1 for word in words)
    whole = np.concatenate(spoken(rows))
    assert session.push(whole) + session.finish() == words == list(tiny.stream([whole]))


def test_sessions_share_a_pass_and_each_gets_its_own_words(tiny, monkeypatch):
    first, second = spoken(sentences()[10:12])
    alone, passes, emissions = [list(tiny.stream([samples])) for samples in (first, second)], [], SpeechRunner.emissions
    monkeypatch.setattr(SpeechRunner, "emissions", lambda self, some: passes.append(len(some)) or emissions(self, some))
    calls = tiny.sessions()
    with pytest.raises(Error, match="not finite"):
        calls.push({"a": first, "b": np.array([np.nan])})
    assert calls.push({"a": first, "b": second, "c": second[: -2 * RATE]}) == {"a": alone[0], "b": alone[1], "c": []}
    assert passes == [2] and [word.text for word in calls.finish("c")] == [word.text for word in alone[1]]
    assert list(calls) == ["a", "b"]


def test_lost_speech_is_an_error_that_keeps_the_last_words(tiny, monkeypatch):
    (samples,), session = spoken(sentences()[10:11]), tiny.session(language="en")
    with monkeypatch.context() as patch:
        patch.setattr(transcription, "is_too_long", lambda text, seconds: True)
        assert session.push(samples) == []
    assert session.push(samples[: -2 * RATE]) == []
    with pytest.raises(LostSpeechError, match="has no text") as caught:
        session.finish()
    assert "kicked" in [word.text for word in caught.value.words] and session.finish() == []


def test_a_language_holds_for_one_call(tiny):
    spanish = read(SHARED / "sentences/audio/es-conf-muted.flac"), RATE
    assert [next(tiny.transcribe(spanish, language=code)).language for code in ("de", None)] == ["de", "es"]


def test_the_first_sentence_is_printed_while_the_pipe_is_open():
    command = "transcribe", published(TINY), "-", "--stream", "--pcm=16000", "--backend=torch"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        ThreadPoolExecutor(1) as reader,
        subprocess.Popen([sys.executable, "-m", "layerline", *command], **pipes) as run,
    ):
        try:
            run.stdin.write((spoken(sentences()[10:11])[0] * 32767).astype("<i2").tobytes())
            run.stdin.flush()
            assert b"kicked from this conference" in reader.submit(run.stdout.readline).result(timeout=120)
        finally:
            run.stdin.close()
    assert run.returncode == 0
