"""The task spec: a Gymnasium environment, and demonstrations that fit it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from gymnasium.spaces import Discrete
from torch import Tensor

from mocaptk.envs.goal_env import Trajectory
from mocaptk.envs.gym.registry import HORIZON, Gym, make
from mocaptk.envs.gym.spaces import Spaces
from mocaptk.errors import InputError
from mocaptk.motion.episode import Episode


@dataclass(eq=False)
class GymSpec:
    name: str
    """The environment's ID."""
    demos: list[Trajectory] = field(default_factory=list)

    @cached_property
    def probe(self) -> Gym:
        """A copy of the environment to inspect. It is never trained in."""
        return make(self.name)

    @cached_property
    def spaces(self) -> Spaces:
        return Spaces(self.name, self.probe.observation_space, self.probe.action_space)

    @property
    def horizon(self) -> int:
        return (self.probe.spec and self.probe.spec.max_episode_steps) or HORIZON

    def add(self, label: str, episodes: Sequence[Episode]) -> None:
        """Raises InputError, naming the field and both shapes, if they do not fit."""
        for episode in episodes:
            if misfit := self._misfit(episode):
                raise InputError(
                    f"The demonstration {label} does not fit {self.name}: {misfit}. Choose the "
                    "--env that it was recorded in, or other demonstrations with --clips."
                )
            fields = {key: episode.observations[key] for key in self.spaces.fields}
            rows = min(map(len, fields.values()))
            observations = self.spaces.vector({key: each[:rows] for key, each in fields.items()})
            actions = torch.from_numpy(self.spaces.inward(episode.actions))
            terminated = episode.terminated and rows > episode.steps
            self.demos.append(Trajectory(torch.from_numpy(observations), actions, terminated))

    def with_demos(self, demos: list[Trajectory]) -> "GymSpec":
        """The same environment, with other demonstrations."""
        other = GymSpec(self.name, demos)
        other.probe = self.probe
        return other

    def expert_batch(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Demonstrated observations, and the action that was taken at each."""
        observations, actions = self.demonstrated
        rows = torch.randint(len(actions), (count,), generator=generator)
        return observations[rows], actions[rows]

    @cached_property
    def demonstrated(self) -> tuple[Tensor, Tensor]:
        """The observation and the action of every demonstrated step."""
        observations = [demo.observations[: len(demo.actions)] for demo in self.demos]
        return torch.cat(observations), torch.cat([demo.actions for demo in self.demos])

    def _misfit(self, episode: Episode) -> str | None:
        for key, space in self.spaces.fields.items():
            if key not in episode.observations:
                held = ", ".join(f"{k!r} {v.shape[1:]}" for k, v in episode.observations.items())
                return f"the environment observes {key!r} {space.shape}, and it has only {held}"
            if (shape := episode.observations[key].shape[1:]) != space.shape:
                return f"its {key!r} has shape {shape}, and the environment's {space.shape}"
        actions, space = episode.actions, self.spaces.actions
        due = space.shape if isinstance(space, Discrete) else (int(np.prod(space.shape)),)
        if actions.shape[1:] != due:
            return f"its 'actions' have shape {actions.shape[1:]}, and the environment's {due}"
        if isinstance(space, Discrete) and not self.spaces.inward(actions).any(axis=1).all():
            return f"its 'actions' go from {actions.min()} to {actions.max()}, outside {space}"
        return None
