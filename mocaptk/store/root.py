"""A store's root. Replacing its attributes is the one step that commits anything."""

import json
import re
import shlex
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mocaptk import files, progress
from mocaptk.errors import DamageError, InputError
from mocaptk.files import checksum

FORMAT = "mocaptk store"
VERSION = 2

METADATA = "zarr.json"
COPY = "root-copy/zarr.json"
"""A second root, from which a writer restores a damaged one."""
PART_NAME = re.compile(r"(?P<stem>[a-z]+-[0-9a-f]{12})(-(?P<checksum>[0-9a-f]{8}))?")
"""The name of a part. Those that format version 1 wrote have no checksum."""
MALFORMED = OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, SystemError
"""What reading a damaged file may raise. Blosc raises SystemError for a negative size."""

_PENDING = ".pending-"


@dataclass
class Root:
    segments: dict[str, list[str | None]] = field(default_factory=dict)
    """For each segment, its clips' names. None marks a clip that is no longer in the store."""
    characters: dict[str, str] = field(default_factory=dict)
    """MJCF by name, with the one that was last ingested with at the end."""
    indexes: dict[str, str] = field(default_factory=dict)
    """The index group of each character."""
    demonstrations: dict[str, str] = field(default_factory=dict)
    """The group of each one's episodes, by its name."""
    origins: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name, the `origin` and `characters` to ingest it again with if its part is lost, and
    the version of the oldest `retargeter` that made one of its references."""
    index_settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By character, the settings to build its index again with if that is lost."""
    removed: list[dict[str, str]] = field(default_factory=list)
    """The `name`, `source` and `sha256` of each clip or demonstration that was taken out."""

    @property
    def homes(self) -> dict[str, str]:
        """The part that holds each clip and demonstration. The two never share a name."""
        clips = {name: part for part, names in self.segments.items() for name in names if name}
        return clips | self.demonstrations

    @property
    def names(self) -> list[str]:
        return list(self.homes)

    @property
    def parts(self) -> list[str]:
        return [*self.segments, *self.demonstrations.values(), *self.indexes.values()]

    def drop(self, gone: Collection[str | None]) -> None:
        """Unlist clips and demonstrations, and the segments that this leaves empty."""
        kept = {key: [None if n in gone else n for n in old] for key, old in self.segments.items()}
        self.segments = {key: names for key, names in kept.items() if any(names)}
        self.demonstrations = {n: part for n, part in self.demonstrations.items() if n not in gone}
        self.origins = {n: origin for n, origin in self.origins.items() if n not in gone}


def group_metadata(attributes: dict[str, Any]) -> bytes:
    return json.dumps({"zarr_format": 3, "node_type": "group", "attributes": attributes}).encode()


def index_command(path: Path) -> str:
    return shlex.join(["mocaptk", "build-index", str(path)])


def is_store(path: Path) -> bool:
    return (path / METADATA).is_file() or (path / COPY).is_file()


def has_parts(path: Path) -> bool:
    """Whether a folder holds a store's parts, as one that has lost its root still does."""
    return any(PART_NAME.fullmatch(file.parent.name) for file in path.glob(f"*-*/{METADATA}"))


def store_around(path: Path) -> Path | None:
    return next(filter(is_store, reversed(path.parents)), None)


def read_root(path: Path) -> Root:
    return read_root_file(path, METADATA)[0]


def recover_root(path: Path) -> Root:
    """Read the root or, if that is damaged, its copy."""
    try:
        return read_root(path)
    except DamageError:
        with suppress(DamageError):
            return read_root_file(path, COPY)[0]
        raise


def read_root_file(path: Path, file: str) -> tuple[Root, bool]:
    """The root or its copy, and whether it has a checksum, which format version 1 had not."""
    if not (is_store(path) or has_parts(path)):
        cure = "Give the path that `mocaptk ingest` was given as --store, or make one with it."
        raise InputError.at(path, f"there is no store here. {cure}")
    try:
        return _parse(path, file)
    except PermissionError as error:
        raise InputError.at(path / file, f"{error.strerror}. Check its rights.") from None
    except MALFORMED as error:
        cure = "Put it back from a backup, or ingest the files into a new store."
        with suppress(*MALFORMED):
            _parse(path, COPY if file == METADATA else METADATA)
            cure = f"The store has a sound copy of it. To restore it, run: {index_command(path)}"
        raise DamageError.at(path, f"its {file} is damaged ({error}). {cure}") from None


def _parse(path: Path, file: str) -> tuple[Root, bool]:
    document = json.loads((path / file).read_bytes())
    attributes = document.get("attributes", {})
    if attributes.get("format") != FORMAT and not (path / COPY).is_file():
        raise InputError.at(path, "this zarr store is not mocaptk's. Choose another path.")
    if (version := attributes["version"]) > VERSION:
        raise InputError.at(
            path,
            f"its format version, {version}, is newer. Upgrade mocaptk. If no newer mocaptk wrote "
            f"it, delete its damaged {file} and run: {index_command(path)}",
        )
    is_group = (document["zarr_format"], document["node_type"]) == (3, "group")
    is_checked = version != 1
    if is_checked and attributes.pop("checksum") != checksum(group_metadata(attributes)):
        raise ValueError("it does not match its checksum")
    if not is_group:
        raise ValueError("it is not a zarr 3 group")
    del attributes["format"], attributes["version"]
    return Root(**attributes), is_checked


def commit(path: Path, root: Root) -> None:
    """Replace the root. The parts that it no longer lists go at the next sweep."""
    for part in set(recover_root(path).parts if is_store(path) else ()) - set(root.parts):
        mark_pending(path, part)
    attributes = {"format": FORMAT, "version": VERSION, **vars(root)}
    content = group_metadata(attributes | {"checksum": checksum(group_metadata(attributes))})
    for file in (METADATA, COPY):
        files.write(path / file, content)


@contextmanager
def editing(path: Path) -> Iterator[Root]:
    """Lock a store, making it or restoring its root if need be, and sweep it before and after."""
    with files.sole_writer(path):
        if not (is_store(path) or has_parts(path)):
            if files.finished_files(path):
                raise InputError.at(path, "this folder holds other files. Choose an empty one.")
            commit(path, Root())
        root = recover_root(path)
        if not _copies_agree(path):
            commit(path, root)
            progress.say(f"Restored the damaged or older of {METADATA} and {COPY} from the other.")
        _sweep(path)
        try:
            yield root
        finally:
            _sweep(path)


def _copies_agree(path: Path) -> bool:
    with suppress(DamageError):
        root, is_checked = read_root_file(path, METADATA)
        return not is_checked or root == read_root_file(path, COPY)[0]
    return False


def mark_pending(path: Path, part: str) -> None:
    """Allow the sweep to delete a part unless the root lists it. It deletes nothing else."""
    if name := PART_NAME.fullmatch(part):
        with files.explained(path):
            (path / (_PENDING + name["stem"])).touch()


def _sweep(path: Path) -> None:
    listed = set(read_root(path).parts)
    marks = set(path.glob(_PENDING + "*"))
    for entry in path.iterdir():
        name = PART_NAME.fullmatch(entry.name)
        if name and entry.name not in listed and path / (_PENDING + name["stem"]) in marks:
            shutil.rmtree(entry, ignore_errors=True)
    for mark in marks:
        mark.unlink()
