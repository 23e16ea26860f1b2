"""Parts: the immutable groups that a root lists, with every file checked as it is read.

A part's name ends in the checksum of its zarr.json, and that holds the checksum of each of its
other files. So a sound chunk in the wrong place is noticed too.
"""

import json
import shlex
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from struct import pack
from typing import Any

from numpy.typing import NDArray

from mocaptk import files
from mocaptk.errors import DamageError, InputError
from mocaptk.files import checksum
from mocaptk.names import abridged
from mocaptk.store import root as roots
from mocaptk.store.root import MALFORMED, METADATA, PART_NAME, group_metadata, mark_pending

_BLOSC_LENGTH = slice(12, 16)
"""Where the header of a Blosc chunk gives its compressed length."""


def write_part(
    path: Path,
    kind: str,
    attributes: dict[str, Any],
    arrays: Mapping[str, NDArray[Any]],
    dimensions: Mapping[str, tuple[str, ...]],
) -> str:
    """Write a new group and return its name. It counts once a commit lists it."""
    from mocaptk.store.arrays import write_arrays  # zarr is slow to import

    folder = path / f"{kind}-{uuid.uuid4().hex[:12]}"
    mark_pending(path, folder.name)
    with files.explained(path):
        write_arrays(folder, arrays, dimensions)
        checksums = {
            file.relative_to(folder).as_posix(): checksum(file.read_bytes())
            for file in sorted(folder.glob("*/**/[!.]*"))
            if file.is_file()
        }
        metadata = group_metadata(attributes | {"checksums": checksums})
        (folder / METADATA).write_bytes(metadata)
        for written in [*folder.rglob("*"), folder]:
            files.flush(written)
        folder = folder.rename(f"{folder}-{checksum(metadata)}")
        files.flush(path)
    return folder.name


def write_mark(path: Path) -> Path:
    """A new file that lasts until the sweep, to test whether another machine sees this store."""
    return path / write_part(path, "mark", {}, {}, {}) / METADATA


@dataclass(frozen=True)
class Part:
    store: Path
    name: str

    @property
    def checksum(self) -> str | None:
        """The checksum of its zarr.json. A part that format version 1 wrote has none."""
        name = PART_NAME.fullmatch(self.name)
        return name["checksum"] if name else None

    @cached_property
    def attributes(self) -> dict[str, Any]:
        with self.reading():
            return dict(json.loads(self.read_file(METADATA))["attributes"])

    def read_array(self, key: str, rows: slice = slice(None)) -> NDArray[Any]:
        from mocaptk.store.arrays import read_array

        with self.reading(of_array=True):
            return read_array(self.store, self.read_file, key, rows)

    def read_file(self, key: str) -> bytes:
        try:
            content = (self.store / self.name / key).read_bytes()
        except FileNotFoundError:  # which zarr would take for a chunk of zeros
            raise ValueError(f"{key} is missing") from None
        if self.checksum:
            due = self.checksum if key == METADATA else self.attributes["checksums"][key]
            if checksum(content) != due:
                raise ValueError(f"{key} does not match its checksum")
        elif not key.endswith(METADATA) and content[_BLOSC_LENGTH] != pack("<I", len(content)):
            raise ValueError(f"{key} has the wrong length")
        return content

    def damage(self) -> str | None:
        """Read all of it. Returns what is wrong with it and the cure, if anything is."""
        try:
            with self.reading():
                if self.checksum:
                    for key in self.attributes["checksums"]:
                        self.read_file(key)
                else:
                    self.decode()
        except DamageError as error:
            return str(error)
        return None

    def decode(self) -> None:
        """Read all that it should hold, which is the only check of a part with no checksums."""
        raise NotImplementedError

    @contextmanager
    def reading(self, of_array: bool = False) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            raise InputError.at(error.filename, f"{error.strerror}. Check its rights.") from None
        except MALFORMED as error:
            message = f"{self.name} is damaged ({error}). {self._cure(of_array)}"
            raise DamageError.at(self.store, message) from None

    def _cure(self, of_array: bool) -> str:
        """`ingest` must know the part's files: from the root, or from the part's sound table."""
        root = roots.recover_root(self.store)
        if self.name not in root.parts:
            raise InputError.at(self.store, "it changed while it was read. Try again.") from None
        if self.name in root.indexes.values():
            return f"To rebuild it, run: {roots.index_command(self.store)}"
        names = [name for name, part in root.homes.items() if part == self.name]
        remove = ["mocaptk", "remove", str(self.store), *(f"--clips={name}" for name in names)]
        is_known = all(name in root.origins for name in names)
        if not (is_known or of_array):
            return (
                "Put it back from a backup, or take out what it holds and ingest those files "
                f"again. To take it out, run: {shlex.join(remove)}"
            )
        sources = dict.fromkeys(root.origins[n]["origin"]["source"] for n in names if is_known)
        listed = abridged(list(sources)) if is_known else "the files that `mocaptk inspect` lists"
        return (
            f"To restore {abridged(names)}, run `mocaptk ingest` again, with the same options, on "
            f"{listed}. If a file is gone, take its clips out with `mocaptk remove`."
        )
