"""Tables of joint angles, forces and muscle activations, as CSV. docs/tables.md has the columns."""

import csv
import io
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.character.animation import Animation
from mocaptk.errors import InputError, UsageError
from mocaptk.exports.motion import write_files
from mocaptk.formats.motion.joint_angles import CSV_FPS, write_csv
from mocaptk.motion.resample import interpolate_poses
from mocaptk.sim.forces import replay_forces

Table = dict[str, Floats]
"""Columns by name, with a row for each frame."""

_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet runs a cell that starts with one of these."""


def angle_table(animation: Animation) -> Table:
    """The pose and the velocity at each frame."""
    character, frames = animation.character, animation.real_frames
    qpos, qvel, driven = animation.qpos[:frames], animation.qvel[:frames], character.driven
    root, joints = Rotation.from_quat(qpos[:, 3:7], scalar_first=True), _joints(animation)
    with warnings.catch_warnings(action="ignore"):  # in gimbal lock the angles are still right
        turns = np.unwrap(root.as_euler("ZXY"), axis=0)
    return {
        **_columns("{}_angle_deg", joints, np.degrees(qpos[:, 7 + driven])),
        **_columns("{}_speed_deg_s", joints, np.degrees(qvel[:, 6 + driven])),
        **_columns("root_{}_m", "xyz", qpos[:, :3]),
        **_columns("root_{}_deg", ("yaw", "roll", "pitch"), np.degrees(turns)),
        **_columns("root_velocity_{}_m_s", "xyz", qvel[:, :3]),
        **_columns("root_spin_{}_deg_s", "xyz", np.degrees(qvel[:, 3:6])),
    }


def force_table(animation: Animation) -> Table:
    """The mean forces from each frame until the next."""
    character, replay = animation.character, animation.replay
    if not replay:
        raise InputError(
            "this motion was not simulated, so it has no forces. Export them from a run that "
            "tracks it, such as one of `mimic`, or use --table angles."
        )
    controls = replay["ctrl"][: animation.real_frames - 1]
    forces = replay_forces(character, replay["mjcf"], replay["state"], controls)
    table = _columns("{}_torque_Nm", _joints(animation), forces.torques)
    for number, body in enumerate(character.feet):
        foot = {
            **_columns("force_{}_N", "xyz", forces.ground[:, number]),
            **_columns("cop_{}_m", "xy", forces.centres_of_pressure[:, number]),
            "free_moment_Nm": forces.free_moments[:, number],
        }
        table |= {f"{character.body_names[body]}_{name}": foot[name] for name in foot}
    return {
        **table,
        **_columns("other_floor_{}_N", "xyz", forces.ground[:, -1]),
        **_columns("objects_{}_N", "xyz", forces.objects),
        **_columns("push_{}_N", "xyz", forces.push),
    }


def activation_table(animation: Animation) -> Table:
    if animation.activations is not None:
        return _columns("{}", animation.character.muscle_names, animation.activations)
    if animation.character.muscle_names:
        raise InputError("a clip has no activations. Export them from a run of `muscle`.")
    raise InputError("this character has no muscles to activate. Use --table angles or forces.")


TABLES: dict[str, Callable[[Animation], Table]] = {
    "angles": angle_table,
    "forces": force_table,
    "activations": activation_table,
}


def check_table(table: str | None, out: Path) -> None:
    """Refuse a --table that cannot be written, before any work is done."""
    if table is not None and table not in TABLES:
        raise UsageError(f"--table must be one of {', '.join(TABLES)}, not {table!r}.")
    if table is not None and out.suffix.lower() != ".csv":
        raise UsageError(f"--table is for a .csv, and --out is {out}. Change one of them.")


def write_table(animation: Animation, out: Path, table: str | None = None) -> list[str]:
    """By default, the activations if there are any, or else the angles. Returns the file."""
    table = table or ("angles" if animation.activations is None else "activations")
    if (robot := animation.character.robot) and table == "angles":
        qpos = robot.to_file_axes(animation.qpos[: animation.real_frames])
        poses, limits = (
            interpolate_poses(qpos, animation.character.fps, CSV_FPS),
            animation.character.limits,
        )
        # A spline overshoots a limit that a joint rests against.
        poses[:, 7:] = poses[:, 7:].clip(*limits.T)
        return write_files({out: write_csv(poses)})
    try:
        columns = TABLES[table](animation)
    except InputError as error:
        raise InputError.at(out, str(error)) from None
    return write_files({out: to_csv(columns, animation.character.fps)})


def to_csv(table: Table, fps: float) -> bytes:
    """With a first column of `time` in seconds, and an empty cell for NaN."""
    text, values = io.StringIO(), np.column_stack(list(table.values()))
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["time", *("'" * name.startswith(_FORMULA_SIGNS) + name for name in table)])
    rows = np.column_stack([np.arange(len(values)) / fps, values])
    writer.writerows(np.where(np.isnan(rows), "", np.char.mod("%.5f", rows)))
    return text.getvalue().encode()


def _joints(animation: Animation) -> list[str]:
    return [animation.character.hinge_names[hinge] for hinge in animation.character.driven]


def _columns(pattern: str, names: Iterable[str], values: Floats) -> Table:
    return {pattern.format(name): column for name, column in zip(names, values.T, strict=True)}
