"""Joins references end to end, and measures where a transition would be smoothest."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference, local_positions
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import about_z, heading, to_matrix, to_quaternions

_BLEND = 8
"""The difference in pose at a join is blended out over this many frames on each side."""
_LOOKAHEAD = 0.1  # seconds: the weight of velocities against positions


def transition_costs(character: Character, first: Reference, second: Reference) -> Floats:
    """(frames of first, frames of second) distances in metres, which ignore the arms."""
    kept = ~character.on_arms

    def states(reference: Reference) -> Floats:
        poses = local_positions(character, reference.qpos)[:, kept].reshape(reference.frames, -1)
        return np.hstack([poses, _LOOKAHEAD * rate(poses, reference.fps)])

    return np.asarray(cdist(states(first), states(second)))


def aligned(qpos: Floats, frame: int, place: Floats, facing: float) -> Floats:
    """Turn and shift poses, so that `frame` is at `place` (2,) and has the heading `facing`."""
    turn, result = about_z(facing - heading(qpos[frame, 3:7])), qpos.copy()
    result[:, :2] = (qpos[:, :2] - qpos[frame, :2]) @ turn[:2, :2].T + place
    result[:, 3:7] = to_quaternions(turn @ to_matrix(qpos[:, 3:7]))
    return result


def spliced(first: Reference, second: Reference) -> Reference:
    """The last frame of `first` replaces the first of `second`. Feet may slide at the join."""
    before = first.qpos
    after = aligned(second.qpos, 0, before[-1, :2], float(heading(before[-1, 3:7])))
    qpos = np.vstack([before, after[1:]])
    lag = np.arange(len(qpos)) - (len(before) - 1)
    near = (1 - np.abs(lag) / _BLEND).clip(0)[:, None]
    share = np.where(lag[:, None] > 0, -0.5, 0.5) * near**2
    linear = [2, *range(7, qpos.shape[1])]
    qpos[:, linear] += share * (after[0] - before[-1])[linear]
    root = Rotation.from_quat(qpos[:, 3:7], scalar_first=True)
    gap = root[len(before) - 1].inv() * Rotation.from_quat(after[0, 3:7], scalar_first=True)
    qpos[:, 3:7] = to_quaternions(
        (root * Rotation.from_rotvec(share * gap.as_rotvec())).as_matrix()
    )
    return Reference.from_poses(first.fps, qpos, np.vstack([first.contacts, second.contacts[1:]]))
