"""The muscle network: from the torques that are wanted to activations, learned by regression."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from mocaptk import ranks
from mocaptk.envs.protocol import EFFORT, TORQUE
from mocaptk.learn.actor_critic import Experience
from mocaptk.learn.networks import mlp
from mocaptk.learn.rollout import Rollout
from mocaptk.learn.soap import Soap

_HIDDEN, _RATE, _BATCH = (96, 96), 3e-3, 500


class Coordinator(nn.Module):
    """At the loss's minimum, each muscle is as active as its levers are along some one vector
    of prices, a price for each joint. So the network need only give those."""

    def __init__(self, joints: int, generator: torch.Generator) -> None:
        super().__init__()
        self.network = mlp([3 * joints, *_HIDDEN, joints], generator, last_gain=0.1)
        self.optimiser, self._generator = Soap(self.network.parameters(), _RATE), generator

    def forward(self, levers: Tensor, torques: Tensor) -> Tensor:
        """From (rows, muscles, joints) and (rows, joints) in N m, to (rows, muscles)."""
        squares = levers.square()
        both, difference = squares.sum(1), (levers * levers.abs()).sum(1)
        size = (both / 2 + 10).sqrt()
        need = torques / size
        inputs = torch.cat([(4 * need).asinh(), difference / (both + 20), (size / 50).log()], dim=1)
        prices: Tensor = (
            need + self.network(inputs) * (need.norm(dim=1, keepdim=True) + 0.01)
        ) / size
        return (levers * prices[:, None]).sum(2).clamp(0, 1)

    def equip(self, env: Any) -> None:
        env.sim.coordinator = torch.no_grad()(lambda demand: self(demand.levers, demand.torques))

    def update(self, rollout: Rollout, experience: Experience) -> dict[str, float]:
        demands = rollout.outcome.demands
        assert demands is not None
        demands = demands.flatten(0, 1)
        rows = demands.sum((1, 2)).isfinite().nonzero()[:, 0]
        rows = rows[torch.randperm(len(rows), generator=self._generator)]
        if not (parts := min(ranks.every(math.ceil(len(rows) / ranks.share(_BATCH))))):
            return {}
        batches = [demands[each] for each in rows.tensor_split(parts)]
        errors = [self.fit(each[:, 1:], each[:, 0]) for each in batches]
        return {"torque_error": sum(errors) / len(errors)}

    def fit(self, levers: Tensor, torques: Tensor) -> float:
        """One step. Returns the root mean square error in N m."""
        activations = self(levers, torques)
        error = ((activations[..., None] * levers).sum(1) - torques).square().mean()
        self.optimiser.descend(error / TORQUE**2 + EFFORT * activations.square().mean())
        return float(error.detach().sqrt())
