"""The time of an update of `core train`, beside that of a hand-written loop on the same model and batches.

    python tests/benchmarks/train_speed.py [--epochs N] [--threads N]

The loops take turns, an update each, and are timed by the processor time of the process. Needs ../shared.
"""

import argparse
import contextlib
import copy
import io
import itertools
import os
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F

from layerline_plugins.flashlight.flags.jobs.job import job_from
from layerline_plugins.flashlight.flags.parsing.reading import read_flags
from layerline_plugins.training.loop.processes import Processes
from layerline_plugins.training.loop.run_folder import RunFolder
from layerline_plugins.training.preparation import prepare

SHARED = Path(__file__).resolve().parents[3] / "shared"
RECIPES = ("glu_asg", "conformer_ctc", "tds_ctc")


def hand_written(trainer, batches, **adam):
    """Batches are padded beforehand, and the network sees the padding. PyTorch has no ASG, so that loss is ours."""
    model, criterion = copy.deepcopy(trainer.learner.model).train(), copy.deepcopy(trainer.learner.loss)
    transitions = list(criterion.parameters())
    optimisers = [
        torch.optim.Adam(model.parameters(), **adam),
        *([torch.optim.SGD(transitions)] if transitions else []),
    ]
    parameters, classes = [*model.parameters(), *transitions], criterion.classes
    size = model.report.output[model.report.output.time]
    ready = [
        (b.x.transpose(1, 2)[:, None].contiguous(), torch.tensor([size.at(n) for n in b.lengths.tolist()]), b.targets)
        for b in batches
    ]

    def updates():
        for step, (x, lengths, targets) in enumerate(ready, 1):
            y = model(x).reshape(len(x), -1, classes)
            if transitions:
                loss = criterion(y, lengths, targets).mean()
            else:
                counts = (targets >= 0).sum(1)
                scores = y.log_softmax(2).transpose(0, 1)
                loss = (F.ctc_loss(scores, targets, lengths, counts, classes - 1, "none") / counts.sqrt()).mean()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            for optimiser, rate in zip(optimisers, (0.003, 0.02), strict=False):
                optimiser.param_groups[0]["lr"] = rate * trainer.schedule.scale(step, 1)
                optimiser.step()
                optimiser.zero_grad()
            yield loss.item()

    return updates()


def compare(recipe, epochs, folder):
    flags = read_flags([f"--flagsfile=../trained/{recipe}/train.cfg"])
    with contextlib.redirect_stderr(io.StringIO()):
        trainer = prepare(job_from(flags, None), RunFolder(folder), Processes())
        batches = [
            batch for epoch in range(1, epochs + 1) for batch in trainer.training.shuffled(trainer.settings.seed, epoch)
        ]
        loops = [trainer.updates(), hand_written(trainer, batches), hand_written(trainer, batches, fused=True)]
        times = [[], [], []]
        # Whichever loop first meets a shape pays for oneDNN's choice of kernels, so each is first equally often.
        for _, order in zip(batches, itertools.cycle(itertools.permutations(range(3)))):
            for index in order:
                start = time.process_time()
                next(loops[index])
                times[index].append(time.process_time() - start)
    per_epoch = len(trainer.training)
    # The first epoch warms up, and the last update of an epoch includes validation and saving.
    plain = [step for step in range(per_epoch, len(batches)) if (step + 1) % per_epoch]
    ours, by_hand, fused = (1000 * sum(own[step] for step in plain) / len(plain) for own in times)
    whole = sum(times[0][per_epoch:]) / sum(times[1][per_epoch:])
    print(f"{recipe:14} {ours:10.2f} {by_hand:12.2f} {ours / by_hand:6.3f} {whole:13.3f} {ours / fused:11.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", default=RECIPES)
    parser.add_argument("--epochs", type=int, default=4, help="at least 2")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    os.chdir(SHARED / "digits")
    print("recipe         train (ms) by hand (ms)  ratio  with reports  to fused Adam")
    for recipe in options.recipes:
        with tempfile.TemporaryDirectory() as folder:
            compare(recipe, options.epochs, Path(folder))


if __name__ == "__main__":
    main()
