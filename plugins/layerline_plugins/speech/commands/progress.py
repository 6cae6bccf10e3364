"""A bar on the terminal that counts the time of the audio."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from ..audio.recordings import Recording
    from ..pipeline import OnProgress


@contextmanager
def audio_progress(recordings: "Sequence[Recording]") -> "Iterator[OnProgress]":
    """Gives the function to call with a recording, and the seconds of it that are done."""
    lengths, done = {id(recording): round(recording.seconds()) for recording in recordings}, dict[int, int]()
    total = sum(lengths.values())

    def shown(seconds: int | None) -> str:
        return f"{timedelta(seconds=seconds or 0)} of {timedelta(seconds=total)} of audio"

    with click.progressbar(length=total, file=sys.stderr, hidden=not total, item_show_func=shown, width=20) as bar:

        def advance(recording: "Recording", seconds: float) -> None:
            key = id(recording)
            if (step := round(min(seconds, lengths[key])) - done.get(key, 0)) > 0:
                done[key] = done.get(key, 0) + step
                bar.update(step, bar.pos + step)

        yield advance
