"""The muscle network of MASS: from desired joint torques to activations, by regression."""

import math

import torch
from torch import Tensor, nn

from mocaptk.learn.base import Extension
from mocaptk.learn.modules.networks import mlp
from mocaptk.learn.optim import Soap
from mocaptk.learn.storage.rollout import Batch, Rollout
from mocaptk.parallel.distributed import SINGLE, ProcessGroup
from mocaptk.sim.hill import EFFORT_WEIGHT, TORQUE_SCALE

_HIDDEN, _LEARNING_RATE, _MINIBATCH = (96, 96), 3e-3, 500


class MuscleNetwork(nn.Module):
    """At the loss's minimum, each muscle's activation is the dot product of its peak torques with
    one vector of Lagrange multipliers, one for each joint. So the network need only give those."""

    def __init__(self, joints: int, generator: torch.Generator) -> None:
        super().__init__()
        self.network = mlp([3 * joints, *_HIDDEN, joints], generator, last_gain=0.1)

    def forward(self, peak_torques: Tensor, torques: Tensor) -> Tensor:
        """From (rows, muscles, joints) and (rows, joints) in N m, to (rows, muscles)."""
        both, difference = peak_torques.square().sum(1), (peak_torques * peak_torques.abs()).sum(1)
        size = (both / 2 + 10).sqrt()
        need = torques / size
        inputs = torch.cat([(4 * need).asinh(), difference / (both + 20), (size / 50).log()], dim=1)
        correction: Tensor = self.network(inputs) * (need.norm(dim=1, keepdim=True) + 0.01)
        multipliers = (need + correction) / size
        return (peak_torques * multipliers[:, None]).sum(2).clamp(0, 1)


class MuscleRegression(Extension):
    def __init__(
        self, joints: int, generator: torch.Generator, group: ProcessGroup = SINGLE
    ) -> None:
        self.module = MuscleNetwork(joints, generator)
        self._generator, self._group = generator, group
        self.optimiser = Soap(self.module.parameters(), _LEARNING_RATE, group)

    def before_rollout(self) -> nn.Module:
        return self.module

    def update(self, rollout: Rollout, batch: Batch) -> dict[str, float]:
        demands, group = rollout.result.extras["muscle_demands"].flatten(0, 1), self._group
        rows = demands.sum((1, 2)).isfinite().nonzero()[:, 0]
        rows = rows[torch.randperm(len(rows), generator=self._generator)]
        if not (parts := min(group.all_counts(math.ceil(len(rows) / group.shard(_MINIBATCH))))):
            return {}
        errors = [
            self.fit(demands[each, 1:], demands[each, 0]) for each in rows.tensor_split(parts)
        ]
        return {"torque_error": sum(errors) / len(errors)}

    def fit(self, peak_torques: Tensor, torques: Tensor) -> float:
        """Take one step, and return the root mean square error in N m."""
        activations = self.module(peak_torques, torques)
        error = ((activations[..., None] * peak_torques).sum(1) - torques).square().mean()
        effort = activations.square().mean()
        self.optimiser.minimise(error / TORQUE_SCALE**2 + EFFORT_WEIGHT * effort)
        return float(error.detach().sqrt())
