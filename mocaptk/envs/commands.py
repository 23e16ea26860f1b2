"""Commands tell a character where to go. Points and velocities on the floor are complex numbers."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats, Ints
from mocaptk.envs.character import CharacterEnv, Part, Start
from mocaptk.envs.proprioception import on_floor
from mocaptk.matching.courses import PURSUIT, Course
from mocaptk.matching.database import STANDING

HOLD_SECONDS = (3.0, 5.0)
"""How long a heading command lasts."""
MAX_TURN = torch.pi / 2
"""The most radians by which a command's heading differs from the one before."""
MAX_CHANGE = 1.5
"""The most m/s by which its speed does, and the most that its turn adds sideways. No body could
follow a command from a standstill to a sprint, or round a sharp corner at a sprint."""


class Targets(NamedTuple):
    """Where a location command puts its targets, and what it takes to reach one."""

    seconds: tuple[float, float] = (1.5, 4.0)
    """How far away a target is, at the commanded speed. It may lie in any direction."""
    spare_seconds: float = 2.5
    """A target is missed when the journey takes this much longer than a straight one would."""
    radius: float = 0.3
    """In metres."""


class Travel(Protocol):
    """How a set of clips travels."""

    pace: float
    """Their usual speed in m/s."""

    def departure(self, course: Course) -> tuple[Ints, complex, float]:
        """The one row, the place and the heading at which to start, already going its way."""


def reference_speed(env: CharacterEnv, start: Start) -> Tensor:
    return on_floor(env.motions.qvel[start.rows]).abs()


class Command(Part):
    """Every command comes down to a velocity. `begin` and `update` need no simulated character."""

    saved: tuple[str, ...] = ("velocity", "offset", "frames_left")

    def __init__(
        self,
        num_envs: int,
        fps: int,
        first_speed: Callable[[CharacterEnv, Start], Tensor] = reference_speed,
    ) -> None:
        self.velocity, self.offset = torch.zeros(2, num_envs, dtype=torch.complex64).unbind()
        """The velocity that is asked for, and the way from the character to where it should go."""
        self.last_velocity = self.velocity
        """What was asked for during the last step."""
        self.frames_left = torch.zeros(num_envs)
        self._fps, self._first_speed = fps, first_speed

    def begin(
        self, ids: Tensor, place: Tensor, heading: Tensor, speed: Tensor, random: torch.Generator
    ) -> None:
        """Give commands to new episodes, which start in these states."""

    def update(self, place: Tensor, random: torch.Generator) -> None:
        """A frame has gone by, and has brought every character to its `place`."""

    def marks(self) -> Tensor:
        """(num_envs, points) to draw on the floor."""
        return torch.zeros(len(self.velocity), 0, dtype=torch.complex64)

    def reset(self, env: CharacterEnv, start: Start) -> None:
        heading, speed = env.proprioception.heading[start.ids], self._first_speed(env, start)
        self.begin(start.ids, on_floor(start.qpos), heading, speed, env.generator)

    def step(self, env: CharacterEnv) -> None:
        self.last_velocity = self.velocity.clone()
        self.update(on_floor(env.state.qpos), env.generator)

    def record(self, env: CharacterEnv) -> dict[str, Tensor]:
        return {"command": self.velocity.clone(), "marks": self.marks()}


class HeadingCommand(Command):
    """A speed and a heading, which jump to new ones every few seconds."""

    saved = (*Command.saved, "heading")

    def __init__(
        self,
        num_envs: int,
        fps: int,
        speeds: Floats | None = None,
        first_speed: Callable[[CharacterEnv, Start], Tensor] = reference_speed,
    ) -> None:
        """It draws from `speeds`, which the clips have. With none, an episode keeps its first."""
        super().__init__(num_envs, fps, first_speed)
        self._speeds = _tensor(None if speeds is None else np.sort(speeds * (speeds >= STANDING)))
        self.heading = torch.zeros(num_envs)

    def begin(
        self, ids: Tensor, place: Tensor, heading: Tensor, speed: Tensor, random: torch.Generator
    ) -> None:
        old = speed
        if self._speeds is not None:
            low, high = (torch.searchsorted(self._speeds, old + n * MAX_CHANGE) for n in (-1, 1))
            drawn = low + (high - low) * _uniform((0, 1), len(ids), random)
            speed = self._speeds[drawn.long().clamp(max=len(self._speeds) - 1)]
        turn = (MAX_CHANGE / speed.maximum(old)).clamp(max=MAX_TURN) * (speed > 0)
        self.heading[ids] = heading + turn * _uniform((-1, 1), len(ids), random)
        self.velocity[ids] = torch.polar(speed, self.heading[ids])
        self.offset[ids] = PURSUIT * self.velocity[ids]
        self.frames_left[ids] = self._fps * _uniform(HOLD_SECONDS, len(ids), random)

    def update(self, place: Tensor, random: torch.Generator) -> None:
        if len(ids := (self.frames_left.sub_(1) <= 0).nonzero()[:, 0]):
            self.begin(ids, place[ids], self.heading[ids], self.velocity[ids].abs(), random)


class LocationCommand(Command):
    """Targets to reach, one after another, each at a speed of its own."""

    saved = (*Command.saved, "target", "reached", "missed")

    def __init__(
        self,
        num_envs: int,
        fps: int,
        speeds: Floats | None = None,
        first_speed: Callable[[CharacterEnv, Start], Tensor] = reference_speed,
        targets: Targets | None = None,
    ) -> None:
        """With no `speeds` to draw from, an episode keeps its first."""
        super().__init__(num_envs, fps, first_speed)
        self._speeds = _tensor(None if speeds is None else speeds[speeds >= STANDING])
        self._targets = targets or Targets()
        self.target = torch.zeros_like(self.velocity)
        self.reached, self.missed = torch.zeros(2, num_envs, dtype=torch.bool).unbind()
        """At the last update."""

    def begin(
        self, ids: Tensor, place: Tensor, heading: Tensor, speed: Tensor, random: torch.Generator
    ) -> None:
        seconds = _uniform(self._targets.seconds, len(ids), random)
        bearing = _uniform((-torch.pi, torch.pi), len(ids), random)
        if self._speeds is not None:
            speed = self._speeds[torch.randint(len(self._speeds), ids.shape, generator=random)]
        self.velocity[ids] = torch.polar(speed, bearing)
        self.offset[ids] = self.velocity[ids] * seconds
        self.target[ids] = place + self.offset[ids]
        self.frames_left[ids] = self._fps * (seconds + self._targets.spare_seconds)

    def update(self, place: Tensor, random: torch.Generator) -> None:
        self.offset = self.target - place
        speed, bearing = self.velocity.abs(), self.offset.angle()
        self.velocity = torch.polar(speed, bearing)
        self.reached = self.offset.abs() < self._targets.radius
        self.missed = (self.frames_left.sub_(1) <= 0) & ~self.reached
        if len(ids := (self.reached | self.missed).nonzero()[:, 0]):
            self.begin(ids, place[ids], bearing[ids], speed[ids], random)

    def marks(self) -> Tensor:
        return ring(self.target, self._targets.radius)

    def record(self, env: CharacterEnv) -> dict[str, Tensor]:
        return super().record(env) | {"reached": self.reached, "missed": self.missed}


class CourseCommand(Command):
    """A user's course, for one character."""

    def __init__(self, course: Course, fps: int) -> None:
        super().__init__(1, fps)
        self._course, self._frame = course, 0

    def begin(
        self, ids: Tensor, place: Tensor, heading: Tensor, speed: Tensor, random: torch.Generator
    ) -> None:
        self._frame = -1
        self.update(place, random)

    def update(self, place: Tensor, random: torch.Generator) -> None:
        self._frame += 1
        velocity = self._course.command(self._frame / self._fps, complex(place))
        self.velocity = torch.tensor([velocity])
        self.offset = PURSUIT * self.velocity

    @property
    def is_over(self) -> bool:
        return self._frame >= self._course.seconds * self._fps

    def marks(self) -> Tensor:
        return torch.as_tensor(self._course.marks)[None]


def ring(centres: Tensor, radius: float) -> Tensor:
    """(centres, points) to mark each centre with."""
    return centres[:, None] + torch.polar(torch.tensor(radius), torch.arange(16) * torch.pi / 8)


def _tensor(values: Floats | None) -> Tensor | None:
    return None if values is None else torch.as_tensor(values).float()


def _uniform(limits: tuple[float, float], count: int, random: torch.Generator) -> Tensor:
    return torch.empty(count).uniform_(*limits, generator=random)
