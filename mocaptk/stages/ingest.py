"""Files in, a store out."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from mocaptk.character.character import Character, default_character
from mocaptk.errors import InputError
from mocaptk.formats import READERS, decode
from mocaptk.formats.conventions import ReadOptions
from mocaptk.formats.text import read_bytes
from mocaptk.motion.anatomy import NotHumanoidError
from mocaptk.retarget import retarget
from mocaptk.stages import progress
from mocaptk.stages.kinds import StrPath
from mocaptk.stages.workers import in_order
from mocaptk.store.root import Root, commit, editing
from mocaptk.store.segments import Origin, Segment, Take, write_segment
from mocaptk.store.store import Store

_SEGMENT_BYTES = 16 << 20
"""Of source files. This bounds the memory in use, and the work that a crash can undo."""
_SEGMENT_FILES = 128


@dataclass
class _Report:
    stored: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    refused: list[dict[str, str]] = field(default_factory=list)
    warnings: list[dict[str, str]] = field(default_factory=list)

    def refuse(self, path: Path, message: object) -> None:
        self.refused.append({"path": str(path), "message": str(message)})

    def warn(self, path: Path, message: str) -> None:
        self.warnings.append({"path": str(path), "message": message})


@dataclass(frozen=True)
class _Batch:
    """What became of one job's files."""

    segment: str | None
    kept: list[Path]
    refused: dict[Path, str]


def ingest(
    paths: StrPath | Sequence[StrPath],
    store: StrPath,
    *,
    workers: int = 1,
    unit: str | float | None = None,
    up: str | None = None,
    fps: float | None = None,
) -> dict[str, Any]:
    """Add motion files, and those anywhere under folders, to a store. Only what is new is read.

    Returns `stored` and `unchanged` (names), and `refused` and `warnings` (`path`, `message`).
    With more than one worker, the calling script needs an `if __name__ == "__main__"` guard.
    """
    options, location, report = ReadOptions.parse(unit, up, fps), Path(store), _Report()
    if workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}.")
    found = _find_files([paths] if isinstance(paths, str | os.PathLike) else paths, report)
    if not found:
        return asdict(report)

    with editing(location) as root, progress.deferred_interrupt() as interrupted:
        default = default_character()
        character = Character(default.name, root.characters.setdefault(default.name, default.mjcf))
        todo = _select(found, Store(location), options, report)
        jobs = list(_group(todo))
        wanted = takewhile(lambda _: not interrupted.is_set(), jobs)
        work = partial(_convert, location, options, character)
        with progress.bar("ingest") as show:
            for done, batch in enumerate(in_order(work, wanted, min(workers, len(jobs) or 1)), 1):
                for path, message in batch.refused.items():
                    report.refuse(path, message)
                if batch.segment:
                    _enlist(root, Segment(location, batch.segment), batch.kept, todo, report)
                    commit(location, root)
                show(done / len(jobs), f"{len(report.stored)} of {len(todo)} files")
    return asdict(report)


def _find_files(paths: Iterable[StrPath], report: _Report) -> list[Path]:
    """Each file once. A folder's hidden files, such as macOS's `._` copies, are passed over."""
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        members = [path]
        if os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on some bad paths
            members = sorted(
                member
                for member in path.rglob("*")
                if member.suffix.lower() in READERS
                and not any(part.startswith(".") for part in member.relative_to(path).parts)
                and not member.is_dir()
            )
            if not members:
                known = ", ".join(READERS)
                report.refuse(path, f"{path}: no motion files ({known}) here. Check the path.")
        elif not os.path.lexists(path):
            report.refuse(path, f"{path}: no such file or folder. Check the path.")
            continue
        for member in members:
            found.setdefault(_source(member), member)
    return list(found.values())


def _source(path: Path) -> str:
    """The file's identity. A link keeps its own name, since that names the clip."""
    return str(path.parent.resolve() / path.name)


def _select(
    paths: Sequence[Path], store: Store, options: ReadOptions, report: _Report
) -> dict[Path, str | None]:
    """The files that need reading, each with the name of the clip that it replaces, if any."""
    origins = {name: store.entry(name).origin for name in store.names}
    by_source = {origin.source: name for name, origin in origins.items()}
    moved = {
        (Path(origin.source).name, origin.sha256): name
        for name, origin in origins.items()
        if not os.path.lexists(origin.source)
    }
    todo: dict[Path, str | None] = {}
    for path in paths:
        name = by_source.get(_source(path))
        if name or moved:
            try:
                digest = hashlib.sha256(read_bytes(path)).hexdigest()
            except InputError as error:
                report.refuse(path, error)
                continue
            name = name or moved.pop((path.name, digest), None)
        if name is None:
            todo[path] = None
            continue
        before = origins[name].settings
        changes = [f"{k} {before[k]} -> {v}" for k, v in asdict(options).items() if before[k] != v]
        changes += ["the file's content"] * (origins[name].sha256 != digest)
        if changes:
            report.warn(path, f"changed since {name} was stored: {', '.join(changes)}")
            todo[path] = name
        else:
            report.unchanged.append(name)
    return todo


def _group(paths: Iterable[Path]) -> Iterator[list[Path]]:
    group: list[Path] = []
    size = 0
    for path in paths:
        group.append(path)
        size += path.lstat().st_size
        if size >= _SEGMENT_BYTES or len(group) == _SEGMENT_FILES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _convert(store: Path, options: ReadOptions, character: Character, paths: list[Path]) -> _Batch:
    """Read and retarget files, and write them as one segment that is yet to be committed."""
    takes, refused = {}, {}
    for path in paths:
        try:
            takes[path] = _take(path, options, character)
        except InputError as error:
            refused[path] = str(error)
    return _Batch(write_segment(store, list(takes.values())) if takes else None, [*takes], refused)


def _take(path: Path, options: ReadOptions, character: Character) -> Take:
    content = read_bytes(path)
    motion, saved_as = decode(path, content, options)
    digest = hashlib.sha256(content).hexdigest()
    origin = Origin(_source(path), digest, asdict(options), saved_as.unit, saved_as.up)
    try:
        return Take(origin, motion, {character.name: retarget(motion, character)})
    except NotHumanoidError as error:
        return Take(origin, motion.warn(f"stored, but not retargeted, because {error}"))


def _enlist(
    root: Root, segment: Segment, paths: list[Path], todo: dict[Path, str | None], report: _Report
) -> None:
    """Name a segment's clips and list it in the root, in place of their older versions."""
    taken = {name for names in root.segments.values() for name in names}
    names: list[str | None] = []
    for path, entry in zip(paths, segment.entries, strict=True):
        name = todo[path] or next(name for name in _names(path) if name not in taken)
        taken.add(name)
        names.append(name)
        report.stored.append(name)
        for message in entry.warnings:
            report.warn(path, message)
    replaced = set(names)
    older = {key: [None if n in replaced else n for n in old] for key, old in root.segments.items()}
    root.segments = {key: old for key, old in older.items() if any(old)} | {segment.name: names}


def _names(path: Path) -> Iterator[str]:
    """The stem, then with one folder after another in front of it, then with a number."""
    source = Path(os.fsencode(_source(path)).decode(errors="replace"))
    name = source.stem
    yield name
    for folder in reversed(source.parent.parts[1:]):
        name = f"{folder}_{name}"
        yield name
    yield from (f"{source.stem}_{number}" for number in count(2))
