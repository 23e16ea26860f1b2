"""Where a foot meets the floor, and how that point moves."""

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character

_SOFTNESS = 0.003
"""Metres. Points within about this of the lowest share the contact, as on a flat foot."""


def sole(character: Character, foot: int, position: Floats, orientation: Floats) -> Floats:
    """The points with which a foot at (..., 3) and (..., 3, 3) can touch: (..., points, 3)."""
    tree = character.tree
    mine = tree.hull_bodies == foot
    points: Floats = position[..., None, :] + tree.hull_centres[mine] @ orientation.swapaxes(-1, -2)
    points[..., 2] -= tree.hull_radii[mine]
    return points


def at_contact(heights: Floats, vectors: Floats) -> Floats:
    """Of one vector per sole point (..., points, 3), that of the lowest point or edge: (..., 3)."""
    weights = np.exp((heights.min(axis=-1, keepdims=True) - heights) / _SOFTNESS)
    weights /= weights.sum(axis=-1, keepdims=True)
    return np.asarray(np.einsum("...p,...pk->...k", weights, vectors))
