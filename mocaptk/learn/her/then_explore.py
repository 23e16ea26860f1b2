"""Go, then explore (Ecoffet et al., 2021): once at its goal, an episode acts at random."""

import torch
from torch import Tensor

from mocaptk.envs.goal_env import BehaviourPolicy, GoalEnv, Timestep
from mocaptk.learn.her.option import HerOption

_HOLD = 0.9
"""The chance that a random action is repeated. Fresh ones at every step would cancel out."""


class ThenExplore(HerOption):
    def __init__(self, env: GoalEnv, steps: int, generator: torch.Generator) -> None:
        self._env, self._steps, self._generator = env, steps, generator

    def begin(self, samples: int, noise_free: Tensor) -> None:
        self._noise_free = noise_free
        self._hits = torch.full((len(noise_free),), torch.inf)
        """The step at which each first reached its goal."""
        self._held = torch.zeros(len(noise_free), len(self._env.action_scale))

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        env, seen, rows, random = (
            self._env,
            timestep.observations,
            timestep.episodes,
            self._generator,
        )
        there = rows[env.reached(seen[:, env.achieved], seen[:, env.desired])]
        self._hits[there] = self._hits[there].clamp(max=timestep.step)
        since = timestep.step - self._hits[rows]
        anew = rows[(since == 0) | (torch.rand(len(rows), generator=random) > _HOLD)]
        self._held[anew] = 2 * torch.rand(self._held[anew].shape, generator=random) - 1
        explores = (since >= 0) & (since < self._steps) & ~self._noise_free[rows]
        return self._held[rows].where(explores[:, None], inner(timestep))
