"""Where a foot meets the floor, and how that point moves."""

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.motion.rotations import length

SOFTNESS = 0.003
"""Metres. Points within about this of the lowest share the contact, as on a flat foot."""


def sole_spheres(character: Character, foot: int) -> tuple[Floats, Floats]:
    """The centres in a foot's frame, and the radii, of the spheres with which it can touch.

    Toes count, as if they were straight.
    """
    tree = character.tree
    is_toe = (tree.parents == foot)[tree.hull_bodies]
    mine = is_toe | (tree.hull_bodies == foot)
    centres = tree.hull_centres + is_toe[:, None] * tree.offsets[tree.hull_bodies]
    return centres[mine], tree.hull_radii[mine]


def sole(character: Character, foot: int, position: Floats, orientation: Floats) -> Floats:
    """The points with which a foot at (..., 3) and (..., 3, 3) can touch: (..., points, 3)."""
    centres, radii = sole_spheres(character, foot)
    points: Floats = position[..., None, :] + centres @ orientation.swapaxes(-1, -2)
    points[..., 2] -= radii
    return points


def at_contact(heights: Floats, vectors: Floats) -> Floats:
    """Of one vector per sole point (..., points, 3), that of the lowest point or edge: (..., 3)."""
    weights = np.exp((heights.min(axis=-1, keepdims=True) - heights) / SOFTNESS)
    weights /= weights.sum(axis=-1, keepdims=True)
    return np.asarray(np.einsum("...p,...pk->...k", weights, vectors))


def slips(points: Floats) -> Floats:
    """(frames - 1, 2) how far a sole, (frames, points, 3), slides at its lowest point."""
    return at_contact((points[1:] + points[:-1])[..., 2] / 2, np.diff(points, axis=0))[:, :2]


def feet(character: Character, qpos: Floats, qvel: Floats) -> tuple[Floats, Floats]:
    """(frames, feet) each: the height of a foot's lowest point, and its speed along the floor."""
    instant = 1e-5
    later = qpos + instant * np.insert(qvel, 3, 0, axis=1)
    root = Rotation.from_quat(qpos[:, 3:7], scalar_first=True)
    poses = np.stack([qpos, later])
    poses[0, :, 3:7] = root.as_quat(scalar_first=True)
    spun = root * Rotation.from_rotvec(instant * qvel[:, 3:6])
    poses[1, :, 3:7] = spun.as_quat(scalar_first=True)
    bodies, speeds = character.place(poses), []
    for foot in character.feet:
        now, then = sole(
            character, foot, bodies.positions[:, :, foot], bodies.orientations[:, :, foot]
        )
        speeds.append(length(at_contact(now[..., 2], then - now)[:, :2]) / instant)
    return bodies.clearance[0][:, character.feet], np.stack(speeds, axis=1)
