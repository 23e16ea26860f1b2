"""Puts a motion on the floor: planted feet touch it and stay still, and nothing goes through it."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import distance_transform_cdt, gaussian_filter1d, maximum_filter1d

from mocaptk.arrays import Bools, Floats
from mocaptk.character.character import Character
from mocaptk.character.soles import at_contact, sole
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import length, rotate
from mocaptk.retarget.targets import Targets

_FLOOR_ERROR = 0.08  # metres: a still foot that is higher than this is not on the floor
_FLOOR_DRIFT = 0.1  # m/s: less than stairs, and more than an inertial suit loses
_CONTACT_HEIGHT = 0.03  # metres
_SWING_CLEARANCE = 0.015  # metres: about what people keep
_LEG_WIDTH = 0.137  # leg lengths between the middles of two lower legs that just pass


def plant_feet(character: Character, targets: Targets, fps: float) -> tuple[Targets, Bools]:
    """The corrected targets, and when each foot is planted: (frames, 2)."""
    soles = [
        sole(character, foot, targets.ankles[:, side], targets.turns[foot])
        for side, foot in enumerate(character.feet)
    ]
    heights = np.stack([points[..., 2].min(axis=1) for points in soles], axis=1)
    velocities = np.stack([at_contact(points[..., 2], rate(points, fps)) for points in soles], 1)
    belt = _belt_velocity(heights, velocities, rate(targets.pelvis, fps))
    travel = length(rate(targets.pelvis, fps) - belt)
    still = length(velocities - belt) < (0.3 + 0.2 * travel)[:, None]

    shift = -belt * np.arange(len(heights))[:, None] / fps
    shift[:, 2] = -_floor(heights, still, fps)
    contacts = _debounce(still & (heights + shift[:, 2:] < _CONTACT_HEIGHT))
    fixes = [pin(points + shift[:, None], contacts[:, side]) for side, points in enumerate(soles)]
    ankles = targets.ankles + shift[:, None] + np.stack(fixes, axis=1)
    ankles += _step_round(character, replace(targets, ankles=ankles), contacts)
    return replace(targets, pelvis=targets.pelvis + shift, ankles=ankles), contacts


def lift_clear(character: Character, qpos: Floats) -> Floats:
    """Raise the root, smoothly, wherever a body would be under the floor."""
    depth = np.maximum(-character.place(qpos).clearance.min(axis=1), 0)
    lifted = qpos.copy()
    lifted[:, 2] += np.maximum(gaussian_filter1d(maximum_filter1d(depth, 3), 0.8), depth)
    return lifted


def _belt_velocity(heights: Floats, velocities: Floats, root_velocity: Floats) -> Floats:
    """(3,) the floor's own speed, in a clip made on a treadmill or with its travel removed."""
    lower = heights.argmin(axis=1)
    frames = np.arange(len(heights))
    low = heights[frames, lower] <= np.median(heights[frames, lower])
    belt: Floats = np.median(velocities[frames, lower][low], axis=0) * (1, 1, 0)
    in_place = length(belt) > 0.3 + 2 * length(root_velocity.mean(axis=0))
    return belt if in_place else np.zeros(3)


def _floor(heights: Floats, still: Bools, fps: float) -> Floats:
    """(frames,) the floor's height under the feet. Studio floors slope by centimetres."""
    standing = np.where(still, heights, np.inf).min(axis=1)
    if not np.isfinite(standing).any():
        return np.full(len(heights), heights.min())
    level = np.quantile(standing[np.isfinite(standing)], 0.2)
    # The highest line under every standing foot that is never steeper than the drift.
    rise = _FLOOR_DRIFT * np.arange(len(heights)) / fps
    forwards = np.minimum.accumulate(standing - rise) + rise
    backwards = np.minimum.accumulate((standing + rise)[::-1])[::-1] - rise
    level = np.maximum(level, np.minimum(forwards, backwards))
    frames = np.flatnonzero(standing < level + _FLOOR_ERROR)
    floor = np.interp(np.arange(len(heights)), frames, standing[frames])
    return np.asarray(gaussian_filter1d(floor, 0.3 * fps))


def _step_round(character: Character, targets: Targets, contacts: Bools) -> Floats:
    """(frames, 2, 3) moves that take a swinging foot round the other leg, not through it.

    People pass within millimetres, and a character's legs are never quite their shape.
    """
    at = character.rest.positions
    legs = []
    for side, leg in enumerate(character.anatomy.legs):
        ankle = targets.ankles[:, side]
        shin = rotate(targets.turns[leg.middle], at[leg.middle] - at[leg.end])
        corners = sole(character, leg.end, ankle, targets.turns[leg.end])
        middle = corners.mean(axis=1)
        lines = [
            np.linspace(ankle, ankle + 0.7 * shin, 6),
            np.linspace(ankle, 2 * middle - ankle, 4),
        ]
        legs.append(np.concatenate(lines))
    gaps = (legs[0][:, None] - legs[1]).reshape(-1, len(contacts), 3)
    left = rotate(targets.turns[character.anatomy.pelvis], np.array([0.0, 1.0, 0.0])) * (1, 1, 0)
    across = np.sum(gaps * left, axis=-1)
    room = (_LEG_WIDTH * character.anatomy.leg_length) ** 2 - (length(gaps) ** 2 - across**2)
    needed = np.where((room > 0) & (across > -0.02), np.sqrt(np.abs(room)) - across, 0).max(axis=0)
    needed = gaussian_filter1d(maximum_filter1d(np.maximum(needed, 0), 5), 1.5)
    freedom = np.stack([_freedom(planted) for planted in contacts.T], axis=1)
    shares = freedom / np.maximum(freedom.sum(axis=1, keepdims=True), 1) * (1, -1)
    return np.asarray((needed[:, None] * shares)[..., None] * left[:, None])


def _freedom(planted: Bools) -> Floats:
    """(frames,) 0 for a planted foot, and 1 for one that is three frames from being so."""
    if not planted.any():
        return np.ones(len(planted))
    return np.asarray(np.minimum(distance_transform_cdt(~planted) / 3, 1))


def _debounce(contacts: Bools) -> Bools:
    """Fill gaps of one frame, then drop contacts of one frame."""
    contacts = contacts.copy()
    contacts[1:-1] |= contacts[:-2] & contacts[2:]
    contacts[1:-1] &= contacts[:-2] | contacts[2:]
    return contacts


def pin(points: Floats, planted: Bools) -> Floats:
    """(frames, 3) the move that stops a planted sole (frames, points, 3) from sliding.

    The foot may roll: only the point that it stands on is held.
    """
    heights = points[..., 2]
    lowest = heights.min(axis=1)
    fix = np.zeros((len(points), 3))
    if not planted.any():
        fix[:, 2] = np.maximum(-lowest, 0)
        return fix
    slips = at_contact((heights[1:] + heights[:-1]) / 2, np.diff(points, axis=0))
    fix[1:] = -np.cumsum(slips, axis=0)
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(planted)) + 1), len(planted)]):
        fix[start:stop] -= fix[start:stop].mean(axis=0)
    fix[:, 2] = -lowest
    frames = np.arange(len(points))
    fix = np.stack([np.interp(frames, frames[planted], axis[planted]) for axis in fix.T], axis=1)
    clearance = _SWING_CLEARANCE * _freedom(planted)
    fix[:, 2] = np.maximum(fix[:, 2], clearance - lowest)
    return fix
