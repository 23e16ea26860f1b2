"""Finds the cycle in a clip that repeats one movement."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d
from scipy.spatial.distance import cdist

from mocaptk.arrays import Bools, Floats
from mocaptk.motion.cycle import Loop as Loop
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
_STRAIGHT = np.radians(12)  # less turning a cycle than this, on the spot, is drift
_CORNER = np.radians(45)
_TRAVEL = 0.15  # m/s: a slower cycle stays on the spot
_OFF_PATH = 0.07, 0.02  # metres, plus a share of the path's length, that it may be off the loop's
_OFF_SPEED = 0.15  # as a share of the clip's usual speed
_GLITCH = 0.1  # metres: a second difference of the root that no stride has at 30 Hz


def find_loop(
    poses: Floats, root: Floats, headings: Floats, contacts: Bools, fps: float
) -> Loop | None:
    """The best single cycle, or None if that would leave out what the clip is about.

    Repeating it keeps the clip's path and speed. Standing, starting, stopping and turning back
    once along the same line may be left out. A kick, a jump or a corner may not.
    `poses` is (frames, bodies, 3) around the root with heading removed, `root` (frames, 3),
    `headings` (frames,) and `contacts` (frames, feet).
    """
    frames, headings = len(poses), np.unwrap(headings)
    points = poses.reshape(frames, -1) / np.sqrt(poses.shape[1])
    travel = unrotate(about_z(headings), rate(root, fps))
    places = np.hstack([points, root[:, 2:]])
    states = np.hstack([places, _LOOKAHEAD * rate(points, fps), _LOOKAHEAD * travel])

    # The straightest cycle gives the period, by which the path is judged. If that curves, the
    # cycle that curves most like it is taken instead.
    cycle = _best(_cycles(states, root, headings, contacts, fps))
    turning = cycle and _turning(root, headings, cycle, fps)
    if turning is not None and turning.any():
        cycle = _best(_cycles(states, root, headings - turning, contacts, fps))
    if cycle is None or turning is None:
        return None
    _, start, period, swing = cycle
    stop = start + period

    # The cycle at several sizes, down to standing still in its mean pose.
    still = np.zeros(states.shape[1])
    still[: places.shape[1]] = places[start:stop].mean(axis=0)
    sizes = np.array([0, 0.3, 0.6, 0.8, 1, 1.2])[:, None, None]
    versions = (still + sizes * (states[start:stop] - still)).reshape(-1, len(still))
    judged = slice(round(_SETTLING * fps), None)
    stray = np.quantile(cdist(states[judged], versions).min(axis=1), 0.95)

    turn = float(turning[stop] - turning[start])
    if stray > _STRAY * swing or (
        turn and abs(headings[stop] - headings[start] - turn) > _STRAIGHT
    ):
        return None
    forward, leftward, _ = unrotate(about_z(headings[start]), root[stop] - root[start])
    return Loop(start, stop, float(forward), float(leftward), turn)


class _Cycle(NamedTuple):
    cost: float
    start: int
    period: int
    swing: float
    """The root mean square distance of its states from their mean."""


def _best(found: Iterator[_Cycle]) -> _Cycle | None:
    """The cheapest of those with about the shortest good period, and so not two strides."""
    if not (cycles := list(found)):
        return None
    least = min(cycles).cost
    shortest = min(cycle.period for cycle in cycles if cycle.cost < 1.5 * least + 0.1)
    return min(cycle for cycle in cycles if cycle.period < 1.5 * shortest)


def _turning(root: Floats, headings: Floats, cycle: _Cycle, fps: float) -> Floats | None:
    """(frames,) the steady turn that keeps the clip's path, in radians. Zero is a straight line.

    None means that the path is neither a line nor a circle.
    """
    start, period, frames = cycle.start, cycle.period, len(root)
    moves = np.diff(root[:, :2], axis=0)
    usual = median_filter(moves, (5, 1))
    is_teleport = length(moves - usual) * (fps / 30) ** 2 > _GLITCH
    steps = np.where(is_teleport[:, None], usual, moves) @ np.array([1, 1j])
    stride = abs(steps[start : start + period].sum())

    def has_corner(turning: Floats) -> bool:
        course = headings - turning
        whole, own = course[round(_SETTLING * fps) :], course[start : start + period]
        return bool(np.ptp(whole) > np.ptp(own) + _CORNER)

    if stride < _TRAVEL * period / fps:
        turn = headings[start + period] - headings[start]
        turning = np.arange(frames) / period * turn * (abs(turn) > _STRAIGHT)
        return None if has_corner(turning) or (turning.any() and frames < 3 * period) else turning

    steps = np.insert(uniform_filter1d(steps, period, mode="nearest"), 0, 0)  # without the sway
    path, covered = np.cumsum(steps), np.cumsum(np.abs(steps))
    path -= path.mean()
    path *= np.exp(-0.5j * np.angle(np.sum(path**2)))  # its longest axis is now the real one
    extent, width = np.ptp(path.real), np.ptp(path.imag)
    tolerance = _OFF_PATH[0] + _OFF_PATH[1] * covered[-1]
    # A studio is small, so many a straight walk turns back once.
    turns_back = (
        1.6 < covered[-1] / max(extent, 1.5 * stride) < 2.6 and np.ptp(headings) < 1.4 * np.pi
    )
    if turns_back and width < 0.2 * extent:
        return np.zeros(frames)
    if width < 2 * tolerance and not has_corner(np.zeros(frames)):
        return np.zeros(frames)

    curvature = np.polyfit(covered, headings, 1)[0]
    # In a short clip, only a very even turn can be told from one corner.
    course = headings - curvature * covered
    unevenness = np.ptp(uniform_filter1d(course, period)[period // 2 : -(period // 2)])
    if frames < 1.5 * period or (frames < 4 * period and unevenness > _STRAIGHT):
        return None
    if not curvature or has_corner(curvature * covered):
        return None
    arc = np.exp(1j * curvature * covered) / curvature
    arc -= arc.mean()
    miss = np.abs(path - arc * np.exp(1j * np.angle(np.vdot(arc, path)))).max()
    return curvature * covered if miss < min(tolerance, width / 2) else None


def _cycles(
    states: Floats, root: Floats, headings: Floats, contacts: Bools, fps: float
) -> Iterator[_Cycle]:
    """The best start for each period at which the clip comes back to where it was."""
    frames, heights = len(states), root[:, 2]
    speed = _usual_speed(root, fps)

    def running(values: Floats | Bools) -> Floats:
        return np.cumsum(np.insert(values, 0, 0, axis=0), axis=0, dtype=float)[:-1]

    sums, squares = running(states), running(length(states) ** 2)
    alone = running(contacts & ~contacts.all(axis=1, keepdims=True))
    changes = running(contacts != np.roll(contacts, -1, axis=0))
    jerks = length(np.diff(root, 2, axis=0, prepend=np.nan, append=np.nan))
    glitches = running(jerks * (fps / 30) ** 2 > _GLITCH)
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
        speeds = length(over(root[:, :2])) * fps / period
        usable &= (over(glitches) == 0) & (
            np.abs(speeds - speed) < _OFF_SPEED * speed + _TRAVEL / 2
        )
        cost = np.where(usable, seam + np.abs(over(headings)), np.inf)
        if usable[start := int(cost.argmin())]:
            yield _Cycle(float(cost[start]), start, period, float(swing[start]))


def _usual_speed(root: Floats, fps: float) -> float:
    """The median over the distance covered, so that standing does not count. Nor does sway."""
    steps = median_filter(np.diff(root[:, :2], axis=0), (5, 1))
    speeds = length(uniform_filter1d(steps, round(fps), axis=0)) * fps
    if not speeds.any():
        return 0.0
    return float(np.quantile(speeds, 0.5, weights=speeds, method="inverted_cdf"))


def extend(values: Floats, loop: Loop | None, before: int, after: int) -> Floats:
    """(frames, ...) with more frames at both ends: whole cycles on, or else the end held."""
    frames = np.arange(-before, len(values) + after)
    if loop:
        frames[:before] %= loop.frames
        tail = len(values) - loop.frames
        frames[before + len(values) :] = tail + np.arange(after) % loop.frames
    return values[np.clip(frames, 0, len(values) - 1)]
