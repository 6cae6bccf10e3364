"""Speech as a training task: audio columns as inputs, and transcripts as targets."""

import warnings
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import attrs

import layerline
from layerline import Error, Model
from layerline.text import counted

from ...readers import Row
from ...readers.tables.reading import is_list
from ...readers.tables.rows import quoted_names
from ...training import Column, DataErrors, Example, Inputs, Labels, Task, TaskBuilder
from ...training.tasks.inputs import tokens_in
from ..audio.recordings import ADD_AN_OFFSET, AUDIO_COLUMNS, TEXT_COLUMNS, WHOLE_FILE_IS_USED, is_much_longer
from ..features.front_end import front_end_for
from ..settings import SpecAugmentSettings, SpeechSettings
from ..spelling.targets import Targets
from ..spelling.tokens import read_tokens
from .examples import AudioInputs, Transcripts, class_names

_USUAL_NAMES = {"audio": AUDIO_COLUMNS, "text": TEXT_COLUMNS}


@attrs.frozen(kw_only=True)
class SpeechTaskBuilder(TaskBuilder):
    """Adds audio and transcripts to what can be learned. `default_tokens` is a file to try if no tokens are given."""

    speech: SpeechSettings
    lexicon: Path | None = None
    most_words: int | None = None
    default_tokens: Path | None = None
    masks: SpecAugmentSettings = attrs.Factory(SpecAugmentSettings)

    @classmethod
    def of(cls, speech: SpeechSettings, **fields: Any) -> "SpeechTaskBuilder":
        return cls(speech=speech, columns=speech.columns, criterion=speech.criterion, names=speech.names, **fields)

    def header_names(self) -> list[str]:
        return super().header_names() or [*AUDIO_COLUMNS, *TEXT_COLUMNS]

    def default_columns(self, rows: Sequence[Row]) -> list[Column]:
        """The audio and the text of lists, and of tables whose columns have the usual names.

        Files may differ in these names, so the first file's become aliases in the others.
        """
        columns, option = list[Column](), self.names["columns"]
        for header in dict.fromkeys(row.header for row in rows):
            found = {kind: [n for n in names if header.position(n) is not None] for kind, names in _USUAL_NAMES.items()}
            if not columns and not all(found.values()):
                form = f"COLUMN:READER for each input and then for the target, as in {option}=path:audio,label:text"
                shown = quoted_names(header.names)
                advice = f"if all but the target are numbers, write {option}='*:scalar,TARGET:text', or TARGET:scalar"
                raise Error(f"its columns are {shown}; say how to read them: {form}", place=header.file, help=advice)
            columns = columns or [Column(names[0], reader) for reader, names in found.items()]
            for column in columns:
                if own := found[column.reader]:
                    header.add_alias(column.name, own[0])
                if own[1:]:
                    self._refuse_rival_columns(own, column.reader, [row for row in rows if row.header is header])
        return columns

    def _refuse_rival_columns(self, names: Sequence[str], kind: str, rows: Sequence[Row]) -> None:
        """Several columns have a usual name for the audio, or for the text. They must agree where they are filled."""
        for row in rows:
            # Corpora often give a file by its path in one column, and by its name alone in another.
            cells = [str(row.get(name) or "") for name in names]
            cells = [PureWindowsPath(cell).stem if kind == "audio" else cell.casefold() for cell in cells]
            if rivals := [name for name, cell in zip(names, cells, strict=True) if cell not in ("", cells[0])]:
                chosen = f"{names[0]}:audio,COLUMN:text" if kind == "audio" else f"COLUMN:audio,{names[0]}:text"
                message = f"the columns {names[0]!r} and {rivals[0]!r} differ, and either could be the {kind}"
                raise Error(message, place=row.place, help=f"name the columns, as in {self.names['columns']}={chosen}")

    def read_classes(self, path: Path) -> list[str]:
        return super().read_classes(path) if self.classifies or self.regresses else read_tokens(path)

    def class_names(self, lines: list[str]) -> list[str]:
        return lines if self.classifies or self.regresses else class_names(Targets(lines, self.speech).tokens)

    def inputs(self, columns: Sequence[Column]) -> Inputs:
        if self.speech.features is None or all(column.reader != "audio" for column in columns):
            return super().inputs(columns)
        return AudioInputs(columns, front_end_for(self.speech.features, self.names))

    def labels(self, column: Column, rows: Sequence[Row], lines: list[str] | None) -> Labels:
        if self.classifies or self.regresses:
            return super().labels(column, rows, lines)
        if column.reader != "text" or column.options:
            advice = f"to classify, add {self.names['criterion']}=ce, and for numbers =mse"
            raise self.names.error("columns", f"must end with a plain text column for {self.criterion.name}; {advice}")
        source = self.speech.tokens_file or "the model's token set"
        targets = Targets(
            lines or self._find_tokens(column, rows),
            self.speech,
            lexicon=self.lexicon,
            most_words=self.most_words,
            source=source,
        )
        spellings = (own for spellings in targets.lexicon.values() for own in spellings)
        is_used = targets.separator is None or self.speech.targets.adds_separator or self.speech.targets.word_pieces
        if targets.lexicon and not is_used and not any(targets.separator in own for own in spellings):
            advice = f"to end each word with it, add {self.names['adds_separator']}"
            message = "no spelling has the word separator, so greedy decoding will run words together"
            layerline.warn(message, place=self.lexicon, help=advice)
        return Transcripts(column, targets, self.names)

    def check(self, examples: Sequence[Example], errors: DataErrors) -> None:
        """Warn of wrong durations. Nothing relies on them, but a wrong one may mean the wrong file."""
        lists = {file for file in {example.row.file for example in examples} if is_list(file)}
        limits = f"{self.names['shortest_input']} and {self.names['longest_input']}"
        for example in examples:
            if example.seconds and is_much_longer(example.seconds, example.row):
                errors.add("no offset", example.row, WHOLE_FILE_IS_USED, ADD_AN_OFFSET, fatal=False)
            if example.seconds is None or example.row.file not in lists:
                continue
            written, true = example.row["duration"], example.seconds * 1000
            if abs(written - true) <= 0.1 * true + 20:
                continue
            in_seconds = abs(written * 1000 - true) <= 0.1 * true + 20
            reading = "is in seconds, not milliseconds" if in_seconds else "is not the audio's length in milliseconds"
            message = f"the duration {written:g} {reading}: the audio lasts {true:.0f} ms"
            advice = f"the lengths of the sound files are used instead, also for {limits}"
            errors.add(("duration", in_seconds), example.row, message, advice, fatal=False)

    def describe(self, examples: Sequence[Example]) -> str | None:
        if not (seconds := sum(example.seconds or 0 for example in examples)):
            return None
        return f"{int(seconds // 3600)}:{int(seconds // 60 % 60):02}:{int(seconds % 60):02} of audio"

    def augmentation(self, model: Model) -> Model:
        masks, width = self.masks, model.architecture.nfeat or 1
        if width == 1:
            raise self.names.error("augment_from", "needs frames of features, not raw samples or tokens")
        try:
            layerline.layers.entry("SAUG")
        except layerline.UnknownNameError as error:
            raise self.names.error("augment_from", f"needs the layer SAUG: {error}") from None
        if masks.frequency_masks and masks.frequency_width > width:
            reason = f"masks up to {masks.frequency_width} features, and a frame has {width}; set it lower"
            raise self.names.error("frequency_width", reason)
        sizes = masks.frequency_width, masks.frequency_masks, masks.time_width, masks.time_share, masks.time_masks
        return layerline.build(layerline.parse(" ".join(map(str, ("SAUG", 0, *sizes))), nfeat=width))

    def model_settings(self, task: Task) -> dict[str, Any]:
        """A model from audio to transcripts has no "columns", since it takes lists and any table of recordings."""
        settings = super().model_settings(task)
        if isinstance(task.labels, Transcripts) and [column.reader for column in task.inputs.columns] == ["audio"]:
            del settings["columns"]
        return settings

    def _find_tokens(self, column: Column, rows: Sequence[Row]) -> list[str]:
        why = f"as {self.names['classes_file']} is not given"
        if self.default_tokens and self.default_tokens.is_file():
            warnings.warn(f"the tokens are those of {self.default_tokens}, {why}", stacklevel=1)
            return read_tokens(self.default_tokens)
        own, letters = self.speech.targets, tokens_in(attrs.evolve(column, options={"separator": ""}), rows, "letters")
        warnings.warn(f"the tokens are the {counted(len(letters), 'character')} of the data, {why}", stacklevel=1)
        return list(filter(None, dict.fromkeys([own.blank, own.separator, own.surround, *letters])))


def task_builder_for(speech: SpeechSettings, **fields: Any) -> TaskBuilder:
    """Speech adds nothing to a task from text to labels or numbers. `fields` are those of `SpeechTaskBuilder`."""
    loss, inputs = speech.criterion.loss_class, speech.columns[:-1] or speech.columns
    if (loss.classifies or loss.regresses) and [column.reader for column in inputs] == ["text"]:
        return TaskBuilder(columns=speech.columns, criterion=speech.criterion, names=speech.names)
    return SpeechTaskBuilder.of(speech, **fields)
