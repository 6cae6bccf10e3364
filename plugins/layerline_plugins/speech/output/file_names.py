"""The name of each recording's subtitles."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from layerline import Error

if TYPE_CHECKING:
    from ..audio.recordings import Recording


def files_in(folder: str, recordings: "Sequence[Recording]", suffix: str) -> list[Path]:
    """A file of an input folder keeps its place below that, and any other recording is named by its id."""
    choices = []
    for recording in recordings:
        by_id = Path(re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", recording.id).lstrip(".")[:200] + suffix)
        mirrored = _named_after(recording.within, suffix) if recording.within else []
        choices.append([folder / name for name in (*mirrored, by_id)])
    return _distinct(choices, folder)


def files_beside(recordings: "Sequence[Recording]", suffix: str) -> list[Path]:
    """Each under the name of its recording, where a player looks for it."""
    for recording in recordings:
        if recording.stretch or not (recording.file or isinstance(recording.source, Error)):
            raise Error("only a whole file can have subtitles beside it; use -o FOLDER", place=recording.place)
    return _distinct([_named_after(own.file or Path(f"{own.id}.unread"), suffix) for own in recordings], None)


def _named_after(path: Path, suffix: str) -> list[Path]:
    return [path.with_suffix(suffix), path.with_name(path.name + suffix)]


def _distinct(choices: list[list[Path]], place: str | None) -> list[Path]:
    """Each one's first choice that is no other's, in any letter case."""
    while True:
        counts = Counter(str(names[0]).casefold() for names in choices)
        shared = [names for names in choices if counts[str(names[0]).casefold()] > 1]
        if not shared:
            return [names[0] for names in choices]
        if not (others := [names for names in shared if len(names) > 1]):
            count, name = counts[str(shared[0][0]).casefold()], shared[0][0].name
            raise Error(f"{count} recordings would be written to {name}; give them ids of their own", place=place)
        for names in others:
            del names[0]
