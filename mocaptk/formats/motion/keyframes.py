"""Samples keyframe animation at a constant frame rate."""

import math
from dataclasses import dataclass

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.checks import MAX_INTERPOLATED, check_duration, check_size, round_fps
from mocaptk.motion.rotations import unit

_SPARSE = 10
"""Keys a second. Sparser keys were set by hand, so frames are interpolated between them."""
_USUAL_FPS = 60
_FINEST = 1e-3
"""Seconds. Keys that are closer than this mark an instant change, and do not set the rate."""


@dataclass(frozen=True)
class Track:
    """The keyframes of one property. It holds still before its first key and after its last."""

    times: Floats
    """(keys,) seconds, never decreasing."""
    values: Floats
    """(keys, ..., 3) vectors or (keys, ..., 4) quaternions."""
    is_stepped: bool = False
    tangents: tuple[Floats, Floats] | None = None
    """The in and out tangents of a cubic spline, per second. Shaped like `values`."""

    def at(self, times: Floats) -> Floats:
        """(frames,) seconds to (frames, ..., 3 or 4)."""
        # A key's time is rounded to single precision, and may lie just after its own frame.
        rounded_up = times + 1e-6 + 2e-7 * np.abs(times)
        before = np.maximum(np.searchsorted(self.times, rounded_up, side="right") - 1, 0)
        if self.is_stepped:
            return self.values[before]
        after = np.minimum(before + 1, len(self.times) - 1)
        shape = (-1, *[1] * (self.values.ndim - 1))
        span = (self.times[after] - self.times[before]).reshape(shape)
        t = np.clip((times - self.times[before]).reshape(shape) / np.maximum(span, 1e-12), 0, 1)
        start, end = self.values[before], self.values[after]
        is_rotation = self.values.shape[-1] == 4
        if self.tangents is None:
            return _slerp(start, end, t) if is_rotation else start + t * (end - start)
        leaving, arriving = span * self.tangents[1][before], span * self.tangents[0][after]
        curve: Floats = start + t * t * (3 - 2 * t) * (end - start)
        curve += t * (1 - t) * ((1 - t) * leaving - t * arriving)
        return unit(curve) if is_rotation else curve


def fps_of_keys(times: Floats) -> tuple[float, list[str]]:
    """A frame rate that has a frame on each of these keys, or a usual one and a warning."""
    times = np.unique(times) - times.min()
    gaps = np.diff(times)
    gaps = gaps[gaps > _FINEST / 2]
    if not len(gaps):
        return _USUAL_FPS, []
    step = gaps[gaps < 1.5 * gaps.min()].mean()
    fps = float(round(times[-1] / step) / times[-1])
    if fps > 1.1 / _FINEST or np.abs(times * fps - np.round(times * fps)).max() > 0.05:
        fps = _USUAL_FPS * (1 if np.median(gaps) > 0.99 / _USUAL_FPS else 2)
        return fps, [
            f"The keys are unevenly spaced, so they were resampled at {fps} frames a second. "
            "If fast movements are lost, bake a key on every frame and export it again."
        ]
    if round_fps(fps) < _SPARSE:
        fps *= math.ceil(_USUAL_FPS / round_fps(fps))
    # Rounding the rate must not move the last frame off its key.
    return (round_fps(fps) if abs(round_fps(fps) - fps) * times[-1] < 0.01 else fps), []


def frame_times(keys: Floats, fps: float, joints: int) -> Floats:
    """(frames,) evenly spaced times from the first of these sorted keys to the last."""
    check_duration(keys[-1] - keys[0])
    frames = int((keys[-1] - keys[0]) * fps + 0.05) + 1
    check_size(frames, joints)
    if frames > 10 * len(keys) and frames * joints > MAX_INTERPOLATED:
        cause = f"its {len(keys)} keys would be interpolated to {frames} frames of {joints} joints"
        cure = "Remove any stray key far from the rest, or split it."
        raise FormatError(f"{cause}, over the limit of {MAX_INTERPOLATED} frames x joints", cure)
    return np.asarray(keys[0] + np.arange(frames) / fps)


def _slerp(start: Floats, end: Floats, t: Floats) -> Floats:
    """Along the shorter arc. Unlike scipy's Slerp, this allows many joints and repeated times."""
    start, end = unit(start), unit(end)
    cosine = np.sum(start * end, axis=-1, keepdims=True)
    turn = np.arccos(np.minimum(np.abs(cosine), 1)) / np.pi
    first, second = (1 - t) * np.sinc((1 - t) * turn), t * np.sinc(t * turn)
    return unit(first * start + np.copysign(second, cosine) * end)
