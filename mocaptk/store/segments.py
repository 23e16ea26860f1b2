"""Segments: many clips end to end in a few arrays, with a table of where each one starts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocaptk.character.reference import Reference
from mocaptk.motion.motion import Motion, Skeleton
from mocaptk.retarget.quality import explain
from mocaptk.store.parts import Part, write_part

_REFERENCE_ARRAYS = ("qpos", "qvel", "contacts")
_SINCE_RETARGETER_2 = ("warnings", "retargeter")
_DIMENSIONS = {
    "translations": ("pose", "xyz"),
    "rotations": ("pose", "wxyz"),
    "qpos": ("frame", "nq"),
    "qvel": ("frame", "nv"),
    "contacts": ("frame", "foot"),
}


@dataclass(frozen=True)
class Source:
    """The file that something came from."""

    source: str
    sha256: str


@dataclass(frozen=True)
class Origin(Source):
    """Where a clip came from, and how it was read."""

    settings: dict[str, Any]
    """The options that were given to ingest, and the `take` if one was chosen by name."""
    unit: float
    """Metres per unit of the file."""
    up: str
    mirrored: bool = False


@dataclass(frozen=True)
class Take:
    """A clip on its way into a store."""

    origin: Origin
    motion: Motion
    references: dict[str, Reference] = field(default_factory=dict)
    """By character."""


@dataclass(frozen=True)
class Entry:
    """A clip's row in its segment's table."""

    origin: Origin
    fps: float
    frames: int
    warnings: list[str]
    skeleton: int
    first_pose: int
    """Its first row in `rotations` and `translations`, which have one per frame and joint."""
    references: dict[str, dict[str, Any]]
    """By character: the start and stop of its `rows` in the reference arrays, its `quality` and,
    from the retargeter's version 2 on, its `warnings` and `retargeter`."""

    def retargeter(self, character: str) -> int:
        return int(self.references[character].get("retargeter", 1))

    def problems(self, character: str) -> list[str]:
        """The warnings about its reference on a character."""
        saved = self.references.get(character, {})
        return list(saved["warnings"]) if "warnings" in saved else explain(saved.get("quality", {}))


def write_segment(store: Path, takes: Sequence[Take]) -> str:
    skeletons: list[dict[str, Any]] = []
    entries = []
    columns: dict[str, list[NDArray[Any]]] = {}

    def append(key: str, rows: NDArray[Any]) -> list[int]:
        start = sum(map(len, columns.setdefault(key, [])))
        columns[key].append(rows)
        return [start, start + len(rows)]

    for take in takes:
        motion = take.motion
        skeleton = {key: np.asarray(v).tolist() for key, v in vars(motion.skeleton).items()}
        if skeleton not in skeletons:
            skeletons.append(skeleton)
        append("translations", motion.translations.reshape(-1, 3))
        first_pose, _ = append("rotations", motion.rotations.reshape(-1, 4))
        spans = {}
        for character, reference in take.references.items():
            for key in _REFERENCE_ARRAYS:
                rows = append(f"references/{character}/{key}", getattr(reference, key))
            spans[character] = {"rows": rows, "quality": reference.quality}
            if reference.retargeter > 1:
                spans[character] |= {key: getattr(reference, key) for key in _SINCE_RETARGETER_2}
        place = skeletons.index(skeleton), first_pose, spans
        entries.append(Entry(take.origin, motion.fps, motion.frames, list(motion.warnings), *place))
    attributes = {"clips": [asdict(entry) for entry in entries], "skeletons": skeletons}
    arrays = {key: np.concatenate(parts) for key, parts in columns.items()}
    return write_part(store, "segment", attributes, arrays, _DIMENSIONS)


class Segment(Part):
    @cached_property
    def entries(self) -> list[Entry]:
        with self.reading():
            rows = self.attributes["clips"]
            return [Entry(**row | {"origin": Origin(**row["origin"])}) for row in rows]

    def skeleton(self, entry: Entry) -> Skeleton:
        with self.reading():
            saved = self.attributes["skeletons"][entry.skeleton]
            arrays = {key: np.array(saved[key]) for key in ("parents", "offsets", "tips")}
            return Skeleton(tuple(saved["names"]), **arrays)

    def motion(self, entry: Entry) -> Motion:
        skeleton = self.skeleton(entry)
        shape = (entry.frames, len(skeleton.names))
        with self.reading():
            rows = slice(entry.first_pose, entry.first_pose + shape[0] * shape[1])
            translations, rotations = (
                self.read_array(key, rows).reshape(*shape, -1)
                for key in ("translations", "rotations")
            )
            return Motion(skeleton, entry.fps, translations, rotations, tuple(entry.warnings))

    def references(self, entries: Sequence[Entry], character: str, fps: int) -> list[Reference]:
        """Several at once, since reading a chunk costs far more than slicing it."""
        with self.reading():
            spans = np.array([entry.references[character]["rows"] for entry in entries])
            rows = slice(int(spans.min()), int(spans.max()))
            qpos, qvel, contacts = (
                self.read_array(f"references/{character}/{key}", rows) for key in _REFERENCE_ARRAYS
            )
            whole = Reference(fps, qpos, qvel, contacts)
            return [whole.take(slice(*span)) for span in spans - rows.start]

    def decode(self) -> None:
        for entry in self.entries:
            self.skeleton(entry)
        for key in ("translations", "rotations"):
            self.read_array(key)
        for character in {name for entry in self.entries for name in entry.references}:
            self.references([e for e in self.entries if character in e.references], character, 1)
