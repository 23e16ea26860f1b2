"""The errors that users see: a message, with no traceback."""

from os import PathLike


class MocaptkError(Exception):
    """The work could not be done. The message gives the cause and the cure."""


class InputError(MocaptkError):
    """A file, store, run or setting was refused."""

    @classmethod
    def at(cls, path: str | PathLike[str], message: str, line: int | None = None) -> "InputError":
        """An error about a file, and about one line of it where that is known."""
        return cls(f"{path}, line {line}: {message}" if line else f"{path}: {message}")
