"""Expert mixing: an expert takes a share of the steps, which falls evenly from all to none."""

import torch
from torch import Tensor

from mocaptk.envs.protocol import Moment, Pilot, Policy, Trajectory
from mocaptk.learn.parts.part import Part


class ExpertMixing(Part):
    def __init__(self, expert: Policy, samples: int, generator: torch.Generator) -> None:
        """It has stopped after so many `samples`."""
        self._expert, self._until, self._generator = expert, samples, generator

    def begin(self, samples: int, calm: Tensor) -> None:
        self._share, self._calm = max(1 - samples / self._until, 0.0), calm

    def act(self, moment: Moment, inner: Pilot) -> Tensor:
        actions = inner(moment)
        taken = torch.rand(len(actions), generator=self._generator) < self._share
        taken &= ~self._calm[moment.episodes]
        if taken.any():
            actions[taken] = self._expert(moment.observations[taken])
        return actions

    def review(self, episodes: list[Trajectory]) -> dict[str, float]:
        return {"expert_share": self._share}
