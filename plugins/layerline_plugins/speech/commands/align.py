"""`core align`."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import click

from layerline import Error
from layerline.files import read_text

from ..output.formats import Format
from ..output.writing import Output, chosen_format, output_options
from ..transcript import Transcript
from .options import files_read, network_options

if TYPE_CHECKING:
    from ..audio.recordings import Recording
    from ..pipeline import Pipeline

_MOST_TEXT_BYTES = 2**24
_OTHER_FORMATS = (".srt", ".vtt", ".json", ".lst", ".csv", ".tsv", ".ctm", ".doc", ".docx", ".odt", ".pdf", ".rtf")
_SUFFIXES = (".txt", ".text", ".lab", ".md", *_OTHER_FORMATS)
# With no space in it, this is a file's name whatever its suffix, and not a word.
_PATH = re.compile(r"\S*[/\\]\S*|\S+\.[A-Za-z]\w{1,4}")


@click.command()
@click.argument("model")
@click.argument("audio", metavar="AUDIO_OR_LIST")
@click.argument("text", required=False)
@click.option("--lexicon", metavar="FILE", help="Spellings, for a model of phones or word pieces.")
@output_options("json")
@network_options
def align(
    model: str,
    audio: str,
    text: str | None,
    lexicon: str | None,
    form: str | None,
    output: str | None,
    overwrite: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Give the time and a confidence for each word of a known text.

    TEXT is a file or the words themselves. Without it, the second argument is a list or table with transcripts.
    """
    form = chosen_format(form, as_json, output, "json")
    words = None if text is None else _words_in(text)

    from ..alignment.aligning import check_aligns
    from ..assembling import open_model, pipeline_for
    from ..audio.recordings import listed_in, recordings_in

    pipeline = pipeline_for(open_model(model, options), options, lexicon=lexicon, spells=True)  # type: ignore[arg-type]
    check_aligns(pipeline)
    if words is None:
        recordings = listed_in(audio, pipeline.column_names, with_text=True)
    else:
        recordings = [attrs.evolve(own, reference=words) for own in recordings_in([audio], pipeline.column_names)]
        if len(recordings) != 1:
            raise click.UsageError("TEXT is for one recording; for several, give a list with their transcripts alone")
    inputs = files_read(model, options, audio, text, lexicon)  # type: ignore[arg-type]
    written = Output(Format(form, True, options["channel"], aligned=True), output, overwrite, inputs, [model, options])
    written.write(recordings, partial(_alignments, pipeline))


def _words_in(text: str) -> str:
    looks_like_file = text.lower().endswith(_SUFFIXES) or (len(text) < 4096 and _PATH.fullmatch(text))
    if not (looks_like_file or os.path.exists(text)):  # noqa: PTH110
        return text
    if Path(text).suffix.lower() in _OTHER_FORMATS and os.path.exists(text):  # noqa: PTH110
        raise Error("TEXT must be plain text, with nothing but the words that are said", place=text)
    return read_text(text, max_bytes=_MOST_TEXT_BYTES)


def _alignments(pipeline: "Pipeline", recordings: "Sequence[Recording]") -> Iterator[Transcript]:
    from ..alignment.aligning import aligned

    pipeline.emitter.prepare_for(recordings)
    for recording in recordings:
        try:
            yield aligned(pipeline, recording, recording.reference or "")
        except Error as error:
            yield Transcript(recording.id, error=error.at(recording.place))
