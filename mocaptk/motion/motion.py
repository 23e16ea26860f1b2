"""A recording on its own skeleton."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np

from mocaptk.arrays import Floats, Ints, compiled
from mocaptk.motion.rotations import length

_SIDES = [("left", "right"), ("Left", "Right"), ("LEFT", "RIGHT"), ("l", "r"), ("L", "R")]
_OTHER_SIDE = dict(_SIDES) | {right: left for left, right in _SIDES}
_SIDE = re.compile(r"[lL]eft|[rR]ight|LEFT|RIGHT|(?<![A-Za-z])[lrLR]|(?<=[a-z])[LR]$")


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A tree of joints, parents before their children."""

    names: tuple[str, ...]
    parents: Ints
    """(joints,), -1 for the root."""
    offsets: Floats
    """(joints, 3) metres: each joint's position in its parent's frame, at rest."""
    tips: Floats
    """(joints, 3) metres: each joint's end site (as in BVH) in its own frame, or zero."""

    def __post_init__(self) -> None:
        joints = len(self.names)
        if self.offsets.shape != (joints, 3) or self.tips.shape != (joints, 3):
            raise ValueError("a skeleton needs one offset and one tip per joint")
        if self.parents.shape != (joints,) or (self.parents >= np.arange(joints)).any():
            raise ValueError("each joint needs a parent that comes before it")

    def to_json(self) -> dict[str, Any]:
        return {key: np.asarray(value).tolist() for key, value in vars(self).items()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Skeleton":
        arrays = {key: np.array(saved[key]) for key in ("parents", "offsets", "tips")}
        return cls(tuple(saved["names"]), **arrays)


@dataclass(frozen=True, eq=False)
class Motion:
    """A skeleton in motion. Metres, Z up, quaternions w, x, y, z."""

    skeleton: Skeleton
    fps: float
    translations: Floats
    """(frames, joints, 3) float32: each joint's position in its parent's frame."""
    rotations: Floats
    """(frames, joints, 4) float32: each joint's rotation in its parent."""
    warnings: tuple[str, ...] = ()
    """What was repaired or guessed while reading."""

    def __post_init__(self) -> None:
        shape = (self.frames, len(self.skeleton.names))
        if self.translations.shape != (*shape, 3) or self.rotations.shape != (*shape, 4):
            raise ValueError("a motion needs one translation and rotation per frame and joint")

    @property
    def frames(self) -> int:
        return len(self.rotations)

    @property
    def joint_names(self) -> list[str]:
        return list(self.skeleton.names)

    @property
    def parents(self) -> Ints:
        """(joints,), -1 for the root."""
        return self.skeleton.parents

    @property
    def positions(self) -> Floats:
        """(frames, joints, 3) in the world."""
        return self._world[0]

    @property
    def orientations(self) -> Floats:
        """(frames, joints, 4) in the world."""
        return self._world[1]

    @cached_property
    def _world(self) -> tuple[Floats, Floats]:
        positions, orientations = np.empty(self.translations.shape), np.empty(self.rotations.shape)
        _forward_kinematics(
            self.parents,
            np.ascontiguousarray(self.translations, np.float32),
            np.ascontiguousarray(self.rotations, np.float32),
            positions,
            orientations,
        )
        return positions, orientations

    def take(self, frames: slice) -> "Motion":
        """Only these frames."""
        return replace(
            self, translations=self.translations[frames], rotations=self.rotations[frames]
        )

    def sample(self, count: int) -> "Motion":
        """At most `count` frames, evenly spread."""
        step = -(-self.frames // count)
        return self.take(slice(step // 2, None, step))

    def with_tips(self) -> "Motion":
        """The same motion with each end site as one more joint, after the real ones."""
        old = self.skeleton
        owners = np.flatnonzero(old.tips.any(axis=1))
        offsets = np.concatenate([old.offsets, old.tips[owners]])
        names = old.names + tuple(f"{old.names[owner]} tip" for owner in owners)
        parents = np.concatenate([old.parents, owners])
        translations = np.empty((self.frames, len(names), 3), np.float32)
        rotations = np.empty((self.frames, len(names), 4), np.float32)
        joints = len(old.names)
        translations[:, :joints], translations[:, joints:] = self.translations, old.tips[owners]
        rotations[:, :joints], rotations[:, joints:] = self.rotations, (1, 0, 0, 0)
        skeleton = Skeleton(names, parents, offsets, np.zeros_like(offsets))
        return Motion(skeleton, self.fps, translations, rotations, self.warnings)

    def at_rest(self) -> "Motion":
        """One frame with no rotations. In many rigs this is not a standing pose."""
        still = np.broadcast_to(np.array([1, 0, 0, 0], np.float32), self.rotations[:1].shape)
        return replace(self, translations=self.translations[:1], rotations=still)

    def leading_jump(self, within: int) -> int:
        """The number of frames before a discontinuity in the first `within` frames, or 0."""
        start = self.rotations[: within + 5]
        alike = np.abs(np.vecdot(start[1:], start[:-1]))
        turns = length(2 * np.arccos(np.minimum(alike, 1))).tolist()
        # A move of the root counts as a radian if it is as long as the longest bone.
        places = self.translations[: len(start)]
        moves = np.abs(places[1:] - places[:-1]).max(axis=(1, 2))
        moves = (moves / np.abs(self.skeleton.offsets[1:]).max(initial=1e-9)).tolist()
        for frame in reversed(range(min(within, len(turns) - 1))):
            for steps, least in ((turns, 0.5), (moves, 1.0)):
                if steps[frame] > max(least, 4 * median(steps[frame + 1 :])):
                    return frame + 1
        return 0

    def mirrored(self) -> "Motion":
        """Reflected in Y. Joints keep their places in the tree, and "left" and "right" swap."""
        old, flip = self.skeleton, np.array([1, -1, 1], np.float32)
        others = [_SIDE.sub(lambda side: _OTHER_SIDE[side[0]], name) for name in old.names]
        names = tuple(b if b in old.names else a for a, b in zip(old.names, others, strict=True))
        skeleton = Skeleton(names, old.parents, old.offsets * flip, old.tips * flip)
        rotations = self.rotations * np.array([1, -1, 1, -1], np.float32)
        return Motion(skeleton, self.fps, self.translations * flip, rotations, self.warnings)

    def warn(self, message: str) -> "Motion":
        return replace(self, warnings=(*self.warnings, message))


@compiled
def _forward_kinematics(
    parents: Ints, translations: Floats, rotations: Floats, positions: Floats, orientations: Floats
) -> None:
    for f in range(rotations.shape[0]):
        for j in range(len(parents)):
            p = np.uintp(max(parents[j], 0))
            w, x, y, z, px, py, pz = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
            if parents[j] >= 0:
                w, x = orientations[f, p, 0], orientations[f, p, 1]
                y, z = orientations[f, p, 2], orientations[f, p, 3]
                px, py, pz = positions[f, p, 0], positions[f, p, 1], positions[f, p, 2]
            a, b, c = translations[f, j, 0], translations[f, j, 1], translations[f, j, 2]
            tx, ty, tz = 2 * (y * c - z * b), 2 * (z * a - x * c), 2 * (x * b - y * a)
            positions[f, j, 0] = px + a + w * tx + y * tz - z * ty
            positions[f, j, 1] = py + b + w * ty + z * tx - x * tz
            positions[f, j, 2] = pz + c + w * tz + x * ty - y * tx
            s, a = rotations[f, j, 0], rotations[f, j, 1]
            b, c = rotations[f, j, 2], rotations[f, j, 3]
            orientations[f, j, 0] = w * s - x * a - y * b - z * c
            orientations[f, j, 1] = w * a + x * s + y * c - z * b
            orientations[f, j, 2] = w * b - x * c + y * s + z * a
            orientations[f, j, 3] = w * c + x * b - y * a + z * s
