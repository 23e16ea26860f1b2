"""Finds a recording's unit and up axis, and converts it to metres with Z up."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mocaptk.arrays import Floats, Ints, compiled
from mocaptk.errors import InputError, UsageError
from mocaptk.formats.motion.layout import FileLayout
from mocaptk.formats.motion.rig import read_rig
from mocaptk.motion.anatomy import SAMPLE_FRAMES, Anatomy, Parts, find_anatomy
from mocaptk.motion.branches import NotHumanoidError
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import unit

Y_UP = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0]], float)
"""Rows are left, up and forward, in our axes: the X, Y and Z of BVH, glTF and SMPL."""
UNITS = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048}
UNITS["cmu"] = UNITS["in"] / 0.45
FPS_RANGE = (1, 10_000)

_SPELLINGS = {"meter": "m", "decimeter": "dm", "centimeter": "cm", "millimeter": "mm"}
_SPELLINGS |= {"inch": "in", "inche": "in", "foot": "ft", "feet": "ft"}
_LEG_LENGTH = 0.82
_BODY_SIZE = 1.5

# Rows are our X, Y and Z in the file's axes. The usual front (+Z if Y is up, else -Y) becomes +X.
_BASES: dict[str, ArrayLike] = {
    "y": Y_UP.T,
    "z": ((0, -1, 0), (1, 0, 0), (0, 0, 1)),
    "x": ((0, 1, 0), (0, 0, 1), (1, 0, 0)),
    "-y": ((0, 0, -1), (1, 0, 0), (0, -1, 0)),
    "-z": ((0, 1, 0), (1, 0, 0), (0, 0, -1)),
    "-x": ((0, -1, 0), (0, 0, 1), (-1, 0, 0)),
}
_UPS = np.array(list(_BASES.values()), float)[:, 2]
_UP_PRIOR = np.array([0.3, 0.2, 0, -0.3, -0.3, -0.3])


@dataclass(frozen=True)
class ReadOptions:
    """The user's overrides for reading a file. None means that it is detected."""

    unit: float | None = None
    """Metres per unit of the file."""
    up: str | None = None
    fps: float | None = None
    parts: Parts | None = None

    @classmethod
    def parse(
        cls, unit: str | float | None, up: str | None, fps: float | None, rig: Path | None = None
    ) -> "ReadOptions":
        """Check options as a user typed them. They override those in a rig file."""
        if rig:
            saved, parts = read_rig(rig)
            try:
                base = cls.parse(saved.get("unit"), saved.get("up"), saved.get("fps"))
            except InputError as error:
                raise InputError.at(rig, str(error)) from None
            given = {key: value for key, value in vars(cls.parse(unit, up, fps)).items() if value}
            return replace(base, **given, parts=parts or None)
        axis = None if up is None else up.lower().removeprefix("+")
        if axis is not None and axis not in _BASES:
            raise UsageError(f"{up!r} is not an up axis. Use one of: {', '.join(_BASES)}.")
        if fps is not None and not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
            raise UsageError(f"fps must be from {FPS_RANGE[0]} to {FPS_RANGE[1]}, not {fps}.")
        return cls(None if unit is None else _metres(unit), axis, fps and float(fps))


@dataclass(frozen=True)
class RawMotion:
    """What a reader gives: a motion in its file's unit and axes, and what is known of those."""

    motion: Motion
    unit: float | None = None
    """Metres per unit of the file."""
    up: str | None = None
    usual_ups: tuple[str, ...] = ()
    """If `up` is only a convention, to be checked: the up axes that such files commonly have."""
    faces_x: bool = False
    """Whether a Z-up file's characters face +X already, as in robotics, and not -Y."""
    first_line: int | None = None
    """Where the first frame is, in a text file."""
    channels: str = ""
    """As in `FileLayout`."""


class Take(NamedTuple):
    """One of the animations in a file, not yet read."""

    name: str
    seconds: float
    read: Callable[[], RawMotion]


@dataclass(frozen=True)
class Conventions:
    """The unit and axes that a file was saved in, and its anatomy."""

    unit: float
    """Metres per unit of the file."""
    up: str
    facing: str | None
    """The file's axis that the hips face along at the start."""
    anatomy: Anatomy | str
    """Which joints form the trunk and limbs, or the reason why the skeleton is not a humanoid."""
    layout: FileLayout


def _metres(unit: str | float) -> float:
    name = str(unit).lower().removesuffix("s").replace("metre", "meter")
    try:
        metres = UNITS.get(_SPELLINGS.get(name, name)) or float(unit)
    except ValueError:
        metres = 0
    if not 1e-6 <= metres <= 1e3:
        raise UsageError(f"{unit!r} is not a unit. Use {', '.join(UNITS)}, or metres per unit.")
    return metres


def standardise(recording: RawMotion, options: ReadOptions) -> tuple[Motion, Conventions]:
    """Convert to metres with Z up, and drop a leading rest pose."""
    motion, rest_frame = recording.motion, None
    if motion.leading_jump(within=1):
        rest_frame, motion = motion.take(slice(1)), motion.take(slice(1, None))
        where = f"line {recording.first_line}: " if recording.first_line else ""
        motion = motion.warn(
            f"{where}Frame 0 is a rest pose that the motion jumps from, so it was dropped. "
            "Many exporters add one, and nothing needs to be done."
        )
    sample = motion.sample(SAMPLE_FRAMES).with_tips()
    anatomy, reason = None, ""
    try:
        anatomy = find_anatomy(sample, options.parts)
        wanted = _LEG_LENGTH / anatomy.leg_length
    except NotHumanoidError as error:
        reason = str(error)
        wanted = _BODY_SIZE / max(np.ptp(sample.positions, axis=1).max(), 1e-9)

    scale, up, warnings = options.unit or recording.unit, options.up or recording.up, []
    is_absurd = anatomy and scale and not options.unit and not 0.2 < scale / wanted < 5
    if not scale or is_absurd:
        # An exporter may have converted to the declared unit from a wrong guess at the true one.
        units = [*UNITS.values(), *(scale * each for each in (*UNITS.values(), 100) if scale)]
        scale = min(units, key=lambda metres: abs(math.log(metres / wanted)))
    if anatomy and (is_absurd or not 0.65 < scale / wanted < 1.45):
        warnings.append(
            f"The file's own unit of {recording.unit or 0:g} m fits no human. "
            * bool(is_absurd)
            + f"It was read at {scale:g} m per unit, which makes the legs "
            f"{scale * anatomy.leg_length:.2f} m long. If that is wrong, give the right --unit."
        )
    if up is None:
        up = _find_up(sample, anatomy) if anatomy else "y"
    elif anatomy and recording.usual_ups and not options.up:
        up, doubts = _check_up(sample, anatomy, up, recording.usual_ups)
        warnings += doubts
    motion = replace(motion, warnings=(*motion.warnings, *warnings))
    axes = axes_of(up, recording.faces_x)
    converted = change_axes(motion, basis := np.array(axes, float), scale)
    rest_frame = rest_frame and change_axes(rest_frame, basis, scale)
    layout = FileLayout(scale, axes, recording.channels, rest_frame)
    if anatomy is None:
        return converted, Conventions(scale, up, None, reason, layout)
    facing = list(_BASES)[int(np.argmax(_UPS @ anatomy.forward(sample.positions[0])))]
    anatomy = replace(anatomy, leg_length=scale * anatomy.leg_length)
    return converted, Conventions(scale, up, facing, anatomy, layout)


def axes_of(up: str, faces_x: bool) -> list[list[int]]:
    """Rows are our X, Y and Z in the axes of a file. `faces_x` is as in `RawMotion`."""
    basis = np.eye(3) if up == "z" and faces_x else _BASES[up]
    return [[int(value) for value in row] for row in np.asarray(basis)]


def _find_up(sample: Motion, anatomy: Anatomy) -> str:
    """People are mostly upright, and mostly have their lowest point on a floor at zero."""
    upright = unit(anatomy.upright(sample.positions)).mean(axis=0) @ _UPS.T
    lowest = (sample.positions @ _UPS.T).min(axis=1) / anatomy.leg_length
    on_floor = np.mean(np.abs(lowest) < 0.15, axis=0)
    return list(_BASES)[int(np.argmax(upright + on_floor + _UP_PRIOR))]


def _check_up(
    sample: Motion, anatomy: Anatomy, declared: str, usual: tuple[str, ...]
) -> tuple[str, list[str]]:
    """The up axis, and a warning if the body is upright only along another than the declared one.

    It may be lying, crawling or swimming, so the floor decides: it is at zero, below the hips.
    """
    axes = list(_BASES)
    upright = unit(anatomy.upright(sample.positions)) @ _UPS.T
    given, best = axes.index(declared), int(upright.mean(axis=0).argmax())
    if upright[:, given].max() > 0.7 or upright[:, best].mean() < 0.7:
        return declared, []
    lowest = (sample.positions @ _UPS.T).min(axis=1) / anatomy.leg_length
    hips = anatomy.hips(sample.positions) @ _UPS.T / anatomy.leg_length
    on_floor = np.mean((np.abs(lowest) < 0.15) & (hips > 0.05), axis=0)
    found = axes[best]
    if on_floor[best] - on_floor[given] > (-0.5 if found in usual else 0.5):
        read = (
            f"The body stands along {found}, not {declared}, so it was read as with --up {found}."
        )
        return found, [f"{read} If it should lie down, give --up {declared}."]
    return declared, [f"The body is never upright. If it should stand, give --up {found}."]


def change_axes(motion: Motion, basis: Floats, scale: float = 1.0) -> Motion:
    """The same motion in other axes, of the world and of each joint, with its lengths scaled.

    `basis` is made of quarter turns, and its rows are the new axes.
    """
    old = motion.skeleton
    skeleton = replace(old, offsets=old.offsets @ basis.T * scale, tips=old.tips @ basis.T * scale)
    axes, signs = np.abs(basis).argmax(axis=1), basis.sum(axis=1, dtype=np.float32)
    translations, rotations = (
        _permute(values.reshape(-1, values.shape[-1]), axes, factors).reshape(values.shape)
        for values, factors in (
            (motion.translations, signs * np.float32(scale)),
            (motion.rotations, signs),
        )
    )
    return replace(motion, skeleton=skeleton, translations=translations, rotations=rotations)


@compiled
def _permute(rows: Floats, axes: Ints, factors: Floats) -> Floats:
    """Reorder and scale the last three columns. A matrix product would start BLAS's threads."""
    out, first = np.empty(rows.shape, np.float32), rows.shape[1] - 3
    x, y, z = np.uintp(first + axes[0]), np.uintp(first + axes[1]), np.uintp(first + axes[2])
    a, b, c, at = factors[0], factors[1], factors[2], np.uintp(first)
    for n in range(len(rows)):
        out[n, 0] = rows[n, 0]
        out[n, at] = rows[n, x] * a
        out[n, np.uintp(first + 1)] = rows[n, y] * b
        out[n, np.uintp(first + 2)] = rows[n, z] * c
    return out
