"""Whether a clip's jumps obey gravity. One that was saved with a wrong frame rate does not."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import find_objects, label

from mocaptk.character.character import Character
from mocaptk.character.reference import Reference
from mocaptk.motion.rotations import rotate, unit

AIRBORNE = 0.05
"""Metres from the floor to the lowest body."""
TOO_HEAVY = 2.0
"""A clip that falls at more than so many g cannot be performed at its own speed."""

_LEAST_FRAMES = 5
_G = 9.81


def apparent_gravity(character: Character, reference: Reference) -> float:
    """How fast the centre of mass falls, in g: the median over flights, or 1 if there are none."""
    bodies, model = character.place(reference.qpos), character.model
    centres = bodies.positions + rotate(bodies.orientations, model.body_ipos[1:])
    heights = np.average(centres[..., 2], axis=1, weights=model.body_mass[1:])
    flights = [heights[run] for run in find_objects(label(bodies.clearance.min(1) > AIRBORNE)[0])]
    falls = [
        -2 * np.polyfit(np.arange(len(flight)) / reference.fps, flight, 2)[0] / _G
        for flight in flights
        if len(flight) >= _LEAST_FRAMES
    ]
    return float(np.median(falls)) if falls else 1.0


def slowed(reference: Reference, factor: float) -> Reference:
    """The same poses over `factor` times as long, at the same frame rate."""
    times = np.arange(int((reference.frames - 1) * factor) + 1) / factor
    qpos = CubicSpline(np.arange(reference.frames), reference.qpos)(times)
    qpos[:, 3:7] = unit(qpos[:, 3:7])
    return Reference.from_poses(reference.fps, qpos, reference.contacts[times.round().astype(int)])
