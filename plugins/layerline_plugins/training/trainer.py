"""The loop: updates, reports and saves."""

import math
import time
import warnings
from collections.abc import Callable, Iterator, Mapping

import attrs
import torch

from layerline import Diagnostic, Error
from layerline.text import counted, listed

from .batches import Batch, Batches
from .curves import draw_curves
from .display import Display, report_line
from .evaluation import evaluate
from .labels import Labels
from .learner import Learner
from .processes import Processes
from .run_folder import CURVES, Progress, RunFolder
from .settings import Schedule, Settings

_MOST_SKIPPED_IN_A_ROW = 20
_SECONDS_BETWEEN_CURVES = 120


@attrs.define(kw_only=True)
class Trainer:
    learner: Learner
    labels: Labels
    training: Batches
    validation: Mapping[str, Batches]
    schedule: Schedule
    progress: Progress
    folder: RunFolder
    processes: Processes
    display: Display
    settings: Settings
    curves: bool
    _reported_rows: set[str] = attrs.field(factory=set, init=False)
    _skipped_in_a_row: int = attrs.field(default=0, init=False)
    _clock: float = attrs.field(factory=time.monotonic, init=False)
    _drawn_at: float = attrs.field(factory=time.monotonic, init=False)

    @property
    def finished(self) -> bool:
        return self.schedule.updates is not None and self.progress.update >= self.schedule.updates

    def run(self, interrupted: Callable[[], bool]) -> None:
        """Train to the end or, once `interrupted()` holds, to the end of an update. Either way the run is saved."""
        self._clock = time.monotonic()
        with self.display.bar("training", self.schedule.updates, self.progress.update) as advance:
            try:
                for loss in self.updates():
                    advance(f"loss {loss:.3f}")
                    if interrupted() and not self.finished:
                        self._save(is_best=False)
                        break
            except torch.OutOfMemoryError:
                names = self.settings.names
                advice = f"lower {names['batch_size']}, or drop long rows with {names['longest_input']}"
                raise Error(f"the GPU's memory is full; {advice}") from None
        if self.processes.is_main:
            self.folder.write_metrics(self.progress)
            self._draw()

    def updates(self) -> Iterator[float]:
        """Make one update at a time, with any report that is due after it, and give its mean loss."""
        progress = self.progress
        self.learner.start_training()
        while not self.finished:
            if progress.position >= len(self.training):
                progress.epoch, progress.position = progress.epoch + 1, 0
            for batch in self.training.shuffled(self.settings.seed, progress.epoch, progress.position):
                loss = self._update(batch)
                every = self.settings.report_every
                if self.finished or (
                    progress.update % every == 0 if every else progress.position == len(self.training)
                ):
                    self._report()
                yield loss
                if self.finished:
                    return

    def _update(self, batch: Batch) -> float:
        progress = self.progress
        progress.update, progress.position = progress.update + 1, progress.position + 1
        losses, stepped = self.learner.update(
            batch, progress.update, self.schedule.scale(progress.update, progress.epoch)
        )
        self._skipped_in_a_row = 0 if stepped else self._skipped_in_a_row + 1
        if not stepped:
            self._note_skipped(batch, losses)
        elif batch.weight:
            progress.loss_sum += sum(losses)
            progress.loss_count += len(losses)
        return sum(losses) / len(losses)

    def _note_skipped(self, batch: Batch, losses: list[float]) -> None:
        progress = self.progress
        progress.skipped += 1
        faulty = [str(example) for example, loss in zip(batch.examples, losses, strict=True) if not math.isfinite(loss)]
        (anywhere,) = self.processes.summed([len(faulty)])
        names = faulty if anywhere else list(map(str, batch.examples))
        if not self._reported_rows.issuperset(names):
            self._reported_rows.update(names)
            what = "the loss is not finite for" if faulty else "the gradient is not finite for the batch of"
            shown = listed(names if len(names) <= 8 else [*names[:8], f"{len(names) - 8} more"])
            # Each process names its own rows, so this does not go through the display, which is silent on most.
            warning = Diagnostic("warning", None, f"update {progress.update} is skipped: {what} {shown}")
            Display(silent=False).say(str(warning))
        if self._skipped_in_a_row >= min(_MOST_SKIPPED_IN_A_ROW, progress.update if self.finished else math.inf):
            self._stop(
                f"{counted(self._skipped_in_a_row, 'update')} in a row had a loss or gradient that is not finite"
            )

    def _stop(self, reason: str) -> None:
        with self.processes.failing_together():
            names = self.settings.names
            kept = f"; {self.folder.path} keeps the last save" if self.folder.has_save() else ""
            advice = f"lower {names['rate']}, or set {names['max_gradient_norm']} or {names['warmup']}"
            raise Error(f"training stops: {reason}{kept}", help=advice)

    def _report(self) -> None:
        progress, learner = self.progress, self.learner
        self._refuse_broken_weights()
        valid = {
            name: evaluate(learner.model, learner.loss, self.labels, batches, self.processes)
            for name, batches in self.validation.items()
        }
        learner.start_training()
        loss_sum, rows = self.processes.summed([progress.loss_sum, progress.loss_count])
        loss = loss_sum / rows if rows else None
        self._add_elapsed_time()
        record = {
            "epoch": progress.epoch,
            "update": progress.update,
            "lr": self.settings.optimiser.rate * self.schedule.scale(progress.update, progress.epoch),
            "loss": loss,
            "valid": valid,
            "skipped": progress.skipped,
            "seconds": round(progress.seconds, 2),
        }
        progress.history.append(record)
        progress.loss_sum = progress.loss_count = progress.skipped = 0
        first = next(iter(valid.values()), {"loss": loss})
        score = [math.inf if value is None else value for value in first.values()]
        if is_best := not progress.best or score <= progress.best:
            progress.best, progress.best_update = score, progress.update
        self._save(is_best=is_best)
        self.display.say(report_line(record) + (" | best" if is_best else ""))
        if self.processes.is_main and time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_CURVES:
            self._draw()

    def _refuse_broken_weights(self) -> None:
        if not self.learner.is_finite():
            self._stop("the weights have grown beyond all bounds")

    def _save(self, *, is_best: bool) -> None:
        learner = self.learner
        self._refuse_broken_weights()
        self._add_elapsed_time()
        learner.model.extras = dict(learner.loss.state_dict())
        with self.processes.failing_together():
            # `last` comes second: a run that is killed between the two repeats these updates, and saves `best` again.
            if self.processes.is_main and is_best:
                self.folder.save_best(learner.model)
            if self.processes.is_main:
                self.folder.save_last(learner.model, learner.state(), self.progress)

    def _add_elapsed_time(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        self.progress.seconds += self._clock - before

    def _draw(self) -> None:
        self._drawn_at = time.monotonic()
        if self.curves and self.progress.history:
            with warnings.catch_warnings(action="ignore"):
                draw_curves(self.progress.history, self.folder.path / CURVES)
