"""Skeletons for the formats that hold only joint angles. Their measurements are in bodies.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.motion.checks import build_motion
from mocaptk.motion.motion import Motion


@dataclass(frozen=True)
class Joint:
    name: str
    parent: int
    kind: str = "ball"
    """One of ball, hinge and fixed."""
    offset: Sequence[float] = (0, 0, 0)
    tip: Sequence[float] = (0, 0, 0)
    axis: Sequence[float] = (0, 0, 1)
    """Of a hinge."""
    rest: Sequence[float] = (0, 0, 0)
    """How the joint is mounted on its parent: radians about the fixed X, Y and Z in turn."""


@dataclass(frozen=True)
class Body:
    """Joints in the order of a frame's values, the root first.

    A frame holds the root's position, then an angle for each hinge and a rotation for each ball.
    """

    joints: tuple[Joint, ...]
    ball_width: int
    """3 for rotation vectors, 4 for w, x, y, z quaternions."""

    @property
    def columns(self) -> list[slice]:
        """Where each joint's values are in a frame."""
        widths = {"ball": self.ball_width, "hinge": 1, "fixed": 0}
        ends = np.cumsum([3, *(widths[joint.kind] for joint in self.joints)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @property
    def width(self) -> int:
        return int(self.columns[-1].stop)

    def pose(self, frames: Floats, fps: float, warnings: Sequence[str] = ()) -> Motion:
        """The motion in (frames, width) values."""
        rotations = np.empty((len(frames), len(self.joints), 4))
        for index, (joint, columns) in enumerate(zip(self.joints, self.columns, strict=True)):
            # As a matrix the mounting keeps a quaternion's length, which is checked later.
            mounting = Rotation.from_euler("xyz", joint.rest).as_quat(scalar_first=True)
            w, x, y, z = mounting
            product = np.array([[w, x, y, z], [-x, w, z, -y], [-y, -z, w, x], [-z, y, -x, w]])
            rotations[:, index] = _quaternions(joint, frames[:, columns]) @ product
        return build_motion(
            [joint.name for joint in self.joints],
            [joint.parent for joint in self.joints],
            np.array([joint.offset for joint in self.joints]),
            np.array([joint.tip for joint in self.joints]),
            fps=fps,
            translations=Rotation.from_euler("xyz", self.joints[0].rest).apply(frames[:, :3]),
            rotations=rotations,
            warnings=warnings,
        )


@cache
def built_in_body(name: str) -> Body:
    """A table of bodies.toml."""
    text = (resources.files("mocaptk.data") / "bodies.toml").read_text("utf-8")
    table = tomllib.loads(text)[name]
    places = {joint: index for index, joint in enumerate(table["joints"])}
    joints = (
        Joint(joint, **fields | {"parent": places.get(fields.get("parent"), -1)})
        for joint, fields in table["joints"].items()
    )
    return Body(tuple(joints), table["ball_width"])


def _quaternions(joint: Joint, values: Floats) -> Floats:
    """(frames, 0, 1, 3 or 4) to (frames, 4)."""
    if values.shape[1] == 4:
        return values
    if joint.kind != "ball":
        values = values.sum(axis=1, keepdims=True) * np.array(joint.axis)
    return np.asarray(Rotation.from_rotvec(values).as_quat(scalar_first=True))
