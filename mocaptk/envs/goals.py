"""What a directed character is asked to do. Points and velocities on the floor are complex."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.reference import FPS
from mocaptk.matching.courses import PURSUIT, Course
from mocaptk.matching.database import STANDING

HOLD_SECONDS = (3.0, 5.0)
"""How long a command lasts."""
SWERVE = torch.pi / 2
"""Radians: the most by which a command's heading differs from the one before."""
SURGE = 1.5
"""m/s: the most by which its speed does, and the most that its turn adds sideways. No body could
follow a command from a standstill to a sprint, or round a sharp corner at one."""


class Reach(NamedTuple):
    """Where targets are put, and what it takes to reach one."""

    seconds: tuple[float, float] = (1.5, 4.0)
    """How far away one is, at the commanded speed. It may lie in any direction."""
    spare_seconds: float = 2.5
    """It is missed when the journey takes this much longer than a straight one would."""
    radius: float = 0.3
    """Metres."""


class Start(NamedTuple):
    """How some episodes start, (episodes,) each."""

    place: Tensor
    heading: Tensor
    speed: Tensor


class Goal(ABC):
    def __init__(self, count: int) -> None:
        self.command, self.offset = torch.zeros(2, count, dtype=torch.complex64).unbind()
        """The velocity that is asked for, and the way from the character to where it should go."""
        self.frames_left = torch.zeros(count)

    @abstractmethod
    def begin(self, ids: Tensor, start: Start, random: torch.Generator) -> None:
        """For new episodes."""

    @abstractmethod
    def update(self, place: Tensor, random: torch.Generator) -> None:
        """A frame has gone by, and brought every character to its `place`."""

    def marks(self) -> Tensor:
        """(count, points) to draw on the floor."""
        return torch.zeros(len(self.command), 0, dtype=torch.complex64)

    def notes(self) -> dict[str, Tensor]:
        """What an evaluation records of this frame."""
        return {"command": self.command.clone(), "marks": self.marks()}

    def state_dict(self) -> dict[str, Tensor]:
        """Each has a row for every episode."""
        return {k: v for k, v in vars(self).items() if isinstance(v, Tensor) and k != "_speeds"}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        vars(self).update(state)


class Commands(Goal):
    """A speed and a heading, which jump to new ones every few seconds."""

    def __init__(self, count: int, speeds: Floats | None = None) -> None:
        """It draws from `speeds`, which the clips have. With none, an episode keeps its own."""
        super().__init__(count)
        self._speeds = _tensor(None if speeds is None else np.sort(speeds * (speeds >= STANDING)))
        self._heading = torch.zeros(count)

    def begin(self, ids: Tensor, start: Start, random: torch.Generator) -> None:
        self._draw(ids, start.speed, start.heading, random)

    def update(self, place: Tensor, random: torch.Generator) -> None:
        self.frames_left -= 1
        if len(ids := (self.frames_left <= 0).nonzero()[:, 0]):
            self._draw(ids, self.command[ids].abs(), self._heading[ids], random)

    def _draw(self, ids: Tensor, old: Tensor, heading: Tensor, random: torch.Generator) -> None:
        speed = old
        if self._speeds is not None:
            low, high = (torch.searchsorted(self._speeds, old + side * SURGE) for side in (-1, 1))
            places = low + (high - low) * _between((0, 1), len(ids), random)
            speed = self._speeds[places.long().clamp(max=len(self._speeds) - 1)]
        swerve = (SURGE / speed.maximum(old)).clamp(max=SWERVE) * (speed > 0)
        self._heading[ids] = heading + swerve * _between((-1, 1), len(ids), random)
        self.command[ids] = torch.polar(speed, self._heading[ids])
        self.offset[ids] = PURSUIT * self.command[ids]
        self.frames_left[ids] = FPS * _between(HOLD_SECONDS, len(ids), random)


class Targets(Goal):
    """Places to reach, one after another, each at a speed of its own."""

    def __init__(
        self, count: int, speeds: Floats | None = None, reach: Reach | None = None
    ) -> None:
        """With no `speeds` to draw from, an episode keeps its own."""
        super().__init__(count)
        self._speeds = _tensor(None if speeds is None else speeds[speeds >= STANDING])
        self._reach = reach or Reach()
        self._target = torch.zeros_like(self.command)
        self.reached, self.missed = torch.zeros(2, count, dtype=torch.bool).unbind()
        """At the last update."""

    def begin(self, ids: Tensor, start: Start, random: torch.Generator) -> None:
        self._draw(ids, start.place, start.speed, random)

    def _draw(self, ids: Tensor, place: Tensor, speed: Tensor, random: torch.Generator) -> None:
        seconds = _between(self._reach.seconds, len(ids), random)
        bearing = _between((-torch.pi, torch.pi), len(ids), random)
        speed = speed if self._speeds is None else _choice(self._speeds, len(ids), random)
        self.command[ids] = torch.polar(speed, bearing)
        self.offset[ids] = self.command[ids] * seconds
        self._target[ids] = place + self.offset[ids]
        self.frames_left[ids] = FPS * (seconds + self._reach.spare_seconds)

    def update(self, place: Tensor, random: torch.Generator) -> None:
        self.frames_left -= 1
        self.offset = self._target - place
        self.command = torch.polar(self.command.abs(), self.offset.angle())
        self.reached = self.offset.abs() < self._reach.radius
        self.missed = (self.frames_left <= 0) & ~self.reached
        if len(ids := (self.reached | self.missed).nonzero()[:, 0]):
            self._draw(ids, place[ids], self.command[ids].abs(), random)

    def marks(self) -> Tensor:
        return ring(self._target, self._reach.radius)

    def notes(self) -> dict[str, Tensor]:
        return super().notes() | {"reached": self.reached, "missed": self.missed}


class Following(Goal):
    """A user's course, for one character."""

    def __init__(self, course: Course) -> None:
        super().__init__(1)
        self.course, self._frame = course, 0

    @property
    def is_over(self) -> bool:
        return self._frame >= self.course.seconds * FPS

    def begin(self, ids: Tensor, start: Start, random: torch.Generator) -> None:
        self._frame = -1
        self.update(start.place, random)

    def update(self, place: Tensor, random: torch.Generator) -> None:
        self._frame += 1
        self.command = torch.tensor([self.course.command(self._frame / FPS, complex(place))])
        self.offset = PURSUIT * self.command

    def marks(self) -> Tensor:
        return torch.as_tensor(self.course.marks)[None]


def ring(centres: Tensor, radius: float) -> Tensor:
    """(centres, points) to mark each with."""
    return centres[:, None] + torch.polar(torch.tensor(radius), torch.arange(16) * torch.pi / 8)


def _tensor(values: Floats | None) -> Tensor | None:
    return None if values is None else torch.as_tensor(values).float()


def _between(limits: tuple[float, float], count: int, random: torch.Generator) -> Tensor:
    return torch.empty(count).uniform_(*limits, generator=random)


def _choice(values: Tensor, count: int, random: torch.Generator) -> Tensor:
    return values[torch.randint(len(values), (count,), generator=random)]
