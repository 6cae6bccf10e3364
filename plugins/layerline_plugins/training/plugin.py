"""The entry point of the training plugin, which opens the registry of losses to other plugins."""

from typing import TYPE_CHECKING

from layerline import Entry, hookimpl, hookspec

if TYPE_CHECKING:
    from layerline import Model


class Hooks:
    @hookspec
    def layerline_losses(self) -> list[Entry]:
        """Return entries whose targets are subclasses of `layerline_plugins.training.Loss`."""
        raise NotImplementedError


@hookimpl
def layerline_hookspecs() -> list[type]:
    return [Hooks]


@hookimpl
def layerline_losses() -> list[Entry]:
    package = f"{__package__}.criteria"
    summary = "Cross entropy, for a label per utterance or per frame."
    return [
        Entry("ce", f"{package}.cross_entropy:CrossEntropy", summary),
        Entry("mse", f"{package}.regression:SquaredError", "Mean squared error, for numbers.", gives_way=True),
        Entry(
            "l1",
            f"{package}.regression:AbsoluteError",
            "Mean absolute error, for numbers.",
            gives_way=True,
        ),
    ]


@hookimpl(optionalhook=True)
def layerline_export_metadata(model: "Model") -> dict[str, object]:
    return {"columns": model.settings.get("columns")}
