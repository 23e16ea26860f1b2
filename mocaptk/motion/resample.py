"""Changes of frame rate, with smoothing or without."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.sparse import csr_array

from mocaptk.arrays import Floats
from mocaptk.motion.rotations import to_matrix, to_quaternions, unit

SMOOTHING = 0.025
"""Seconds. Keeps 93% of a 6 Hz movement and a quarter of 15 Hz marker noise."""


@lru_cache(maxsize=1)
def resampler(
    frames: int, fps: float, new_fps: float, smoothing: float = SMOOTHING
) -> Callable[[Floats], Floats]:
    """A function from (frames, ...) to the same time span at another rate.

    Each new frame is a Gaussian-weighted parabola through its neighbours, so peaks keep their
    height and the first and last frames keep their velocity.
    """
    centres = np.arange(int((frames - 1) * new_fps / fps + 0.01) + 1) * (fps / new_fps)
    width = max(smoothing * fps, 0.6)
    taps = min(2 * int(np.ceil(3 * width)) + 1, frames)
    first = np.clip(np.round(centres).astype(int) - taps // 2, 0, frames - taps)
    neighbours = first[:, None] + np.arange(taps)
    lag = (neighbours - centres[:, None]) / width
    powers = lag[..., None] ** np.arange(min(3, taps))
    weighted = (powers * np.exp(-(lag**2) / 2)[..., None]).swapaxes(1, 2)
    weights = np.linalg.solve(weighted @ powers, weighted)[:, 0]
    matrix = csr_array(
        (weights.ravel(), neighbours.ravel(), np.arange(len(centres) + 1) * taps),
        shape=(len(centres), frames),
    )
    return lambda values: (matrix @ values.reshape(frames, -1)).reshape(-1, *values.shape[1:])


def interpolate_poses(qpos: Floats, fps: float, new_fps: float) -> Floats:
    """MuJoCo poses (frames, 7 + hinges) at another rate, on a spline through every one of them.

    The last is the one nearest to the old end, so a change there and back keeps the frame count.
    """
    qpos = np.hstack([qpos[:, :3], to_quaternions(to_matrix(qpos[:, 3:7])), qpos[:, 7:]])
    if len(qpos) > 1 and fps != new_fps:
        frames = np.arange(round((len(qpos) - 1) * new_fps / fps) + 1) * (fps / new_fps)
        qpos = CubicSpline(np.arange(len(qpos)), qpos)(frames)
        qpos[:, 3:7] = unit(qpos[:, 3:7])
    return qpos


def rate(values: Floats, fps: float) -> Floats:
    """Change a second along the first axis, by central differences."""
    return np.gradient(values, axis=0) * fps if len(values) > 1 else np.zeros_like(values)
