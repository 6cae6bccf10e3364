"""A job whose model folder is saved over while it runs, as a run's `last` is."""

import sys

import pytest

from layerline_plugins.speech import Transcriber

pytest.importorskip("onnxruntime")


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be replaced there")
def test_a_cached_job_goes_on_with_the_model_that_it_opened(tones, tmp_path, monkeypatch):
    monkeypatch.setenv("LAYERLINE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LAYERLINE_CACHE_GB", "1")
    model, sound = tones.model(localnrmlleftctx=100), tones.say("abc ba")
    model.save(tmp_path / "last")
    transcriber = Transcriber(tmp_path / "last")
    assert [transcript.text for transcript in transcriber.transcribe((sound, 8000))] == ["abc ba"]
    next(model.parameters()).data.zero_()
    model.save(tmp_path / "last", overwrite=True)
    # A stream needs the weights themselves, which were freed once the program was in the cache.
    assert [word.text for word in transcriber.stream([sound])] == ["abc", "ba"]
