"""A change of axes, for the formats whose own are not among those in conventions.py."""

from dataclasses import replace

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.motion.motion import Motion

Y_UP = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]], float)
"""Rows are left, up and forward, in our axes: the X, Y and Z of glTF and of SMPL."""


def change_axes(motion: Motion, basis: Floats) -> Motion:
    """The same motion in other axes, of the world and of each joint. They are `basis`'s rows."""
    turn = np.eye(4, dtype=np.float32)
    turn[1:, 1:] = basis.T
    old = motion.skeleton
    return replace(
        motion,
        skeleton=replace(old, offsets=old.offsets @ basis.T, tips=old.tips @ basis.T),
        translations=motion.translations @ turn[1:, 1:],
        rotations=motion.rotations @ turn,
    )
