"""Batched motion matching with inertialization. Floor vectors are complex numbers, x + iy."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mocaptk.arrays import Complexes, Floats, Ints
from mocaptk.matching.database import FORWARD, HEIGHT, HINGES, LEFTWARD, TILT, TURN, Database
from mocaptk.matching.features import KINDS, LOOKAHEAD, PATH
from mocaptk.motion.rotations import length
from mocaptk.settings import one_of, within

INTERVAL = 4
"""Frames between searches."""

_RESPONSE = 0.2  # seconds: the time constant with which the desired trajectory meets a command
_DECAY = 14.0  # 1/s: the rate of the critically damped inertialization spring
_HYSTERESIS = 0.8  # a transition must cut the distance to the query below this share
_NEARBY = 6  # frames: a transition this short would only stutter
_SHORTFALL_WINDOW = 1.0  # seconds over which the speed error is averaged
_STILL = 0.05  # m/s: a slower command has no direction
_ASSIST_GAIN = 4.0  # 1/s: how quickly the root adjustment corrects speed and direction


@dataclass(frozen=True)
class MatcherSettings:
    features: str = one_of(*KINDS)
    """The features that frames are compared by, in addition to the future trajectory."""
    assist: float = within(0.15, 0, 0.9)
    """The most that the root is adjusted towards the command: a share of the clip's speed, and
    radians of turn per metre travelled. The feet slide by as much."""


class Matcher:
    """Checkpoints store the array attributes by name."""

    def __init__(self, database: Database, count: int, assist: float) -> None:
        self.database, self.assist, self.fps = database, assist, database.character.fps
        self.row, self.wait = np.zeros(count, int), np.zeros(count, int)
        self.place = np.zeros(count, complex)
        self.heading = np.zeros(count)
        self.offset, self.offset_rate = np.zeros((2, count, database.poses.shape[1]))
        """The inertialization offset, which is added to the database's pose and decays to zero."""
        self.stretch = np.ones(count)
        """The factor by which the root's speed is adjusted."""
        self.shortfall = np.zeros(count)
        """The recent mean speed error in m/s, which is added to the query. Otherwise a database
        with no walk-to-run transition would never break into a run."""

    def start(
        self,
        ids: Ints,
        rows: Ints,
        place: Complexes | complex,
        heading: Floats | float,
        played: bool = False,
    ) -> None:
        """Reset these characters to database rows. With `played`, advance one frame from there."""
        if played:
            rows = rows + 1
            forward, leftward, turn = self.database.poses[rows, :HEIGHT].T
            place = place + (forward + 1j * leftward) * np.exp(1j * heading)
            heading = heading + turn
        self.row[ids], self.place[ids], self.heading[ids] = rows, place, heading
        self.wait[ids] = self.shortfall[ids] = self.offset[ids] = self.offset_rate[ids] = 0
        self.stretch[ids] = 1

    def step(self, command: Complexes, nudge: Floats | None = None) -> None:
        """Advance one frame. `command` is a velocity, and `nudge` offsets the query trajectory."""
        database = self.database
        command = command * np.exp(-1j * self.heading)
        due = np.flatnonzero((self.wait <= 0) | (database.left[self.row] <= 1))
        if len(due):
            queries = database.features[self.row[due]]
            queries[:, -PATH:] = self.wanted_path(command)[due]
            if nudge is not None:
                queries[:, -PATH:] += nudge[due]
            self._search(due, queries)
        self.row += 1
        self.wait -= 1

        pull = (self.offset_rate + _DECAY * self.offset) / self.fps
        kept = np.exp(-_DECAY / self.fps)
        self.offset = kept * (self.offset + pull)
        self.offset_rate = kept * (self.offset_rate - _DECAY * pull)
        moves = database.poses[self.row, :HEIGHT] + self.offset[:, :HEIGHT]
        move = moves[:, FORWARD] + 1j * moves[:, LEFTWARD]
        turn = moves[:, TURN] + self._adjust_root(command, np.abs(move))
        self.place += self.stretch * move * np.exp(1j * self.heading)
        self.heading += turn
        missing = np.abs(command) - self.stretch * database.speeds[self.row]
        self.shortfall += (missing - self.shortfall) / (_SHORTFALL_WINDOW * self.fps)

    def wanted_path(self, command: Complexes) -> Floats:
        """The query's trajectory features, for commands in each character's heading frame."""
        boosted = command + np.maximum(self.shortfall, -0.75 * np.abs(command)) * np.sign(command)
        path = _desired_trajectory(self._local_velocity(), boosted) * self.database.path_scale
        # A trajectory far outside the database's range would outweigh the pose features.
        return np.asarray(path.clip(*self.database.path_limits))

    def qpos(self) -> Floats:
        pose = self.database.poses[self.row] + self.offset
        angle, half = length(pose[:, TILT]), np.exp(0.5j * self.heading)
        twist = np.cos(angle / 2) * half
        swing = (pose[:, TILT] @ (1, 1j)) * np.sinc(angle / (2 * np.pi)) / 2 * half
        root = self.place.real, self.place.imag, pose[:, HEIGHT]
        turn = twist.real, swing.real, swing.imag, twist.imag
        return np.column_stack([*root, *turn, pose[:, HINGES]])

    def qvel(self) -> Floats:
        """The root's angular velocity is left at zero, since no tracking policy observes it."""
        rates = self.database.rates[self.row] + self.offset_rate
        travel = self.stretch * self._local_velocity() * np.exp(1j * self.heading)
        spin = np.zeros((len(travel), 3))
        return np.column_stack([travel.real, travel.imag, rates[:, HEIGHT], spin, rates[:, HINGES]])

    def _local_velocity(self) -> Complexes:
        extra = self.offset[:, FORWARD] + 1j * self.offset[:, LEFTWARD]
        return np.asarray(self.database.velocities[self.row] + self.fps * extra)

    def _search(self, ids: Ints, queries: Floats) -> None:
        database, old = self.database, self.row[ids]
        distances, found = database.search.nearest(queries)
        new = database.entries[found[:, 0]]
        jumps = distances[:, 0] < _HYSTERESIS * length(queries - database.features[old])
        jumps = (jumps & (np.abs(new - old) > _NEARBY)) | (database.left[old] <= 1)
        self.wait[ids] = INTERVAL
        ids, old, new = ids[jumps], old[jumps], new[jumps]
        self.offset[ids] += database.poses[old] - database.poses[new]
        self.offset_rate[ids] += database.rates[old] - database.rates[new]
        self.row[ids] = new

    def _adjust_root(self, command: Complexes, travelled: Floats) -> Floats:
        """Update `stretch`, and return the extra turn in radians."""
        database, limit = self.database, self.assist
        wanted = np.abs(command) / np.maximum(database.speeds[self.row], _STILL)
        self.stretch += (
            (np.clip(wanted, 1 - limit, 1 + limit) - self.stretch) * _ASSIST_GAIN / self.fps
        )
        ahead = database.future_velocities[self.row]
        error = np.angle(command * ahead.conj()) * (np.abs(command) > _STILL)
        return np.clip(error * _ASSIST_GAIN / self.fps, -limit * travelled, limit * travelled)

    def state_dict(self) -> dict[str, NDArray[Any]]:
        return {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        for key, value in self.state_dict().items():
            value[:] = state[key]


def _desired_trajectory(velocity: Complexes, command: Complexes) -> Floats:
    """(count, PATH) future positions and directions, easing from `velocity` to `command`."""
    times = np.array(LOOKAHEAD)
    eased = -np.expm1(-times / _RESPONSE)
    positions = command[:, None] * times + (velocity - command)[:, None] * _RESPONSE * eased
    turn = np.angle(command) * (np.abs(command) > _STILL)
    return np.hstack([positions, np.exp(1j * turn[:, None] * eased)]).view(float)
