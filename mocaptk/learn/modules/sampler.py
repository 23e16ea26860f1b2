"""Adaptive sampling: new episodes get the parameters at which the policy does worst."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mocaptk.learn.algorithms.actor_critic import VALUE_SCALE
from mocaptk.learn.base import Extension
from mocaptk.learn.modules.networks import mlp
from mocaptk.learn.optim import Soap
from mocaptk.learn.storage.rollout import Batch, Rollout
from mocaptk.parallel.distributed import SINGLE, ProcessGroup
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
    """Take Metropolis steps from (chains, n) points of the unit cube. A proposal is reflected at
    the walls, which keeps it symmetric."""
    levels = log_density(points)
    for _ in range(steps):
        proposed = points + _STRIDE * torch.randn(points.shape, generator=generator)
        proposed = 1 - (1 - proposed.remainder(2)).abs()
        new = log_density(proposed)
        accepted = torch.rand(len(points), generator=generator).log() < new - levels
        points, levels = proposed.where(accepted[:, None], points), new.where(accepted, levels)
    return points


class AdaptiveSampler(Extension):
    """A marginal value network, from parameters to the mean value of the states met with them."""

    transfers = False  # another run's parameters may have other ranges

    def __init__(
        self,
        settings: SamplerSettings,
        size: int,
        generator: torch.Generator,
        group: ProcessGroup = SINGLE,
    ) -> None:
        self._sharpness, self._generator, self._group = settings.adaptive_sampling, generator, group
        self.network = mlp([size, *_HIDDEN, 1], generator, last_gain=0.01)
        self.optimiser = Soap(self.network.parameters(), _RATE, group)
        self.module = nn.ModuleDict({"network": self.network})
        self.chains = torch.rand(_CHAINS, size, generator=generator)
        self.module.register_buffer("chains", self.chains)

    def value(self, parameters: Tensor) -> Tensor:
        values: Tensor = VALUE_SCALE / 2 + self.network(4 * parameters - 2)[:, 0]
        return values

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        return self.chains[torch.randint(_CHAINS, (count,), generator=generator)]

    def before_rollout(self) -> Callable[[int, torch.Generator], Tensor]:
        return self.draw

    def update(self, rollout: Rollout, batch: Batch) -> dict[str, float]:
        return self.fit(rollout.result.extras["parameters"].flatten(0, 1).clone(), batch.returns)

    def fit(self, parameters: Tensor, values: Tensor) -> dict[str, float]:
        loss = nn.functional.mse_loss(self.value(parameters), values)
        self.optimiser.minimise(loss)
        with torch.no_grad():
            anywhere = torch.rand(self.chains.shape, generator=self._generator)
            slope = self._sharpness / self.value(anywhere).mean().clamp(min=1e-3)
            moved = metropolis(
                lambda points: -slope * self.value(points), self.chains, _STEPS, self._generator
            )
            self.chains.copy_(self._group.all_gather(moved)[0])
        return {"marginal_value_loss": loss.item()}
