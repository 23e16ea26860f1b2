"""Converts a motion to other axes and another unit."""

from dataclasses import replace

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.motion.motion import Motion

Y_UP = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]], float)
"""Rows are left, up and forward, in our axes: the X, Y and Z of BVH, glTF and SMPL."""


def change_axes(motion: Motion, basis: Floats, scale: float = 1.0) -> Motion:
    """The same motion in other axes, of the world and of each joint, with its lengths scaled.

    `basis` is a rotation matrix whose rows are the new axes.
    """
    old, linear, turn = motion.skeleton, basis.T * scale, np.eye(4, dtype=np.float32)
    turn[1:, 1:] = basis.T
    # As one matrix of rows each, since numpy is slow over many small ones.
    translations = np.matmul(motion.translations.reshape(-1, 3), linear, dtype=np.float32)
    rotations = np.matmul(motion.rotations.reshape(-1, 4), turn, dtype=np.float32)
    return replace(
        motion,
        skeleton=replace(old, offsets=old.offsets @ linear, tips=old.tips @ linear),
        translations=translations.reshape(motion.translations.shape),
        rotations=rotations.reshape(motion.rotations.shape),
    )
