"""A change of axes and of unit."""

from dataclasses import replace

import numpy as np

from mocaptk.arrays import Floats, Ints, compiled
from mocaptk.motion.motion import Motion

Y_UP = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]], float)
"""Rows are left, up and forward, in our axes: the X, Y and Z of BVH, glTF and SMPL."""


def change_axes(motion: Motion, basis: Floats, scale: float = 1.0) -> Motion:
    """The same motion in other axes, of the world and of each joint, with its lengths scaled.

    `basis` is made of quarter turns, and its rows are the new axes.
    """
    old = motion.skeleton
    skeleton = replace(old, offsets=old.offsets @ basis.T * scale, tips=old.tips @ basis.T * scale)
    translations = np.empty(motion.translations.shape, np.float32)
    rotations = np.empty(motion.rotations.shape, np.float32)
    axes, signs = np.abs(basis).argmax(axis=1), basis.sum(axis=1, dtype=np.float32)
    for old_values, new, factors in (
        (motion.translations, translations, signs * np.float32(scale)),
        (motion.rotations, rotations, signs),
    ):
        width = old_values.shape[-1]
        _permute(old_values.reshape(-1, width), axes, factors, new.reshape(-1, width))
    return replace(motion, skeleton=skeleton, translations=translations, rotations=rotations)


@compiled
def _permute(rows: Floats, axes: Ints, factors: Floats, out: Floats) -> None:
    """Reorder and scale the last three columns, which numpy is slow at on so short an axis."""
    first = rows.shape[1] - 3
    x, y, z = np.uintp(first + axes[0]), np.uintp(first + axes[1]), np.uintp(first + axes[2])
    a, b, c, at = factors[0], factors[1], factors[2], np.uintp(first)
    for n in range(len(rows)):
        out[n, 0] = rows[n, 0]
        out[n, at] = rows[n, x] * a
        out[n, np.uintp(first + 1)] = rows[n, y] * b
        out[n, np.uintp(first + 2)] = rows[n, z] * c
