"""The errors that readers raise. Each reaches the user with the file's name, a cause and a cure."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from mocaptk.errors import InputError

_CURE = "Correct it, or export the file again."
ROBOT_CURE = "Give the robot's model, with `mocaptk ingest --robot FILE`."
TORCH_CURE = "Convert each tensor with `.numpy()`, and save with numpy.savez or pickle.dump."


class FormatError(InputError):
    """A fault in a file's content. `errors_naming` adds the name of the file."""

    path: Path | None = None

    def __init__(self, cause: str, cure: str = _CURE, line: int | None = None) -> None:
        super().__init__(f"{cause}. {cure}")
        self.line = line


class NotMotionError(FormatError):
    """The file holds something else, as README.txt does. A scan of its folder may pass over it."""


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Turn a fault in this file's content into an InputError that names the file.

    Any field of a JSON or pickled document may be missing or of any type. Readers check what would
    otherwise be misread, and leave it to Python to notice the rest.
    """
    try:
        with np.errstate(all="ignore"):
            yield
    except FormatError as error:
        if error.path is None:
            error.path, error.args = path, InputError.at(path, str(error), error.line).args
        raise
    except RecursionError:
        raise InputError.at(path, f"its fields are nested too deeply. {_CURE}") from None
    except MemoryError:
        raise InputError.at(path, "it does not fit in memory. Split it.") from None
    except KeyError as error:
        raise InputError.at(path, f"the field {error} is missing. {_CURE}") from error
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as error:
        cause = f"a field does not hold what the format requires ({str(error)[:200]})"
        raise InputError.at(path, f"{cause}. {_CURE}") from error
