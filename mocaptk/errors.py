"""The errors that users see: a message, with no traceback."""

import importlib.util
from os import PathLike
from pathlib import Path


class MocaptkError(Exception):
    """The work could not be done. The message gives the cause and the cure."""


class InputError(MocaptkError):
    """A file, store, run or setting was refused."""

    @classmethod
    def at(cls, path: str | PathLike[str], message: str, line: int | None = None) -> "InputError":
        """An error about a file, and about one line of it where that is known."""
        return cls(f"{path}, line {line}: {message}" if line else f"{path}: {message}")


class UsageError(InputError):
    """An option has a value that it can never take."""


class DamageError(InputError):
    """Part of a store or a run is missing, or is not as it was written."""

    path: Path
    """The file, if it is a run's."""


def require_extra(name: str, package: str | None = None, module: str | None = None) -> None:
    """Refuse to go on without an extra. By default, its package and module have its name."""
    package = package or name
    if importlib.util.find_spec(module or package.replace("-", "_")) is None:
        raise MocaptkError(
            f"This needs mocaptk's {name} extra. Install it with: pip install {package}"
        )
