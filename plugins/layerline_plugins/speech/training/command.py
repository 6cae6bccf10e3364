"""`core train`."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import click

from layerline.text import printable

from ..flags import FlagError
from .flagsfile import Flags, read_flags
from .locations import run_folder

_FLAGS = """\b
Data:        --train=A,B --valid=NAME:C --tokens=FILE --lexicon=FILE
             --columns=COLUMN:READER,...  for a table; the last is the target
             --skipbad  leave out the rows that cannot be read
Network:     --arch=FILE --criterion=asg|ctc|ce --dialect=NAME
Features:    --features_type=mfsc|mfcc|pow|raw --filterbanks=N --samplerate=HZ
Run:         --rundir=FOLDER --iter=UPDATES or --epochs=N --batchsize=N
             --reportiters=N --seed=N --device=auto|cpu|cuda --resume
Optimiser:   --netoptim=sgd|adam|adagrad|adadelta|rmsprop --lr=RATE
             --warmup=N --lrcosine --maxgradnorm=NORM
Fine-tuning: --init=MODEL --inittokens=FILE --freeze=LINES

Flashlight's other flags keep their meaning; docs/training.md lists them all."""


@click.command(
    context_settings={"ignore_unknown_options": True}, epilog=_FLAGS, no_args_is_help=True, options_metavar=""
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[--flagsfile FILE] [--flag=value ...]")
def train(arguments: tuple[str, ...]) -> None:
    """Train or fine-tune a model, and write the model folders RUNDIR/last and RUNDIR/best.

    The command line wins over the flags file. Paths start from the working folder.
    """
    flags = read_flags(arguments)
    with warnings.catch_warnings():
        if os.environ.get("RANK", "0") != "0":
            warnings.simplefilter("ignore")
        try:
            _run(flags)
        except FlagError as error:
            raise flags.located(error) from None


def _run(flags: Flags) -> None:
    path = run_folder(flags)

    # These import torch, which a fault in the flags need not wait for.
    from .display import report_line
    from .preparation import prepare
    from .processes import joined
    from .rundir import BEST, LAST, RunFolder

    folder = RunFolder(path)
    with joined(flags) as processes, ExitStack() as stack:
        with processes.together():
            if processes.leads:
                stack.enter_context(folder.claimed())
                if not flags.boolean("resume"):
                    folder.refuse_old_run()
        trainer = prepare(flags, folder, processes)
        # Several processes would have to agree on the update at which to stop, so they stop at once.
        with _deferring_signals(processes.count == 1) as signals:
            trainer.run(lambda: bool(signals))
    progress = trainer.progress
    if not trainer.finished:
        trainer.display.say(f"stopped after update {progress.update}, which {path / LAST} holds; go on with --resume")
        sys.exit(128 + signals[0])
    for name, update in ((LAST, progress.update), (BEST, progress.best_update)) if processes.leads else ():
        lines = [report_line(record) for record in progress.history if record["update"] == update]
        click.echo(printable("\t".join([str(path / name), *lines[-1:]])))


@contextmanager
def _deferring_signals(wanted: bool) -> Iterator[list[int]]:
    """Note a first Ctrl-C or SIGTERM, so that the run can be saved. A second has its usual effect."""
    received: list[int] = []
    possible = wanted and threading.current_thread() is threading.main_thread()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM) if possible}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, _: object) -> None:
        received.append(number)
        restore()

    for number in usual:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()
