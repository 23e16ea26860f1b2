"""Courses turn paths and schedules into velocity commands. Floor vectors are complex numbers."""

import math
from abc import ABC, abstractmethod

import numpy as np

from mocaptk.arrays import Complexes, Floats, Ints

PURSUIT = 0.8
"""Pure pursuit's lookahead in seconds: a character heads for the point this far along its path."""
_ARRIVED = 0.5
"""Within this many metres of a path's end, a character has arrived."""

_SPACING = 0.05  # metres between the points of a path
_MARK_SPACING = 0.2  # metres between the marks that are drawn
_CLOSE = 0.3  # metres: near enough to stop
_BRAKING = 1.0  # m/s^2 towards a path's end
_SETTLING = 1.0  # seconds that are played after arrival
_LAST_COMMAND = 2.0  # seconds for which a schedule's last command holds


class Course(ABC):
    """A course keeps track of progress, so it serves one character for one episode."""

    start: complex
    departure: complex
    """The first commanded velocity."""
    seconds: float
    """Its duration, which may shrink on arrival."""
    marks: Complexes
    """Points to draw on the floor."""

    @abstractmethod
    def command(self, time: float, place: complex) -> complex:
        """Return the velocity to aim for from this position. Call it once a frame."""

    @abstractmethod
    def metrics(self, places: Complexes, fps: float) -> dict[str, float]:
        """Measure how closely these root positions followed the course."""


class Route(Course):
    """A path through waypoints, with speeds and no deadlines."""

    def __init__(self, waypoints: Complexes, speeds: Floats) -> None:
        """`speeds` has the speed from each waypoint to the next."""
        self._points, segments = _resample(waypoints, _SPACING)
        self._speeds, self._reached, self._has_stopped = speeds[segments], 0, False
        self.start, self.marks = complex(waypoints[0]), _resample(waypoints, _MARK_SPACING)[0]
        self.departure = complex(speeds[0] * np.sign(self._ahead(0)[-1] - self.start))
        self.seconds = 2 * float(np.sum(_SPACING / self._speeds)) + 5

    def command(self, time: float, place: complex) -> complex:
        self._reached = self._progress(self._reached, place)
        offset, left = self._ahead(self._reached)[-1] - place, self._remaining(self._reached)
        if left < _CLOSE and abs(offset) < _ARRIVED and not self._has_stopped:
            self._has_stopped, self.seconds = True, time + _SETTLING
        speed = min(self._speeds[self._reached], np.sqrt(2 * _BRAKING * max(left, abs(offset))))
        return 0j if self._has_stopped else complex(speed * np.sign(offset))

    def metrics(self, places: Complexes, fps: float) -> dict[str, float]:
        reached, errors, arrived = 0, [], False
        for place in places:
            reached = self._progress(reached, place)
            errors.append(abs(self._points[reached] - place))
            arrived |= (
                self._remaining(reached) < _ARRIVED and abs(self._points[-1] - place) < _ARRIVED
            )
        return {"arrived": bool(arrived), "path_error": float(np.mean(errors))}

    def _ahead(self, reached: int) -> Complexes:
        reach = max(PURSUIT * self._speeds[reached], 2 * _CLOSE)
        return self._points[reached:][: round(reach / _SPACING) + 1]

    def _progress(self, reached: int, place: complex) -> int:
        """Only the stretch just ahead is searched, so that a crossing is no short cut."""
        return reached + int(np.abs(self._ahead(reached) - place).argmin())

    def _remaining(self, reached: int) -> float:
        return _SPACING * (len(self._points) - 1 - reached)


class Timetable(Course):
    """Waypoints, each with the time at which to be there."""

    def __init__(self, times: Floats, waypoints: Complexes) -> None:
        self._times, self._waypoints = times, waypoints
        self._top_speed = 1.25 * float(np.max(np.abs(np.diff(waypoints)) / np.diff(times)))
        self.start, self.marks = complex(waypoints[0]), _resample(waypoints, _MARK_SPACING)[0]
        self.departure = self.command(0, self.start)
        self.seconds = float(times[-1]) + _SETTLING

    def command(self, time: float, place: complex) -> complex:
        offset = np.interp(time + PURSUIT, self._times, self._waypoints) - place
        speed = min(abs(offset) / PURSUIT, self._top_speed) * (abs(offset) > _CLOSE)
        return complex(speed * np.sign(offset))

    def metrics(self, places: Complexes, fps: float) -> dict[str, float]:
        due = np.interp(np.arange(len(places)) / fps, self._times, self._waypoints)
        arrived = abs(places[-1] - self._waypoints[-1]) < _ARRIVED
        return {"arrived": bool(arrived), "path_error": float(np.abs(places - due).mean())}


class Schedule(Course):
    """Velocity commands that each hold until the next. Before the first, the command is zero."""

    def __init__(self, times: Floats, velocities: Complexes) -> None:
        self._times, self._velocities = times, np.append(0, velocities)
        self.start, self.marks = 0j, np.zeros(0, complex)
        self.departure = self.command(0, 0j)
        self.seconds = float(times[-1]) + _LAST_COMMAND

    def command(self, time: float, place: complex) -> complex:
        return complex(self._velocities[np.searchsorted(self._times, time, side="right")])

    def metrics(self, places: Complexes, fps: float) -> dict[str, float]:
        wanted = [self.command(frame / fps, 0j) for frame in range(len(places) - 1)]
        return {"velocity_error": float(np.abs(np.diff(places) * fps - wanted).mean())}


def _resample(waypoints: Complexes, spacing: float) -> tuple[Complexes, Ints]:
    """Return points along a path, at most `spacing` apart, and the segment that each is on."""
    stations = np.append(0, np.abs(np.diff(waypoints)).cumsum())
    along = np.linspace(0, stations[-1], int(stations[-1] / spacing) + 2)
    segments = np.searchsorted(stations[:-1], along, side="right") - 1
    return np.interp(along, stations, waypoints), segments


def _circle(radius: float) -> Complexes:
    """A circle that leaves the origin along +X, and turns left if the radius is positive."""
    turn = math.copysign(2 * np.pi, radius)
    return np.asarray(1j * radius * (1 - np.exp(1j * np.linspace(0, turn, 97))))


SHAPES: dict[str, Complexes] = {
    "line": np.array([0, 10 + 0j]),
    "circle": _circle(3),
    "eight": np.append(_circle(2.5), _circle(-2.5)[1:]),
    "square": np.array([0, 5, 5 + 5j, 5j, 0]),
    "zigzag": np.array([0, 3 + 1.5j, 9 - 1.5j, 15 + 1.5j, 18]),
}
"""The built-in paths' waypoints, in metres."""
