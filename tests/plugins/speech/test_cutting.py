import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from layerline_plugins.speech import transcribe
from layerline_plugins.speech.segmenting.cutting import pieces

RATE = 1000


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    parts=st.lists(st.tuples(st.sampled_from([0, 0.003, 0.5]), st.integers(1, 2500)), min_size=1, max_size=8),
    longest=st.integers(30, 3000),
    block=st.integers(50, 4000),
)
def test_pieces_are_in_order_and_short_enough_and_lose_no_loud_sound(parts, longest, block):
    samples = np.concatenate([level * (-1.0) ** np.arange(2 * length) for level, length in parts]).astype(np.float32)
    kept, end = np.zeros_like(samples), 0
    for start, piece in pieces(np.split(samples, range(block, len(samples), block)), RATE, longest, 0.25):
        assert start >= end
        assert 0 < len(piece) <= longest
        end = start + len(piece)
        kept[start:end] = piece
    assert np.array_equal(kept[abs(samples) > 0.1], samples[abs(samples) > 0.1])


def test_a_quiet_speaker_beside_a_loud_one_is_kept_and_the_noise_between_them_is_not():
    levels = np.repeat([0.5, 1e-4, 2e-3, 1e-4, 0.5], RATE)
    samples = (levels * (-1.0) ** np.arange(len(levels))).astype(np.float32)
    spans = [(start, start + len(piece)) for start, piece in pieces([samples], RATE, 40 * RATE, 0.25)]
    assert spans == [(0, 1030), (1970, 3030), (3970, 5000)]


def test_sound_without_a_pause_is_cut_where_it_is_quietest():
    samples = (-1.0) ** np.arange(15 * RATE, dtype=np.float32)
    samples[7000:7200] *= 0.5
    assert [start for start, _ in pieces([samples], RATE, 10 * RATE, 0.25)] == [0, 7100]


@pytest.mark.parametrize("criterion", ["ctc", "asg"])
@pytest.mark.parametrize("segment", [1.03, 1.5, 2.71])
def test_no_word_is_lost_or_doubled_where_there_is_no_pause(tones, criterion, segment):
    text = " ".join("".join(np.random.default_rng(n).permutation(list("abc"))) for n in range(60))
    (found,) = transcribe(tones.model(criterion), (tones.say(text), 8000), segment=segment)
    assert found.text == text
    assert [word.start for word in found.words] == pytest.approx(0.4 * np.arange(60), abs=0.05)
