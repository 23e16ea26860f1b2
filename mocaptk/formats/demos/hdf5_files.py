"""Safe access to HDF5. Plain h5py allocates any declared size, and follows external links."""

import io
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocaptk.formats.demos.episodes import Columns, missing_field
from mocaptk.formats.errors import FormatError
from mocaptk.formats.numpy_files import UnpackLimit
from mocaptk.motion.episode import OBSERVATION

SUFFIXES = (".hdf5", ".h5")

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_MEMBER_BYTES = 1024
"""What each member counts against the unpack limit, since links can list a group many times."""


def is_hdf5(content: bytes) -> bool:
    return any(content.startswith(_SIGNATURE, start) for start in (0, 512, 1024, 2048))


@contextmanager
def open_hdf5(content: bytes) -> Iterator["Group"]:
    import h5py

    def leads_out(name: bytes, link: Any) -> bytes | None:
        return None if link.type in (h5py.h5l.TYPE_HARD, h5py.h5l.TYPE_SOFT) else name

    try:
        with h5py.File(io.BytesIO(content), "r") as file:
            if name := file.id.links.visit(leads_out, info=True):
                raise _external_link(name.decode(errors="replace"))
            yield Group(file, "", UnpackLimit(content))
    except (KeyError, OSError, OverflowError, RuntimeError) as error:
        cause = f"it is not HDF5, or is damaged or cut short ({str(error)[:200]})"
        raise FormatError(cause, "Export or download it again.") from None


def _external_link(name: str) -> FormatError:
    cause = f"{name!r} is a link to data in another file, which is never followed"
    return FormatError(cause, "Copy the data into this file.")


@dataclass(frozen=True)
class Group:
    _group: Any
    _prefix: str
    _limit: UnpackLimit

    def __contains__(self, name: str) -> bool:
        return name in self._group

    def attribute(self, name: str) -> str | None:
        """An attribute's value, or None if it is missing or is not text."""
        value = self._group.attrs.get(name)
        value = value.decode(errors="replace") if isinstance(value, bytes) else value
        return value if isinstance(value, str) else None

    def group(self, name: str) -> "Group":
        return Group(self._group[name], f"{self._prefix}{name}/", self._limit)

    def numbered(self, stem: str) -> Iterator["Group"]:
        """The groups STEM_0, STEM_1 and so on, in that order."""
        members = self._group if isinstance(self._group, Mapping) else ()
        names = [name for name in members if re.fullmatch(rf"{stem}_\d+", str(name))]
        return map(self.group, sorted(names, key=lambda name: int(name[len(stem) + 1 :])))

    def require(self, name: str, meaning: str, *cure: str) -> None:
        if name not in self:
            raise missing_field(self._prefix + name, meaning, *cure)

    def array(self, name: str, meaning: str) -> NDArray[Any]:
        self.require(name, meaning)
        array = self.below(name).get("")
        if array is None or not array.ndim:
            raise FormatError(f"{self._prefix + name!r} is not one array of numbers, with rows")
        return array

    def optional(self, name: str) -> NDArray[Any] | None:
        return self.array(name, name) if name in self else None

    def observations(self, name: str) -> Columns:
        """A dataset, or all those in a group."""
        return {key or OBSERVATION: array for key, array in self.below(name).items()}

    def below(self, name: str) -> Columns:
        """Every dataset at or below `name`, by its path from there."""
        found = self._walk(self._group[name], name) if name in self else ()
        return {key[len(name) + 1 :]: array for key, array in found}

    def _walk(self, member: Any, name: str) -> Iterator[tuple[str, NDArray[Any] | None]]:
        import h5py

        self._limit.spend(_MEMBER_BYTES, name.count("/"))
        if isinstance(member, h5py.Group):
            for key in member:
                yield from self._walk(member[key], f"{name}/{key}")
        elif isinstance(member, h5py.Dataset):
            yield name, self._read(member, self._prefix + name)

    def _read(self, dataset: Any, name: str) -> NDArray[Any] | None:
        if dataset.is_virtual or dataset.external:
            raise _external_link(name)
        if dataset.dtype.kind not in "biuf" or dataset.shape is None:
            return None
        # Count rows of zero width too, since splitting them into episodes takes memory.
        size = math.prod(max(length, 1) for length in dataset.shape) * dataset.dtype.itemsize
        self._limit.spend(size)
        self._limit.check(math.prod(dataset.chunks or ()) * dataset.dtype.itemsize)
        return np.asarray(dataset[()])
