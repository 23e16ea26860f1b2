"""Expert mixing: an expert takes a share of the steps, which falls evenly from all to none."""

from collections.abc import Callable

import torch
from torch import Tensor

from mocaptk.envs.goal_env import BehaviourPolicy, Timestep, Trajectory
from mocaptk.learn.her.option import HerOption


class ExpertMixing(HerOption):
    def __init__(
        self, expert: Callable[[Tensor], Tensor], samples: int, generator: torch.Generator
    ) -> None:
        """It has stopped after so many `samples`."""
        self._expert, self._until, self._generator = expert, samples, generator

    def begin(self, samples: int, noise_free: Tensor) -> None:
        self._share, self._noise_free = max(1 - samples / self._until, 0.0), noise_free

    def act(self, timestep: Timestep, inner: BehaviourPolicy) -> Tensor:
        actions = inner(timestep)
        taken = torch.rand(len(actions), generator=self._generator) < self._share
        taken &= ~self._noise_free[timestep.episodes]
        if taken.any():
            actions[taken] = self._expert(timestep.observations[taken])
        return actions

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        return {"expert_share": self._share}
