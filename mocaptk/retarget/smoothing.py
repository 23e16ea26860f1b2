"""Bounds on a reference's accelerations, so that it has no jerk that its recording lacks."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from mocaptk.arrays import Floats, Ints, compiled
from mocaptk.character.character import Character
from mocaptk.character.kinematics import couple
from mocaptk.motion.rotations import length

# A reference may accelerate by _HEADROOM times as much as its recording does within 0.1 s, plus:
_HEADROOM = 1.2
_ROOT_SLACK = 7.0  # m/s^2
_HINGE_SLACK = 80.0  # rad/s^2
_SWEEPS = 2000
_ROUGHLY, _CLOSELY = 0.9, 0.99
"""The share of its bound that an excess is cut to. Less takes fewer sweeps, and moves more."""


def acceleration(values: Floats, fps: float) -> Floats:
    """The size of the second derivative, (frames, ..., n) to (frames, ...). It is 0 at the ends."""
    sizes = np.zeros(values.shape[:-1])
    sizes[1:-1] = length(np.diff(values, 2, axis=0)) * fps**2
    return sizes


def acceleration_bounds(root: Floats, hinges: Floats, fps: float) -> Floats:
    """(frames, 1 + hinges) the second differences that a reference may have, the root's first.

    `root`, (frames,) m/s^2, and `hinges`, (frames, hinges) rad/s^2, are the recording's.
    """
    recorded = maximum_filter1d(np.column_stack([root, hinges]), 2 * round(0.1 * fps) + 1, axis=0)
    bounds = _HEADROOM * recorded + np.repeat([_ROOT_SLACK, _HINGE_SLACK], [1, hinges.shape[1]])
    return np.asarray(bounds / fps**2)


def limit_accelerations(
    character: Character, qpos: Floats, bounds: Floats, above_floor: bool = False
) -> Floats:
    """Poses near these whose second differences are within `bounds`, (frames, 1 + hinges).

    Hinges stay within their limits, and the body `above_floor` if that is asked. That is for
    finished poses, whose hinges move as little as they can, since nothing plants the feet again.
    Frames far from any excess do not change.
    """
    limited, lowest = qpos.copy(), np.full(len(qpos), -np.inf)
    share = _CLOSELY if above_floor else _ROUGHLY
    _limit(limited, bounds, np.arange(1, bounds.shape[1]), character.limits, lowest, share)
    couple(character.tree, limited)
    if above_floor:
        lowest = limited[:, 2] - character.place(limited).clearance.min(axis=1)
        limited[:, 2] = np.maximum(limited[:, 2], lowest)
    _limit(limited, bounds, np.arange(1), character.limits, lowest, _ROUGHLY)
    return limited


@compiled
def _limit(
    qpos: Floats, bounds: Floats, parts: Ints, ranges: Floats, lowest: Floats, share: float
) -> None:
    """Cyclic projection: each excess is shared among its three frames. Part 0 is the root."""
    frames = len(qpos)
    unchecked = np.empty(frames + 4, np.bool_)
    for part in parts:
        first, stop = (6 + part, 7 + part) if part else (0, 3)
        unchecked[:] = True
        for _ in range(_SWEEPS):
            is_within = True
            for f in range(1, frames - 1):
                if not unchecked[f + 2]:
                    continue
                unchecked[f + 2], size = False, 0.0
                for i in range(first, stop):
                    size += (qpos[f - 1, i] - 2 * qpos[f, i] + qpos[f + 1, i]) ** 2
                if size <= bounds[f, part] ** 2:
                    continue
                is_within, unchecked[f : f + 5] = False, True
                excess = (1 - share * bounds[f, part] / np.sqrt(size)) / 6
                for i in range(first, stop):
                    move = excess * (qpos[f - 1, i] - 2 * qpos[f, i] + qpos[f + 1, i])
                    for g in range(f - 1, f + 2):
                        value = qpos[g, i] + (2 * move if g == f else -move)
                        if part:
                            value = min(max(value, ranges[part - 1, 0]), ranges[part - 1, 1])
                        qpos[g, i] = max(value, lowest[g]) if i == 2 else value
            if is_within:
                break
