"""A decoder's text is as long as its audio needs, and a loop is never written out."""

import itertools
import json

import numpy as np
import pytest
import torch

import layerline
from layerline_plugins.speech import Beam, Decoder, Segment, decode, segmenters, transcribe
from support import core_here

RATE = 8000
STEPS = 2000


def reciting(tones, classes, longest=200):
    """A model whose decoder writes these classes and then ends, whatever it hears."""
    model = tones.model("s2srnn")
    text = f".input @memory 5,S,B,1\nE {STEPS} 8\n@places POSEMB {STEPS} {STEPS}\n@scores L {STEPS} 7"
    model.decoder = layerline.build(layerline.parse(text))
    model.decoder.settings = {"start": 7, "end": 5, "longest": longest}
    with torch.no_grad():
        for parameter in model.decoder.parameters():
            parameter.zero_()
        model.decoder["places"].weight.copy_(torch.eye(STEPS))
        model.decoder["scores"].weight[[*classes, *[5] * STEPS][:STEPS], range(STEPS)] = 30
    return model


def words(count):
    """Classes that spell `count` words of three letters, and their text."""
    spellings = np.random.default_rng(0).integers(1, 5, (count, 3)).tolist()
    return [n for word in spellings for n in (*word, 0)][:-1], " ".join(
        "".join("|abcé"[n] for n in w) for w in spellings
    )


@pytest.mark.parametrize("beam", [None, Beam(beamsize=2)])
def test_the_limit_follows_the_audio(tones, beam):
    if beam:
        pytest.importorskip("flashlight.lib.text", reason="needs the extra beam")
    classes, text = words(60)
    (found,) = transcribe(reciting(tones, classes), (tones.say("a" * 150), RATE), beam=beam)
    assert len(text) == 239 and found.text == text and not found.warnings
    assert decode(reciting(tones, classes), torch.zeros(1500, 24)) == classes


def test_the_models_saved_limit_cuts_no_text(tones, tmp_path):
    classes, text = words(60)
    reciting(tones, classes, 19).save(tmp_path / "model")
    result = core_here("transcribe", tmp_path / "model", tones.write(tmp_path / "x.wav", "a" * 150))
    assert (result.stdout, result.stderr) == (f"x\t{text}\n", "")


def test_a_limit_that_the_user_sets_holds_and_is_named_when_it_is_reached(tones):
    (classes, text), options = words(60), {"decoder": "greedy", "beam": Beam(maxdecoderoutputlen=19)}
    with pytest.warns(UserWarning, match="(?s)stops at its limit of 19 tokens.*--maxdecoderoutputlen"):
        (found,) = transcribe(reciting(tones, classes), (tones.say("a" * 150), RATE), **options)
    assert found.text == text[:19] and len(found.warnings) == 1


def test_a_text_that_never_ends_is_not_written(tones):
    with pytest.warns(UserWarning, match="the decoder repeats itself from"):
        (found,) = transcribe(reciting(tones, [1, 2, 0] * STEPS), (tones.say("a" * 40), RATE))
    assert found.text == "" and len(found.warnings) == 2


def test_speech_that_a_decoder_loses_is_an_error_and_the_rest_is_written(tones, tmp_path):
    class SureOfSpeech(segmenters["pauses"]):
        finds_speech = True

    class LoopsOnC(Decoder):
        def decode(self, emissions):
            heard = [self.tokens[token] for token, _ in itertools.groupby(emissions.argmax(1).tolist()) if token]
            return [Segment(letter, 0, 1) for letter in (heard * 200 if "c" in heard else heard)]

    layerline.register(layerline.Entry("loops", LoopsOnC), "decoders")
    layerline.register(layerline.Entry("sure", SureOfSpeech), "segmenters")
    flags = "--decoder=loops", "--segmenter=sure", "--pause=0.4"
    reciting(tones, []).save(tmp_path / "model")
    files = tones.write(tmp_path / "x.wav", "ab ______ c ______ ba"), tones.write(tmp_path / "y.wav", "ba")
    result = core_here("transcribe", tmp_path / "model", *files, *flags, "--json", status=1)
    lost, whole = json.loads(result.stdout)
    assert (lost["text"], whole["text"], whole["error"]) == ("a b b a", "b a", None)
    assert "the decoder repeats itself from 0.90 to 1.07 s" in lost["error"]
    core_here("transcribe", tmp_path / "model", files[0], *flags, "-o", tmp_path / "x.txt", status=1)
    assert (tmp_path / "x.txt").read_text().split()[-4:] == ["a", "b", "b", "a"]
    (tmp_path / "test.lst").write_text("x x.wav 1900 a b c b a\n")
    result = core_here("test", tmp_path / "model", tmp_path / "test.lst", *flags, "--json")
    assert (json.loads(result.stdout)["wer"], json.loads(result.stdout)["failed"]) == (20, 0)


@pytest.mark.parametrize("loop", ["1.5mm x", "{}mm"])
def test_a_piece_that_loops_is_heard_again_in_shorter_ones(tones, loop):
    class LoopsWhenLong(Decoder):
        def decode(self, emissions):
            if len(emissions) > 5 * self.frames_per_second:
                return [Segment(loop.format(7**n % 1000), 0, 1) for n in range(200)]
            runs = itertools.groupby(enumerate(emissions.argmax(1).tolist()), lambda pair: pair[1])
            return [Segment(self.tokens[token], *[next(run)[0]] * 2) for token, run in runs if token]

    layerline.register(layerline.Entry("loops", LoopsWhenLong), "decoders")
    spoken = ["".join(letters) for letters in itertools.permutations("abcé", 3)]
    (found,) = transcribe(reciting(tones, []), (tones.say(" ___ ".join(spoken)), RATE), decoder="loops")
    assert found.text.replace(" ", "") == "".join(spoken) and not found.warnings
    assert found.words[-1].start == pytest.approx(0.7 * 23 + 0.2, abs=0.05)
