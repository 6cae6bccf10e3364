"""Training: typed settings, batches, the loop, saving and resuming. Each name is imported on first use."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .columns import Column
    from .criterion import Criterion, losses
    from .data_errors import DataErrors
    from .evaluation import evaluate_file
    from .examples import Example
    from .inputs import Inputs, tokens_in
    from .labels import Labels
    from .loss import Loss, PathSearch
    from .predicting import predictions
    from .preparation import Job
    from .running import Outcome, train
    from .settings import NetworkSettings, OptimiserSettings, RowLimits, Schedule, SettingNames, Settings
    from .starting_point import FineTuning, FromScratch, Resuming
    from .task import Task, TaskBuilder
    from .tokenizer import tokenizer_from, tokenizer_of

__all__ = [
    "Column", "Criterion", "DataErrors", "Example", "FineTuning", "FromScratch", "Inputs", "Job", "Labels", "Loss",
    "NetworkSettings", "OptimiserSettings", "Outcome", "PathSearch", "Resuming", "RowLimits", "Schedule",
    "SettingNames", "Settings", "Task", "TaskBuilder", "evaluate_file", "losses", "predictions", "tokenizer_from",
    "tokenizer_of", "tokens_in", "train",
]  # fmt: skip

_MODULES = {
    "columns": "Column",
    "criterion": "Criterion losses",
    "data_errors": "DataErrors",
    "evaluation": "evaluate_file",
    "examples": "Example",
    "inputs": "Inputs tokens_in",
    "labels": "Labels",
    "loss": "Loss PathSearch",
    "predicting": "predictions",
    "preparation": "Job",
    "running": "Outcome train",
    "settings": "NetworkSettings OptimiserSettings RowLimits Schedule SettingNames Settings",
    "starting_point": "FineTuning FromScratch Resuming",
    "task": "Task TaskBuilder",
    "tokenizer": "tokenizer_from tokenizer_of",
}

__getattr__ = lazy_names(__package__, _MODULES)
