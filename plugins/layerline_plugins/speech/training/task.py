"""What a run learns: how rows become inputs and targets, and which loss compares them."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs

from layerline import Error, Model, UnknownNameError
from layerline.files import read_text
from layerline.text import counted, shortened

from ...readers.rows import Row, RowError
from ...readers.text import pieces
from ..losses.ce import CrossEntropy
from ..losses.loss import Loss, losses
from ..targets import Targets
from ..tokens import read_tokens
from .columns import Column, named_columns, usual_columns
from .flagsfile import Flags
from .inputs import END, UNKNOWN, Inputs, TextInputs, tokens_in
from .labels import Classes, Labels, NextTokens, Transcripts, whole_numbers
from .locations import file_of

_MOST_NUMBERED_CLASSES = 100_000


@attrs.frozen
class Task:
    columns: Sequence[Column]
    inputs: Inputs
    labels: Labels
    criterion: str

    def settings(self, flags: Flags) -> dict[str, Any]:
        """What the model keeps. Only one that is not plain speech has "columns"."""
        settings: dict[str, Any] = {"flags": flags.values | {"criterion": self.criterion}}
        settings["flags"].pop("resume", None)
        settings["criterion"] = {"name": self.criterion}
        if not isinstance(self.labels, Transcripts) or [column.reader for column in self.inputs.columns] != ["audio"]:
            settings["columns"] = {"input_tokens": self.inputs.vocabulary}
        return settings


def loss_class(flags: Flags) -> type[Loss]:
    try:
        return losses[flags.text("criterion").lower() or "asg"]
    except UnknownNameError:
        raise flags.refusal("criterion", f"is not supported; the installed criteria are {', '.join(losses)}") from None


def classifies(flags: Flags) -> bool:
    return issubclass(loss_class(flags), CrossEntropy)


def tokens_file(flags: Flags, path: Path) -> list[str]:
    """A label may hold spaces, where a line of speech tokens lists several names for one class."""
    if not classifies(flags):
        return read_tokens(path)
    return [label for line in read_text(path).split("\n") for label in pieces(line, "label")]


def task_of(
    flags: Flags, rows: Sequence[Row], held_out: Sequence[Row], lines: list[str] | None, earlier: Model | None
) -> Task:
    """`lines` are the tokens, or None to collect them from the rows. `earlier` gives the tokens of its input."""
    columns = named_columns(flags) or usual_columns([*rows, *held_out])
    *sources, target = columns
    criterion = flags.text("criterion").lower() or "asg"
    if not sources:
        if target.reader != "text" or not classifies(flags):
            raise flags.refusal(
                "columns", "needs an input and a target; a lone column must be text, with --criterion=ce"
            )
        lines = list(dict.fromkeys([*(lines or tokens_in(target, rows, "letters")), UNKNOWN, END]))
        shifted = TextInputs(target, lines, shifted=True)
        return Task(columns, shifted, NextTokens(shifted, lines), criterion)
    inputs = _inputs(flags, sources, rows, earlier)
    if classifies(flags):
        return Task(columns, inputs, Classes(target, lines or _classes_in(target, [*rows, *held_out])), criterion)
    if target.reader != "text" or target.options:
        raise flags.refusal(
            "columns", f"must end with a plain text column for {criterion}; to classify, add --criterion=ce"
        )
    lines = lines or _letters_in(flags, target, [*rows, *held_out])
    source = flags.text("tokens") or "the model's token set"
    targets = Targets(lines, flags.values, loss_class(flags), lexicon=file_of(flags, "lexicon"), source=source)
    return Task(columns, inputs, Transcripts(target, targets), criterion)


def _inputs(flags: Flags, sources: Sequence[Column], rows: Sequence[Row], earlier: Model | None) -> Inputs:
    if all(column.reader != "text" for column in sources):
        return Inputs(sources, flags)
    if len(sources) > 1:
        raise flags.refusal("columns", "has text among several inputs; a network that reads text reads nothing else")
    if earlier is None:
        return TextInputs(
            sources[0], list(dict.fromkeys([UNKNOWN, *tokens_in(sources[0], rows, "letters")])), shifted=False
        )
    kept = earlier.settings.get("columns")
    vocabulary = kept.get("input_tokens") if isinstance(kept, dict) else None
    if not isinstance(vocabulary, list) or not all(isinstance(token, str) for token in vocabulary):
        raise flags.refusal("columns", "has text as the input, and the model has no tokens for its input")
    return TextInputs(sources[0], vocabulary, shifted=False)


def _classes_in(column: Column, rows: Sequence[Row]) -> list[str]:
    if column.reader == "text":
        labels = tokens_in(column, rows, "label")
        alike: dict[str, str] = {}
        if twins := [(alike[key], own) for own in labels if alike.setdefault(key := own.casefold(), own) != own]:
            warnings.warn(f"the labels {twins[0][0]!r} and {twins[0][1]!r} count as two classes", stacklevel=1)
        return labels or [UNKNOWN]
    reader, largest = column.made(), 0
    for row in rows:
        with suppress(RowError):
            largest = max([largest, *whole_numbers(column, column.read(reader, row))])
        if largest >= _MOST_NUMBERED_CLASSES:
            raise Error(
                f"{row.file}:{row.line}: error: the label {shortened(str(largest))} would need as many classes; "
                f"read the column as {column.name}:text to give each label that occurs a class"
            )
    return [str(label) for label in range(largest + 1)]


def _letters_in(flags: Flags, column: Column, rows: Sequence[Row]) -> list[str]:
    if Path(usual := flags.text("tokensdir"), "tokens.txt").is_file():
        warnings.warn(f"the tokens are those of {Path(usual, 'tokens.txt')}, as --tokens is not given", stacklevel=1)
        return read_tokens(Path(usual, "tokens.txt"))
    letters = tokens_in(attrs.evolve(column, options={"separator": ""}), rows, "letters")
    lines = list(filter(None, dict.fromkeys([flags.text("wordseparator", "|"), flags.text("surround"), *letters])))
    warnings.warn(
        f"the tokens are the {counted(len(letters), 'character')} of the data, as --tokens is not given", stacklevel=1
    )
    return lines
