"""From flags to a trainer that is ready for its first update, with all the data checked."""

import warnings
import zlib
from collections.abc import Sequence

import attrs
import numpy as np

from layerline import Error, Model
from layerline.text import counted, listed

from ..flags import FlagError
from ..losses.loss import Loss
from .batches import Batches
from .columns import named_columns
from .curves import wants_curves
from .display import Display
from .examples import Example, Survey, rows_of
from .findings import Findings
from .flagsfile import Flags
from .labels import NextTokens
from .learner import Learner, mixed_seed, seed_all, seed_of
from .locations import training_files, validation_files
from .network import freeze
from .origin import Origin, Resumed, origin_of
from .processes import Processes
from .rundir import Progress, RunFolder
from .schedule import NEVER, Schedule
from .selection import check_durations, filtered, fitting, runnable
from .task import Task, classifies, task_of
from .trainer import Trainer


@attrs.frozen
class _Data:
    task: Task
    model: Model
    loss: Loss
    training: list[Example]
    validation: dict[str, list[Example]]


def prepare(given: Flags, folder: RunFolder, processes: Processes) -> Trainer:
    display, flags = Display(silent=not processes.leads), given
    with processes.together():
        try:
            origin = origin_of(given, folder)
            flags = origin.flags
            trainer = _trainer(origin, folder, processes, display)
        except FlagError as error:
            raise flags.located(error) from None
    with processes.together():
        if processes.summed([trainer.progress.update]) != [trainer.progress.update * processes.count]:
            raise Error("the machines see different saves; it must be a folder that all share", place=folder.path)
    trainer.learner.share()
    return trainer


def _trainer(origin: Origin, folder: RunFolder, processes: Processes, display: Display) -> Trainer:
    flags = origin.flags
    _note_ignored(flags)
    size, threads = flags.integer("batchsize", 1, 1, 2**31), flags.integer("nthread", 1, 0, 1024)
    validation_size = flags.integer("validbatchsize", -1, -1, 2**31)
    report_every, curves = flags.integer("reportiters", 0, 0, NEVER), wants_curves(flags)
    data = _checked_data(origin, threads, processes, display)

    def batches(examples: Sequence[Example], size: int) -> Batches:
        ids = data.model.report.input.values == "integers"
        return Batches(examples, data.task, size, processes, ids=ids, threads=threads)

    training = batches(data.training, size)
    schedule = Schedule.from_flags(flags, len(training))
    data.model.settings = data.task.settings(flags)
    learner, progress = Learner(data.model, data.loss, flags, processes), Progress()
    if isinstance(origin, Resumed):
        progress, state = folder.saved_state()
        learner.restore(state)
    _align(progress, training, seed_of(flags))
    trainer = Trainer(
        learner=learner,
        labels=data.task.labels,
        training=training,
        validation={
            name: batches(examples, validation_size if validation_size > 0 else size)
            for name, examples in data.validation.items()
        },
        schedule=schedule,
        progress=progress,
        folder=folder,
        processes=processes,
        display=display,
        seed=seed_of(flags),
        report_every=report_every,
        curves=curves,
    )
    _introduce(trainer, data)
    return trainer


def _note_ignored(flags: Flags) -> None:
    smoothing = flags.given.get("labelsmooth")
    if classifies(flags) and smoothing and smoothing.value.strip("0."):
        raise FlagError("labelsmooth", "--labelsmooth would change the result, and is not supported")
    if flags.ignored:
        names = [f"--{name}" for name in flags.ignored]
        shown = listed(names if len(names) <= 16 else [*names[:12], f"{len(names) - 12} more"])
        advice = "; torchrun starts several processes" * ("enable_distributed" in flags.ignored)
        warnings.warn(f"these flags have no effect here: {shown}{advice}", stacklevel=1)


def _checked_data(origin: Origin, threads: int, processes: Processes, display: Display) -> _Data:
    flags, findings = origin.flags, Findings(lenient=origin.flags.boolean("skipbad"))
    columns = named_columns(flags)
    rows = [row for path in training_files(flags) for row in rows_of(path, columns)]
    held_out = {name: rows_of(path, columns) for name, path in validation_files(flags).items()}
    task = task_of(flags, rows, [row for own in held_out.values() for row in own], origin.tokens(), origin.model)
    survey = Survey(task, findings, flags.integer("cachemb", 2048, 0, 2**31) * 2**20, max(1, threads))

    def network() -> tuple[Model, Loss]:
        seed_all(processes.device, mixed_seed(seed_of(flags)))
        model, loss = origin.network(task, survey.sizes())
        freeze(model, flags)
        return model, loss

    # Where the flags alone give NFEAT, a fault in the network need not wait for hours of audio to be read.
    early = network() if survey.width else None
    sets = []
    with display.bar("checking the data", len(rows) + sum(map(len, held_out.values()))) as advance:
        for own in (rows, *held_out.values()):
            sets.append(survey.examples(own, advance))
            check_durations(sets[-1], findings)
    if not sets[0]:
        findings.report()
        raise flags.refusal("train", "has no row that can be used")
    if all(example.row.get(task.columns[-1].name) == "" for example in sets[0]):
        raise flags.refusal("train", "has no transcripts to learn from")
    model, loss = early or network()
    training = fitting(filtered(sets[0], flags, findings), model, task.labels, loss, findings)
    validation = {name: runnable(own, model, findings) for name, own in zip(held_out, sets[1:], strict=True)}
    findings.report()
    if not all(validation.values()):
        raise flags.refusal("valid", "has a set with no row that can be used")
    if isinstance(task.labels, NextTokens) and (model.report.lookahead or not model.report.streamable):
        warnings.warn("the network may look ahead, and so see the very tokens that it is to predict", stacklevel=1)
    return _Data(task, model, loss, training, validation)


def _align(progress: Progress, training: Batches, seed: int) -> None:
    """A place within an epoch means nothing once the batches are others."""
    sizes = np.array([(example.frames, len(example.target)) for example in training.examples])
    batches = f"{seed} {training.size} {zlib.crc32(sizes.tobytes())}"
    if progress.update and progress.batches != batches:
        warnings.warn("the data or its batches have changed since the save, so a new epoch starts", stacklevel=1)
        progress.position = len(training)
    progress.batches = batches


def _introduce(trainer: Trainer, data: _Data) -> None:
    say, optimiser, processes = trainer.display.say, trainer.learner.optimisers["network"], trainer.processes
    learning = sum(tensor.numel() for tensor in optimiser.parameters.values())
    frozen = sum(tensor.numel() for tensor in data.model.parameters()) - learning
    sizes = ", ".join(f"{name} {size}" for name, size in data.model.architecture.variables.items())
    say(f"network  {counted(learning, 'parameter')}{f' and {frozen:,} frozen' * bool(frozen)}; {sizes}")
    seconds = sum(example.seconds or 0 for example in data.training)
    audio = f" ({int(seconds // 3600)}:{int(seconds // 60 % 60):02}:{int(seconds % 60):02} of audio)" * bool(seconds)
    say(f"data     {counted(len(data.training), 'row')}{audio}; {counted(len(trainer.training), 'update')} an epoch")
    updates, done = trainer.schedule.updates, trainer.progress.update
    length = counted(updates, "update") if updates else "no end (give --iter or --epochs, or stop it with Ctrl-C)"
    where = processes.device.type + f" in {processes.count} processes" * (processes.count > 1)
    method = f"{data.task.criterion}, {optimiser.kind} at {optimiser.rate:g}"
    say(f"run      {length}{f', resumed after {done:,}' * bool(done)}; {method}; on {where}")
