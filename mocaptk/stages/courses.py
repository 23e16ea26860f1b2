"""Reads what `--path` names: a built-in shape, or a CSV of waypoints or of timed commands."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from mocaptk.arrays import Complexes, Floats
from mocaptk.errors import InputError, UsageError
from mocaptk.files import read_bytes
from mocaptk.formats.text import plain_text, refuse_foreign
from mocaptk.matching.courses import SHAPES, Course, Route, Schedule

MAX_BYTES = 10_000_000
MAX_SECONDS = 3600
SPEEDS = (0.05, 15.0)
"""m/s."""

_LAYOUTS = ("x,y", "x,y,speed", "time,x,y", "time,vx,vy", "time,speed,heading")
_ALIASES = {"t": "time", "seconds": "time", "v": "speed"}
_CURE = f"Its first line must name the columns, as one of: {'; '.join(_LAYOUTS)}."


def read_course(name: str | Path, speed: float | None, pace: float) -> Course:
    """`speed` is the user's for waypoints that have none, and `pace` the one to use without it."""
    if speed is not None and not SPEEDS[0] <= speed <= SPEEDS[1]:
        raise UsageError(f"--speed must be from {SPEEDS[0]} to {SPEEDS[1]:g} m/s, not {speed}.")
    path = Path(name)
    if str(name) in SHAPES:
        return _route(path, SHAPES[str(name)], speed or pace)
    if not path.exists():
        raise InputError.at(path, f"no such file. Give a CSV, or one of: {', '.join(SHAPES)}.")
    columns = _read_columns(path)
    if speed and columns.keys() != {"x", "y"}:
        raise InputError.at(path, "it has speeds of its own. Leave out --speed.")
    if "x" not in columns:
        if "vx" in columns:
            velocities = columns["vx"] + 1j * columns["vy"]
        else:
            velocities = columns["speed"] * np.exp(1j * columns["heading"])
        _check(path, np.abs(velocities).max(), columns["time"][-1])
        return Schedule(columns["time"], velocities)
    points = columns["x"] + 1j * columns["y"]
    if "time" in columns:
        return _route(path, points, np.abs(np.diff(points)) / np.diff(columns["time"]))
    return _route(path, points, columns["speed"][:-1] if "speed" in columns else speed or pace)


def _route(path: Path, points: Complexes, speeds: Floats | float) -> Route:
    lengths = np.abs(np.diff(points))
    moves = lengths > 1e-6
    if not moves.any():
        raise InputError.at(path, "a path needs two different points. Add another waypoint.")
    speeds = np.broadcast_to(speeds, lengths.shape)[moves]
    if speeds.min() <= 0:
        raise InputError.at(path, "a waypoint's speed is not above 0, so it would never be left.")
    speeds = np.maximum(speeds, SPEEDS[0])
    _check(path, speeds.max(), np.sum(lengths[moves] / speeds))
    return Route(points[np.append(True, moves)], speeds)


def _check(path: Path, speed: float, seconds: float) -> None:
    if speed > SPEEDS[1] or seconds > MAX_SECONDS:
        raise InputError.at(
            path,
            f"it asks for {speed:.3g} m/s and {seconds:.0f} s, and the limits are {SPEEDS[1]:g} "
            f"m/s and {MAX_SECONDS} s. Check that it is in metres and seconds.",
        )


def _read_columns(path: Path) -> dict[str, Floats]:
    """Those of one of the layouts. Any others, such as labels, are ignored."""
    rows = _read_rows(path)
    names = [re.sub(r"\s*[(\[].*", "", cell).lower() for cell in rows[0][1]]
    names = [_ALIASES.get(name, name) for name in names]
    if len(names) == 2 and all(map(math.isfinite, map(_number, names))):
        names, rows = ["x", "y"], [(0, []), *rows]
    fitting = [keys for layout in _LAYOUTS if set(keys := layout.split(",")) <= set(names)]
    if not fitting or len(rows) < 2:
        raise InputError.at(path, f"it is not a table of waypoints or commands. {_CURE}")
    columns = {}
    for key in max(fitting, key=len):
        at = names.index(key)
        values = [_number(cells[at]) if at < len(cells) else math.nan for _, cells in rows[1:]]
        columns[key] = column = np.array(values)
        if (bad := ~(np.abs(column) < 1e9)).any():
            raise InputError.at(
                path, f"{key} is not a number. Correct it.", rows[bad.argmax() + 1][0]
            )
        if key == "heading" and "deg" in rows[0][1][at].lower():
            columns[key] = np.radians(column)
        if key == "time" and (early := np.append(column[0] < 0, np.diff(column) <= 0)).any():
            line = rows[early.argmax() + 1][0]
            raise InputError.at(path, "times must rise from 0 or later. Correct this one.", line)
    return columns


def _read_rows(path: Path) -> list[tuple[int, list[str]]]:
    """Each with its line's number, and without comments and empty rows."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError.at(path, f"it is over {MAX_BYTES / 1e6:g} MB. Use fewer waypoints.")
    content = read_bytes(path)
    refuse_foreign(path, content)
    lines = [
        (number, line.strip(" \r"))
        for number, line in enumerate(plain_text(content).decode().split("\n"), 1)
        if line.strip(",; \t\r\x1a") and not line.lstrip().startswith(("#", "sep="))
    ]
    if not lines:
        raise InputError.at(path, f"it has no rows. {_CURE}")
    delimiter = next((each for each in ";\t," if each in lines[0][1]), " ")
    try:
        cells = csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=True)
        return [
            (number, [cell.strip() for cell in row])
            for (number, _), row in zip(lines, cells, strict=False)
        ]
    except csv.Error:
        raise InputError.at(path, f"it is not CSV. {_CURE}") from None


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
