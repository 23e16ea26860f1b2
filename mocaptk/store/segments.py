"""Segments: many clips end to end in a few arrays, with a table of where each one starts."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mocaptk.store.parts import Part, write_part

if TYPE_CHECKING:  # these are slow to import, and a segment's table does not need them
    from mocaptk.character.reference import Reference
    from mocaptk.formats.motion.layout import FileLayout
    from mocaptk.motion.motion import Motion, Skeleton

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
    """The options that were given to ingest, and the `take` if one was chosen by name.
    `joint_angles` is true for a file that was in a robot's own."""
    unit: float
    """Metres per unit of the file."""
    up: str
    mirrored: bool = False

    @property
    def in_joint_angles(self) -> bool:
        """Then the clip has no skeleton but the robot's."""
        return bool(self.settings.get("joint_angles"))


@dataclass(frozen=True)
class Take:
    """A clip on its way into a store, or out of one."""

    origin: Origin
    motion: "Motion"
    references: dict[str, "Reference"] = field(default_factory=dict)
    """By character."""
    layout: "FileLayout | None" = None

    @property
    def whole(self) -> "Motion":
        """The motion, after the rest frame that was dropped from it, if one was."""
        return self.layout.with_rest_frame(self.motion) if self.layout else self.motion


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
    layout: dict[str, Any] | None = None
    """From `FileLayout.to_json`. A rest frame lies just before `first_pose`."""

    def retargeter(self, character: str) -> int:
        return int(self.references[character].get("retargeter", 1))

    def problems(self, character: str) -> list[str]:
        """The warnings about its reference on a character."""
        saved = self.references.get(character, {})
        if "warnings" in saved or not saved:
            return list(saved.get("warnings", ()))
        from mocaptk.retarget.quality import explain

        return explain(saved["quality"])


def write_segment(store: Path, takes: Sequence[Take]) -> str:
    skeletons: list[dict[str, Any]] = []
    entries = []
    columns: dict[str, list[NDArray[Any]]] = {}

    def append(key: str, rows: NDArray[Any]) -> list[int]:
        start = sum(map(len, columns.setdefault(key, [])))
        columns[key].append(rows)
        return [start, start + len(rows)]

    for take in takes:
        motion, whole, skeleton = take.motion, take.whole, take.motion.skeleton.to_json()
        if skeleton not in skeletons:
            skeletons.append(skeleton)
        append("translations", whole.translations.reshape(-1, 3))
        _, stop = append("rotations", whole.rotations.reshape(-1, 4))
        first_pose = stop - motion.frames * len(motion.parents)
        spans = {}
        for character, reference in take.references.items():
            for key in _REFERENCE_ARRAYS:
                rows = append(f"references/{character}/{key}", getattr(reference, key))
            spans[character] = {"rows": rows, "quality": reference.quality}
            if reference.retargeter > 1:
                spans[character] |= {key: getattr(reference, key) for key in _SINCE_RETARGETER_2}
        layout = take.layout.to_json() if take.layout else None
        place = skeletons.index(skeleton), first_pose, spans, layout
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

    def joints(self, entry: Entry) -> int:
        with self.reading():
            return len(self.attributes["skeletons"][entry.skeleton]["names"])

    def skeleton(self, entry: Entry) -> "Skeleton":
        from mocaptk.motion.motion import Skeleton

        with self.reading():
            return Skeleton.from_json(self.attributes["skeletons"][entry.skeleton])

    def takes(self, entries: Sequence[Entry]) -> list[Take]:
        """Without their references. Several are read at once, as in `references`."""
        from mocaptk.formats.motion.layout import split_layout
        from mocaptk.motion.motion import Motion

        skeletons, spans, takes = list(map(self.skeleton, entries)), [], []
        with self.reading():
            for entry, skeleton in zip(entries, skeletons, strict=True):
                frames = -bool(entry.layout and entry.layout["rest_frame"]), entry.frames
                spans.append(entry.first_pose + np.multiply(frames, len(skeleton.names)))
            rows = slice(int(np.min(spans)), int(np.max(spans)))
            arrays = [self.read_array(key, rows) for key in ("translations", "rotations")]
            for entry, skeleton, span in zip(entries, skeletons, spans, strict=True):
                shape = np.ptp(span) // len(skeleton.names), len(skeleton.names), -1
                translations, rotations = (
                    array[slice(*span - rows.start)].reshape(shape) for array in arrays
                )
                whole = Motion(skeleton, entry.fps, translations, rotations, tuple(entry.warnings))
                motion, layout = split_layout(entry.layout, whole)
                takes.append(Take(entry.origin, motion, layout=layout))
        return takes

    def references(self, entries: Sequence[Entry], character: str, fps: int) -> list["Reference"]:
        """Several at once, since reading a chunk costs far more than slicing it."""
        from mocaptk.character.reference import Reference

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
