"""The loop over tokens, on a table of scores."""

import itertools

import numpy as np
import pytest
import torch

from layerline_plugins.search import BadWords, Suppressed, best_sentence

END, START = 0, 3


class Bigrams:
    """Scores the next token by the last one alone."""

    def __init__(self, seed, kind):
        self.table = torch.randn(4, 3, generator=torch.Generator().manual_seed(seed)).mul(2).log_softmax(1).numpy()
        self._kind, self.rows = kind, [[]]

    def push(self, ids):
        self.rows = [[*row, *new] for row, new in zip(self.rows, ids, strict=True)]
        return {"": self._kind(self.table[np.array(ids)]), "length": [len(row) for row in self.rows], "rows": self.rows}

    def select(self, rows):
        self.rows = [self.rows[row] for row in rows]

    def total(self, tokens):
        return sum(self.table[a, b] for a, b in itertools.pairwise([START, *tokens]))


def searched(steps, **options):
    return best_sentence(steps, steps.push([[START]]), ends=[END], **{"most_tokens": 6, **options})


@pytest.fixture(params=[np.asarray, torch.from_numpy], ids=["arrays", "tensors"])
def kind(request):
    return request.param


@pytest.mark.parametrize("seed", range(10))
def test_greedy_takes_the_best_token_each_time(seed, kind):
    steps, expected = Bigrams(seed, kind), [START]
    while len(expected) <= 6 and (best := int(steps.table[expected[-1]].argmax())) != END:
        expected.append(best)
    sentence = searched(steps)
    assert (list(sentence.tokens), sentence.has_ended) == (expected[1:], len(expected) <= 6)


@pytest.mark.parametrize("seed", range(10))
def test_a_beam_that_holds_everything_finds_the_best_mean_and_keeps_each_rows_history(seed, kind):
    steps = Bigrams(seed, kind)
    sentence = searched(steps, width=100, most_tokens=4, observe=lambda outputs: outputs["rows"])
    every = [[*tokens, END] for length in range(4) for tokens in itertools.product((1, 2), repeat=length)]
    assert sentence.mean_score == pytest.approx(max(steps.total(tokens) / len(tokens) for tokens in every), abs=1e-5)
    assert list(sentence.observed) == [[START, *sentence.tokens[:n]] for n in range(len(sentence.tokens) + 1)]


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("seed", range(5))
def test_filters_rule_tokens_out(seed, width, kind):
    filters = [Suppressed([END]), Suppressed([1], only_first=True), BadWords([[1, 1], [2, 2]], [START])]
    assert list(searched(Bigrams(seed, kind), width=width, filters=filters).tokens) == [2, 1, 2, 1, 2, 1]
