"""How each part of a recorded body is turned, whatever its rig's rest pose and joint axes.

A part's frame has X forward, Y left and Z up on someone standing. A limb bone's frame has Z along
the bone towards the trunk, and Y along the axis about which its knee or elbow bends.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from mocaptk.arrays import Floats
from mocaptk.motion.anatomy import Anatomy
from mocaptk.motion.attachment import rest_positions
from mocaptk.motion.branches import Limb
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import SMOOTHING, rate, resampler
from mocaptk.motion.rotations import cross, frame, length, rotate, to_matrix, unit, unrotate

_UP = np.array([0.0, 0.0, 1.0])
_STANDING = np.cos(np.radians(25))
_ALIKE = 1 + 2 * np.cos(np.radians(35))  # the trace of a rotation by that angle


@dataclass(frozen=True)
class Source:
    """A humanoid recording, smoothed and resampled."""

    motion: Motion
    """As recorded, tips included."""
    anatomy: Anatomy
    fps: float
    smoothing: float = SMOOTHING
    """Seconds."""
    tilt: Rotation | None = None
    """The rotation that was taken out of `motion`, if it had to be levelled."""

    @cached_property
    def positions(self) -> Floats:
        """(frames, joints, 3)."""
        return self._resample(self.motion.positions)

    @property
    def locked(self) -> tuple[bool, bool]:
        """Whether the pelvis never travels, and whether it never rises, as in an in-place clip."""
        x, y, z = np.ptp(self.motion.positions[:, self.anatomy.pelvis], axis=0) < 1e-4
        return bool(x and y), bool(z)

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
        bend = cross(upper, lower)
        bend *= length(bend)[:, None] ** 2
        is_leg = limb in self.anatomy.legs
        usual = self.pelvis[..., 1] if is_leg else cross(self.chest[..., 0], upper)
        joint = self.orientations[self.motion.parents[limb.middle]]
        own = unit(unrotate(joint, bend + 0.01 * usual).sum(axis=0))
        axis = bend + 0.05 * rotate(joint, own)
        return frame(upper, axis), frame(lower, axis)

    def foot(self, leg: Limb, shin: Floats) -> Floats:
        """(frames, 3, 3). The sole counts as flat when ankle and toe are lowest and slowest."""
        points = self.positions[:, [leg.end, leg.tip]] / self.anatomy.leg_length
        velocities = rate(points, self.fps)
        # On a treadmill a planted foot travels, but then it neither rises nor turns.
        unrest = np.abs(velocities[..., 2]).sum(1) + length(velocities[:, 0] - velocities[:, 1])
        leaning = 1 - shin[:, 2, 2]
        flat = softmax(-points[..., 2].sum(axis=1) / 0.03 - unrest / 0.1 - leaning / 0.1)
        joint = self.orientations[leg.end]
        forward = points[:, 1] - points[:, 0] + 0.01 * shin[..., 0]
        up, forward = flat @ unrotate(joint, _UP), flat @ unrotate(joint, forward)
        return joint @ frame(up, cross(up, forward))

    def _resample(self, values: Floats) -> Floats:
        return resampler(self.motion.frames, self.motion.fps, self.fps, self.smoothing)(values)

    @cached_property
    def orientations(self) -> dict[int, Floats]:
        """(frames, 3, 3) of the joints that turn the trunk, the upper limbs and the feet."""
        body, parents = self.anatomy, self.motion.parents
        joints = [body.pelvis, body.chest, body.head, *(leg.end for leg in body.legs)]
        joints += parents[[body.legs[0].upper, *(limb.middle for limb in body.limbs)]].tolist()
        matrices = self._resample(to_matrix(self.motion.orientations[:, joints]))
        return dict(zip(joints, matrices.swapaxes(0, 1), strict=True))

    def _trunk_part(self, joint: int, pair: tuple[Limb, ...]) -> Floats:
        """A joint's orientation, corrected by what it is when the body stands straight."""
        orientation, straightness = self.orientations[joint], self.anatomy.straightness

        def correction(at: Floats, local: Floats) -> Floats:
            weights, up = softmax(straightness(at) / 0.03), unit(self.anatomy.upright(at))
            left = unit(at[:, pair[0].upper] - at[:, pair[1].upper])
            return frame(weights @ unrotate(local, up), weights @ unrotate(local, left))

        moving = correction(self.positions, orientation)
        if straightness(self._rest)[0] <= _STANDING:
            return orientation @ moving
        resting = correction(self._rest, np.eye(3)[None])
        if joint == self.anatomy.head or straightness(self.positions).max() <= _STANDING:
            return orientation @ resting
        # A joint's axes may be turned and its children's turned back, which the rest pose hides.
        # The child that the legs hang from then has the axes that the pelvis should have.
        choices = [resting]
        if joint == self.anatomy.pelvis:
            child = self.orientations[self.motion.parents[self.anatomy.legs[0].upper]]
            choices.append(orientation[0].T @ child[0] @ resting)
        agreeing = (each for each in choices if np.vdot(each, moving) > _ALIKE)
        return orientation @ next(agreeing, moving)

    @cached_property
    def _rest(self) -> Floats:
        return rest_positions(self.motion)
