"""The entry point of the text plugin."""

from layerline import Entry, hookimpl


@hookimpl(optionalhook=True)
def layerline_tasks() -> list[Entry]:
    return [Entry("text", f"{__package__}.task:text_task", "Classify a text, or predict its next token.")]


@hookimpl
def layerline_commands() -> list[Entry]:
    return [
        Entry("generate", f"{__package__}.commands.generate:generate", "Continue a text, or chat.", gives_way=True),
        Entry("embed", f"{__package__}.commands.embed:embed", "Turn each text into a vector.", gives_way=True),
    ]
