"""Robots: characters that keep their maker's model as it is. docs/robots.md describes them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.motion.rotations import to_matrix, to_quaternions


@dataclass(frozen=True, eq=False)
class Robot:
    """What a robot has that other characters lack. Gains, limits and `fps` are its character's."""

    original: str
    """The maker's model on a floor, as MJCF that stands alone, with a PD servo for each hinge.

    It has the character's `qpos`, `qvel`, `ctrl` and body names. But each body below the root has
    the frame that the maker gave it, which the character's body need not have.
    """
    physics_rate: int
    """The original's steps a second."""
    floor: dict[str, str]
    """The MJCF attributes by which the original's floor makes contact."""
    root_axes: Floats
    """(3, 3): the columns are the root's axes in the maker's file, along the character's."""
    default_pose: Floats
    """(hinges,) radians: the pose that a deployed policy measures its angles and actions from."""
    anchor: str
    """The body whose orientation a deployed policy compares with the reference's."""
    loop_seconds: float
    """How long a clip that is marked as looping is made to last."""
    speed_limits: dict[str, float] = field(default_factory=dict)
    """Rad/s, of the hinges that have one. They are reported against, and not simulated."""
    meshes: dict[str, list[str]] = field(default_factory=dict)
    """What videos draw in place of the character's convex hulls. See `pack_meshes`."""

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Robot":
        arrays: dict[str, Any] = {
            key: np.array(saved[key]) for key in ("root_axes", "default_pose")
        }
        return cls(**saved | arrays)

    def to_json(self) -> dict[str, Any]:
        rounded = {"root_axes": self.root_axes.round(12), "default_pose": self.default_pose}
        return vars(self) | {key: (array + 0.0).tolist() for key, array in rounded.items()}

    def to_file_axes(self, qpos: Floats) -> Floats:
        """The character's poses (frames, 7 + hinges), as the `qpos` of the maker's file."""
        return _turned(qpos, self.root_axes)

    def from_file_axes(self, qpos: Floats) -> Floats:
        return _turned(qpos, self.root_axes.T)


def _turned(qpos: Floats, axes: Floats) -> Floats:
    return np.hstack([qpos[:, :3], to_quaternions(to_matrix(qpos[:, 3:7]) @ axes), qpos[:, 7:]])
