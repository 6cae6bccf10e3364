"""wav2letter's first layout of data: a folder of numbered recordings, each with its words in a `.wrd` file."""

from collections.abc import Iterator
from pathlib import Path

from layerline import Error
from layerline.files import StrPath, read_text

from .lists import SOUND_SUFFIXES
from .rows import Header, Row

_COLUMNS = ("id", "path", "transcript")


def numbered_rows(folder: StrPath) -> Iterator[Row]:
    """A row for each recording, on the line of its number plus one."""
    try:
        files = sorted(path for path in Path(folder).iterdir() if path.stem.isdecimal())
    except OSError as error:
        raise Error(f"cannot read it: {error.strerror}", place=folder) from None
    words = {path.stem: path for path in files if path.suffix.lower() == ".wrd"}
    sounds: dict[str, Path] = {}
    for path in files:
        if path.suffix.lower() in SOUND_SUFFIXES and sounds.setdefault(path.stem, path) != path:
            raise Error(f"{sounds[path.stem].name} has the same number", place=path)
    if not words:
        forms = "a metadata.csv or metadata.jsonl, Common Voice's train.tsv, or numbered recordings with .wrd files"
        raise Error(f"a folder of data holds {forms}, and this has none", place=folder)
    if lone := sounds.keys() ^ words.keys():
        stem = min(lone)
        raise Error(
            f"it has no {'.wrd file' if stem in sounds else 'recording'}", place=sounds.get(stem) or words[stem]
        )
    header = Header(str(Path(folder, "*.wrd")), _COLUMNS)
    for stem, sound in sounds.items():
        yield Row(header, int(stem) + 1, (stem, str(sound.absolute()), " ".join(read_text(words[stem]).split())))
