"""Options that vary HER's episodes: an expert, rare goals, random actions and symmetries."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from mocaptk.arrays import StateDict
from mocaptk.envs.goal_env import BehaviourPolicy, GoalEnv, Timestep, Trajectory
from mocaptk.learn.her.option import HerOption, with_goals
from mocaptk.learn.storage.replay import Transitions, has_moved
from mocaptk.parallel.distributed import SINGLE, ProcessGroup

_RARE_SHARE = 0.5
"""The share of episodes that aim for a rare goal. The others keep the environment's."""
_BUCKETS = 65521  # a prime
_HOLD = 0.9
"""The chance that a random action is repeated. Fresh ones at every step would cancel out."""


@dataclass
class ExpertMixing(HerOption):
    """An expert takes a share of the steps, which falls linearly from all to none."""

    expert: Callable[[Tensor], Tensor]
    samples: int
    """How many it takes for the share to fall to none."""
    generator: torch.Generator

    def begin(self, samples: int, noise_free: Tensor) -> None:
        self._share, self._noise_free = max(1 - samples / self.samples, 0.0), noise_free

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        actions = inner(timestep)
        taken = torch.rand(len(actions), generator=self.generator) < self._share
        taken &= ~self._noise_free[timestep.episodes]
        if taken.any():
            actions[taken] = self.expert(timestep.observations[taken])
        return actions

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        return {"expert_share": self._share}


class RareGoals(HerOption):
    """Count-based exploration: some episodes aim for a goal that has seldom been achieved."""

    def __init__(
        self, env: GoalEnv, cell: float, generator: torch.Generator, group: ProcessGroup = SINGLE
    ) -> None:
        """Goals are counted in a hashed grid of cubes, each a `cell` wide."""
        self.env, self.generator, self._cell, self._group = env, generator, cell, group
        size = env.achieved.stop - env.achieved.start
        # Every rank must hash alike, whatever its seed.
        self._hash = torch.randint(1, _BUCKETS, (size,), generator=torch.Generator().manual_seed(0))
        self._counts = torch.zeros(_BUCKETS, dtype=torch.long)
        self._examples = torch.full((_BUCKETS, size), torch.nan)
        """The goal that this rank last achieved in each bucket."""

    def begin(self, samples: int, noise_free: Tensor) -> None:
        known = self._examples[:, 0].isfinite()
        self._goals = torch.full((len(noise_free), len(self._hash)), torch.nan)
        if known.any():
            weights = 1 / self._counts[known]
            drawn = weights.multinomial(len(noise_free), True, generator=self.generator)
            chosen = (
                torch.rand(len(noise_free), generator=self.generator) < _RARE_SHARE
            ) & ~noise_free
            self._goals[chosen] = self._examples[known][drawn[chosen]]

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        seen, desired = timestep.observations, self.env.desired
        goals = self._goals[timestep.episodes]
        goals = goals.where(goals.isfinite(), seen[:, desired])
        return inner(replace(timestep, observations=with_goals(seen, desired, goals)))

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        visits = torch.zeros_like(self._counts)
        for episode in episodes:
            achieved = episode.observations[:, self.env.achieved]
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


@dataclass
class ThenExplore(HerOption):
    """Go, then explore (Ecoffet et al., 2021): once at its goal, an episode acts at random."""

    env: GoalEnv
    steps: int
    generator: torch.Generator

    def begin(self, samples: int, noise_free: Tensor) -> None:
        self._noise_free = noise_free
        self._hits = torch.full((len(noise_free),), torch.inf)
        """The step at which each first reached its goal."""
        self._held = torch.zeros(len(noise_free), len(self.env.action_scale))

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        env, seen, rows = self.env, timestep.observations, timestep.episodes
        there = rows[env.reached(seen[:, env.achieved], seen[:, env.desired])]
        self._hits[there] = self._hits[there].clamp(max=timestep.step)
        since = timestep.step - self._hits[rows]
        anew = rows[(since == 0) | (torch.rand(len(rows), generator=self.generator) > _HOLD)]
        self._held[anew] = 2 * torch.rand(self._held[anew].shape, generator=self.generator) - 1
        explores = (since >= 0) & (since < self.steps) & ~self._noise_free[rows]
        return self._held[rows].where(explores[:, None], inner(timestep))


@dataclass
class Kaleidoscope(HerOption):
    """Kaleidoscope replay (Lin et al., 2020): an episode's mirror images are stored too."""

    env: GoalEnv
    mirrors: Sequence[Callable[[Trajectory], Trajectory]]

    def augment(self, episode: Trajectory) -> list[Trajectory]:
        """Its image in the first mirror or, if it achieved anything, in every combination."""
        moved, images = has_moved(episode.observations[:, self.env.achieved]), [episode]
        for mirror in self.mirrors if moved else self.mirrors[:1]:
            images += [mirror(image) for image in images]
        return images


@dataclass
class Rotations(HerOption):
    """Turns each replayed step about the vertical, by an angle of its own.

    Positions turn about the origin, so the networks must see only the ways between them.
    """

    columns: Sequence[int]
    """The X of each vector that the networks use. Its Y follows. An action starts with both."""
    generator: torch.Generator

    def vary(self, steps: Transitions) -> None:
        angles = math.tau * torch.rand(len(steps.actions), 1, generator=self.generator)
        cos, sin, columns = angles.cos(), angles.sin(), torch.tensor(self.columns)
        for rows, at in (
            (steps.observations, columns),
            (steps.next_observations, columns),
            (steps.actions, torch.tensor([0])),
        ):
            x, y = rows[:, at], rows[:, at + 1]
            rows[:, at], rows[:, at + 1] = cos * x - sin * y, sin * x + cos * y
