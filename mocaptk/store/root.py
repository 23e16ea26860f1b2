"""A store's root. Replacing its attributes is the one step that commits anything."""

import json
import shutil
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.codecs import BloscCodec

from mocaptk import files
from mocaptk.errors import InputError

FORMAT = "mocaptk store"
VERSION = 1

_CHUNK_BYTES = 1 << 20
_COMPRESSOR = BloscCodec(cname="lz4", clevel=5, shuffle="shuffle")
_PART_PREFIXES = ("segment-", "episodes-", "index-", "mark-")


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

    @property
    def names(self) -> list[str]:
        """Of clips and demonstrations, which never share one."""
        clips = (name for names in self.segments.values() for name in names if name)
        return [*clips, *self.demonstrations]

    def drop(self, gone: Collection[str | None]) -> None:
        """Unlist clips and demonstrations, and the segments that this leaves empty."""
        kept = {key: [None if n in gone else n for n in old] for key, old in self.segments.items()}
        self.segments = {key: names for key, names in kept.items() if any(names)}
        self.demonstrations = {n: part for n, part in self.demonstrations.items() if n not in gone}


def is_store(path: Path) -> bool:
    return (path / "zarr.json").is_file()


def read_root(path: Path) -> Root:
    if not is_store(path):
        raise InputError.at(path, "there is no store here. Make one with `mocaptk ingest`.")
    with reading(path):
        attributes = json.loads((path / "zarr.json").read_bytes()).get("attributes", {})
        if attributes.pop("format", None) != FORMAT:
            raise InputError.at(path, "this zarr store is not mocaptk's. Choose another path.")
        if (version := attributes.pop("version")) > VERSION:
            raise InputError.at(path, f"its format version, {version}, is newer. Upgrade mocaptk.")
        return Root(**attributes)


def commit(path: Path, root: Root) -> None:
    attributes = {"format": FORMAT, "version": VERSION, **asdict(root)}
    document = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    files.write(path / "zarr.json", json.dumps(document))


@contextmanager
def editing(path: Path) -> Iterator[Root]:
    """Lock a store, making it if need be. Parts that no commit lists are swept before and after."""
    with files.sole_writer(path):
        if not is_store(path):
            if files.finished_files(path):
                raise InputError.at(path, "this folder holds other files. Choose an empty one.")
            commit(path, Root())
        _sweep(path)
        try:
            yield read_root(path)
        finally:
            _sweep(path)


def _sweep(path: Path) -> None:
    root = read_root(path)
    listed = {*root.segments, *root.demonstrations.values(), *root.indexes.values()}
    for entry in path.iterdir():
        if entry.name.startswith(_PART_PREFIXES) and entry.name not in listed:
            shutil.rmtree(entry, ignore_errors=True)


def write_part(
    path: Path, kind: str, attributes: dict[str, Any], arrays: Mapping[str, NDArray[Any]]
) -> str:
    """Write a new, immutable group and return its name. It counts once a commit lists it."""
    name = f"{kind}-{uuid.uuid4().hex[:12]}"
    with files.explained(path):
        group = zarr.create_group(path / name, attributes=attributes)
        for key, array in arrays.items():
            rows = np.clip(_CHUNK_BYTES // max(array[:1].nbytes, 1), 1, max(len(array), 1))
            # Every chunk is written, even one of zeros, so a missing chunk is always damage.
            group.create_array(
                key,
                data=array,
                chunks=(int(rows), *array.shape[1:]),
                compressors=_COMPRESSOR,
                config={"write_empty_chunks": True},
            )
        for written in [*(path / name).rglob("*"), path / name]:
            files.flush(written)
    return name


def write_mark(path: Path) -> Path:
    """A new file, which lasts until the sweep. A machine that sees it sees this very store."""
    return path / write_part(path, "mark", {}, {}) / "zarr.json"


def read_attributes(path: Path, part: str) -> dict[str, Any]:
    with reading(path):
        return dict(json.loads((path / part / "zarr.json").read_bytes())["attributes"])


def read_array(path: Path, part: str, key: str, rows: slice = slice(None)) -> NDArray[Any]:
    with reading(path):
        array = zarr.open_array(path / part / key, mode="r")
        # zarr would quietly fill in for a chunk that an interrupted copy left out.
        if sum(file.is_file() for file in (path / part / key / "c").rglob("*")) < array.nchunks:
            raise ValueError(f"{part}/{key} has missing chunks")
        return np.asarray(array[rows])


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError.at(
            path,
            f"the store is damaged, or changed while it was read ({error}). Try again; "
            "if this repeats, restore it or ingest into a new store.",
        ) from None
