"""Reads the course that `--path` names, and warns when a character strays from it."""

from pathlib import Path
from typing import Any

import numpy as np

from mocaptk import progress
from mocaptk.arrays import Complexes, Floats
from mocaptk.errors import InputError, UsageError
from mocaptk.formats.waypoints import read_waypoints
from mocaptk.matching.courses import SHAPES, Course, Route, Schedule, Timetable

MAX_SECONDS = 3600
SPEEDS = (0.05, 15.0)
"""m/s."""

_ASTRAY = 0.5  # metres, or m/s


def read_course(name: str | Path, speed: float | None, pace: float) -> Course:
    """Waypoints with no speed or time of their own get the user's `speed`, or else `pace`."""
    if speed is not None and not SPEEDS[0] <= speed <= SPEEDS[1]:
        raise UsageError(f"--speed must be from {SPEEDS[0]} to {SPEEDS[1]:g} m/s, not {speed}.")
    path = Path(name)
    if str(name) in SHAPES:
        return _route(path, SHAPES[str(name)], speed or pace)
    if not path.exists():
        raise InputError.at(path, f"no such file. Give a CSV, or one of: {', '.join(SHAPES)}.")
    columns = read_waypoints(path)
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
    if np.abs(points - points[0]).max() < 1e-6:
        raise InputError.at(path, "a path needs two different points. Add another waypoint.")
    if "time" in columns:
        times = columns["time"]
        _check(path, np.max(np.abs(np.diff(points)) / np.diff(times)), times[-1])
        return Timetable(times, points)
    return _route(path, points, columns["speed"][:-1] if "speed" in columns else speed or pace)


def warn_if_astray(metrics: dict[str, Any]) -> None:
    """`metrics` are those of following a course."""
    faults = ["it did not get to the end"] * (not metrics.get("arrived", True))
    for key, unit in (("path_error", "m"), ("velocity_error", "m/s")):
        faults += [f"it was {metrics[key]:.2f} {unit} off"] if metrics.get(key, 0) > _ASTRAY else []
    if faults and not metrics.get("fell"):
        progress.say(
            f"warning: the character did not keep to its course: {' and '.join(faults)}. It can "
            "only move as its clips do. Ask for a speed that they have, add clips that turn, "
            "start and stop, or ingest with --mirror."
        )


def _route(path: Path, points: Complexes, speeds: Floats | float) -> Route:
    lengths = np.abs(np.diff(points))
    speeds = np.broadcast_to(speeds, lengths.shape).clip(min=SPEEDS[0])
    _check(path, speeds.max(), np.sum(lengths / speeds))
    return Route(points, speeds)


def _check(path: Path, speed: float, seconds: float) -> None:
    if speed > SPEEDS[1] or seconds > MAX_SECONDS:
        raise InputError.at(
            path,
            f"it asks for {speed:.3g} m/s and {seconds:.0f} s, and the limits are {SPEEDS[1]:g} "
            f"m/s and {MAX_SECONDS} s. Check that it is in metres and seconds.",
        )
