"""Count-based exploration: some episodes aim for a goal that has seldom been achieved."""

from dataclasses import replace

import torch
from torch import Tensor

from mocaptk import ranks
from mocaptk.envs.protocol import GoalTask, Moment, Pilot, Trajectory
from mocaptk.learn.parts.part import Part, State, with_goals

_SHARE = 0.5
"""Of the episodes. The others keep the environment's goal."""
_BUCKETS = 65521  # a prime


class RareGoals(Part):
    def __init__(self, task: GoalTask, cell: float, generator: torch.Generator) -> None:
        """Goals are counted in a grid of cubes, each a `cell` wide."""
        self._task, self._cell, self._generator = task, cell, generator
        size = task.achieved.stop - task.achieved.start
        # Every process must hash alike, whatever its seed.
        self._hash = torch.randint(1, _BUCKETS, (size,), generator=torch.Generator().manual_seed(0))
        self._counts = torch.zeros(_BUCKETS, dtype=torch.long)
        self._examples = torch.full((_BUCKETS, size), torch.nan)
        """The goal that this process last achieved in each bucket."""

    def begin(self, samples: int, calm: Tensor) -> None:
        known = self._examples[:, 0].isfinite()
        self._goals = torch.full((len(calm), len(self._hash)), torch.nan)
        if known.any():
            odds = 1 / self._counts[known]
            drawn = torch.multinomial(odds, len(calm), replacement=True, generator=self._generator)
            chosen = (torch.rand(len(calm), generator=self._generator) < _SHARE) & ~calm
            self._goals[chosen] = self._examples[known][drawn[chosen]]

    def act(self, moment: Moment, inner: Pilot) -> Tensor:
        seen, desired, goals = moment.observations, self._task.desired, self._goals[moment.episodes]
        goals = goals.where(goals.isfinite(), seen[:, desired])
        return inner(replace(moment, observations=with_goals(seen, desired, goals)))

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        visits = torch.zeros_like(self._counts)
        for episode in episodes:
            achieved = episode.observations[:, self._task.achieved]
            buckets = ((achieved / self._cell).floor().long() * self._hash).sum(1) % _BUCKETS
            visits += buckets.bincount(minlength=_BUCKETS)
            latest = {bucket: row for row, bucket in enumerate(buckets.tolist())}
            self._examples[list(latest)] = achieved[list(latest.values())]
        self._counts += ranks.total(visits)
        return {"cells": int(self._counts.count_nonzero())}

    def state(self) -> tuple[State, State]:
        buckets = self._examples[:, 0].isfinite().nonzero()[:, 0]
        return {"counts": self._counts}, {"buckets": buckets, "goals": self._examples[buckets]}

    def restore(self, shared: State, own: State) -> None:
        self._counts = shared["counts"]
        self._examples[own["buckets"]] = own["goals"]
