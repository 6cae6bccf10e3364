"""Where a run's weights come from: nowhere, an earlier model, or the run's own last save."""

import warnings
from pathlib import Path

import attrs
import torch

import layerline
from layerline import Model
from layerline.text import counted

from ..criteria.loss import Loss
from ..settings import Settings
from ..tasks.task import Task, TaskBuilder
from .network import Sizes, architecture_for, copy_shared, copy_weights


@attrs.frozen(kw_only=True)
class FromScratch:
    """Random weights. Without a `classes_file`, the classes are those in the data."""

    classes_file: Path | None = None
    model: Model | None = None

    def class_lines(self, tasks: TaskBuilder) -> list[str] | None:
        return tasks.read_classes(self.classes_file) if self.classes_file and not tasks.regresses else None

    def network(self, settings: Settings, tasks: TaskBuilder, task: Task, sizes: Sizes) -> tuple[Model, Loss]:
        model, loss = self._fresh(settings, tasks, task, sizes)
        loss.start_on(model, None, {})
        return model, loss

    def _fresh(self, settings: Settings, tasks: TaskBuilder, task: Task, sizes: Sizes) -> tuple[Model, Loss]:
        gives_classes = not tasks.criterion.loss_class.has_decoder
        model = layerline.build(architecture_for(settings, sizes, self.model, gives_classes))
        model.settings, model.tokens = tasks.model_settings(task), task.labels.lines
        return model, tasks.criterion.new_loss(sizes["NLABEL"], task.labels.blank)


@attrs.frozen(kw_only=True)
class FineTuning(FromScratch):
    """The weights of `model`, which learned `earlier_tasks`. `earlier_classes_file` replaces the model's tokens."""

    model: Model
    earlier_tasks: TaskBuilder
    earlier_classes_file: Path | None = None

    def class_lines(self, tasks: TaskBuilder) -> list[str] | None:
        if self.classes_file or tasks.classifies or tasks.regresses:
            return super().class_lines(tasks)
        if (lines := self._earlier_lines()) is None and not self._has_no_head:
            raise tasks.names.error("classes_file", "must be given, since the model to start from has no tokens")
        return lines

    def network(self, settings: Settings, tasks: TaskBuilder, task: Task, sizes: Sizes) -> tuple[Model, Loss]:
        if task.inputs.vocabulary is None:
            # Arrays of ids keep their meaning, whichever of them the new data uses.
            sizes = {name: size for name, size in sizes.items() if name != "NTOKEN"}
        architecture = self.model.architecture
        before = {**architecture.composition.defaults, **architecture.variables}
        switches = {name: value for name, value in task.variables.items() if name in before}
        model, loss = self._fresh(settings, tasks, task, {**sizes, **switches})
        has_other_head = any(before[name] != value for name, value in switches.items())
        shared = {} if has_other_head else self._shared_classes(task, tasks)
        # The features of an encoder are no classes, even where there are as many.
        is_like = loss.has_decoder == self.earlier_tasks.criterion.loss_class.has_decoder
        copy_weights(model, self.model, shared if is_like else {}, settings.names)
        with torch.device("meta"):
            larger = tasks.criterion.new_loss(loss.classes + 1).state_dict()
        for name, tensor in loss.state_dict().items():
            if name in self.model.extras:
                copy_shared(tensor, self.model.extras[name], larger[name].shape, shared)
        loss.start_on(model, self.model, shared)
        return model, loss

    @property
    def _has_no_head(self) -> bool:
        """Whether the model is an encoder whose last lines appear only once NLABEL is more than 0."""
        return self.model.architecture.nlabel == 0

    def _earlier_lines(self) -> list[str] | None:
        path = self.earlier_classes_file
        return self.earlier_tasks.read_classes(path) if path else self.model.tokens

    def _shared_classes(self, task: Task, tasks: TaskBuilder) -> dict[int, int]:
        """For each new class that the earlier model has too, its index there."""
        names, classes, lines = tasks.names, task.labels.classes, self._earlier_lines()
        earlier_loss = self.earlier_tasks.criterion.loss_class
        if self._has_no_head or (earlier_loss.has_decoder and not self.model.parts):
            return {}
        count = earlier_loss.classes_of(self.model)
        if lines is None and count != len(classes):
            advice = f"{names['earlier_classes_file']} names its own"
            warnings.warn(f"the model has no tokens, so every class starts afresh; {advice}", stacklevel=1)
            return {}
        if lines is None and task.columns[-1].reader != "text":
            return {index: index for index in range(count)}
        if lines is None:
            same = (
                f"; if they are the new ones, in the same order, that is {self.classes_file}"
                if self.classes_file
                else ""
            )
            reason = f"must name the tokens of the model to start from, which does not hold them{same}"
            raise names.error("earlier_classes_file", reason)
        earlier = self.earlier_tasks.class_names(lines)
        if len(earlier) != count:
            raise names.error("earlier_classes_file", f"gives {len(earlier)} classes, and the model has {count}")
        exact, wanted = {name: index for index, name in enumerate(earlier)}, set(classes)
        # A token that has only changed its letter case is the same one.
        folded = {name.casefold(): index for name, index in exact.items() if name not in wanted}
        places = (exact.get(name, folded.get(name.casefold())) for name in classes)
        shared = {index: place for index, place in enumerate(places) if place is not None}
        if earlier != classes:
            kept = f"{len(shared)} of {counted(len(classes), 'output')}"
            warnings.warn(f"{kept} keep the weights of their token", stacklevel=1)
        return shared


@attrs.frozen(kw_only=True)
class Resuming(FromScratch):
    """`model` is the run's last save. The optimisers and the place in the data are restored too."""

    model: Model

    def class_lines(self, tasks: TaskBuilder) -> list[str] | None:
        return self.model.tokens

    def network(self, settings: Settings, tasks: TaskBuilder, task: Task, sizes: Sizes) -> tuple[Model, Loss]:
        return self.model, tasks.criterion.learned_loss(self.model, sizes["NLABEL"], task.labels.blank)
