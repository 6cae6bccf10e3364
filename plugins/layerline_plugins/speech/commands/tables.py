"""`core predict` and `core test` on a table, for a model whose settings speech can read."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import layerline
from layerline import Model
from layerline.runner.target import device_for

from ... import training
from ...readers import table_in
from ...training.commands.predicted_table import Predicted
from ...training.tasks.published import builder_for, has_columns, input_reader, usual_columns
from ...training.tasks.saved import learned_from_columns
from ..assembling import open_model, pipeline_for
from ..audio.recordings import listed_rows, recordings_of
from ..learning.task import task_builder_for
from ..settings import SpeechSettings, speech_settings


def predictions(model: Model, settings: SpeechSettings, name: str, table: Path, target: Any) -> Iterator[Predicted]:
    if learned_from_columns(model):
        return training.predictions(
            model, task_builder_for(settings), table, layerline.compile(model, **target, lazy=True)
        )
    opened = open_model(model.to(device_for(model, **target)), target)
    opened.name = name
    pipeline = pipeline_for(opened, target)
    rows = listed_rows(table, pipeline.column_names)
    transcripts = pipeline.transcripts(recordings_of(rows, pipeline.column_names))
    return ((row, t.error or {"prediction": t.text}) for row, t in zip(rows, transcripts, strict=True))


def figures_on_columns(model: Model, path: str, target: Mapping[str, Any]) -> dict[str, float | None]:
    """A model of text or pictures also takes a table whose columns have the usual names, and one text a line."""
    runner, table = layerline.compile(model, **target, lazy=True), table_in(path, "test")
    tasks = task_builder_for(speech_settings(model)) if learned_from_columns(model) else None
    if tasks is None or (input_reader(model) and not has_columns(table, tasks.columns)):
        tasks = builder_for(model, usual_columns(model, table))
    return training.evaluate_file(model, tasks, table, runner)
