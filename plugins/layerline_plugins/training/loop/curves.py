"""The curves of a run as a picture, where the extra `plot` is installed."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from layerline.extras import import_extra
from layerline.files import writing_file

from ..tasks.numbers import ERRORS
from .run_folder import Record


def can_draw(wanted: bool | None) -> bool:
    """Whether to draw. If that is insisted on, a missing extra is an error."""
    if wanted is None:
        return importlib.util.find_spec("matplotlib") is not None
    return wanted and bool(import_extra("matplotlib", "plot"))


def draw_curves(history: Sequence[Record], path: Path) -> None:
    series: dict[tuple[bool, str], list[tuple[int, float | None]]] = {}
    for record in history:
        series.setdefault((False, "training"), []).append((record["update"], record["loss"]))
        for name, figures in record["valid"].items():
            for measure, value in figures.items():
                key = (False, name) if measure == "loss" else (True, f"{name} {measure}")
                series.setdefault(key, []).append((record["update"], value))
    error_label = "error" if any(name.endswith(ERRORS) for is_rate, name in series if is_rate) else "error, %"
    figure = import_extra("matplotlib.figure", "plot").Figure(figsize=(10, 4), layout="constrained")
    panels = figure.subplots(1, len({is_rate for is_rate, _ in series}), squeeze=False)[0]
    for (is_rate, name), points in series.items():
        panel = panels[int(is_rate)]
        # A dollar sign would start a formula.
        panel.plot(*zip(*points, strict=True), marker=".", label=name.replace("$", r"\$"))
        panel.set(xlabel="update", ylabel=error_label if is_rate else "loss")
        panel.legend()
    with writing_file(path, overwrite=True) as temporary:
        figure.savefig(temporary)
