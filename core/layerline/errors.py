"""The exceptions that a fault in a user's input raises."""


class Error(Exception):
    """A fault in what the user gave. The message is complete: the command line prints it and nothing else."""


class UnknownNameError(Error, KeyError):
    """A registry has no such name. `close` holds the names that come closest, best first."""

    def __init__(self, message: str, close: tuple[str, ...] = (), notes: tuple[str, ...] = ()) -> None:
        super().__init__(message, close, notes)
        self.message = message
        self.close = close
        self.notes = notes

    def __str__(self) -> str:
        return "\n".join([self.message, *self.notes])


class PluginError(Error):
    """A plugin is faulty, or two plugins claim one name."""


class InputError(Error, ValueError):
    """A tensor does not suit the model that it was given to."""


class DtypeError(InputError, TypeError):
    """A tensor has the wrong dtype."""


def describe(error: BaseException) -> str:
    """An exception from someone else's code, on one line."""
    first_line = str(error).strip().partition("\n")[0]
    return first_line if isinstance(error, Error) else f"{type(error).__name__}: {first_line}"
