"""A published model of text or pictures: which columns of a table are for it, and what its outputs mean."""

import re
from collections.abc import Sequence
from pathlib import Path

import attrs
import torch

from layerline import Error, Model

from ...readers import Row, read_rows
from ...readers.pictures import PICTURE_SUFFIXES
from ...readers.tables.lines import has_a_text_a_line
from ...readers.tables.numerals import numeral_in
from ...readers.tables.rows import quoted_names
from ..criteria.criterion import Criterion
from ..criteria.loss import Loss
from .columns import Column
from .labels import PREDICTION, Cell, Classes, Labels
from .saved import SavedColumns, learned_from_columns
from .task import TaskBuilder
from .tokenizer import SavedTokenizer, has_tokenizer

PRETRAINED = "pretrained"
CHAT_COLUMNS = ("messages", "conversations", "conversation", "chat")

_INPUT_COLUMNS = {
    "text": ("text", "sentence", "review", "content", "document", "message", "comment", "tweet", "body", "sms"),
    "image": ("image", "picture", "photo", "path", "file_name", "filename", "file"),
}
_LABEL_COLUMNS = ("label", "labels", "class", "category", "target", "sentiment", "intent", "topic", "score")
_PROMPT_COLUMNS = ("prompt", "instruction", "question")
_REPLY_COLUMNS = ("completion", "response", "answer", "output", "reply")
_FRACTION = re.compile(r"[.,]\d*[1-9]")
_ROW_NAMES = ("", "id", "idx", "index")


class UnclearColumns(Error):
    """The names of a table's columns do not say which is the input, or which is the target."""


def input_reader(model: Model) -> str | None:
    """The reader of the model's input, if that is a text for its tokenizer or a picture."""
    if has_tokenizer(model):
        return "text"
    return "image" if {"image", "image_processor"} & model.settings.keys() else None


def is_language_model(model: Model) -> bool:
    """Whether it scores the next token of a text, with a tokenizer or with a vocabulary of its own."""
    if not model.tokens or model.report.output.time is None:
        return False
    if learned_from_columns(model):
        return SavedColumns.of(model).input_tokens == model.tokens
    return has_tokenizer(model) and SavedTokenizer.of(model).end is not None


def usual_columns(model: Model, path: Path, *, needs_target: bool = True) -> list[Column]:
    """The input and any target, by their usual names. A language model learns a text that has no label."""
    reader, generates = input_reader(model) or "text", is_language_model(model)
    if reader == "text" and has_a_text_a_line(path):
        if needs_target and not generates:
            raise Error("it has one text a line, and the model needs a table with a label for each", place=path)
        return [Column("text", reader)]
    rows = read_rows(path, [*_INPUT_COLUMNS[reader], *CHAT_COLUMNS, *_LABEL_COLUMNS])
    if not rows:
        raise Error("it has no rows", place=path)
    names = [name for name in rows[0].header.names if name.casefold() not in _ROW_NAMES]

    def named(usual: Sequence[str]) -> list[str]:
        return [name for name in names if name.casefold() in usual]

    prompts, replies, labels = named(_PROMPT_COLUMNS), named(_REPLY_COLUMNS), named(_LABEL_COLUMNS)
    if generates and len(chats := named(CHAT_COLUMNS)) == 1:
        return [Column(chats[0], reader)]
    if generates and len(names) == 2 and prompts and replies:
        return [Column(prompts[0], reader, {"reply": replies[0]})]
    others = [name for name in names if name not in labels]
    pictures = [name for name in others if str(rows[0].get(name)).lower().endswith(PICTURE_SUFFIXES)]
    texts = [name for name in others if not all(numeral_in(str(row.get(name) or 0)) for row in rows)]
    inputs = (pictures if reader == "image" else []) or named(_INPUT_COLUMNS[reader]) or texts
    # The only other column is a label, unless a language model could also leave it unread.
    targets = labels or ([] if generates else [name for name in names if name not in inputs])
    if len(inputs) == 1 and (not needs_target or (generates and not targets)):
        return [Column(inputs[0], reader)]
    if len(inputs) == len(targets) == 1:
        return [Column(inputs[0], reader), _target_column(targets[0], rows)]
    advice = f"rename them to {reader} and label" if needs_target else "name the input with --column"
    message = f"its columns are {quoted_names(rows[0].header.names)}, and their names do not say which to read"
    raise UnclearColumns(message, place=path, help=advice)


def has_columns(path: Path, columns: Sequence[Column]) -> bool:
    """Whether the file is a table with all of these columns, of which there is at least one."""
    names = [column.name for column in columns]
    rows = read_rows(path, names) if names and not has_a_text_a_line(path) else []
    return bool(rows) and all(rows[0].header.position(name) is not None for name in names)


def _target_column(name: str, rows: Sequence[Row]) -> Column:
    """Numbers with fractions are to be predicted as such, and all else names a class."""
    cells = {str(row.get(name) or 0) for row in rows}
    return Column(name, "scalar" if all(map(numeral_in, cells)) and any(map(_FRACTION.search, cells)) else "text")


@attrs.frozen(kw_only=True)
class PublishedTaskBuilder(TaskBuilder):
    """The task of a model that has not been tuned here. Its `outputs` are "classes", "chances" or "numbers"."""

    outputs: str = "classes"

    @classmethod
    def of(cls, model: Model, columns: Sequence[Column]) -> "PublishedTaskBuilder":
        stated = model.settings.get(PRETRAINED)
        outputs = str(stated.get("outputs", "classes")) if isinstance(stated, dict) else "classes"
        return cls(columns=columns, criterion=Criterion("ce"), outputs=outputs)

    def labels(self, column: Column, rows: Sequence[Row], lines: list[str] | None) -> Labels:
        if self.outputs == "classes" or not lines:
            are_numbered = lines and _are_class_numbers(column, rows, lines)
            return super().labels(Column(column.name, "scalar") if are_numbered else column, rows, lines)
        return _Scores(column, lines, are_chances=self.outputs == "chances")


def _are_class_numbers(column: Column, rows: Sequence[Row], names: Sequence[str]) -> bool:
    """Data sets often give each class as its number. Only a 0 among them shows that they do not count from 1."""
    cells = {str(row.get(column.name)).strip() for row in rows}
    return "0" in cells and cells.isdisjoint(names) and cells <= set(map(str, range(len(names))))


class _Scores(Classes):
    """Outputs that do not rule one another out, each of which is written under its name."""

    def __init__(self, column: Column, lines: list[str], *, are_chances: bool) -> None:
        super().__init__(column, lines)
        self._are_chances = are_chances

    def check_network(self, model: Model) -> None:
        raise Error("the model gives a score for each label, not one class, so it has no error rate")

    def prediction(self, emissions: torch.Tensor, loss: Loss) -> dict[str, Cell]:
        scores = emissions.float().mean(dim=0)
        values = [round(value, 4) for value in (scores.sigmoid() if self._are_chances else scores).tolist()]
        if len(values) == 1:
            return {PREDICTION: values[0]}
        by_name: dict[str, Cell] = dict(zip(self.classes, values, strict=True))
        chosen = [name for name, value in zip(self.classes, values, strict=True) if value > 0.5]
        return {PREDICTION: chosen, **by_name} if self._are_chances else by_name


def builder_for(model: Model, columns: Sequence[Column]) -> TaskBuilder:
    """The task of a model of text or pictures on these columns, whether it has been tuned here or not."""
    criterion = model.settings.get("criterion")
    if isinstance(criterion, dict) and learned_from_columns(model):
        return TaskBuilder(columns=columns, criterion=Criterion(str(criterion.get("name"))))
    return PublishedTaskBuilder.of(model, columns)


def predicting_builder(model: Model, column: str) -> TaskBuilder:
    """`builder_for` a table that need only have the input, in the column of this name."""
    source = Column(column, input_reader(model) or "text", SavedColumns.of(model).text_options)
    if not model.tokens:
        raise Error("the model has no head, so it predicts nothing", help="tuning it on labels gives it one")
    if is_language_model(model):
        return builder_for(model, [source])
    builder = builder_for(model, [])
    return attrs.evolve(builder, columns=[source, Column(f"{column} label", "scalar" if builder.regresses else "text")])
