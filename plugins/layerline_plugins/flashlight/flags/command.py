"""`core train`."""

import os
import sys
import warnings
from functools import partial

import click

from layerline.text import printable

from .parsing.names import FlagNames
from .parsing.reading import read_flags
from .translating.paths import continued_folder, refuse_flashlight_run, run_folder

_FLAGS = """\b
Data:        --train=A,B --valid=NAME:C --tokens=FILE --lexicon=FILE
             --columns=COLUMN:READER,...  for a table; the last is the target,
                                          and *:scalar is all the others
             --skipbad  leave out the rows that cannot be read
             --strict  refuse an unknown flag in a file
Network:     --arch=FILE --dialect=NAME
             --criterion=asg|ctc|s2srnn|s2stransformer|ce|mse|l1
             --set=NAME=VALUE --auxloss=OUTPUT:WEIGHT
Features:    --features_type=mfsc|mfcc|pow|raw --filterbanks=N --samplerate=HZ
Run:         --rundir=FOLDER --iter=UPDATES or --epochs=N --batchsize=N
             --reportiters=N --seed=N --device=auto|cpu|cuda --resume
Optimiser:   --netoptim=sgd|adam|adagrad|adadelta|rmsprop --lr=RATE
             --warmup=N --lrcosine --maxgradnorm=NORM
Fine-tuning: --init=MODEL --inittokens=FILE --freeze=LINES,NAMES
             MODEL is a folder, a checkpoint or hf:OWNER/NAME

The criterion, optimiser, batch and length are chosen to suit the data, except
under a flags file of Flashlight's. Its other flags keep their meaning;
docs/training.md lists them all."""


@click.command(
    context_settings={"ignore_unknown_options": True}, epilog=_FLAGS, no_args_is_help=True, options_metavar=""
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[--flagsfile FILE] [--flag=value ...]")
def train(arguments: tuple[str, ...]) -> None:
    """Train or fine-tune a model, and write the model folders RUNDIR/last and RUNDIR/best.

    The command line wins over the flags file. Paths start from the working folder.
    """
    flags = read_flags(arguments)
    folder = continued_folder(flags, arguments[1]) if arguments[0] == "continue" else run_folder(flags)
    if flags.boolean("resume"):
        refuse_flashlight_run(folder)
    device = flags.choice("device", ("auto", "cpu", "cuda"), "auto")

    # These import torch, which a fault in the flags need not wait for.
    from ...training import train
    from .jobs.job import job_from

    with warnings.catch_warnings():
        if os.environ.get("RANK", "0") != "0":
            warnings.simplefilter("ignore")
        make_job = partial(job_from, flags, is_fork=arguments[0] == "fork")
        outcome = train(folder, make_job, resume=flags.boolean("resume"), device=device, names=FlagNames(flags))
    if outcome.stop_signal:
        sys.exit(128 + outcome.stop_signal)
    for path, report in outcome.reports.items():
        click.echo(printable(f"{path}\t{report}".rstrip()))
