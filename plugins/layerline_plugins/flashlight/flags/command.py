"""The arguments of `core train`, as Flashlight's flags."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...training.commands.train import Run
from .parsing.names import FlagNames
from .parsing.reading import read_flags
from .translating.paths import continued_folder, refuse_flashlight_run, run_folder

if TYPE_CHECKING:
    from ...training import Job

HELP = """\b
Flags:       --flagsfile=FILE  the command line wins over it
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
             --reportiters=N --seed=N --device=auto|cpu|cuda:N --resume
Optimiser:   --netoptim=sgd|adam|adagrad|adadelta|rmsprop --lr=RATE
             --warmup=N --lrcosine --maxgradnorm=NORM
Fine-tuning: --init=MODEL --inittokens=FILE --freeze=LINES,NAMES --lora=RANK
             MODEL is a folder, a checkpoint or hf:OWNER/NAME

The criterion, optimiser, batch and length are chosen to suit the data, except
under a flags file of Flashlight's. Its other flags keep their meaning;
docs/training.md lists them all. Paths start from the working folder."""


def run_from(arguments: Sequence[str]) -> Run:
    flags = read_flags(arguments)
    folder = continued_folder(flags, arguments[1]) if arguments[0] == "continue" else run_folder(flags)
    if flags.boolean("resume"):
        refuse_flashlight_run(folder)

    def make_job(last_save: Path | None) -> "Job":
        # This imports torch, which a fault in the flags need not wait for.
        from .jobs.job import job_from

        return job_from(flags, last_save, is_fork=arguments[0] == "fork")

    return Run(folder, make_job, flags.boolean("resume"), flags.text("device") or "auto", FlagNames(flags))
