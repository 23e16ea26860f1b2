"""Safe reading of .npy and .npz. `numpy.load` allocates any declared size, and runs pickles."""

import io
import math
import warnings
import zipfile
import zlib
from collections.abc import Collection
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from mocaptk.files import MAX_BYTES
from mocaptk.formats.errors import FormatError
from mocaptk.formats.pickles import load_pickle

_CURE = "Export or download it again."
_MAX_RATIO = 100
"""How far a large archive may unpack. Recorded numbers shrink to a tenth at best."""
_SMALL = 2**25
_MAX_DEPTH = 32
_DAMAGED = (EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


class UnpackLimit:
    """How many bytes a file may still unpack to."""

    def __init__(self, content: bytes) -> None:
        self._left = self._limit = min(max(_MAX_RATIO * len(content), _SMALL), MAX_BYTES)

    def check(self, size: int) -> None:
        if size > self._left:
            size += self._limit - self._left
            cause = f"it would unpack to {size >> 20} MiB or more, which is over the limit"
            raise FormatError(cause, "Split it, or save it without compression.")

    def spend(self, size: int, depth: int = 0) -> None:
        """Count a part of `size` bytes, which is nested `depth` deep, against the limit."""
        if depth > _MAX_DEPTH:
            raise FormatError(f"its fields are nested more than {_MAX_DEPTH} deep, or in a cycle")
        self.check(size)
        self._left -= size


def load_npy(content: bytes) -> NDArray[Any]:
    """The array, which may be a read-only view of the content."""
    stream = io.BytesIO(content)
    try:
        is_first = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        with warnings.catch_warnings(action="ignore"):  # about headers that Python 2 wrote
            shape, is_fortran, dtype = read_header(stream)
    except (RecursionError, SyntaxError, TokenError, TypeError, ValueError):
        raise FormatError("it does not start with the header of a numpy array", _CURE) from None
    body = memoryview(content)[stream.tell() :]
    if dtype.hasobject:
        array = load_pickle(bytes(body))
        if not isinstance(array, np.ndarray):
            raise FormatError("its pickle is not the array that its header declares", _CURE)
        return array
    count = math.prod(shape)
    if not 0 <= count * max(dtype.itemsize, 1) <= len(body):
        raise FormatError(f"it is cut short: there is no room for an array of {shape}", _CURE)
    return np.frombuffer(body, dtype, count).reshape(shape, order="F" if is_fortran else "C")


def load_npz(content: bytes, names: Collection[str]) -> dict[str, NDArray[Any]]:
    """Those of the named arrays that the archive has. The others are never unpacked."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            listed = {member.filename.removesuffix(".npy"): member for member in archive.filelist}
            wanted = {name: listed[name] for name in names if name in listed}
            UnpackLimit(content).check(sum(member.file_size for member in wanted.values()))
            return {name: load_npy(_unpack(archive, member)) for name, member in wanted.items()}
    except _DAMAGED:
        raise FormatError("it is not an .npz archive, or is damaged or cut short", _CURE) from None


def npz_names(content: bytes) -> set[str]:
    """The names of an archive's arrays, or an empty set if the content is no archive."""
    if not content.startswith(b"PK"):
        return set()
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {name[:-4] for name in archive.namelist() if name.endswith(".npy")}
    except _DAMAGED:
        return set()


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Read at most the declared size. zipfile can enforce that only for numpy's two methods."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FormatError("it is compressed in a way that numpy never uses", "Save it with numpy.")
    with archive.open(member) as stream:
        return stream.read(member.file_size)
