"""Count-based exploration: some episodes aim for a goal that has seldom been achieved."""

from dataclasses import replace

import torch
from torch import Tensor

from mocaptk.arrays import StateDict
from mocaptk.envs.goal_env import BehaviourPolicy, GoalEnv, Timestep, Trajectory
from mocaptk.learn.her.option import HerOption, with_goals
from mocaptk.parallel.distributed import SINGLE, ProcessGroup

_SHARE = 0.5
"""Of the episodes. The others keep the environment's goal."""
_BUCKETS = 65521  # a prime


class RareGoals(HerOption):
    def __init__(
        self, env: GoalEnv, cell: float, generator: torch.Generator, group: ProcessGroup = SINGLE
    ) -> None:
        """Goals are counted in a grid of cubes, each a `cell` wide."""
        self._env, self._cell, self._generator = env, cell, generator
        self._group = group
        size = env.achieved.stop - env.achieved.start
        # Every process must hash alike, whatever its seed.
        self._hash = torch.randint(1, _BUCKETS, (size,), generator=torch.Generator().manual_seed(0))
        self._counts = torch.zeros(_BUCKETS, dtype=torch.long)
        self._examples = torch.full((_BUCKETS, size), torch.nan)
        """The goal that this process last achieved in each bucket."""

    def begin(self, samples: int, noise_free: Tensor) -> None:
        known = self._examples[:, 0].isfinite()
        self._goals = torch.full((len(noise_free), len(self._hash)), torch.nan)
        if known.any():
            odds = 1 / self._counts[known]
            drawn = torch.multinomial(
                odds, len(noise_free), replacement=True, generator=self._generator
            )
            chosen = (torch.rand(len(noise_free), generator=self._generator) < _SHARE) & ~noise_free
            self._goals[chosen] = self._examples[known][drawn[chosen]]

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        seen, desired, goals = (
            timestep.observations,
            self._env.desired,
            self._goals[timestep.episodes],
        )
        goals = goals.where(goals.isfinite(), seen[:, desired])
        return inner(replace(timestep, observations=with_goals(seen, desired, goals)))

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        visits = torch.zeros_like(self._counts)
        for episode in episodes:
            achieved = episode.observations[:, self._env.achieved]
            buckets = ((achieved / self._cell).floor().long() * self._hash).sum(1) % _BUCKETS
            visits += buckets.bincount(minlength=_BUCKETS)
            latest = {bucket: row for row, bucket in enumerate(buckets.tolist())}
            self._examples[list(latest)] = achieved[list(latest.values())]
        self._counts += self._group.sum(visits)
        return {"cells": int(self._counts.count_nonzero())}

    def state(self) -> tuple[StateDict, StateDict]:
        buckets = self._examples[:, 0].isfinite().nonzero()[:, 0]
        return {"counts": self._counts}, {"buckets": buckets, "goals": self._examples[buckets]}

    def restore(self, shared: StateDict, own: StateDict) -> None:
        self._counts = shared["counts"]
        self._examples[own["buckets"]] = own["goals"]
