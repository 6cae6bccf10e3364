"""A whole run: joining the other processes, locking the folder, training, and stopping on a signal."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import attrs

from layerline import Error

from .loop.display import report_line
from .loop.processes import process_group
from .loop.run_folder import BEST, LAST, RunFolder
from .preparation import Job, prepare
from .settings import SettingNames


@attrs.frozen
class Outcome:
    """`reports` gives the line of figures of `last` and of `best`, by path, on the main process of a finished run."""

    reports: dict[Path, str]
    stop_signal: int | None = None


def train(
    path: Path,
    make_job: Callable[[Path | None], Job],
    *,
    resume: bool = False,
    device: str = "auto",
    names: SettingNames | None = None,
) -> Outcome:
    """Train into the folder `path`. Once that is locked, `make_job` is called with the save to resume, if any."""
    folder = RunFolder(path, names or SettingNames())
    with process_group(device, folder.names) as processes, ExitStack() as stack:
        with processes.failing_together():
            if processes.is_main:
                stack.enter_context(folder.locked())
                if resume:
                    folder.refuse_run_without_last()
                else:
                    folder.refuse_old_run()
                folder.refuse_unwritable()
        with processes.failing_together():
            trainer = prepare(make_job(path / LAST if resume and folder.has_save() else None), folder, processes)
        progress = trainer.progress
        with processes.failing_together():
            if processes.summed([progress.update]) != [progress.update * processes.count]:
                raise Error("the machines see different saves; it must be a folder that all share", place=path)
        with trainer.learner.distributed(), _deferring_signals() as signals:
            trainer.run(lambda: bool(signals))
    if not trainer.finished:
        advice = f"go on with {folder.names['resume']}"
        trainer.display.say(f"stopped after update {progress.update}, which {path / LAST} holds; {advice}")
        return Outcome({}, signals[0] if signals else signal.SIGTERM)
    lines = {record["update"]: report_line(record) for record in progress.history}
    saves = {LAST: progress.update, BEST: progress.best_update} if processes.is_main else {}
    return Outcome({path / name: lines.get(update, "") for name, update in saves.items()})


@contextmanager
def _deferring_signals() -> Iterator[list[int]]:
    """Note a first Ctrl-C or SIGTERM, so that the run can be saved. A second has its usual effect."""
    received: list[int] = []
    possible = threading.current_thread() is threading.main_thread()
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
