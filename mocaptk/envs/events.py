"""Events disturb a simulation. A push is a horizontal force on the trunk for 0.2 s."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from mocaptk.envs.character import CharacterEnv, Part, Start
from mocaptk.envs.resets import VariedInit
from mocaptk.envs.task import MakePart
from mocaptk.settings import within

_PUSH_SECONDS = 0.2


@dataclass(frozen=True)
class PushSettings:
    push: float = within(0.0, 0, 1000)
    """In N s. Each episode's pushes have one impulse, from 0 to this."""

    @property
    def events(self) -> dict[str, MakePart]:
        return {"push": partial(RandomPushes, strongest=self.push)} if self.push else {}


class Pushes(Part):
    """Applies the pushes that a subclass schedules. Impulses and forces are complex numbers."""

    saved = ("impulse", "since")

    def __init__(self, env: CharacterEnv) -> None:
        self.impulse = torch.zeros(env.num_envs, dtype=torch.complex64)
        self.since = torch.zeros(env.num_envs, dtype=torch.long)
        """Steps since the push began, or negative while it is awaited."""
        self._duration = round(_PUSH_SECONDS * env.character.fps)

    def schedule(self, env: CharacterEnv, ids: Tensor, is_first: bool) -> None:
        """Called at a reset, and with the environments whose push began two seconds ago."""
        self.impulse[ids] = 0

    def reset(self, env: CharacterEnv, start: Start) -> None:
        self.schedule(env, start.ids, is_first=True)
        env.sim.push(self._forces(env))

    def step(self, env: CharacterEnv) -> None:
        if len(ids := (self.since.add_(1) == 2 * env.character.fps).nonzero()[:, 0]):
            self.schedule(env, ids, is_first=False)
        env.sim.push(self._forces(env))

    def begin(self, impulse: complex) -> None:
        """Push every environment, once the next step is over."""
        self.impulse[:], self.since[:] = torch.tensor(impulse), -1

    def finish(self, env: CharacterEnv) -> None:
        """In place of `step`: a push that is under way goes on, and one that is awaited waits."""
        self.since += self.since >= -1
        env.sim.push(self._forces(env))

    def record(self, env: CharacterEnv) -> dict[str, Tensor]:
        return {"push": self._forces(env)}

    def acted(self) -> Tensor:
        """Whether a push acted during the last step."""
        return (self.since > 0) & (self.since <= self._duration)

    def _forces(self, env: CharacterEnv) -> Tensor:
        is_on = (self.since >= 0) & (self.since < self._duration)
        return self.impulse * is_on * (env.character.fps / self._duration)


class RandomPushes(Pushes):
    """For training. The first comes within 2 s, and others follow every 2 to 4 s, from any side."""

    def __init__(self, env: CharacterEnv, strongest: float) -> None:
        super().__init__(env)
        self._strongest = strongest

    def schedule(self, env: CharacterEnv, ids: Tensor, is_first: bool) -> None:
        if env.has(VariedInit):
            strength = self._strongest * env.part(VariedInit).parameters[ids, -1]
        elif is_first:
            strength = self._strongest * torch.rand(len(ids), generator=env.generator)
        else:
            strength = self.impulse[ids].abs()
        angle, wait = torch.rand(2, len(ids), generator=env.generator)
        self.impulse[ids] = torch.polar(strength, 2 * torch.pi * angle)
        self.since[ids] = -(wait * (2 * env.character.fps)).long()


class PeriodicPushes(Pushes):
    """For a video. The first comes after 1 s, and others follow every 3 s, from any side."""

    def __init__(self, env: CharacterEnv, impulse: float) -> None:
        super().__init__(env)
        self._impulse = impulse

    def schedule(self, env: CharacterEnv, ids: Tensor, is_first: bool) -> None:
        angle = 2 * torch.pi * torch.rand(len(ids), generator=env.generator)
        self.impulse[ids] = self._impulse * torch.exp(1j * angle)
        self.since[ids] = -env.character.fps


class SinglePush(Pushes):
    """For a sweep. Each environment gets one push, in its own heading, after so many steps."""

    def __init__(self, env: CharacterEnv, impulses: Tensor, steps: Tensor) -> None:
        super().__init__(env)
        self._impulses, self._steps = impulses, steps

    def schedule(self, env: CharacterEnv, ids: Tensor, is_first: bool) -> None:
        if is_first:
            self.since[ids] = -self._steps[ids]

    def step(self, env: CharacterEnv) -> None:
        turned = self._impulses * torch.exp(1j * env.proprioception.heading)
        self.impulse = turned.where(self.since < 0, self.impulse)
        super().step(env)
