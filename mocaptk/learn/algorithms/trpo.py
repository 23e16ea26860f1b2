"""Trust-region policy optimisation: one natural-gradient step, with a line search."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from mocaptk.learn.algorithms.actor_critic import ActorCritic
from mocaptk.learn.storage.rollout import Batch

DAMPING = 0.1
SOLVER_STEPS = 10
HALVINGS = 10


def conjugate_gradient(matvec: Callable[[Tensor], Tensor], target: Tensor, steps: int) -> Tensor:
    """The x for which matvec(x) = target, where `matvec` is linear and positive definite."""
    solution, residual, direction = torch.zeros_like(target), target, target
    for _ in range(steps):
        if (size := residual @ residual) < 1e-20:
            break
        product = matvec(direction)
        length = size / (direction @ product)
        solution, residual = solution + length * direction, residual - length * product
        direction = residual + (residual @ residual) / size * direction
    return solution


class Trpo(ActorCritic):
    def _update_actor(self, batch: Batch, minibatches: list[Tensor], kl: float) -> dict[str, float]:
        """If no step along the natural gradient improves within `kl`, the actor is unchanged."""
        batch, weights = batch.take(batch.explored), list(self.actor.parameters())
        # The normaliser has moved since the rollout, so the region is centred anew.
        now = (self.actor.network(batch.inputs) * batch.unit).detach()
        batch = replace(batch, means=now, noise=batch.means + batch.noise - now)

        def surrogate_and_kl() -> tuple[Tensor, Tensor]:
            ratio, means = self.ratios(batch)
            return (ratio * batch.advantages).mean(), self.distribution.divergence(means, now)

        def flat_grad(value: Tensor, create_graph: bool = False) -> Tensor:
            parts = torch.autograd.grad(
                value, weights, retain_graph=True, create_graph=create_graph
            )
            return torch.cat([part.flatten() for part in parts])

        before, divergence = surrogate_and_kl()
        gradient, kl_gradient = self.group.mean(flat_grad(before)), flat_grad(divergence, True)

        def fisher_product(vector: Tensor) -> Tensor:
            return self.group.mean(flat_grad(kl_gradient @ vector)) + DAMPING * vector

        step = conjugate_gradient(fisher_product, gradient, SOLVER_STEPS)
        step *= (2 * kl / (step @ gradient).clamp(min=1e-20)).sqrt()
        with torch.no_grad():
            start = parameters_to_vector(weights)
            for share in (0.5**n for n in range(HALVINGS + 1)):
                _assign(weights, start + share * step)
                after, moved = surrogate_and_kl()
                gain, moved = self.group.means((after - before, moved))
                if moved <= kl and gain > 0:
                    return {"kl": float(moved)}
            _assign(weights, start)
        return {"kl": 0.0}


def _assign(weights: list[torch.nn.Parameter], vector: Tensor) -> None:
    """In place, unlike torch's `vector_to_parameters`, which makes them views of the vector."""
    parts = torch.split(vector, [weight.numel() for weight in weights])
    for weight, part in zip(weights, parts, strict=True):
        weight.copy_(part.view_as(weight))
