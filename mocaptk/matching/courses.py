"""Where a character is sent: along a path, or by timed commands. Floor points are complex."""

import math
from typing import Protocol

import numpy as np

from mocaptk.arrays import Complexes, Floats

_SPACING = 0.05  # metres between the points of a path
PURSUIT = 0.8  # seconds: a path is followed by heading for where it will be this much later
_BRAKING = 1.0  # m/s^2 towards a path's end
_ARRIVED = 0.3  # metres
_SETTLING = 1.0  # seconds that go by after the end of a path
_LAST_COMMAND = 2.0  # seconds


class Course(Protocol):
    """For one character and one journey."""

    start: complex
    seconds: float
    """When it is over. A path shortens this on arrival."""
    marks: Complexes
    """Points to draw on the floor."""

    def command(self, time: float, place: complex) -> complex:
        """The velocity to aim for."""

    def figures(self, places: Complexes, fps: float) -> dict[str, float]:
        """How well a journey kept to it."""


class Route:
    def __init__(self, waypoints: Complexes, speeds: Floats) -> None:
        """`speeds` holds from each waypoint to the next."""
        stations = np.append(0, np.abs(np.diff(waypoints)).cumsum())
        along = np.linspace(0, stations[-1], int(stations[-1] / _SPACING) + 2)
        self._points: Complexes = np.interp(along, stations, waypoints)
        self._speeds = speeds[
            np.searchsorted(stations, along, side="right").clip(max=len(speeds)) - 1
        ]
        self._reached = 0
        self._misses: list[float] = []
        self.start = complex(waypoints[0])
        self.marks: Complexes = self._points[::4]
        self.seconds = 2 * float(np.sum(along[1] / self._speeds)) + 5
        self._arrived = False

    def command(self, time: float, place: complex) -> complex:
        # Only the stretch just ahead is searched, so that a crossing is no short cut.
        reach = max(round(PURSUIT * self._speeds[self._reached] / _SPACING), 12)
        misses = np.abs(self._points[self._reached :][: reach + 1] - place)
        self._reached += int(misses.argmin())
        self._misses.append(float(misses.min()))
        left = _SPACING * (len(self._points) - 1 - self._reached)
        offset = self._points[self._reached :][: reach + 1][-1] - place
        if left < _ARRIVED and abs(offset) < 3 * _ARRIVED and not self._arrived:
            self._arrived, self.seconds = True, time + _SETTLING
        speed = min(self._speeds[self._reached], np.sqrt(2 * _BRAKING * max(left, abs(offset))))
        return 0j if self._arrived else complex(speed * np.exp(1j * np.angle(offset)))

    def figures(self, places: Complexes, fps: float) -> dict[str, float]:
        return {"arrived": self._arrived, "path_error": float(np.mean(self._misses))}


class Schedule:
    def __init__(self, times: Floats, velocities: Complexes) -> None:
        """Each velocity holds from its time to the next. Before the first, it stands."""
        self._times, self._velocities = times, np.append(0, velocities)
        self.start, self.marks = 0j, np.zeros(0, complex)
        self.seconds = float(times[-1]) + _LAST_COMMAND

    def command(self, time: float, place: complex) -> complex:
        return complex(self._velocities[np.searchsorted(self._times, time, side="right")])

    def figures(self, places: Complexes, fps: float) -> dict[str, float]:
        wanted = [self.command(frame / fps, 0j) for frame in range(len(places) - 1)]
        return {"velocity_error": float(np.abs(np.diff(places) * fps - wanted).mean())}


def _circle(radius: float) -> Complexes:
    """From the origin along +X and back, to the left if the radius is positive."""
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
