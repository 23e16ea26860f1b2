"""Repairs what capture systems get wrong: teleports, dropouts, a tilted floor and noise."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Bools, Floats
from mocaptk.motion.anatomy import Anatomy
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import SMOOTHING, rate
from mocaptk.motion.rotations import length, unit
from mocaptk.retarget.jumps import without_jumps
from mocaptk.retarget.source import Source

_LEAST_TILT, _LEAST_ROLL, _LEAST_LEAN, _MOST_TILT = np.tan(np.radians([3.5, 7, 10, 40]))
_STRAIGHT = np.cos(np.radians(30))
_NOISE = 0.005  # leg lengths of jitter at the ankles, which contact detection can bear
_MOST_SMOOTHING = 0.075  # seconds


def repair(motion: Motion, anatomy: Anatomy, fps: float) -> tuple[Source, list[str]]:
    """The recording ready to be retargeted at `fps`, and a warning for each kind of fault."""
    motion, warnings = without_jumps(_settled(motion).with_tips(), anatomy)
    source = Source(motion, anatomy, fps)
    if (noise := _noise(source)) > _NOISE:
        source = replace(
            source, smoothing=min(SMOOTHING * (noise / _NOISE) ** 0.7, _MOST_SMOOTHING)
        )
        if noise > 2 * _NOISE:
            warnings.append(
                "The joints jitter throughout, so the clip was smoothed more than usual and may "
                "have lost its fastest movements. To keep those, filter it before you export it."
            )
    if (tilt := _tilt(source)) is not None:
        source = replace(source, motion=turned(motion, tilt.inv()), tilt=tilt)
        warnings.append(
            f"The whole clip is tilted by {np.degrees(tilt.magnitude()):.0f} degrees, as from a "
            "camera that was not level, so it was levelled. If the actor was on a slope or leaning "
            "on something, choose another take: only a flat floor is simulated."
        )
    return source, warnings


def _settled(motion: Motion) -> Motion:
    """Capture systems often find the arms a few frames late. The first good pose stands in."""
    first = motion.leading_jump(within=1 + round(0.05 * motion.fps))
    if not first:
        return motion
    rotations = motion.rotations.copy()
    rotations[:first] = rotations[first]
    return replace(motion, rotations=rotations)


def _noise(source: Source) -> float:
    """The ankles' jitter in leg lengths, from a sixth difference, which movement hardly passes."""
    ankles = source.positions[:, [leg.end for leg in source.anatomy.legs]]
    if len(ankles) < 15:
        return 0.0
    # For white noise of deviation 1 on each axis, this median is 47.
    return float(np.median(length(np.diff(ankles, 6, axis=0)))) / 47 / source.anatomy.leg_length


def _tilt(source: Source) -> Rotation | None:
    """The rotation from level to the recording, if its floor and its actor are tilted alike.

    On a real slope, the footprints are tilted and the actor is not. Where the footprints are too
    close together to show a slope, as across a straight path, the actor's lean stands for it.
    Tilts and leans are the X and Y of an up vector whose Z is 1.
    """
    body, at = source.anatomy, source.positions
    is_straight = body.straightness(at) > _STRAIGHT
    if len(at) < source.fps or is_straight.mean() < 0.5:
        return None
    ankles, speeds = at[:, [leg.end for leg in body.legs]], length(rate(body.hips(at), source.fps))
    is_still = length(rate(ankles, source.fps)) < 0.3 * body.leg_length + 0.15 * speeds[:, None]
    tilt = lean = _lean(source, ankles, is_straight)
    floor_is_tilted = travels = False

    if len(footprints := ankles[is_still]) > 3:
        footprints -= footprints.mean(axis=0)
        axes, slope = _slope(footprints, 0.3 * body.leg_length)
        floor_is_tilted, travels = length(slope) > _LEAST_TILT, axes.size > 0
        # Along those axes the floor decides. A body that is square to it leans by minus its slope.
        off_square = lean @ axes + slope
        tilt = lean - axes @ off_square
        # On the spot, a foot that is held in the air would look like a tilt.
        heights = footprints @ [*tilt, 1] if travels else footprints[:, 2]
        is_bumpy = heights.std() > 0.04 * body.leg_length
        is_real_slope = floor_is_tilted and length(off_square) > length(lean @ axes)
        if is_bumpy or is_real_slope:
            return None

    is_standing = np.mean(is_straight & is_still.all(axis=1)) > 0.8
    least = _LEAST_ROLL if travels else _LEAST_LEAN if is_standing else np.inf
    if length(tilt) > _MOST_TILT or not (floor_is_tilted or length(tilt) > least):
        return None
    return Rotation.align_vectors([*tilt, 1], [0, 0, 1])[0]


def _lean(source: Source, ankles: Floats, is_straight: Bools) -> Floats:
    """(2,) the straight body's mean lean, less what its acceleration accounts for."""
    body, at = source.anatomy, source.positions
    up = unit((body.hips(at) + body.shoulders(at)) / 2 - ankles.mean(axis=1))[is_straight].mean(0)
    # People lean into a turn or a sprint, by their mean acceleration over gravity.
    velocities = rate(body.hips(at), source.fps)
    acceleration = (velocities[-1] - velocities[0])[:2] * source.fps / len(at)
    return np.asarray(up[:2] / max(up[2], 1e-6) - acceleration / 9.81)


def _slope(footprints: Floats, spread: float) -> tuple[Floats, Floats]:
    """The n level axes (2, n) along which centred footprints spread so far, and their rise (n,)."""
    variances, axes = np.linalg.eigh(np.cov(footprints[:, :2].T))
    axes = axes[:, variances > spread**2]
    return axes, np.linalg.lstsq(footprints[:, :2] @ axes, footprints[:, 2])[0]


def turned(motion: Motion, turn: Rotation) -> Motion:
    """The whole motion, turned about the origin."""
    translations, rotations = motion.translations.copy(), motion.rotations.copy()
    translations[:, 0] = turn.apply(translations[:, 0])
    root = turn * Rotation.from_quat(rotations[:, 0], scalar_first=True)
    rotations[:, 0] = root.as_quat(scalar_first=True)
    return replace(motion, translations=translations, rotations=rotations)
