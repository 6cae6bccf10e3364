"""The entry point of the text plugin."""

from layerline import Entry, hookimpl


@hookimpl(optionalhook=True)
def layerline_tasks() -> list[Entry]:
    return [Entry("text", f"{__package__}.task:text_task", "Classify a text, or predict its next token.")]
