"""Finds the cycle in a clip that repeats one movement."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from mocaptk.arrays import Floats
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import about_z, length, unrotate

SECONDS = (0.4, 2.6)
"""The shortest and the longest cycle."""

_LOOKAHEAD = 0.08  # seconds: turns a velocity into a length that can be added to a position
_LEAST_SWING = 0.04  # metres: a clip that moves less is a held pose
_SEAM = 0.4  # the largest gap at the seam, as a share of the cycle's swing
_STRAY = 0.55  # how far a frame may be from the cycle, likewise
_STRAIGHT = np.radians(10)  # less turning a cycle than this is drift
_OFF_COURSE = np.radians(40)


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


def find_loop(poses: Floats, root: Floats, headings: Floats, fps: float) -> Loop | None:
    """The best single cycle, or None if it would leave out part of what the clip shows.

    `poses` is (frames, bodies, 3) around the root with heading removed, `root` (frames, 3) and
    `headings` (frames,).
    """
    frames = len(poses)
    headings = np.unwrap(headings)
    velocity = unrotate(about_z(headings), rate(root, fps))
    points = poses.reshape(frames, -1) / np.sqrt(poses.shape[1])
    states = np.hstack([points, _LOOKAHEAD * rate(points, fps), _LOOKAHEAD * velocity, root[:, 2:]])

    sums = np.cumsum(np.vstack([0 * states[:1], states]), axis=0)
    squares = np.cumsum(np.append(0, length(states) ** 2))
    found = []
    for period in range(round(SECONDS[0] * fps), min(round(SECONDS[1] * fps) + 1, frames)):
        means = (sums[period:-1] - sums[: -period - 1]) / period
        variance = (squares[period:-1] - squares[: -period - 1]) / period - length(means) ** 2
        swing = np.sqrt(np.maximum(variance, 1e-12))
        seam = np.where(swing > _LEAST_SWING, length(states[period:] - states[:-period]), np.inf)
        start = int(np.argmin(seam / swing))
        if (gap := seam[start] / swing[start]) < _SEAM:
            found.append((period, gap, start, swing[start]))
    if not found:
        return None
    one_cycle = [candidate for candidate in found if candidate[0] < 1.5 * found[0][0]]
    period, _, start, size = min(one_cycle, key=lambda candidate: candidate[1])
    stop = start + period

    turn = float(headings[stop] - headings[start])
    turn = turn if abs(turn) > _STRAIGHT else 0.0
    stray = cdist(states, states[start:stop]).min(axis=1)
    off_course = np.ptp(headings - turn / period * np.arange(frames))
    sway = np.ptp(headings[start:stop] - turn / period * np.arange(period))
    if np.quantile(stray, 0.85) > _STRAY * size or off_course > sway + _OFF_COURSE:
        return None
    forward, leftward, _ = unrotate(about_z(headings[start]), root[stop] - root[start])
    return Loop(start, stop, float(forward), float(leftward), turn)


def extend(values: Floats, loop: Loop | None, before: int, after: int) -> Floats:
    """(frames, ...) with more frames at both ends: whole cycles on, or else the end held."""
    frames = np.arange(-before, len(values) + after)
    if loop:
        frames[:before] %= loop.frames
        tail = len(values) - loop.frames
        frames[before + len(values) :] = tail + np.arange(after) % loop.frames
    return values[np.clip(frames, 0, len(values) - 1)]
