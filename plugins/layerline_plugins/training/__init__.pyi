from .criteria.criterion import Criterion as Criterion, losses as losses
from .criteria.loss import Loss as Loss, PathSearch as PathSearch
from .data.data_errors import DataErrors as DataErrors
from .data.examples import Example as Example
from .evaluation import evaluate_file as evaluate_file
from .predicting import predict as predict, predictions as predictions
from .preparation import Job as Job
from .running import Outcome as Outcome, train as train
from .settings import (
    NetworkSettings as NetworkSettings,
    OptimiserSettings as OptimiserSettings,
    RowLimits as RowLimits,
    Schedule as Schedule,
    SettingNames as SettingNames,
    Settings as Settings,
)
from .start.starting_point import FineTuning as FineTuning, FromScratch as FromScratch, Resuming as Resuming
from .tasks.columns import Column as Column
from .tasks.inputs import Inputs as Inputs
from .tasks.labels import Labels as Labels
from .tasks.task import Task as Task, TaskBuilder as TaskBuilder
from .tasks.tokenizer import tokenizer_of as tokenizer_of
