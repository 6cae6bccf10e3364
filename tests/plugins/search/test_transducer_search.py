"""Searches through a transducer of three classes, whose texts can all be listed."""

import itertools
import math
from functools import cache

import pytest
import torch

import layerline
from layerline_plugins.search import GreedyLabels, Transducer, beam_labels

BLANK = 2


def transducer_of(seed, durations):
    torch.manual_seed(seed)
    predictor = layerline.build(layerline.parse("E 4 3\nRO 0 2 1 3\nLSTM 4 4\nRO 0 2 1 3\nSCALE 9", input="T,B,1,1"))
    text = f".input 4,T,B,1\n.input @predicted 4,T,B,1\nADD @predicted\nT\nL 4 {3 + len(durations)}\nSCALE 3"
    parts = predictor.eval(), layerline.build(layerline.parse(text)).eval()
    return Transducer(*map(layerline.Hypotheses, parts), BLANK, durations, 3), parts


@torch.no_grad()
def chance_of(text, frames, parts, durations):
    """The sum over all the ways in which decoding gives this text."""
    predicted = parts[0].encode(torch.tensor([[BLANK, *text]]))[0]

    @cache
    def rest(frame, count):
        if frame >= len(frames):
            return float(count == len(text))
        scores = parts[1].encode(frames[None, None, frame], inputs={"predicted": predicted[:, None, count]})[0][0, 0]
        classes, total = scores[:3].softmax(0).tolist(), 0
        for duration, chance in zip(durations, scores[3:].softmax(0).tolist(), strict=True) if durations else [(0, 1)]:
            total += chance * classes[BLANK] * rest(frame + max(1, duration), count)
            total += chance * classes[text[count]] * rest(frame + duration, count + 1) if count < len(text) else 0
        return total

    return rest(0, 0)


@pytest.mark.parametrize("durations", [(), (0, 1, 2)])
def test_a_wide_beam_finds_the_likeliest_text_where_greedy_decoding_does_not(durations):
    gains = []
    for seed in range(6):
        (transducer, parts), frames = transducer_of(seed, durations), torch.randn(3, 4)
        texts = [text for length in range(5) for text in itertools.product([0, 1], repeat=length)]
        best = max(chance_of(text, frames, parts, durations) for text in texts)
        found = beam_labels(transducer, frames, 32), GreedyLabels(transducer).push([frames])[0]
        wide, greedy = (chance_of([label.token for label in labels], frames, parts, durations) for labels in found)
        assert wide >= best * (1 - 1e-5)
        gains.append(wide - greedy)
    assert max(gains) > 0.01


@pytest.mark.parametrize("durations", [(), (0, 1, 2, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_frames_in_chunks_give_the_labels_of_the_whole(seed, durations):
    (transducer, _), frames = transducer_of(seed, durations), torch.randn(60, 4)
    (whole,), search = GreedyLabels(transducer).push([frames]), GreedyLabels(transducer)
    chunked = [label for chunk in frames.split([1, 0, 2, 30, 1, 1, 25]) for label in search.push([chunk])[0]]
    assert whole and [label[:3] for label in chunked] == [label[:3] for label in whole]
    assert all(math.isclose(a.score, b.score, abs_tol=1e-4) for a, b in zip(chunked, whole, strict=True))
    assert max(len(list(run)) for _, run in itertools.groupby(label.start for label in whole)) <= 3


def test_an_output_for_all_frames_and_labels_cannot_be_padded():
    model = layerline.build(layerline.parse(".input 8,T,B,1\n.input @labels 8,1,B,S\nADD @labels\nL 8 5"))
    with pytest.raises(layerline.InputError, match="pairs of frames"):
        model.encode(torch.randn(2, 5, 8), [5, 3], inputs={"labels": (torch.randn(2, 4, 8), [4, 2])})
