"""Transcripts as text, JSON, CTM or subtitles, on standard output or in files."""

import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import attrs
import click

from layerline import Error
from layerline.files import StrPath, refuse_input_as_output, writing_file
from layerline.text import counted, printable

from .subtitles import srt, vtt
from .transcript import Transcript, Word

if TYPE_CHECKING:
    from .recordings import Recording

F = TypeVar("F", bound=Callable[..., Any])

TIMESTAMPS = "timestamps"
_FORMATS = ("text", "json", "ctm", "srt", "vtt")
_SUBTITLES = {"srt": srt, "vtt": vtt}


def output_options(default: str) -> Callable[[F], F]:
    def decorated(command: F) -> F:
        folder = "The file to write or, for the subtitles of several recordings, a folder."
        usual = f"[default: as the suffix of --output says, or {default}]"
        click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")(command)
        click.option("-o", "--output", metavar="PATH", help=folder)(command)
        return click.option("--format", "form", type=click.Choice(_FORMATS, case_sensitive=False), help=usual)(command)

    return decorated


def chosen_format(form: str | None, as_json: bool, output: str | None, default: str) -> str:
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json does not go with --format {form}")
    suffix = Path(output or "").suffix.lower().removeprefix(".")
    return form or ("json" if as_json else suffix if suffix in _FORMATS else default)


@attrs.frozen
class Output:
    """Where transcripts go, and in which `form`. `inputs` are the files that must not be replaced."""

    form: str
    path: str | None
    overwrite: bool
    inputs: Sequence[StrPath | None]

    def write(self, recordings: "Sequence[Recording]", transcripts: Iterable[Transcript]) -> None:
        """Write each transcript and report each error. A fault of the output is found before the first is made."""
        failed: list[Transcript] = []
        reported = printing_errors(transcripts, failed)
        is_folder = self.path and (len(recordings) > 1 or Path(self.path).is_dir() or self.path.endswith("/"))
        if self.form in _SUBTITLES and is_folder:
            for path, transcript in zip(self._files_for(recordings), reported, strict=True):
                if not transcript.error:
                    with self._opened(path) as write:
                        write(_text_of(transcript, self.form))
        elif self.form in _SUBTITLES and len(recordings) > 1:
            raise click.UsageError(f"subtitles are for one recording; for these {len(recordings):,}, add -o FOLDER")
        else:
            if self.path:
                refuse_input_as_output(self.path, [*self.inputs, *(own.file for own in recordings)])
            with self._opened(self.path) as write:
                if self.form == "json":
                    write(json.dumps([_as_json(own) for own in reported], indent=2) + "\n")
                for transcript in reported:
                    write("" if transcript.error else _text_of(transcript, self.form))
                if self.path and len(failed) == len(recordings):
                    exit_if_failed(len(failed), len(recordings))
        exit_if_failed(len(failed), len(recordings))

    def _files_for(self, recordings: "Sequence[Recording]") -> list[Path]:
        names = [
            re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", own.id).lstrip(".")[:200] + f".{self.form}" for own in recordings
        ]
        name, count = Counter(map(str.casefold, names)).most_common(1)[0]
        if count > 1:
            raise Error(f"{count} recordings would be written to {name}; give them ids of their own", place=self.path)
        paths = [Path(self.path or "", name) for name in names]
        for path in filter(Path.exists, paths):
            refuse_input_as_output(path, self.inputs)
            if not self.overwrite:
                raise Error("it already exists; choose another folder, or replace it with --overwrite", place=path)
        return paths

    @contextmanager
    def _opened(self, path: str | Path | None) -> Iterator[Callable[[str], object]]:
        if path is None:
            yield lambda text: click.echo(text, nl=False)
            return
        with writing_file(path, overwrite=self.overwrite) as staged, staged.open("w", encoding="utf-8") as file:
            yield file.write


def _text_of(transcript: Transcript, form: str) -> str:
    if form in _SUBTITLES:
        return _SUBTITLES[form]([attrs.evolve(word, text=printable_field(word.text)) for word in transcript.words])
    if form == "ctm":
        name = "_".join(printable_field(transcript.id).split())
        return "".join(_ctm_line(name, word) for word in transcript.words)
    if form == TIMESTAMPS:
        return "".join(timestamp_line(transcript.id, word) for word in transcript.words)
    return line_of(transcript.id, transcript.text)


def _ctm_line(name: str, word: Word) -> str:
    confidence = "" if word.confidence is None else f" {word.confidence:.3f}"
    return f"{name} 1 {word.start:.3f} {word.end - word.start:.3f} {printable_field(word.text)}{confidence}\n"


def timestamp_line(name: str, word: Word) -> str:
    confidence = [] if word.confidence is None else [f"{word.confidence:.3f}"]
    return line_of(name, f"{word.start:.2f}", f"{word.end:.2f}", word.text, *confidence)


def line_of(*fields: str) -> str:
    return "\t".join(map(printable_field, fields)) + "\n"


def printable_field(text: str) -> str:
    # Some scripts are spelled with the zero-width joiners, which `printable` would write out.
    return "".join(c if c in "\u200c\u200d\u3000" else printable(c) for c in text.replace("\n", " "))


def _as_json(transcript: Transcript) -> dict[str, object]:
    words = [attrs.asdict(word, filter=lambda _, value: value is not None) for word in transcript.words]
    error = transcript.error and str(transcript.error)
    language = {"language": transcript.language} if transcript.language else {}
    return {"id": transcript.id, "text": transcript.text, "words": words, "error": error, **language}


def printing_errors(transcripts: Iterable[Transcript], failed: list[Transcript]) -> Iterator[Transcript]:
    for transcript in transcripts:
        if transcript.error:
            print_error(transcript.error)
            failed.append(transcript)
        yield transcript


def print_error(error: Error) -> None:
    click.echo(printable(str(error)), err=True)


def exit_if_failed(failed: int, total: int) -> None:
    if failed and total > 1:
        raise Error(f"{failed:,} of {counted(total, 'recording')} failed and {'is' if failed == 1 else 'are'} left out")
    if failed:
        sys.exit(1)
