"""The entry point of the training plugin, which opens the registries of losses and tasks to other plugins."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from layerline import Entry, hookimpl, hookspec

if TYPE_CHECKING:
    from layerline import Model


class Hooks:
    @hookspec
    def layerline_losses(self) -> list[Entry]:
        """Return entries whose targets are subclasses of `layerline_plugins.training.Loss`."""
        raise NotImplementedError

    @hookspec
    def layerline_tasks(self) -> list[Entry]:
        """Return entries, named after readers, that make the task for data whose one input has that reader.

        A target gets the `TaskBuilder`, the columns and the arguments of its `build`, and gives a `Task` or None.
        """
        raise NotImplementedError

    @hookspec
    def layerline_training_run(self, arguments: Sequence[str]) -> object:
        """Return a function that makes the run that the arguments of `core train` ask for, or None."""

    @hookspec
    def layerline_command_help(self, command: str) -> str | None:
        """Return text to put below the help of `core train`, or None."""

    @hookspec
    def layerline_predictions(self, model: "Model", name: str, table: Path, target: Mapping[str, str]) -> object:
        """Return each row of the table with its new cells or its `Error`, or None for a model of another kind.

        `name` is the model's path, and `target` has the user's backend, device and precision.
        """


@hookimpl
def layerline_hookspecs() -> list[type]:
    return [Hooks]


@hookimpl
def layerline_tasks() -> list[Entry]:
    return [Entry("image", f"{__package__}.tasks.images:image_task", "Classify a picture.", gives_way=True)]


@hookimpl
def layerline_commands() -> list[Entry]:
    return [
        Entry("train", f"{__package__}.commands.train:train", "Train or fine-tune a model."),
        Entry("predict", f"{__package__}.commands.predict:predict", "Predict each row of a table.", gives_way=True),
    ]


@hookimpl
def layerline_losses() -> list[Entry]:
    package = f"{__package__}.criteria"
    summary = "Cross entropy, for a label per utterance or per frame."
    return [
        Entry("ce", f"{package}.cross_entropy:CrossEntropy", summary),
        Entry("mse", f"{package}.regression:SquaredError", "Mean squared error, for numbers.", gives_way=True),
        Entry("l1", f"{package}.regression:AbsoluteError", "Mean absolute error, for numbers.", gives_way=True),
    ]


@hookimpl(optionalhook=True)
def layerline_export_metadata(model: "Model") -> dict[str, object]:
    return {"columns": model.settings.get("columns")}


@hookimpl
def layerline_conformance_checks(kind: str, entry: Entry) -> dict[str, Callable[[], None]] | None:
    if kind != "losses":
        return None

    from . import conformance

    return {"loss": lambda: conformance.check_loss(entry)}
