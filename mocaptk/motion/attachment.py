"""Recovers a body's true hierarchy from its motion.

Game rigs often hang IK feet, or whole limbs, from the scene's root and animate their positions.
Such a joint slides about in its parent, but keeps its place in the bone that it belongs to.
"""

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import length, to_matrix, unrotate

_STILL, _LOOSEST = 0.002, 0.05
"""In body sizes: movement that counts as none, and the most that a joint may have in its bone."""
_MOST_JOINTS = 256
"""More detached joints than this are a marker cloud, not a skeleton."""


def is_above(parents: list[int], ancestor: int, joint: int) -> bool:
    """Whether a joint is this ancestor, or hangs from it."""
    while joint != ancestor and joint >= 0:
        joint = parents[joint]
    return joint >= 0


def detached_joints(motion: Motion) -> list[int]:
    """The joints that slide in their parents, and their siblings if that parent stands still."""
    offsets = motion.translations[:, 1:]
    if (offsets == offsets[0]).all():
        return []
    parents, still = motion.parents[1:], _STILL * _size(motion)
    is_sliding = _travel(offsets) > 5 * still
    is_planted = (
        np.isin(parents, parents[is_sliding]) & (_travel(motion.positions) < still)[parents]
    )
    joints: list[int] = (1 + np.flatnonzero(is_sliding | is_planted)).tolist()
    return joints


def attached_parents(motion: Motion) -> list[int]:
    """Each joint's parent, or for a detached joint the one that carries it, if there is one.

    A parent may then come after its child.
    """
    parents: list[int] = motion.parents.tolist()
    if not 1 < len(detached := detached_joints(motion)) <= _MOST_JOINTS:
        return parents  # one alone is the pelvis, under a scene's root
    at, size, frames = motion.positions, _size(motion), to_matrix(motion.orientations)
    is_moving = _travel(at) > _STILL * size
    links = []
    for joint in detached:
        offsets = unrotate(frames, at[:, joint, None] - at)
        wobble, slide = _travel(offsets), _travel(motion.translations[:, joint])
        carries = is_moving & (wobble < np.clip(0.2 * slide, _STILL * size, _LOOSEST * size))
        # Of several rigid carriers, take the nearest, and one that the file lists first.
        # Carriers in the same place go by the file's order, so that both legs take the same one.
        before = joint - np.arange(len(parents))
        cost = wobble + 0.01 * (length(offsets[0]) + size * np.where(before < 0, 1, 1e-3 * before))
        links += [(cost[carrier], joint, int(carrier)) for carrier in np.flatnonzero(carries)]
    for _, joint, carrier in sorted(links):
        if joint in detached and not is_above(parents, joint, carrier):
            parents[joint] = carrier
            detached.remove(joint)
    return parents


def rest_positions(motion: Motion) -> Floats:
    """(1, joints, 3): the pose with no rotations, with detached joints on their carriers."""
    parents = attached_parents(motion.sample(16))
    if parents == motion.parents.tolist():
        return motion.at_rest().positions
    at, frames = motion.positions[0], to_matrix(motion.orientations[0])
    offsets = unrotate(frames[parents], at - at[parents])
    offsets[0] = at[0]
    joints = range(len(parents))
    ancestry = [[is_above(parents, ancestor, joint) for ancestor in joints] for joint in joints]
    return np.asarray(ancestry @ offsets)[None]


def _travel(points: Floats) -> Floats:
    """(frames, ..., 3) to (...): the diagonal of the box that each point stays in."""
    return length(np.ptp(points, axis=0))


def _size(motion: Motion) -> float:
    """The typical distance of a joint from the middle of the body."""
    pose = motion.positions[0]
    return float(np.median(length(pose - np.median(pose, axis=0))))
