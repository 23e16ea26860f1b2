"""How each part of a recorded body is turned, whatever its rig's rest pose and joint axes.

A part's frame has X forward, Y left and Z up on someone standing. A limb bone's frame has Z along
the bone towards the trunk, and Y along the axis about which its knee or elbow bends.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from mocaptk.arrays import Floats
from mocaptk.motion.anatomy import SAMPLE_FRAMES, Anatomy, Limb, NotHumanoidError, find_anatomy
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import rate, resample
from mocaptk.motion.rotations import frame, length, rotate, to_matrix, unit, unrotate

_UP = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Source:
    """A humanoid recording, smoothed and resampled."""

    motion: Motion
    """As recorded, tips included."""
    anatomy: Anatomy
    fps: float

    @classmethod
    def of(cls, motion: Motion, fps: float) -> "Source":
        motion = motion.with_tips()
        source = cls(motion, find_anatomy(motion.sample(SAMPLE_FRAMES)), fps)
        if max(source._straightness.max(), source._rest_straightness) < np.cos(np.radians(45)):
            raise NotHumanoidError("its trunk is never in line with its legs, as on four legs")
        return source

    @cached_property
    def positions(self) -> Floats:
        """(frames, joints, 3)."""
        return resample(self.motion.positions, self.motion.fps, self.fps)

    @cached_property
    def hips(self) -> Floats:
        """(frames, 3), midway between them."""
        return _between(self.positions, self.anatomy.legs)

    @cached_property
    def shoulders(self) -> Floats:
        """(frames, 3), midway between them."""
        return _between(self.positions, self.anatomy.arms)

    @cached_property
    def pelvis(self) -> Floats:
        """(frames, 3, 3)."""
        return self._trunk_part(self.anatomy.pelvis, self.anatomy.legs)

    @cached_property
    def chest(self) -> Floats:
        return self._trunk_part(self.anatomy.chest, self.anatomy.arms)

    @cached_property
    def head(self) -> Floats:
        return self._trunk_part(self.anatomy.head, self.anatomy.arms)

    def bones(self, limb: Limb) -> tuple[Floats, Floats]:
        """The upper and the lower bone of a limb, (frames, 3, 3) each."""
        at = self.positions
        upper = unit(at[:, limb.upper] - at[:, limb.middle])
        lower = unit(at[:, limb.middle] - at[:, limb.end])
        # A bent limb shows its own axis. A straight one has it where the bent frames put it.
        bend = np.cross(upper, lower)
        bend *= length(bend)[:, None] ** 2
        is_leg = limb in self.anatomy.legs
        usual = self.pelvis[..., 1] if is_leg else np.cross(self.chest[..., 0], upper)
        joint = self._orientation(self.motion.parents[limb.middle])
        own = unit(unrotate(joint, bend + 0.01 * usual).sum(axis=0))
        axis = bend + 0.05 * rotate(joint, own)
        return frame(upper, axis), frame(lower, axis)

    def foot(self, leg: Limb) -> Floats:
        """(frames, 3, 3). The sole is taken to be flat when ankle and toe are lowest and slowest."""
        points = self.positions[:, [leg.end, leg.tip]] / self.anatomy.leg_length
        unrest = points[..., 2] / 0.03 + length(rate(points, self.fps)) / 0.2
        flat = softmax(-unrest.sum(axis=1))
        joint = self._orientation(leg.end)
        forward = points[:, 1] - points[:, 0] + 1e-4 * self.bones(leg)[1][..., 0]
        up, forward = flat @ unrotate(joint, _UP), flat @ unrotate(joint, forward)
        return joint @ frame(up, np.cross(up, forward))

    def _orientation(self, joint: int) -> Floats:
        return resample(to_matrix(self.motion.orientations[:, joint]), self.motion.fps, self.fps)

    def _trunk_part(self, joint: int, pair: tuple[Limb, Limb]) -> Floats:
        """A joint's orientation, corrected by what it is when the body stands straight."""
        orientation = self._orientation(joint)
        if self._rest_straightness > np.cos(np.radians(25)):
            at, local, weights = self._rest, np.eye(3)[None], np.ones(1)
        else:
            at, local, weights = self.positions, orientation, softmax(self._straightness / 0.03)
        up = unit(self.anatomy.upright(at))
        left = unit(at[:, pair[0].upper] - at[:, pair[1].upper])
        return orientation @ frame(weights @ unrotate(local, up), weights @ unrotate(local, left))

    @cached_property
    def _rest(self) -> Floats:
        """(1, joints, 3): the pose with no rotations, which many rigs do not stand in."""
        first = self.motion.take(slice(1))
        still = np.broadcast_to(np.float32([1, 0, 0, 0]), first.rotations.shape)
        return Motion(first.skeleton, first.fps, first.translations, still).positions

    @cached_property
    def _straightness(self) -> Floats:
        return _straightness(self.positions, self.anatomy)

    @cached_property
    def _rest_straightness(self) -> float:
        return float(_straightness(self._rest, self.anatomy)[0])


def _between(positions: Floats, pair: tuple[Limb, Limb]) -> Floats:
    return (positions[:, pair[0].upper] + positions[:, pair[1].upper]) / 2


def _straightness(positions: Floats, anatomy: Anatomy) -> Floats:
    """(frames,) the cosine between the trunk and the thighs."""
    hips = _between(positions, anatomy.legs)
    knees = positions[:, [leg.middle for leg in anatomy.legs]].mean(axis=1)
    trunk = _between(positions, anatomy.arms) - hips
    return np.asarray(np.sum(unit(trunk) * unit(hips - knees), axis=-1))
