"""Motion matching for many characters at once. Points and velocities on the floor are complex."""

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

_RESPONSE = 0.2  # seconds in which the wanted path closes most of the gap to a command
_DECAY = 14.0  # 1/s: the rate of the critically damped spring that hides a jump
_LOYALTY = 0.8  # a jump must bring the distance to the query below this share
_NEARBY = 6  # frames: a jump this short would only stutter
_PATIENCE = 1.0  # seconds over which a shortfall of speed is averaged
_STILL = 0.05  # m/s: a slower command has no direction
_STEERING = 4.0  # 1/s: how quickly assistance takes an error away


@dataclass(frozen=True)
class MatcherSettings:
    features: str = one_of(*KINDS)
    """What says which moments are alike, beside the future path."""
    assist: float = within(0.15, 0, 0.9)
    """How far the root may be moved towards the command, beyond what the clips do: the share of
    its speed, and radians for each metre that it travels. Feet slide by as much."""


class Matcher:
    def __init__(self, database: Database, count: int, assist: float) -> None:
        self.database, self.assist, self.fps = database, assist, database.character.fps
        self.row, self.wait = np.zeros(count, int), np.zeros(count, int)
        self.place = np.zeros(count, complex)
        self.heading = np.zeros(count)
        self.offset, self.offset_rate = np.zeros((2, count, database.poses.shape[1]))
        """What is added to the row's pose, so that it goes on from the one before the last jump."""
        self.stretch = np.ones(count)
        self.shortfall = np.zeros(count)
        """m/s by which it has lately been slower than commanded. The query asks for that much
        more, or a library with no clip of a walk breaking into a run would never do so."""

    def start(
        self,
        ids: Ints,
        rows: Ints,
        place: Complexes | complex,
        heading: Floats | float,
        played: bool = False,
    ) -> None:
        """With `played`, go one frame on from there."""
        if played:
            rows = rows + 1
            forward, leftward, turn = self.database.poses[rows, :HEIGHT].T
            place = place + (forward + 1j * leftward) * np.exp(1j * heading)
            heading = heading + turn
        self.row[ids], self.place[ids], self.heading[ids] = rows, place, heading
        self.wait[ids] = self.shortfall[ids] = self.offset[ids] = self.offset_rate[ids] = 0
        self.stretch[ids] = 1

    def step(self, command: Complexes, nudge: Floats | None = None) -> None:
        """Play a frame towards the commanded velocities. `nudge` is added to the queries' paths."""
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
        turn = moves[:, TURN] + self._assistance(command, np.abs(move))
        self.place += self.stretch * move * np.exp(1j * self.heading)
        self.heading += turn
        missing = np.abs(command) - self.stretch * database.speeds[self.row]
        self.shortfall += (missing - self.shortfall) / (_PATIENCE * self.fps)

    def wanted_path(self, command: Complexes) -> Floats:
        """The path of a plain query, for commands in each character's heading."""
        urged = command + np.maximum(self.shortfall, -0.75 * np.abs(command)) * np.sign(command)
        path = _wanted_path(self._local_velocity(), urged) * self.database.path_scale
        # Asked for a turn that no clip has, a search would give up the pose for any hint of one.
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
        """Without the root's spin, which no tracker is shown."""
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
        jumps = distances[:, 0] < _LOYALTY * length(queries - database.features[old])
        jumps = (jumps & (np.abs(new - old) > _NEARBY)) | (database.left[old] <= 1)
        self.wait[ids] = INTERVAL
        ids, old, new = ids[jumps], old[jumps], new[jumps]
        self.offset[ids] += database.poses[old] - database.poses[new]
        self.offset_rate[ids] += database.rates[old] - database.rates[new]
        self.row[ids] = new

    def _assistance(self, command: Complexes, travelled: Floats) -> Floats:
        """Updates `stretch`, and returns the radians to turn by."""
        database, limit = self.database, self.assist
        wanted = np.abs(command) / np.maximum(database.speeds[self.row], _STILL)
        self.stretch += (
            (np.clip(wanted, 1 - limit, 1 + limit) - self.stretch) * _STEERING / self.fps
        )
        soon = database.soon[self.row]
        error = np.angle(command * soon.conj()) * (np.abs(command) > _STILL)
        return np.clip(error * _STEERING / self.fps, -limit * travelled, limit * travelled)

    def state_dict(self) -> dict[str, NDArray[Any]]:
        return {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}

    def load_state_dict(self, state: Mapping[str, ArrayLike]) -> None:
        for key, value in self.state_dict().items():
            value[:] = state[key]


def _wanted_path(velocity: Complexes, command: Complexes) -> Floats:
    """(count, PATH) as the pose features have it: the velocity and the heading ease over."""
    times = np.array(LOOKAHEAD)
    eased = -np.expm1(-times / _RESPONSE)
    positions = command[:, None] * times + (velocity - command)[:, None] * _RESPONSE * eased
    turn = np.angle(command) * (np.abs(command) > _STILL)
    return np.hstack([positions, np.exp(1j * turn[:, None] * eased)]).view(float)
