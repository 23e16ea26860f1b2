"""Reads and writes motion in a robot's joint angles: CSV, GMR's and MimicKit's .pkl, and .npz.

None of these holds a skeleton, so they mean nothing without the robot's model.
"""

import csv
import io
import pickle
import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree.ElementTree import ParseError, fromstring

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.errors import FormatError, NotMotionError, errors_naming
from mocaptk.formats.motion.bodies import built_in_body
from mocaptk.formats.motion.checks import (
    MAX_LENGTH,
    MAX_POSES,
    check_duration,
    check_size,
    checked_fps,
    finite,
    float_array,
)
from mocaptk.formats.numpy_files import load_npz, npz_names
from mocaptk.formats.pickles import load_pickle
from mocaptk.formats.text import plain_text, refuse_lookalikes
from mocaptk.motion.rotations import length

CSV_FPS = 30

_XYZW, _WXYZ = "x y z w", "w x y z"
_CSV_LAYOUT = "A row must be the root's position, its x y z w quaternion, and the joints' angles."
_WRAP = 1
"""MimicKit's `loop_mode` for a clip that repeats."""


class OtherTableError(NotMotionError):
    """A CSV that is plainly something else. A scan of its folder need not even mention it."""


@dataclass(frozen=True, eq=False)
class JointAngles:
    qpos: Floats
    """(frames, 7 + joints), as in MuJoCo."""
    fps: float
    order: str = ""
    """That of the file's quaternions, if it has any."""
    loops: bool = False
    """Whether the last frame is marked as being the first again."""
    names: tuple[str, ...] = ()
    """Of the joints' columns, if the file has them."""
    is_exported: bool = False
    """Whether mocaptk wrote it with its model, and so in the axes of our character's root."""


def read_joint_angles(
    path: Path, content: bytes, fps: float | None, joints: int | None = None
) -> JointAngles | None:
    """None for a file of any other kind. `joints` is how many the robot has, if there is one."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".pkl", ".npz"):
        return None
    with errors_naming(path):
        if suffix == ".csv":
            angles: JointAngles | None = _read_csv(path, content, fps or CSV_FPS)
        else:
            refuse_lookalikes(path, content)
            angles = (
                _read_pkl(content, fps, joints) if suffix == ".pkl" else _read_npz(content, fps)
            )
        if angles:
            check_size(len(angles.qpos), angles.qpos.shape[1])
            check_duration((len(angles.qpos) - 1) / angles.fps)
    return angles


def write_csv(qpos: Floats) -> bytes:
    """Poses that are at CSV_FPS already."""
    content = io.BytesIO()
    np.savetxt(content, _scalar_last(qpos).round(6) + 0.0, "%.6f", ",")
    return content.getvalue()


def write_gmr(qpos: Floats, fps: float) -> bytes:
    parts = (part.copy() for part in np.split(_scalar_last(qpos), [3, 7], axis=1))
    clip = {"fps": fps, **dict(zip(("root_pos", "root_rot", "dof_pos"), parts, strict=True))}
    content = pickle.dumps(clip | {"local_body_pos": None, "link_body_list": None}, protocol=3)
    # Isaac Gym's trainers have numpy 1, which knows only this name. numpy 2 reads both.
    return content.replace(b"cnumpy._core.multiarray\n", b"cnumpy.core.multiarray\n", 1)


def _scalar_last(qpos: Floats) -> Floats:
    return np.hstack([qpos[:, :3], np.roll(qpos[:, 3:7], -1, axis=1), qpos[:, 7:]]).astype(float)


def _poses(positions: Floats, quaternions: Floats, angles: Floats, order: str) -> Floats:
    norms = length(quaternions)
    if (faults := np.abs(norms - 1) > 0.05).any():
        raise FormatError(
            f"the root's quaternion in frame {faults.argmax()} has a length of "
            f"{norms[faults.argmax()]:.3g}, and not 1",
            f"A frame must be the root's position, its {order} quaternion and the joints' angles, "
            "with no time, index or Euler angles.",
        )
    quaternions = np.roll(quaternions, int(order == _XYZW), axis=1) / norms[:, None]
    return np.hstack([positions, quaternions, angles])


def _read_pkl(content: bytes, fps: float | None, joints: int | None) -> JointAngles | None:
    clip = load_pickle(content)
    if not isinstance(clip, dict):
        return None
    if "dof_pos" in clip:
        angles = finite("dof_pos", clip["dof_pos"], None, None)
        positions = finite("root_pos", clip["root_pos"], len(angles), 3)
        qpos = _poses(
            positions, finite("root_rot", clip["root_rot"], len(angles), 4), angles, _XYZW
        )
        return JointAngles(qpos, fps or checked_fps(clip.get("fps")), _XYZW)
    if "frames" not in clip or not clip.keys() & {"fps", "loop_mode"}:
        return None
    frames = float_array("frames", clip["frames"], None, None)
    width = frames.shape[1]
    if width < 7 or (width == built_in_body("mimickit").width and width - 6 != joints):
        return None
    frames = finite("frames", frames, None, None)
    turns = Rotation.from_rotvec(frames[:, 3:6]).as_quat(scalar_first=True)
    qpos, fps = (
        np.hstack([frames[:, :3], turns, frames[:, 6:]]),
        fps or checked_fps(clip.get("fps")),
    )
    return JointAngles(qpos, fps, loops=bool(clip.get("loop_mode") == _WRAP))


def _read_npz(content: bytes, fps: float | None) -> JointAngles | None:
    if "qpos" not in (keys := npz_names(content)):
        if "joint_pos" in keys and "body_quat_w" in keys:
            cause = "this is BeyondMimic's .npz, which does not say what order its joints are in"
            raise NotMotionError(cause, "Give the CSV that it was made from.")
        return None
    saved = load_npz(content, ("qpos", "fps", "mjcf"))
    qpos = finite("qpos", saved["qpos"], None, None)
    if qpos.shape[1] < 8:
        raise NotMotionError("its qpos has no floating base with joints", "Give a robot's motion.")
    qpos = _poses(qpos[:, :3], qpos[:, 3:7], qpos[:, 7:], _WXYZ)
    fps = fps or checked_fps(saved.get("fps"))
    if "mjcf" not in saved:
        return JointAngles(qpos, fps, _WXYZ)
    try:
        joints = fromstring(str(saved["mjcf"])).findall("worldbody//joint")
    except ParseError:
        raise FormatError("its mjcf is not XML") from None
    names = tuple(each.get("name", "") for each in joints if each.get("type") != "free")
    return JointAngles(qpos[:, : 7 + len(names)], fps, _WXYZ, names=names, is_exported=True)


def _read_csv(path: Path, content: bytes, fps: float) -> JointAngles:
    try:
        refuse_lookalikes(path, content)
        text = plain_text(content).decode()
    except FormatError as error:
        is_blank = not content.strip()
        raise OtherTableError("the file is empty", _CSV_LAYOUT) if is_blank else error from None
    rows = _rows(text)
    header = rows.pop(0)[1] if rows and np.isnan(_numbers(rows[0][1])).all() else []
    if not header and text.startswith("#"):  # as numpy's savetxt writes one
        header = re.findall(r"[^#,;\s]+", text.partition("\n")[0])
    if rows and rows[0][1] == list(map(str, range(len(rows[0][1])))):
        del rows[0]  # pandas numbers columns that have no names
    width = len(rows[0][1]) if rows else 0
    if width < 8 or np.isnan(_numbers(rows[0][1])).mean() > 0.5 or _is_our_table(header):
        raise OtherTableError("this table is not a robot's motion", _CSV_LAYOUT)
    if len(rows) * width > MAX_POSES:
        raise FormatError(f"it holds more than the limit of {MAX_POSES} values", "Split it.")

    values = np.empty((len(rows), width))
    for row, (line, cells) in zip(values, rows, strict=True):
        if len(cells) != width:
            cause = f"this row has {len(cells)} columns, and the first has {width}"
            raise FormatError(cause, "Correct it, or delete it if the file was cut short.", line)
        row[:] = _numbers(cells)
    if (faults := ~(np.abs(values) <= MAX_LENGTH)).any():
        frame, column = np.argwhere(faults)[0]
        line, cells = rows[frame]
        raise FormatError(f"column {column + 1} is {cells[column][:20]!r}, not a number", line=line)

    # A table of other numbers has no four columns side by side that are of length one.
    fours = np.lib.stride_tricks.sliding_window_view(values, 4, axis=1)
    is_unit = np.median(np.abs(length(fours) - 1), axis=0) < 0.01
    if not (is_unit[3] or np.abs(length(fours[:, 3]) - 1).max() <= 0.05):
        cause = f"columns 4 to 7 of its {width} are not a quaternion"
        if is_unit.any():
            first = int(np.median(np.abs(length(fours) - 1), axis=0).argmin()) + 1
            raise FormatError(f"{cause}, but {first} to {first + 3} are", _CSV_LAYOUT)
        raise NotMotionError(cause, _CSV_LAYOUT)
    qpos = _poses(values[:, :3], values[:, 3:7], values[:, 7:], _XYZW)
    return JointAngles(qpos, fps, _XYZW, names=tuple(header[7:]))


def _rows(text: str) -> list[tuple[int, list[str]]]:
    """The number and the cells of each line that is neither blank nor a comment."""
    lines = [
        (number, bare)
        for number, line in enumerate(text.split("\n"), 1)
        if (bare := line.lstrip(" ").rstrip(",; \t\r\0\x1a"))
        if not re.match(r"sep=|#(?![A-Z][A-Z/0]+[!?,;\t])", bare)  # #N/A is a cell, not a comment
    ]
    delimiter = next((each for each in ";\t," if lines and each in lines[-1][1]), " ")
    try:
        return [
            (number, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)))
            for number, line in lines
        ]
    except csv.Error:
        raise OtherTableError("this is not CSV", _CSV_LAYOUT) from None


def _numbers(cells: list[str]) -> list[float]:
    """NaN for a cell that is no number. A comma in one is a decimal comma."""
    try:
        return [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return [_numbers([cell])[0] for cell in cells] if len(cells) > 1 else [np.nan]


def _is_our_table(header: list[str]) -> bool:
    return header[:1] == ["time"] and header[1:2] != [] and header[1].endswith(("_deg", "_Nm"))
