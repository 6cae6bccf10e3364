"""A transcript as lines of text, rows of a table, CTM, subtitles or JSON data."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING

import attrs

from layerline import Error
from layerline.files import StrPath, writing_file
from layerline.text import printable, shortened

from ...readers.tables.csv_lines import csv_line
from ..transcript import Transcript, Word, text_of
from .subtitles import channel_label, srt, vtt

if TYPE_CHECKING:
    from ..audio.recordings import Recording

FORMATS = ("text", "json", "csv", "tsv", "ctm", "srt", "vtt")
SUBTITLES = {"srt": srt, "vtt": vtt}


@attrs.frozen
class Format:
    """With `timestamps`, text and tables have a row for each word. `channel` is the one that the user picked.

    Plain text has the words' confidence only where they are `aligned`.
    """

    name: str
    timestamps: bool = False
    channel: int | None = None
    aligned: bool = False

    @property
    def header(self) -> str:
        names = ("id", "start", "end", "word", "confidence", "channel") if self.timestamps else ("id", "text")
        return csv_line(names) if self.name == "csv" else ""

    def lines(self, transcript: Transcript, recording: "Recording") -> str:
        if self.name in SUBTITLES:
            return subtitles(transcript, self.name)
        if self.name == "ctm":
            # The times of a stretch are those of its file, so a reference knows it by the file's name.
            name = recording.file.stem if recording.stretch and recording.file else transcript.id
            words = sorted(_said(transcript), key=lambda word: word.channel or 0)
            return "".join(self._ctm_line(name, word) for word in words)
        if self.name == "text" and self.timestamps:
            return "".join(timestamp_line(transcript.id, word, self.aligned) for word in transcript.words)
        rows = [[_labelled_text(transcript)]] if not self.timestamps else map(_word_cells, transcript.words)
        if self.name == "text":
            return "".join(line_of(transcript.id, *row) for row in rows)
        separator = "," if self.name == "csv" else "\t"
        return "".join(csv_line(map(printable_field, [transcript.id, *row]), separator) for row in rows)

    def _ctm_line(self, name: str, word: Word) -> str:
        channel = 1 + (word.channel or self.channel or 0)
        confidence = "" if word.confidence is None else f" {word.confidence:.3f}"
        fields = "_".join(printable_field(name).split()), channel, f"{word.start:.3f}", f"{word.end - word.start:.3f}"
        return f"{' '.join(map(str, fields))} {word.text}{confidence}\n"


def subtitles(transcript: Transcript, form: str = "srt") -> str:
    """The text of a file of subtitles, in the format "srt" or "vtt"."""
    if form.lower() not in SUBTITLES:
        raise Error(f"subtitles are written as srt or vtt, not as {shortened(form)!r}")
    return SUBTITLES[form.lower()](_said(transcript))


def write_subtitles(transcript: Transcript, path: StrPath, *, overwrite: bool = False) -> None:
    """Write them in the format that the suffix names. A transcript that failed raises its error instead."""
    if transcript.error and not transcript.is_partial:
        raise transcript.error
    text = subtitles(transcript, Path(path).suffix.removeprefix("."))
    with writing_file(path, overwrite=overwrite) as staged:
        staged.write_text(text, encoding="utf-8")


def _said(transcript: Transcript) -> list[Word]:
    return [attrs.evolve(word, text=printable_field(word.text)) for word in transcript.words if word.said]


def _labelled_text(transcript: Transcript) -> str:
    turns = itertools.groupby(transcript.words, lambda word: word.channel)
    return " ".join(
        ("" if channel is None else f"[{channel_label(channel)}] ") + text_of(words) for channel, words in turns
    )


def _word_cells(word: Word) -> list[str]:
    times = [f"{word.start:.2f}", f"{word.end:.2f}"] if word.said else ["", ""]
    confidence = "" if word.confidence is None else f"{word.confidence:.3f}"
    return [*times, word.text, confidence, "" if word.channel is None else str(word.channel)]


def timestamp_line(name: str, word: Word, with_confidence: bool = False) -> str:
    start, end, text, confidence, _ = _word_cells(word)
    confidence = confidence if with_confidence else ""
    labels = [confidence, "" if word.channel is None else channel_label(word.channel), "" if word.said else "not said"]
    return line_of(name, start or f"{word.start:.2f}", end or f"{word.end:.2f}", text, *filter(None, labels))


def line_of(*fields: str) -> str:
    return "\t".join(map(printable_field, fields)) + "\n"


def printable_field(text: str) -> str:
    # Some scripts are spelled with the zero-width joiners, which `printable` would write out.
    return "".join(c if c in "\u200c\u200d\u3000" else printable(c) for c in text.replace("\n", " "))


def as_json(transcript: Transcript) -> dict[str, object]:
    """A word has only those of its further fields that say something."""
    words = [attrs.asdict(word, filter=lambda field, value: value is not field.default) for word in transcript.words]
    notes = {"warnings": transcript.warnings, "error": transcript.error and str(transcript.error)}
    language = {"language": transcript.language} if transcript.language else {}
    return {"id": transcript.id, "text": transcript.text, "words": words, **notes, **language}
