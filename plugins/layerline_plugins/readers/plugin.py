"""The entry point of the standard readers."""

from layerline import Entry, hookimpl

_READERS = (
    ("scalar", "ScalarReader", "A number, or a label as a one-hot vector."),
    ("lambda", "LambdaReader", "Whatever a function makes of a cell or a row."),
    ("compose", "ReaderCompose", "Several readers, with their results merged."),
    ("audio", "AudioReader", "A sound file as mono samples at a chosen rate."),
    ("array", "ArrayReader", "The array in a .npy file."),
    ("text", "TextReader", "A transcript or a label as class ids."),
)


@hookimpl
def layerline_readers() -> list[Entry]:
    image = Entry(
        "image", f"{__package__}:ImageReader", "A picture file.", requires=("PIL",), extra="hub", gives_way=True
    )
    return [*(Entry(name, f"{__package__}:{target}", summary) for name, target, summary in _READERS), image]
