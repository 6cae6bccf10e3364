"""The validation sets of a run, and the score by which its best model is chosen."""

import math
import zlib
from collections.abc import Mapping

import attrs

import layerline
from layerline import Error, Model

from ..criteria.criterion import Criterion
from ..criteria.loss import Loss
from ..data.batches import Batches
from ..evaluation import evaluate
from ..tasks.labels import Labels
from .processes import Processes
from .row_faults import RowFaults
from .run_folder import BEST, RunFolder

Figures = Mapping[str, float | None]
TRAINING_LOSS = "training loss"


@attrs.frozen
class Validation:
    sets: Mapping[str, Batches]
    labels: Labels
    criterion: Criterion
    processes: Processes
    faults: RowFaults

    def figures(self, model: Model, loss: Loss) -> dict[str, Figures]:
        return {name: self._evaluate(model, loss, batches) for name, batches in self.sets.items()}

    def basis(self) -> str:
        """What the last scores were measured on. Two scores can be compared only if this is the same."""
        if (first := next(iter(self.sets.values()), None)) is None:
            return TRAINING_LOSS
        rows = repr([(list(example.row.values()), example.frames, example.target) for example in first.examples])
        (missing,) = self.processes.summed([len(first.unreadable)])
        measure = " by perplexity" if "perplexity" in self.labels.measures else ""
        return f"{zlib.crc32(rows.encode(errors='replace'))} less {missing:.0f} rows{measure}"

    def score_of_best(self, folder: RunFolder) -> list[float]:
        """The score of the saved best model on the first set, or none if there is no such model or set."""
        if not self.sets:
            return []
        try:
            model = layerline.load(folder.path / BEST)
            loss = self.criterion.learned_loss(model, len(self.labels.classes), self.labels.blank)
        except Error:
            return []
        device = self.processes.device
        return score_of(self._evaluate(model.to(device), loss.to(device), next(iter(self.sets.values()))))

    def _evaluate(self, model: Model, loss: Loss, batches: Batches) -> Figures:
        return evaluate(model, loss, self.labels, batches, self.processes, self.faults)


def score_of(figures: Figures) -> list[float]:
    """A key by which the better figures sort first."""
    return [math.inf if value is None else value for value in figures.values()]
