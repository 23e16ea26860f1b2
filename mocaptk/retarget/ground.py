"""Puts a motion on the floor: planted feet touch it and stay still, and nothing goes through it."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import solveh_banded
from scipy.ndimage import (
    distance_transform_cdt,
    gaussian_filter1d,
    grey_opening,
    label,
    maximum_filter1d,
    median_filter,
)

from mocaptk.arrays import Bools, Floats
from mocaptk.character.character import Character
from mocaptk.character.flight import stretches
from mocaptk.character.soles import at_contact, slips, sole
from mocaptk.motion.resample import SMOOTHING, rate
from mocaptk.motion.rotations import length, unit
from mocaptk.retarget.source import Source
from mocaptk.retarget.targets import Targets

_FLOOR_ERROR = 0.08  # metres: a still foot that is higher than this is not on the floor
_FLOOR_DRIFT = 0.1  # m/s: less than stairs, and more than an inertial suit loses
_CONTACT_HEIGHT = 0.03  # metres
_SWING_CLEARANCE = 0.015  # metres: about what people keep
_LONGEST_HOP = 0.35  # seconds that the feet may be off the floor, if the root's height was removed
# For `_cancel`: a foot must not slip at all, and the root follows the feet only slowly.
_FOOT_GRIP, _FOOT_SMOOTHNESS = 1e5, 20.0
_ROOT_GRIP, _ROOT_SMOOTHNESS = 400.0, 3000.0


def plant_feet(
    character: Character, targets: Targets, source: Source | None = None
) -> tuple[Targets, Bools]:
    """The corrected targets, and when each foot is planted: (frames, 2).

    The `source` tells whether the clip was played in place, and how noisy it is.
    """
    fps, (never_travels, never_rises) = character.fps, source.locked if source else (False, False)
    tolerance = (source.smoothing / SMOOTHING) ** 0.7 if source else 1
    soles = [
        sole(character, foot, targets.ankles[:, side], targets.turns[foot])
        for side, foot in enumerate(character.feet)
    ]
    shift = np.zeros(targets.pelvis.shape)
    if never_rises:
        lowest = np.concatenate(soles, axis=1)[..., 2].min(axis=1)
        # A short peak is a runner's flight if it starts from straight legs, and else a squat.
        base = grey_opening(lowest, round(_LONGEST_HOP * fps))
        shift[:, 2] = -np.where(base < base.min() + _FLOOR_ERROR, base, lowest)
    heights = np.stack([points[..., 2].min(axis=1) for points in soles], axis=1) + shift[:, 2:]
    velocities = np.stack([at_contact(points[..., 2], rate(points, fps)) for points in soles], 1)
    velocities += rate(shift, fps)[:, None]
    root_velocity = rate(targets.pelvis, fps)
    belt = _belt_velocity(heights, velocities, root_velocity, round(0.6 * fps) * never_travels)
    slow = tolerance * (0.3 + 0.2 * length(root_velocity - belt))
    still = length(velocities - belt[:, None]) < slow[:, None]
    floor = _floor(heights, still, fps)
    contacts = _debounce(still & (heights - floor[:, None] < tolerance * _CONTACT_HEIGHT))
    shift[1:] -= np.cumsum(belt[1:], axis=0) / fps
    shift[:, 2] -= floor

    # The root takes up the slip that the planted feet share, so that the legs need not.
    held = (contacts[1:] & contacts[:-1]).T
    slip = np.sum(held[..., None] * [slips(points + shift[:, None]) for points in soles], axis=0)
    slip /= np.maximum(held.sum(axis=0), 1)[:, None]
    shift[:, :2] += _cancel(slip, _ROOT_GRIP * held.max(axis=0), _ROOT_SMOOTHNESS)
    fixes = [
        shift + pin(points + shift[:, None], down)
        for points, down in zip(soles, contacts.T, strict=True)
    ]
    swing = np.stack([_swing(planted) for planted in contacts.T], axis=1)
    ankles = targets.ankles + np.stack(fixes, axis=1)
    targets = replace(targets, pelvis=targets.pelvis + shift, ankles=ankles, swing=swing)
    return replace(targets, ankles=ankles + _stand_apart(character, targets, contacts)), contacts


def floor_and_contacts(
    heights: Floats, speeds: Floats, lowest: Floats, root_speed: Floats, fps: float
) -> tuple[Floats, Bools]:
    """For any number of feet, whose `heights` and `speeds` are (frames, feet).

    The floor is under the `lowest` body whenever a foot is still, since that foot may be raised.
    """
    still = speeds < 0.3 + 0.2 * root_speed[:, None]
    floor = _floor(lowest[:, None], np.asarray(still.any(axis=1, keepdims=True)), fps)
    return floor, _debounce(still & (heights - floor[:, None] < _CONTACT_HEIGHT))


def lift_clear(character: Character, qpos: Floats) -> Floats:
    """Raise the root, smoothly, wherever a body would be under the floor."""
    depth = np.maximum(-character.place(qpos).clearance.min(axis=1), 0)
    lifted = qpos.copy()
    lifted[:, 2] += np.maximum(gaussian_filter1d(maximum_filter1d(depth, 3), 0.8), depth)
    return lifted


def _belt_velocity(
    heights: Floats, velocities: Floats, root_velocity: Floats, window: int
) -> Floats:
    """(frames, 3) the floor's own velocity, in a clip made on a treadmill or played in place.

    It is the median over a `window` of frames, or with none, over the clip.
    """
    lower, frames = heights.argmin(axis=1), np.arange(len(heights))
    heights, velocities = heights[frames, lower], velocities[frames, lower] * (1, 1, 0)
    if window:
        low = heights <= np.median(heights) + 0.005
        filled = np.stack([np.interp(frames, frames[low], v[low]) for v in velocities.T], axis=1)
        return np.asarray(gaussian_filter1d(median_filter(filled, (window, 1)), window / 8, axis=0))
    belt = np.median(velocities[heights <= np.median(heights)], axis=0)
    is_moving = length(belt) > 0.3 + 2 * length(root_velocity.mean(axis=0))
    return np.tile(belt * is_moving, (len(frames), 1))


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


def _stand_apart(character: Character, targets: Targets, contacts: Bools) -> Floats:
    """(frames, 2, 3) moves that put a foot down beside the other one, and not on it.

    A character's feet may be wider than the actor's. The foot that lands later gives way, by the
    same distance for as long as it is planted.
    """
    moves, frames = np.zeros(targets.ankles.shape), np.arange(len(contacts))
    both = contacts[:, 0] & contacts[:, 1]
    turns = [targets.turns[foot][both] for foot in character.feet]
    # The separating axis test, on the two outlines and along the axes of both feet.
    axes = np.concatenate([turn[:, :2, :2] for turn in turns], axis=2)
    axes = unit(np.concatenate([axes, -axes], axis=2).swapaxes(1, 2))
    left, right = (
        sole(character, foot, targets.ankles[both, side], turns[side])[..., :2]
        @ axes.swapaxes(1, 2)
        for side, foot in enumerate(character.feet)
    )
    padding = (
        2 * character.tree.hull_radii[np.isin(character.tree.hull_bodies, character.feet)].max()
    )
    overlaps = right.max(axis=1) - left.min(axis=1) + padding
    stances = [label(planted)[0] for planted in contacts.T]
    for run in stretches(both):
        first = int(both[: run.start].sum())
        rows = slice(first, first + run.stop - run.start)
        if (depth := overlaps[rows].max(axis=0)).min() > 0:
            push = depth.min() * unit(axes[rows, depth.argmin()].mean(axis=0))
            own = [stance == stance[run.start] for stance in stances]
            is_later = np.array(
                [own[0].argmax() >= own[1].argmax(), own[1].argmax() >= own[0].argmax()]
            )
            for side in np.flatnonzero(is_later):
                moves[own[side], side, :2] = (1 - 2 * side) * push / is_later.sum()
    for side, axis in np.argwhere(moves.any(axis=0)):
        planted = contacts[:, side]
        moves[:, side, axis] = np.interp(frames, frames[planted], moves[planted, side, axis])
    return moves


def _swing(planted: Bools) -> Floats:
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
    across: Floats = np.zeros((len(points), 2))
    if planted.any():
        across = _cancel(slips(points), _FOOT_GRIP * (planted[1:] & planted[:-1]), _FOOT_SMOOTHNESS)
    return np.column_stack([across, rise(points, planted)])


def rise(points: Floats, planted: Bools) -> Floats:
    """(frames,) the lift that puts a sole on the floor when planted, and clear of it otherwise."""
    lowest, frames = points[..., 2].min(axis=1), np.arange(len(points))
    if not planted.any():
        return np.asarray(np.maximum(-lowest, 0))
    down = np.interp(frames, frames[planted], -lowest[planted])
    return np.asarray(np.maximum(down, _SWING_CLEARANCE * _swing(planted) - lowest))


def _cancel(slip: Floats, weights: Floats, smoothness: float) -> Floats:
    """(frames, 2) small and smooth offsets whose steps undo `slip`, (frames - 1, 2).

    They minimise |offset|^2 + weight |step + slip|^2 + smoothness |second difference|^2.
    """
    bands, pulls = np.zeros((3, len(slip) + 1)), np.zeros((len(slip) + 1, 2))
    bands[0] = 1
    for stencil, weight in (((-1, 1), weights), ((1, -2, 1), np.full(len(slip), smoothness)[1:])):
        for i, j in combinations_with_replacement(range(len(stencil)), 2):
            bands[j - i, i : i + len(weight)] += stencil[i] * stencil[j] * weight
    pulls[1:] -= weights[:, None] * slip
    pulls[:-1] += weights[:, None] * slip
    return np.asarray(solveh_banded(bands, pulls, lower=True))
