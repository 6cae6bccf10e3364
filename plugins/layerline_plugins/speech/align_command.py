"""`core align`."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import click

from layerline import Error
from layerline.files import read_text

from .options import files_read, network_options
from .output import TIMESTAMPS, Output, chosen_format, output_options
from .transcript import Transcript

if TYPE_CHECKING:
    from .pipeline import Pipeline
    from .recordings import Recording

_MOST_TEXT_BYTES = 2**24
_FILE_NAME = re.compile(r"\S*\.(txt|text|lab|md)", re.IGNORECASE)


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

    from .aligning import check_aligns
    from .assembling import open_model, pipeline_for
    from .recordings import listed_in, recordings_in

    pipeline = pipeline_for(open_model(model, options), options, lexicon=lexicon, spells=True)  # type: ignore[arg-type]
    check_aligns(pipeline)
    if words is None:
        recordings = listed_in(audio, pipeline.column_names, with_text=True)
    else:
        recordings = [attrs.evolve(own, reference=words) for own in recordings_in([audio], pipeline.column_names)]
        if len(recordings) != 1:
            raise click.UsageError("TEXT is for one recording; for several, give a list with their transcripts alone")
    inputs = files_read(model, options, audio, text, lexicon)  # type: ignore[arg-type]
    Output(TIMESTAMPS if form == "text" else form, output, overwrite, inputs).write(
        recordings, _alignments(pipeline, recordings)
    )


def _words_in(text: str) -> str:
    if Path(text).suffix.lower() in (".srt", ".vtt", ".json", ".lst", ".csv", ".tsv") and os.path.exists(text):  # noqa: PTH110
        raise Error("TEXT must be plain text, with nothing but the words that are said", place=text)
    is_file = os.path.exists(text) or _FILE_NAME.fullmatch(text)  # noqa: PTH110
    return read_text(text, max_bytes=_MOST_TEXT_BYTES) if is_file else text


def _alignments(pipeline: "Pipeline", recordings: "Sequence[Recording]") -> Iterator[Transcript]:
    from .aligning import aligned

    pipeline.emitter.prepare_for(recordings)
    for recording in recordings:
        try:
            yield Transcript(recording.id, aligned(pipeline, recording, recording.reference or ""))
        except Error as error:
            yield Transcript(recording.id, error=error.at(recording.place))
