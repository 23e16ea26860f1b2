"""Whether the floor could hold a recorded body up where it stands."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.flight import AIRBORNE, GRAVITY, centre_of_mass
from mocaptk.character.kinematics import Bodies
from mocaptk.motion.rotations import rotate

_SMOOTHING_SECONDS = 0.1
_DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32)


def imbalance(character: Character, bodies: Bodies, fps: float) -> Floats:
    """How far the zero-moment point lies outside the support polygon, in metres at each frame.

    It is 0 inside the polygon and in a flight. The body is taken as a point mass, whose limbs might
    make up for a brief imbalance but not for one that lasts.
    """
    centres = centre_of_mass(character, bodies)
    smooth = gaussian_filter1d(centres, _SMOOTHING_SECONDS * fps, axis=0, mode="nearest")
    acceleration = np.diff(smooth, 2, axis=0, prepend=smooth[:1], append=smooth[-1:]) * fps**2
    zero_moment = (centres - acceleration * centres[:, 2:] / GRAVITY)[:, :2] @ (1, 1j)
    tree = character.tree
    is_near = bodies.clearance.min(axis=0)[tree.hull_bodies] < AIRBORNE  # a mesh has many points
    owners, radii = tree.hull_bodies[is_near], tree.hull_radii[is_near]
    levers = rotate(bodies.orientations[:, owners], tree.hull_centres[is_near])
    points = bodies.positions[:, owners] + levers
    is_down = points[..., 2] - radii < AIRBORNE
    offsets = zero_moment[:, None] - points[..., :2] @ (1, 1j)
    beyond = ((offsets * direction).real - radii for direction in _DIRECTIONS)
    margins = np.max([each.min(axis=1, where=is_down, initial=np.inf) for each in beyond], axis=0)
    return np.where(is_down.any(axis=1), margins.clip(min=0), 0)
