"""File formats. A reader gives a file's own unit and axes, and `read_motion` converts them."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path

from mocaptk.errors import InputError
from mocaptk.formats.bvh import read_bvh
from mocaptk.formats.conventions import Conventions, ReadOptions, Recording, standardise
from mocaptk.formats.text import read_bytes, refuse_foreign
from mocaptk.motion.motion import Motion

READERS: dict[str, Callable[[Path, bytes, float | None], Recording]] = {".bvh": read_bvh}
"""By lower-case suffix. A reader takes the path, its content and the user's frame rate."""


def read_motion(
    path: str | PathLike[str],
    *,
    unit: str | float | None = None,
    up: str | None = None,
    fps: float | None = None,
) -> Motion:
    """Read a motion file, in metres with Z up.

    `unit` (a name such as "cm", or metres per unit), `up` ("y", "-z", ...) and `fps` override
    what is found in the file. Raises InputError, naming the file, the line and the cause.
    """
    options = ReadOptions.parse(unit, up, fps)
    return decode(Path(path), read_bytes(Path(path)), options)[0]


def decode(path: Path, content: bytes, options: ReadOptions) -> tuple[Motion, Conventions]:
    """The motion in a file's content, and the unit and up axis that it was saved in."""
    refuse_foreign(path, content)
    reader = READERS.get(path.suffix.lower())
    if reader is None and b"HIERARCHY" in content[:1024].upper():
        reader = read_bvh
    if reader is None:
        known = ", ".join(READERS)
        raise InputError.at(path, f"not a format that mocaptk reads. Export it as one of: {known}.")
    return standardise(reader(path, content, options.fps), options)
