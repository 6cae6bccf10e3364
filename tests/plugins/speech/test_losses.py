import itertools

import numpy as np
import pytest
import torch

from layerline_plugins.training import losses
from support import DATA, assert_matches

REFERENCE = {name: torch.tensor(array) for name, array in np.load(DATA / "features" / "criteria.npz").items()}
SCALINGS = {"none": {}, "target_sqrt": {"onorm": "target", "sqnorm": "true"}}


def made(name, classes=6, transitions=REFERENCE["transitions"], **flags):
    loss = losses[name](classes, flags)
    if name == "asg":
        loss.load_state_dict({"transitions": transitions})
    return loss


@pytest.mark.parametrize("scaling", SCALINGS)
@pytest.mark.parametrize("name", ["ctc", "asg"])
def test_losses_and_gradients_are_flashlights(name, scaling):
    loss = made(name, **SCALINGS[scaling])
    emissions = REFERENCE["emissions"].clone().requires_grad_()
    values = loss(emissions, torch.full((3,), 12), REFERENCE[f"{name}_targets"])
    values.sum().backward()
    assert_matches(values, REFERENCE[f"{name}_{scaling}_loss"])
    assert_matches(emissions.grad, REFERENCE[f"{name}_{scaling}_d_emissions"])
    if name == "asg":
        assert_matches(loss.transitions.grad, REFERENCE[f"asg_{scaling}_d_transitions"])


@pytest.mark.parametrize("name", ["ctc", "asg"])
def test_best_paths_are_flashlights(name):
    assert [made(name).best_path(row) for row in REFERENCE["emissions"]] == REFERENCE[f"{name}_path"].tolist()


@pytest.mark.parametrize("block", [1, 7, 50])
@pytest.mark.parametrize("name", ["ctc", "asg"])
def test_a_search_in_blocks_gives_the_best_path_before_the_end(name, block):
    emissions = torch.randn(200, 6, generator=torch.Generator().manual_seed(0))
    loss = made(name)
    search = loss.search()
    early = [index for part in emissions.split(block) for index in search.push(part)]
    assert len(early) > 180
    assert early + search.push(emissions[:0], last=True) == loss.best_path(emissions)


def plain_asg(emissions, transitions, target):
    """The two recursions as they are defined, a frame at a time."""
    target = torch.tensor(target)
    every, spelling = emissions[0], torch.cat([emissions[0, target[:1]], emissions.new_full((len(target) - 1,), -1e30)])
    for frame in emissions[1:]:
        every = (transitions + every).logsumexp(dim=1) + frame
        moved = torch.cat([spelling.new_full((1,), -1e30), spelling[:-1] + transitions[target[1:], target[:-1]]])
        spelling = torch.logaddexp(spelling + transitions[target, target], moved) + frame[target]
    return every.logsumexp(dim=0) - spelling[-1]


@pytest.mark.parametrize(("classes", "scale"), [(5, 1), (5, 300), (60, 1), (60, 300)])
def test_asg_in_a_padded_batch_is_the_plain_recursion_even_for_huge_scores(classes, scale):
    torch.manual_seed(0)
    lengths, targets = [131, 1, 2, 64, 7], [[0, 1, 2, 1, 4], [3], [2, 2], [4, 0, 0], [1, 2, 3, 4, 0, 1, 2]]
    loss = made("asg", classes, torch.randn(classes, classes) * min(scale, 30))
    emissions = (torch.randn(5, 131, classes) * scale).requires_grad_()
    padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, targets)), batch_first=True, padding_value=-1)
    ours = loss(emissions, torch.tensor(lengths), padded)
    rows = zip(emissions.double(), lengths, targets, strict=True)
    plain = torch.stack([plain_asg(row[:n], loss.transitions.double(), target) for row, n, target in rows])
    assert_matches(ours, plain)
    gradients = [torch.autograd.grad(values.sum(), [emissions, loss.transitions]) for values in (ours, plain)]
    for one, other in zip(*gradients, strict=True):
        assert_matches(one, other)


@pytest.mark.parametrize("name", ["ctc", "asg"])
def test_the_loss_is_finite_from_frames_needed_on(name):
    loss = made(name)
    for target in itertools.product([0, 1], repeat=3):
        needed = loss.frames_needed(target)
        values = loss(REFERENCE["emissions"][:2], torch.tensor([needed - 1, needed]), torch.tensor([target] * 2))
        assert values.isfinite().tolist() == [False, True]


def test_ctc_takes_empty_transcripts():
    emissions = REFERENCE["emissions"]
    values = made("ctc")(emissions, torch.full((3,), 12), torch.zeros(3, 0, dtype=torch.long))
    assert_matches(values, -emissions.log_softmax(dim=2)[:, :, -1].sum(dim=1))


def test_linseg_stretches_the_target_evenly():
    targets = torch.tensor([[7, 8, 9], [4, 5, -1]])
    assert made("asg").early_targets(targets, torch.tensor([5, 4])).tolist() == [[7, 7, 8, 8, 9], [4, 4, 5, 5, -1]]


def test_cross_entropy_takes_a_label_for_the_utterance_or_for_each_frame():
    emissions = REFERENCE["emissions"]
    values = made("ce")(emissions, torch.tensor([5, 3, 4]), torch.tensor([[2, -1, -1], [1, 0, 4], [1, 0, 4]]))
    assert_matches(values[0], -emissions[0, :5].mean(dim=0).log_softmax(dim=0)[2])
    assert_matches(values[1], -emissions[1].log_softmax(dim=1)[[0, 1, 2], [1, 0, 4]].sum())
    assert values[2].isinf()
