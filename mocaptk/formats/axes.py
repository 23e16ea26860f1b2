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
    _permute(motion.translations, axes, signs * np.float32(scale), translations)
    _permute(motion.rotations, np.append(0, axes + 1), np.append(np.float32(1), signs), rotations)
    return replace(motion, skeleton=skeleton, translations=translations, rotations=rotations)


@compiled
def _permute(values: Floats, order: Ints, factors: Floats, out: Floats) -> None:
    """`values[..., order] * factors`, which numpy is slow at on so short an axis."""
    for f in range(values.shape[0]):
        for k in range(len(order)):
            source, factor = np.uintp(order[k]), factors[k]
            for j in range(values.shape[1]):
                out[f, j, k] = values[f, j, source] * factor
