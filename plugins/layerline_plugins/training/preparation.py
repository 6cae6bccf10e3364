"""From a job to a trainer that is ready for its first update, with all the data checked."""

import warnings
import zlib
from collections.abc import Sequence

import attrs
import numpy as np

from layerline import Error, Model
from layerline.extras import import_extra
from layerline.text import counted

from .criteria.loss import Loss
from .data.batches import Batches
from .data.data_errors import DataErrors
from .data.examples import Example, ExampleReader
from .data.selection import learnable, runnable, warn_of_outlier, within_limits
from .data.standardising import scaling_for
from .loop.adapters import Adapters
from .loop.curves import can_draw
from .loop.display import Display
from .loop.divergence import Divergence
from .loop.learner import Learner, mixed_seed, seed_all
from .loop.processes import Processes
from .loop.row_faults import RowFaults
from .loop.run_folder import Progress, RunFolder
from .loop.trainer import Trainer
from .loop.validation import Validation
from .settings import Settings
from .start.freezing import freeze
from .start.network import auxiliary_outputs
from .start.starting_point import FromScratch, Resuming
from .tasks.task import Task, TaskBuilder


@attrs.frozen
class Job:
    """What to train: its settings, what it learns, and where its weights come from."""

    settings: Settings
    tasks: TaskBuilder
    start: FromScratch

    def for_network(self, model: Model) -> "Job":
        """The job, once its network is built. The learning rate may depend on that."""
        return self

    def final_settings(self, per_epoch: int) -> Settings:
        """The settings, once the data has shown how many updates an epoch has. The schedule may depend on that."""
        return self.settings


@attrs.frozen
class _Data:
    task: Task
    model: Model
    loss: Loss
    training: list[Example]
    validation: dict[str, list[Example]]


def prepare(job: Job, folder: RunFolder, processes: Processes) -> Trainer:
    settings, display = job.settings, Display(silent=not processes.is_main)
    curves = can_draw(settings.curves)
    if settings.lora_rank:
        import_extra("peft", "lora")
        if job.start.model is None:
            raise settings.names.error(
                "lora_rank", f"needs a model to start from, as {settings.names['earlier_model']}"
            )
    data = _checked_data(job, processes, display)

    def batches(examples: Sequence[Example], size: int, seconds: float | None) -> Batches:
        ids = data.model.report.input.values == "integers"
        return Batches(examples, data.task, size, processes, ids=ids, threads=settings.threads, seconds=seconds)

    if settings.batch_seconds and not all(example.seconds for example in data.training):
        raise settings.names.error("batch_seconds", "needs audio as the only input")
    training = batches(data.training, settings.batch_size, settings.batch_seconds)
    settings = job.for_network(data.model).final_settings(len(training))
    _refuse_frozen_new_decoder(job, data, settings)
    data.model.settings = {**settings.saved, **job.tasks.model_settings(data.task)}
    augmentation = None if settings.augment_from is None else job.tasks.augmentation(data.model)
    progress, state = folder.saved_state() if isinstance(job.start, Resuming) else (Progress(), None)
    adapters = None
    if settings.lora_rank and job.start.model:
        adapters = Adapters(data.model, job.start.model, settings.lora_rank, state, settings.names)
    learner = Learner(data.model, data.loss, settings, processes, augmentation, adapters)
    if state is not None:
        learner.restore(state)
    _end_epoch_if_batches_changed(progress, training, settings.seed)
    validation_size = settings.validation_batch_size or settings.batch_size
    seconds = None if settings.validation_batch_size else settings.batch_seconds
    sets = {name: batches(examples, validation_size, seconds) for name, examples in data.validation.items()}
    faults = RowFaults(processes, settings.names, skip=settings.skip_bad_rows)
    trainer = Trainer(
        learner=learner,
        training=training,
        validation=Validation(sets, data.task.labels, job.tasks.criterion, processes, faults),
        faults=faults,
        schedule=settings.schedule.in_updates(len(training)),
        progress=progress,
        folder=folder,
        processes=processes,
        display=display,
        settings=settings,
        curves=curves,
        divergence=Divergence(learner),
    )
    _print_summary(trainer, job.tasks)
    return trainer


def _checked_data(job: Job, processes: Processes, display: Display) -> _Data:
    settings, tasks, names = job.settings, job.tasks, job.settings.names
    errors = DataErrors(skip_bad_rows=settings.skip_bad_rows, skip_option=names["skip_bad_rows"])
    rows = [row for path in settings.training_files for row in tasks.read_rows(path)]
    held_out = {name: tasks.read_rows(path) for name, path in settings.validation_files.items()}
    all_held_out = [row for own in held_out.values() for row in own]
    task = tasks.build(rows, all_held_out, job.start.class_lines(tasks), job.start.model)
    _refuse_too_many_classes(job, len(task.labels.classes))
    reader = ExampleReader(task.inputs, task.labels, errors, settings.cache_bytes, max(1, settings.threads))

    def network() -> tuple[Model, Loss]:
        seed_all(processes.device, mixed_seed(settings.seed))
        model, loss = job.start.network(settings, tasks, task, reader.sizes())
        paths = [*settings.network.frozen_paths, *filter(model.__contains__, settings.network.frozen_if_present)]
        freeze(model, settings.network.frozen_lines, paths, names)
        auxiliary_outputs(model, settings)
        task.labels.check_network(model)
        return model, loss

    # Where NFEAT is known already, a fault in the network need not wait for hours of data to be read.
    early = network() if reader.width else None
    sets = []
    with display.bar("checking the data", len(rows) + len(all_held_out)) as advance:
        for own in (rows, *held_out.values()):
            sets.append(reader.examples(own, advance))
            tasks.check(sets[-1], errors)
    if not sets[0]:
        errors.report()
        raise names.error("training_files", "has no row that can be used")
    if all(example.row.get(task.columns[-1].name) == "" for example in sets[0]):
        raise names.error("training_files", "has no transcripts to learn from")
    try:
        model, loss = early or network()
    except Error as error:
        raise task.inputs.with_advice_on_arrays(error) from None
    if isinstance(job.start, Resuming):
        task.inputs.arrange_as_saved(model)
    else:
        task.inputs.arrange_for(model, reader.width or 1, sets[0][0].row)
        model.scaling = scaling_for(model, task, [example.row for example in sets[0]], job.start.model)
    chosen, further = within_limits(sets[0], settings.limits, names, errors), auxiliary_outputs(model, settings)
    training = learnable(chosen, model, task.labels, loss, errors, further, settings)
    validation = {name: runnable(own, model, errors) for name, own in zip(held_out, sets[1:], strict=True)}
    errors.report()
    warn_of_outlier(training, names)
    if not all(validation.values()):
        raise names.error("validation_files", "has a set with no row that can be used")
    return _Data(task, model, loss, training, validation)


def _refuse_too_many_classes(job: Job, classes: int) -> None:
    most, names = job.tasks.criterion.loss_class.most_classes, job.settings.names
    if most and classes > most and not isinstance(job.start, Resuming):
        raise Error(
            f"{names['criterion']}={job.tasks.criterion.name} is too slow for {classes:,} classes, and takes {most:,}",
            help=f"use {names['criterion']}=ctc, or fewer {names['classes_file']}, such as letters",
        )


def _refuse_frozen_new_decoder(job: Job, data: _Data, settings: Settings) -> None:
    if not data.loss.has_decoder or settings.loss_optimiser.rate:
        return
    earlier, names = job.start.model, settings.names
    if not (earlier and earlier.parts):
        raise names.error("loss_optimiser", "must give the new decoder a rate above 0, or it keeps its random weights")
    if not set(data.task.labels.lines) <= set(earlier.tokens or data.task.labels.lines):
        raise names.error("loss_optimiser", "must give the decoder a rate above 0, or it cannot learn the new tokens")
    warnings.warn(f"the decoder learns at {names['loss_optimiser']}, which is 0, so it stays as it is", stacklevel=1)


def _end_epoch_if_batches_changed(progress: Progress, training: Batches, seed: int) -> None:
    sizes = np.array([(example.frames, len(example.target)) for example in training.examples])
    batches = f"{seed} {training.rule} {zlib.crc32(sizes.tobytes())}"
    if progress.update and progress.batches != batches:
        warnings.warn("the data or its batches have changed since the save, so a new epoch starts", stacklevel=1)
        progress.position = len(training)
    progress.batches = batches


def _print_summary(trainer: Trainer, tasks: TaskBuilder) -> None:
    say, model, processes = trainer.display.say, trainer.learner.model, trainer.processes
    learning = sum(tensor.numel() for tensor in model.parameters() if tensor.requires_grad)
    frozen = sum(tensor.numel() for tensor in model.parameters()) - learning
    sizes = ", ".join(f"{name} {size}" for name, size in model.architecture.variables.items())
    say(f"network  {counted(learning, 'parameter')}{f' and {frozen:,} frozen' if frozen else ''}; {sizes}")
    examples = trainer.training.examples
    amount = f" ({described})" if (described := tasks.describe(examples)) else ""
    say(f"data     {counted(len(examples), 'row')}{amount}; {counted(len(trainer.training), 'update')} an epoch")
    updates, done = trainer.schedule.updates, trainer.progress.update
    names, optimiser = trainer.settings.names, trainer.settings.optimiser
    endless = f"no end (give {names['updates']} or {names['epochs']}, or stop it with Ctrl-C)"
    length = (counted(updates, "update") if updates else endless) + (f", resumed after {done:,}" if done else "")
    where = processes.device.type + (f" in {processes.count} processes" if processes.count > 1 else "")
    say(f"run      {length}; {tasks.criterion.name}, {optimiser.kind} at {optimiser.rate:g}; on {where}")
