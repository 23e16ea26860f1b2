"""Poses a recording's skeleton anew, from the orientations of a few of its joints."""

from collections.abc import Mapping

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.motion.anatomy import SAMPLE_FRAMES, Anatomy
from mocaptk.motion.attachment import attached_parents
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import rotate, to_matrix, to_quaternions, unrotate

_STILL = 1e-3  # metres


class Rig:
    """A humanoid's skeleton, in which each detached joint hangs from the bone that carries it.

    Shifts are (frames, joints, 3) and turns are (frames, joints, 4), each within a joint's parent.
    """

    def __init__(self, motion: Motion, anatomy: Anatomy) -> None:
        """`motion` includes its tips."""
        self._own_parents = motion.parents
        self._parents = attached_parents(motion.sample(SAMPLE_FRAMES))
        lines = [self._line(joint) for joint in range(len(self._parents))]
        self._order = sorted(range(len(lines)), key=lambda joint: len(lines[joint]))
        self._detached = np.flatnonzero(motion.parents != self._parents).tolist()

        shifts, turns = motion.translations.astype(float), motion.rotations.astype(float)
        for joint in self._detached:
            pair = [self._parents[joint], joint]
            shifts[:, joint], turns[:, joint] = _within(
                motion.positions[:, pair], to_matrix(motion.orientations[:, pair])
            )
        self.relative = shifts, turns
        """The recorded shifts and turns."""

        shared = [joint for joint in lines[anatomy.pelvis] if joint in lines[anatomy.chest]]
        self.pelvis = shared[-1]
        """The joint that turns the legs and the spine together."""
        self.waist = lines[anatomy.chest][len(shared) - 1 :][:2][-1]
        """The spine's first joint, or the pelvis if there is no spine."""
        travelling = [joint for joint in shared if np.ptp(shifts[:, joint], axis=0).max() > _STILL]
        self._base = (travelling or [0])[-1]
        self.carried = [joint for joint, line in enumerate(lines) if self._base in line]
        """The joints that travel with the body. A scene's root and its props are left behind."""

    def _line(self, joint: int) -> list[int]:
        """The joints from the root to this one."""
        line = [joint]
        while self._parents[line[-1]] >= 0:
            line.append(self._parents[line[-1]])
        return line[::-1]

    def pose(
        self, shifts: Floats, turns: Floats, driven: Mapping[int, Floats]
    ) -> tuple[Floats, Floats]:
        """Positions and orientations in the world. `driven` has (frames, 3, 3) ones, by joint."""
        positions, orientations = shifts.copy(), to_matrix(turns)
        for joint in self._order:
            if (parent := self._parents[joint]) >= 0:
                above = orientations[:, parent]
                positions[:, joint] = positions[:, parent] + rotate(above, shifts[:, joint])
                orientations[:, joint] = above @ orientations[:, joint]
            if joint in driven:
                orientations[:, joint] = driven[joint]
        return positions, orientations

    def local(
        self,
        shifts: Floats,
        turns: Floats,
        driven: Mapping[int, Floats],
        positions: Floats,
        orientations: Floats,
    ) -> tuple[Floats, Floats]:
        """The shifts and turns that give this `pose` in the recording's own hierarchy."""
        shifts, turns = shifts.copy(), turns.copy()
        shifts[:, 0], turns[:, 0] = positions[:, 0], to_quaternions(orientations[:, 0])
        for joint in {*driven, *self._detached, self._base} - {0}:
            pair = [self._own_parents[joint], joint]
            shifts[:, joint], turns[:, joint] = _within(positions[:, pair], orientations[:, pair])
        return shifts, turns


def _within(positions: Floats, orientations: Floats) -> tuple[Floats, Floats]:
    """The shift and the turn of the second of two joints, (frames, 2, ...), within the first."""
    parent = orientations[:, 0]
    shift = unrotate(parent, positions[:, 1] - positions[:, 0])
    return shift, to_quaternions(parent.swapaxes(1, 2) @ orientations[:, 1])
