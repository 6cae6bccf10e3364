"""Writes transcripts to standard output or into files."""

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
from layerline.text import counted, json_text, printable

from ..transcript import Transcript
from .formats import FORMATS, SUBTITLES, Format, as_json

if TYPE_CHECKING:
    from ..audio.recordings import Recording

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
    """Where transcripts go, and in which `form`. `inputs` are the files that must not be replaced."""

    form: Format
    path: str | None
    overwrite: bool
    inputs: Sequence[StrPath | None]

    def write(self, recordings: "Sequence[Recording]", transcripts: Iterable[Transcript]) -> None:
        """Write each transcript and report each error. A fault of the output is found before the first is made."""
        failed: list[Transcript] = []
        reported = printing_errors(transcripts, failed)
        is_folder = self.path and (len(recordings) > 1 or Path(self.path).is_dir() or self.path.endswith("/"))
        if self.form.name in SUBTITLES and is_folder:
            for path, recording, transcript in zip(self._files_for(recordings), recordings, reported, strict=True):
                if _has_words(transcript):
                    with self._opened(path) as write:
                        write(self.form.lines(transcript, recording))
        elif self.form.name in SUBTITLES and len(recordings) > 1:
            raise click.UsageError(f"subtitles are for one recording; for these {len(recordings):,}, add -o FOLDER")
        else:
            if self.path:
                refuse_input_as_output(self.path, [*self.inputs, *(own.file for own in recordings)])
            with self._opened(self.path) as write:
                write(json_text(list(map(as_json, reported))) + "\n" if self.form.name == "json" else self.form.header)
                for transcript, recording in zip(reported, recordings, strict=False):
                    write(self.form.lines(transcript, recording) if _has_words(transcript) else "")
                if self.path and len(failed) == len(recordings) and not any(map(_has_words, failed)):
                    exit_if_failed(len(failed), len(recordings))
        exit_if_failed(sum(not transcript.is_partial for transcript in failed), len(recordings))
        if failed:
            sys.exit(1)

    def _files_for(self, recordings: "Sequence[Recording]") -> list[Path]:
        stems = (re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", recording.id).lstrip(".")[:200] for recording in recordings)
        names = [f"{stem}.{self.form.name}" for stem in stems]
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
