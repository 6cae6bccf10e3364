"""The loop: updates, reports and saves."""

import math
import time
import warnings
from collections.abc import Callable, Iterator

import attrs

from layerline import Diagnostic, Error, describe
from layerline.files import writing_file
from layerline.text import counted, listed

from ..data.batches import Batch, Batches
from ..evaluation import loss_terms
from ..settings import Schedule, Settings
from .curves import draw_curves
from .display import Display, report_line
from .divergence import Divergence
from .learner import Learner
from .processes import Processes
from .row_faults import RowFaults
from .run_folder import BEST, CURVES, LAST, Progress, RunFolder
from .validation import Validation, score_of

_MOST_SKIPPED_IN_A_ROW = 20
_SECONDS_BETWEEN_CURVES = 120


class _Diverged(Error):
    """The weights are worth less than the last save, and must not replace it."""


@attrs.define(kw_only=True)
class Trainer:
    learner: Learner
    training: Batches
    validation: Validation
    faults: RowFaults
    schedule: Schedule
    progress: Progress
    folder: RunFolder
    processes: Processes
    display: Display
    settings: Settings
    curves: bool
    divergence: Divergence
    _reported_rows: set[str] = attrs.field(factory=set, init=False)
    _has_run_files: bool = attrs.field(default=False, init=False)
    _saved_update: int = attrs.field(default=0, init=False)
    _skipped_in_a_row: int = attrs.field(default=0, init=False)
    _clock: float = attrs.field(factory=time.monotonic, init=False)
    _drawn_at: float = attrs.field(factory=time.monotonic, init=False)

    @property
    def finished(self) -> bool:
        return self.schedule.updates is not None and self.progress.update >= self.schedule.updates

    def run(self, interrupted: Callable[[], bool]) -> None:
        """Train to the end or, once `interrupted()` holds, to the end of an update.

        Either way the run is saved, and so it is before any exception but that of a run that has diverged.
        """
        self._clock, self._saved_update = time.monotonic(), self.progress.update
        with self.display.bar("training", self.schedule.updates, self.progress.update) as advance:
            try:
                for loss in self.updates():
                    advance(f"loss {loss:.3f}")
                    if any(self.processes.summed([interrupted()])) and not self.finished:
                        self._refuse_broken_weights()
                        self._save(is_best=False)
                        break
            except _Diverged:
                raise
            except (Exception, SystemExit):
                self._save_after_failure()
                raise
        if self.processes.is_main:
            self.folder.write_metrics(self.progress)
            self._draw()

    def updates(self) -> Iterator[float]:
        """Make one update at a time, with any report that is due after it, and give its mean loss."""
        progress = self.progress
        self._replace_missing_best()
        if progress.report_due:
            self._report()
        self.learner.start_training()
        while not self.finished:
            if progress.position >= len(self.training):
                progress.epoch, progress.position = progress.epoch + 1, 0
            epoch = self.training.shuffled(self.settings.seed, progress.epoch, progress.position)
            for batch in self.faults.checked(self.training, epoch, training=True):
                loss = self._update(batch)
                every = self.settings.report_every
                progress.report_due = self.finished or (
                    progress.update % every == 0 if every else progress.position == len(self.training)
                )
                if progress.report_due:
                    self._report()
                yield loss
                if self.finished:
                    return

    def _update(self, batch: Batch) -> float:
        progress, number = self.progress, self.progress.update + 1
        if not batch.examples:
            progress.update, progress.position, progress.skipped = number, progress.position + 1, progress.skipped + 1
            return math.nan
        with self.faults.within_memory(batch, training=True):
            losses, stepped = self.learner.update(batch, number, self.schedule.scale(number, progress.epoch))
        progress.update, progress.position = number, progress.position + 1
        self._skipped_in_a_row = 0 if stepped else self._skipped_in_a_row + 1
        terms = sum(loss_terms(self.validation.labels, self.learner.loss, example) for example in batch.examples)
        if not stepped:
            self._note_skipped(batch, losses)
        elif batch.weight:
            progress.loss_sum += sum(losses)
            progress.loss_count += terms
        if stepped:
            self.divergence.record(batch, sum(losses) / len(losses))
            if any(self.processes.summed([self.divergence.has_large_loss])):
                self._refuse_broken_weights()
        return sum(losses) / terms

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
            raise _Diverged(f"training stops: {reason}{kept}", help=advice)

    def _report(self) -> None:
        progress, learner = self.progress, self.learner
        self._refuse_broken_weights()
        valid = self.validation.figures(learner.model, learner.loss)
        learner.start_training()
        self._rescore_best_if_needed()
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
        score = score_of(next(iter(valid.values()), {"loss": loss}))
        is_best = not progress.best or (score <= progress.best and min(score) < math.inf)
        reported = attrs.evolve(progress, history=[*progress.history, record], report_due=False)
        reported.loss_sum = reported.loss_count = reported.skipped = 0
        if is_best:
            reported.best, reported.best_update = score, progress.update
        # If the save fails, the report is still due.
        self._save(is_best=is_best, progress=reported)
        for name, value in attrs.asdict(reported, recurse=False).items():
            setattr(progress, name, value)
        self.display.say(report_line(record) + (" | best" if is_best else ""))
        if self.processes.is_main and time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_CURVES:
            self._draw()

    def _refuse_broken_weights(self) -> None:
        verdict = self.divergence.verdict(self.progress.update, is_end=self.finished)
        if any(self.processes.summed([bool(verdict)])):
            self._stop(verdict or "the loss has grown far beyond what it was at the start")

    def _rescore_best_if_needed(self) -> None:
        progress, basis = self.progress, self.validation.basis()
        if progress.best and basis != progress.best_basis and (progress.best_basis or self.validation.sets):
            progress.best = self.validation.score_of_best(self.folder)
            if progress.best_basis:
                outcome = "has been scored on them again" if progress.best else "is chosen afresh"
                self.display.say(f"note: the rows to validate on have changed, so {BEST} {outcome}")
        progress.best_basis = basis

    def _replace_missing_best(self) -> None:
        progress = self.progress
        (missing,) = self.processes.summed([self.processes.is_main and not (self.folder.path / BEST).exists()])
        if missing and progress.best and progress.best_update == progress.update:
            self._save(is_best=True)
        elif missing:
            progress.best = []

    def _save(self, *, is_best: bool, progress: Progress | None = None) -> None:
        with self.processes.failing_together():
            if self.processes.is_main:
                self._write(progress or self.progress, is_best=is_best)

    def _write(self, progress: Progress, *, is_best: bool) -> None:
        learner, files = self.learner, self.settings.saved_files
        self._add_elapsed_time()
        progress.seconds = self.progress.seconds
        model = learner.model_to_save()
        if not self._has_run_files:
            self._write_run_files()
        # A run that is killed between the two repeats these updates, and saves `best` again. But `best` never stands
        # alone, since that is how a run looks whose `last` was deleted.
        best_first = is_best and self.folder.has_save()
        if best_first:
            self.folder.save_best(model, files)
        self.folder.save_last(model, files, learner.state(), progress)
        if is_best and not best_first:
            self.folder.save_best(model, files)
        self._saved_update = progress.update

    def _write_run_files(self) -> None:
        for name, content in self.settings.run_files.items():
            if content is None:
                (self.folder.path / name).unlink(missing_ok=True)
                continue
            with writing_file(self.folder.path / name, overwrite=True) as temporary:
                temporary.write_bytes(content)
        self._has_run_files = True

    def _save_after_failure(self) -> None:
        """Save without the other processes, which may be gone, and say how far `last` has come."""
        if not self.processes.is_main:
            return
        try:
            update = self.progress.update
            if update > self._saved_update and not self.divergence.verdict(update, is_end=False):
                self._write(self.progress, is_best=False)
        except Exception as error:
            self.display.say(f"the updates after {self._saved_update} could not be saved: {describe(error)}")
        if self._saved_update:
            advice = f"go on with {self.settings.names['resume']}"
            self.display.say(f"{self.folder.path / LAST} holds update {self._saved_update}; {advice}")

    def _add_elapsed_time(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        self.progress.seconds += self._clock - before

    def _draw(self) -> None:
        self._drawn_at = time.monotonic()
        if self.curves and self.progress.history:
            with warnings.catch_warnings(action="ignore"):
                draw_curves(self.progress.history, self.folder.path / CURVES)
