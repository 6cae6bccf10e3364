"""Writes transcripts to standard output or into files."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import attrs
import click

from layerline import Error
from layerline.files import StrPath, refuse_input_as_output, writing_file
from layerline.staging import remove_unfinished
from layerline.text import counted, json_text, printable

from ..transcript import Transcript
from .file_names import files_beside, files_in
from .formats import FORMATS, SUBTITLES, Format, as_json
from .journal import Journal, digest_of

if TYPE_CHECKING:
    from ..audio.recordings import Recording

Transcribe = Callable[["Sequence[Recording]"], Iterable[Transcript]]
_MOST_BYTES_IN_MEMORY = 2**25

F = TypeVar("F", bound=Callable[..., Any])


def output_options(default: str) -> Callable[[F], F]:
    def decorated(command: F) -> F:
        folder = "The file to write or, for the subtitles of several recordings, a folder."
        usual = f"[default: as the suffix of --output says, or {default}]"
        click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")(command)
        click.option("-o", "--output", metavar="PATH", help=folder)(command)
        return click.option("--format", "form", type=click.Choice(FORMATS, case_sensitive=False), help=usual)(command)

    return decorated


def chosen_format(form: str | None, as_json: bool, output: str | None, default: str) -> str:
    if as_json and form not in (None, "json"):
        raise click.UsageError(f"--json does not go with --format {form}")
    suffix = Path(output or "").suffix.lower().removeprefix(".")
    return form or ("json" if as_json else suffix if suffix in FORMATS else default)


@attrs.frozen
class Output:
    """Where transcripts go, and in which `form`. `inputs` are the files that must not be replaced.

    `settings` is all else that decides the results. A job over several recordings that was stopped goes on from its
    journal, if those and the inputs are still the same.
    """

    form: Format
    path: str | None
    overwrite: bool
    inputs: Sequence[StrPath | None]
    settings: object
    is_beside: bool = False

    def write(self, recordings: "Sequence[Recording]", transcribe: Transcribe) -> None:
        """Write each transcript and report each error. A fault of the output is found before the first is made."""
        failed: list[Transcript] = []
        is_folder = self.path and (len(recordings) > 1 or Path(self.path).is_dir() or self.path.endswith("/"))
        if self.form.name in SUBTITLES and (is_folder or self.is_beside):
            self._write_files(recordings, transcribe, failed)
        elif self.form.name in SUBTITLES and len(recordings) > 1:
            advice = "add -o FOLDER or --beside"
            raise click.UsageError(f"subtitles are for one recording; for these {len(recordings):,}, {advice}")
        else:
            self._write_together(recordings, transcribe, failed)
        exit_if_failed(sum(not transcript.is_partial for transcript in failed), len(recordings))
        if failed:
            sys.exit(1)

    def _write_together(
        self, recordings: "Sequence[Recording]", transcribe: Transcribe, failed: list[Transcript]
    ) -> None:
        journal = None
        if self.path:
            refuse_input_as_output(self.path, [*self.inputs, *(own.file for own in recordings)])
            journal = self._journal(Path(self.path).parent, f".{Path(self.path).name[:200]}", recordings)
        with self._opened(self.path) as write:
            results = self._results(recordings, transcribe, journal, failed)
            write(json_text(list(results)) + "\n" if self.form.name == "json" else self.form.header)
            for lines in results:
                write(lines or "")
            if self.path and len(failed) == len(recordings) and not any(map(_has_words, failed)):
                exit_if_failed(len(failed), len(recordings))
        if journal:
            journal.remove()

    def _write_files(self, recordings: "Sequence[Recording]", transcribe: Transcribe, failed: list[Transcript]) -> None:
        suffix = f".{self.form.name}"
        paths = files_in(self.path, recordings, suffix) if self.path else files_beside(recordings, suffix)
        journal = self._journal(Path(self.path or paths[0].parent), suffix, recordings)
        for path in filter(Path.exists, paths):
            refuse_input_as_output(path, self.inputs)
        wanted = self._wanted(dict(zip(paths, recordings, strict=True)), journal)
        for path, text in zip(wanted, self._results(list(wanted.values()), transcribe, journal, failed), strict=True):
            if text is not None and (self.overwrite or not path.exists() or _is_cut_off(path, text)):
                if journal and journal.result_of(wanted[path]) is not None:
                    remove_unfinished(path)
                with writing_file(path, overwrite=True) as staged:
                    staged.write_text(text, encoding="utf-8")
        if journal:
            journal.remove()

    def _wanted(self, recordings: "dict[Path, Recording]", journal: Journal | None) -> "dict[Path, Recording]":
        """Those that are in the journal, and those whose file may be written."""
        if self.overwrite:
            return recordings
        noted = {path for path, own in recordings.items() if journal and journal.result_of(own) is not None}
        kept = [path for path in recordings if path not in noted and path.exists()]
        if kept and journal and journal.is_of_another_job:
            message = "it is from an unfinished job with another model or other options"
            raise Error(message, place=kept[0], help="give that job's command again, or add --overwrite")
        if len(kept) == len(recordings):
            raise Error("it already exists; choose another folder, or replace it with --overwrite", place=kept[0])
        if kept:
            message = f"the subtitles of {counted(len(kept), 'recording')} exist, and stay; --overwrite replaces them"
            click.echo(f"note: {message}", err=True)
        return {path: recordings[path] for path in recordings if path in noted or not path.exists()}

    def _journal(self, folder: Path, stem: str, recordings: "Sequence[Recording]") -> Journal | None:
        heard = {recording.file for recording in recordings}
        job = digest_of([self.form, self.settings], (file for file in self.inputs if file and Path(file) not in heard))
        return Journal(folder / f"{stem}.unfinished", job) if len(recordings) > 1 else None

    def _results(
        self,
        recordings: "Sequence[Recording]",
        transcribe: Transcribe,
        journal: Journal | None,
        failed: list[Transcript],
    ) -> Iterator[Any]:
        """What to write for each recording, from the journal or else from its transcript. It is None for a failure."""
        noted = [journal.result_of(recording) if journal else None for recording in recordings]
        rest = [recording for recording, result in zip(recordings, noted, strict=True) if result is None]
        if done := len(recordings) - len(rest):
            click.echo(f"note: going on after the {counted(done, 'recording')} of an unfinished run", err=True)
        transcripts = printing_errors(transcribe(rest) if rest else (), failed)
        for recording, result in zip(recordings, noted, strict=True):
            if result is None:
                transcript = next(transcripts)
                if self.form.name == "json":
                    result = as_json(transcript)
                elif _has_words(transcript):
                    result = self.form.lines(transcript, recording)
                if journal and not transcript.error:
                    journal.add(recording, result)
            yield result
        next(transcripts, None)

    @contextmanager
    def _opened(self, path: str | None) -> Iterator[Callable[[str], object]]:
        if path is None:
            yield lambda text: click.echo(text, nl=False)
            return
        # The file is begun only once its text is whole, so that a kill leaves nothing but the journal.
        with suppress(_Tried), writing_file(path, overwrite=self.overwrite):
            raise _Tried
        with tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY, "w+", encoding="utf-8", newline="") as text:
            yield text.write
            text.seek(0)
            with writing_file(path, overwrite=self.overwrite) as staged, staged.open("w", encoding="utf-8") as file:
                shutil.copyfileobj(text, file)


class _Tried(Exception):
    """Ends a trial of whether a file can be written."""


def _is_cut_off(path: Path, text: str) -> bool:
    """Whether the file holds only the start of its text. One that differs otherwise was edited, and stays."""
    held, whole = path.read_bytes(), text.replace("\n", os.linesep).encode()
    return len(held) < len(whole) and whole.startswith(held)


def _has_words(transcript: Transcript) -> bool:
    return transcript.is_partial or not transcript.error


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
