"""A transcript as lines of text, rows of a table, CTM, subtitles or JSON data."""

import itertools
from typing import TYPE_CHECKING

import attrs

from layerline.text import printable

from ...readers.tables.csv_lines import csv_line
from ..transcript import Transcript, Word, text_of
from .subtitles import channel_label, srt, vtt

if TYPE_CHECKING:
    from ..audio.recordings import Recording

FORMATS = ("text", "json", "csv", "tsv", "ctm", "srt", "vtt")
SUBTITLES = {"srt": srt, "vtt": vtt}


@attrs.frozen
class Format:
    """With `timestamps`, text and tables have a row for each word. `channel` is the one that the user picked."""

    name: str
    timestamps: bool = False
    channel: int | None = None

    @property
    def header(self) -> str:
        names = ("id", "start", "end", "word", "confidence", "channel") if self.timestamps else ("id", "text")
        return csv_line(names) if self.name == "csv" else ""

    def lines(self, transcript: Transcript, recording: "Recording") -> str:
        if self.name in SUBTITLES:
            return SUBTITLES[self.name](_said(transcript))
        if self.name == "ctm":
            # The times of a stretch are those of its file, so a reference knows it by the file's name.
            name = recording.file.stem if recording.stretch and recording.file else transcript.id
            words = sorted(_said(transcript), key=lambda word: word.channel or 0)
            return "".join(self._ctm_line(name, word) for word in words)
        if self.name == "text" and self.timestamps:
            return "".join(timestamp_line(transcript.id, word) for word in transcript.words)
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


def timestamp_line(name: str, word: Word) -> str:
    start, end, text, confidence, _ = _word_cells(word)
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
