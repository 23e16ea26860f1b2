"""Adaptive sampling: new episodes get the parameters at which the policy does worst."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mocaptk import ranks
from mocaptk.learn.actor_critic import VALUE_SCALE, Experience
from mocaptk.learn.networks import mlp
from mocaptk.learn.rollout import Rollout
from mocaptk.learn.soap import Soap
from mocaptk.settings import within

_CHAINS, _STEPS, _STRIDE = 512, 4, 0.25
_HIDDEN, _RATE = (32, 32), 3e-3


@dataclass(frozen=True)
class SamplerSettings:
    adaptive_sampling: float = within(0.0, 0, 20)
    """k in the density exp(k (1 - V / mean V)) of an episode's parameters. 0 is uniform."""


def metropolis(
    log_density: Callable[[Tensor], Tensor], points: Tensor, steps: int, generator: torch.Generator
) -> Tensor:
    """Move on (chains, n) points of the unit cube. A proposal bounces off its walls, which keeps
    it as likely as its reverse."""
    levels = log_density(points)
    for _ in range(steps):
        proposed = points + _STRIDE * torch.randn(points.shape, generator=generator)
        proposed = 1 - (1 - proposed.remainder(2)).abs()
        new = log_density(proposed)
        taken = torch.rand(len(points), generator=generator).log() < new - levels
        points, levels = proposed.where(taken[:, None], points), new.where(taken, levels)
    return points


class Sampler(nn.Module):
    """A marginal value network, from parameters to the mean value of the states met with them."""

    chains: Tensor

    def __init__(self, settings: SamplerSettings, size: int, generator: torch.Generator) -> None:
        super().__init__()
        self._sharpness, self._generator = settings.adaptive_sampling, generator
        self.network = mlp([size, *_HIDDEN, 1], generator, last_gain=0.01)
        self.optimiser = Soap(self.network.parameters(), _RATE)
        self.register_buffer("chains", torch.rand(_CHAINS, size, generator=generator))

    def value(self, parameters: Tensor) -> Tensor:
        values: Tensor = VALUE_SCALE / 2 + self.network(4 * parameters - 2)[:, 0]
        return values

    def equip(self, env: Any) -> None:
        env.pool = self.chains

    def update(self, rollout: Rollout, experience: Experience) -> dict[str, float]:
        assert rollout.outcome.parameters is not None
        return self.fit(rollout.outcome.parameters.flatten(0, 1).clone(), experience.returns)

    def fit(self, parameters: Tensor, values: Tensor) -> dict[str, float]:
        loss = nn.functional.mse_loss(self.value(parameters), values)
        self.optimiser.descend(loss)
        with torch.no_grad():
            anywhere = torch.rand(self.chains.shape, generator=self._generator)
            slope = self._sharpness / self.value(anywhere).mean().clamp(min=1e-3)
            moved = metropolis(
                lambda points: -slope * self.value(points), self.chains, _STEPS, self._generator
            )
            self.chains.copy_(ranks.stacked(moved)[0])
        return {"marginal_value_loss": loss.item()}
