"""Whether a clip's jumps obey gravity. One that was saved with a wrong frame rate does not."""

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import find_objects, label

from mocaptk.arrays import Bools, Floats
from mocaptk.character.character import Character
from mocaptk.character.kinematics import Bodies
from mocaptk.character.reference import Reference
from mocaptk.motion.rotations import rotate, turns_over, unit

GRAVITY = 9.81  # m/s²
AIRBORNE = 0.05
"""Metres from the floor to the lowest body."""
TOO_HEAVY = 2.0
"""A clip that falls at more than so many g cannot be performed at its own speed."""

_LEAST_FRAMES = 5
_SOMERSAULT_SECONDS = 0.4


def centre_of_mass(character: Character, bodies: Bodies) -> Floats:
    """(frames, 3)."""
    centres = bodies.positions + rotate(bodies.orientations, character.model.body_ipos[1:])
    return np.asarray(np.average(centres, axis=1, weights=character.model.body_mass[1:]))


def stretches(flags: Bools, least: float = 1) -> list[slice]:
    """The runs of true frames that are at least so long."""
    return [run for (run,) in find_objects(label(flags)[0]) if run.stop - run.start >= least]


def fall(heights: Floats, fps: float) -> tuple[float, float]:
    """The parabola through these heights: how fast it falls, in g, and its RMS error in metres."""
    times = np.arange(len(heights)) / fps
    parabola = np.polyfit(times, heights, 2)
    return float(-2 * parabola[0] / GRAVITY), float(np.std(np.polyval(parabola, times) - heights))


def apparent_gravity(character: Character, bodies: Bodies, fps: float) -> float:
    """How fast the centre of mass falls, in g: the median over flights, or 1 if there are none."""
    flights = stretches(bodies.clearance.min(axis=1) > AIRBORNE, _LEAST_FRAMES)
    if not flights:
        return 1.0
    heights = centre_of_mass(character, bodies)[:, 2]
    return float(np.median([fall(heights[flight], fps)[0] for flight in flights]))


def has_somersault(character: Character, reference: Reference) -> bool:
    """Whether it is upside down in a flight, unlike a cartwheel or a roll."""
    if not turns_over(reference.qpos[:, 3:7]):
        return False
    is_airborne = character.place(reference.qpos).clearance.min(axis=1) > AIRBORNE
    flights = stretches(is_airborne, _SOMERSAULT_SECONDS * reference.fps)
    return any(turns_over(reference.qpos[flight, 3:7]) for flight in flights)


def slowdown_for(gravity: float) -> float:
    """How many times as long a clip that falls at so many g must last, to be performed."""
    return float(gravity**0.5) if gravity > TOO_HEAVY else 1.0


def slowed(reference: Reference, factor: float) -> Reference:
    """The same poses over `factor` times as long, at the same frame rate."""
    times = np.arange(int((reference.frames - 1) * factor) + 1) / factor
    qpos = CubicSpline(np.arange(reference.frames), reference.qpos)(times)
    qpos[:, 3:7] = unit(qpos[:, 3:7])
    return Reference.from_poses(reference.fps, qpos, reference.contacts[times.round().astype(int)])
