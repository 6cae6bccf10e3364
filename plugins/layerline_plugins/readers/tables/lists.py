"""Flashlight's list files: `id path duration transcript...` on each line."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from layerline import Error, Place
from layerline.files import StrPath, read_text
from layerline.text import shortened

_SOUND_NAMES = "wav flac ogg oga opus mp3 mp2 sph aif aiff aifc au caf w64 wv m4a m4b aac ac3 amr wma mka"
_VIDEO_NAMES = "mp4 m4v mov webm mkv 3gp avi ts mts m2ts mpg mpeg flv wmv ogv"
SOUND_SUFFIXES = tuple(f".{name}" for name in f"{_SOUND_NAMES} {_VIDEO_NAMES}".split())
# Where Common Voice and LJSpeech keep their recordings, and the suffix that their tables may leave out.
SOUND_FOLDERS = {"clips": ".mp3", "wavs": ".wav"}

_NUMBER = r"\+?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_REST = rf"(?P<duration>{_NUMBER})(?:\s+(?P<transcript>.*))?"
_SOUND = f"(?:{'|'.join(map(re.escape, SOUND_SUFFIXES))})"
# A path may hold spaces where a sound file's suffix, quotes or tabs show its end.
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?P<id>[^\t]+)\t(?P<path>[^\t]+)\t *{_REST}",
        rf'(?P<id>\S+)\s++"(?P<path>[^"]+)"\s++{_REST}',
        rf"(?P<id>\S+)\s++(?P<path>.*?{_SOUND})\s++{_REST}",
        rf"(?P<id>\S+)\s++(?P<path>\S+)\s++{_REST}",
    )
]
_HEADER = re.compile(r"\S+\s+\S+\s+(duration|size|length)\w*(\s+\S+)?", re.IGNORECASE)


def list_lines(path: StrPath) -> Iterator[tuple[int, str, str, float, str]]:
    """The number and the four fields of each line, with single spaces between the words of its transcript."""
    first = True
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if not line:
            continue
        match = next(filter(None, (form.fullmatch(line) for form in _FORMS)), None)
        if line.startswith("#") and (line[1:2].isspace() or not match):
            continue
        if match:
            duration, words = float(match["duration"].replace(",", ".")), (match["transcript"] or "").split()
            yield number, match["id"].strip(), match["path"].strip().strip('"'), duration, " ".join(words)
        elif not (first and _HEADER.fullmatch(line)):
            raise Error(
                f"{_why_unreadable(line)}; each line of a list is: id path duration transcript",
                place=Place(path, number),
            )
        first = False


def find_file(written: str, *roots: StrPath) -> Path:
    """The file that a row names, under the first of `roots` that has it, also if another system wrote the name."""
    forward = written.replace("\\", "/").replace("\N{NO-BREAK SPACE}", " ")
    spellings = dict.fromkeys([written, forward, *(unicodedata.normalize(form, forward) for form in ("NFC", "NFD"))])
    candidates = (Path(root, spelling) for spelling in spellings for root in roots)
    # Unlike Path.exists, this takes a name that is too long as missing.
    return next(filter(os.path.exists, candidates), None) or Path(roots[0], written)


def file_named_in(table: StrPath, written: str) -> Path:
    """The file that a row of this list or table names: beside it, under the working folder, or in `clips` or `wavs`."""
    folder = Path(table).parent
    candidates = [find_file(written, folder, "")]
    if not os.path.isfile(candidates[0]):  # noqa: PTH113
        for name, suffix in SOUND_FOLDERS.items():
            if (folder / name).is_dir():
                has_suffix = written.lower().endswith((*SOUND_SUFFIXES, ".npy"))
                candidates.append(find_file(written if has_suffix else written + suffix, folder / name))
    return next(filter(os.path.isfile, candidates), candidates[-1])


def _why_unreadable(line: str) -> str:
    words = line.split()
    if max(words[0].count(separator) for separator in ",;") >= 2:
        return (
            "this line is divided by commas or semicolons, not by spaces (a table needs a header and the suffix .csv)"
        )
    if len(words) < 3:
        return f"{shortened(line)!r} has no {'duration' if len(words) == 2 else 'path and no duration'}"
    return f"the duration {shortened(words[2])!r} is not a number"
