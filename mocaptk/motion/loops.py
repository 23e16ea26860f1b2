"""Finds the cycle in a clip that repeats one movement."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from mocaptk.arrays import Bools, Floats
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import about_z, length, unrotate

SECONDS = (0.4, 2.6)
"""The shortest and the longest cycle."""

_LOOKAHEAD = 0.08  # seconds: turns a velocity into a length that can be added to a position
_LEAST_SWING = 0.04  # metres: a clip that moves less is a held pose
_SEAM = 0.7  # the largest gap at the seam, as a share of the cycle's swing
_STRAY = 0.8  # how far the clip's frames may be from the cycle, likewise
_SETTLING = 0.3  # seconds at the start of a recording, which are often garbled
_LEAP = 0.045  # metres between the root's heights in two steps, beyond which one is a jump
_STRAIGHT = np.radians(12)  # less turning a cycle than this is drift
_CORNER = np.radians(45)
_WANDERING = 7  # cycles: in a walk this long, corners are not what it is about


@dataclass(frozen=True)
class Loop:
    """Frame `stop` is frame `start` again, one cycle on."""

    start: int
    stop: int
    forward: float
    """Metres a cycle, along the heading at `start`."""
    leftward: float
    turn: float
    """Radians a cycle."""

    @property
    def frames(self) -> int:
        return self.stop - self.start


def find_loop(
    poses: Floats, root: Floats, headings: Floats, contacts: Bools, fps: float
) -> Loop | None:
    """The best single cycle, or None if that would leave out what the clip is about.

    Standing, starting and stopping may be left out. A kick, a jump or a corner may not.
    `poses` is (frames, bodies, 3) around the root with heading removed, `root` (frames, 3),
    `headings` (frames,) and `contacts` (frames, feet).
    """
    frames, headings = len(poses), np.unwrap(headings)
    points = poses.reshape(frames, -1) / np.sqrt(poses.shape[1])
    travel = unrotate(about_z(headings), rate(root, fps))
    places = np.hstack([points, root[:, 2:]])
    states = np.hstack([places, _LOOKAHEAD * rate(points, fps), _LOOKAHEAD * travel])

    cycles = list(_cycles(states, root[:, 2], headings, contacts, fps))
    if not cycles:
        return None
    least = min(cycles).cost
    shortest = min(cycle.period for cycle in cycles if cycle.cost < 1.5 * least + 0.1)
    _, start, period, swing = min(cycle for cycle in cycles if cycle.period < 1.5 * shortest)
    stop = start + period

    # The cycle at several sizes, down to standing still in its mean pose.
    still = np.zeros(states.shape[1])
    still[: places.shape[1]] = places[start:stop].mean(axis=0)
    sizes = np.array([0, 0.3, 0.6, 0.8, 1, 1.2])[:, None, None]
    versions = (still + sizes * (states[start:stop] - still)).reshape(-1, len(still))
    judged = slice(round(_SETTLING * fps), None)
    stray = np.quantile(cdist(states[judged], versions).min(axis=1), 0.95)

    turn = float(headings[stop] - headings[start])
    turn = turn if abs(turn) > _STRAIGHT else 0.0
    course = headings - turn / period * np.arange(frames)
    has_corner = np.ptp(course[judged]) > np.ptp(course[start:stop]) + _CORNER
    has_corner |= bool(turn) and frames < 3 * period
    forward, leftward, _ = unrotate(about_z(headings[start]), root[stop] - root[start])
    wanders = frames > _WANDERING * period and np.hypot(forward, leftward) > 0.5 * period / fps
    if stray > _STRAY * swing or (has_corner and not wanders):
        return None
    return Loop(start, stop, float(forward), float(leftward), turn)


class _Cycle(NamedTuple):
    cost: float
    start: int
    period: int
    swing: float
    """The root mean square distance of its states from their mean."""


def _cycles(
    states: Floats, heights: Floats, headings: Floats, contacts: Bools, fps: float
) -> Iterator[_Cycle]:
    """The best start for each period at which the clip comes back to where it was."""
    frames = len(states)

    def running(values: Floats | Bools) -> Floats:
        return np.cumsum(np.insert(values, 0, 0, axis=0), axis=0, dtype=float)[:-1]

    sums, squares = running(states), running(length(states) ** 2)
    alone = running(contacts & ~contacts.all(axis=1, keepdims=True))
    changes = running(contacts != np.roll(contacts, -1, axis=0))
    for period in range(round(SECONDS[0] * fps), min(round(SECONDS[1] * fps) + 1, frames)):

        def over(totals: Floats, period: int = period) -> Floats:
            return totals[period:] - totals[:-period]

        variance = over(squares) / period - length(over(sums) / period) ** 2
        swing = np.sqrt(np.maximum(variance, 1e-12))
        seam = length(over(states)) / swing
        # Any clip may end as it began. Only a stride is a cycle without being seen to repeat.
        repeats = np.full(len(seam), np.inf)
        repeats[:-period] = np.maximum(seam[period:], seam[period // 2 :][: len(seam[period:])])
        is_stride = ((over(changes) <= 4) & (over(alone) > 0.1 * period)).all(axis=1)
        half = period // 2
        uneven = running(np.abs(heights - np.roll(heights, -half)))
        is_stride &= (uneven[half:] - uneven[:-half])[: len(seam)] < _LEAP * half
        usable = (seam < _SEAM) & (swing > _LEAST_SWING) & (is_stride | (repeats < 0.7 * _SEAM))
        cost = np.where(usable, seam + np.abs(over(headings)), np.inf)
        if usable[start := int(cost.argmin())]:
            yield _Cycle(float(cost[start]), start, period, float(swing[start]))


def extend(values: Floats, loop: Loop | None, before: int, after: int) -> Floats:
    """(frames, ...) with more frames at both ends: whole cycles on, or else the end held."""
    frames = np.arange(-before, len(values) + after)
    if loop:
        frames[:before] %= loop.frames
        tail = len(values) - loop.frames
        frames[before + len(values) :] = tail + np.arange(after) % loop.frames
    return values[np.clip(frames, 0, len(values) - 1)]
