"""Go, then explore (Ecoffet et al., 2021): once at its goal, an episode acts at random."""

import torch
from torch import Tensor

from mocaptk.envs.protocol import GoalTask, Moment, Pilot
from mocaptk.learn.parts.part import Part

_HOLD = 0.9
"""The chance that a random action is repeated. Fresh ones at every step would cancel out."""


class ThenExplore(Part):
    def __init__(self, task: GoalTask, steps: int, generator: torch.Generator) -> None:
        self._task, self._steps, self._generator = task, steps, generator

    def begin(self, samples: int, calm: Tensor) -> None:
        self._calm = calm
        self._hits = torch.full((len(calm),), torch.inf)
        """The step at which each first reached its goal."""
        self._held = torch.zeros(len(calm), len(self._task.action_scale))

    def act(self, moment: Moment, inner: Pilot) -> Tensor:
        task, seen, rows, random = self._task, moment.observations, moment.episodes, self._generator
        there = rows[task.reached(seen[:, task.achieved], seen[:, task.desired])]
        self._hits[there] = self._hits[there].clamp(max=moment.step)
        since = moment.step - self._hits[rows]
        anew = rows[(since == 0) | (torch.rand(len(rows), generator=random) > _HOLD)]
        self._held[anew] = 2 * torch.rand(self._held[anew].shape, generator=random) - 1
        explores = (since >= 0) & (since < self._steps) & ~self._calm[rows]
        return self._held[rows].where(explores[:, None], inner(moment))
