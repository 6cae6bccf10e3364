"""What `core transcribe --stream` prints."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from layerline import Error

from ..output.formats import line_of, printable_field, timestamp_line
from ..output.writing import print_error
from ..transcript import Word, text_of

if TYPE_CHECKING:
    from ..audio.recordings import Recording
    from ..pipeline import Pipeline

_LIVE_BLOCK_SECONDS = 0.2
_FILE_BLOCK_SECONDS = 5


def print_live(pipeline: "Pipeline", recordings: "Sequence[Recording]", timestamps: bool, by_word: bool) -> int:
    """Print a line for each recording that grows word by word, or a line for each sentence. Gives how many failed."""
    from ..live import for_live_audio, sentences

    pipeline, failed = pipeline if by_word else for_live_audio(pipeline), 0
    for recording in recordings:
        sound = pipeline.emitter.sound_of(recording)
        chunks = sound.mixed(_FILE_BLOCK_SECONDS if recording.seconds() else _LIVE_BLOCK_SECONDS)
        try:
            if by_word and not timestamps:
                _print_growing_line(recording.id, pipeline.streamed(chunks, sound))
                continue
            for words in zip(pipeline.streamed(chunks, sound)) if by_word else sentences(pipeline, chunks, sound):
                timed = (timestamp_line(recording.id, word) for word in words)
                click.echo("".join(timed) if timestamps else line_of(recording.id, text_of(words)), nl=False)
        except Error as error:
            print_error(error.at(recording.place))
            failed += 1
    return failed


def _print_growing_line(name: str, words: Iterator[Word]) -> None:
    first = next(words, None)
    click.echo(f"{printable_field(name)}\t{printable_field(first.text) if first else ''}", nl=False)
    try:
        for word in words:
            click.echo(("" if word.attached else " ") + printable_field(word.text), nl=False)
    finally:
        click.echo()
