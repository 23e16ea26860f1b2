"""Proximal policy optimisation. Its learning rate adapts to a target KL divergence."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from mocaptk.learn.algorithms.actor_critic import ActorCritic
from mocaptk.learn.optim import Soap
from mocaptk.learn.storage.rollout import Batch

CLIP = 0.2
FIRST_RATE = 1e-3
_RATE_LIMITS = (1e-5, 1e-2)
_HUBER = 2.0  # standard deviations of the noise


def adapted_rate(rate: float, kl: float, target: float) -> float:
    """The learning rate for the next update, given the KL divergence of the last one."""
    change = min(max((target / max(kl, 1e-9)) ** 0.25, 0.7), 1.3)
    return float(min(max(rate * change, _RATE_LIMITS[0]), _RATE_LIMITS[1]))


def policy_loss(batch: Batch, ratio: Tensor, means: Tensor) -> Tensor:
    """The clipped surrogate, plus the distance from any teacher (Schmitt et al., 2018)."""
    clipped, advantages = ratio.clamp(1 - CLIP, 1 + CLIP), batch.advantages
    loss = -torch.minimum(ratio * advantages, clipped * advantages).mean()
    if batch.taught is None:
        return loss
    errors = huber_loss(means, batch.taught, reduction="sum", delta=_HUBER)
    return loss + batch.cloning_weight * errors / len(means)


class Ppo(ActorCritic):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.optimisers["actor"] = Soap(self.actor.parameters(), FIRST_RATE, self.group)

    def _update_actor(self, batch: Batch, minibatches: list[Tensor], kl: float) -> dict[str, float]:
        optimiser = self.optimisers["actor"]
        for rows in minibatches:
            minibatch = batch.take(rows)
            ratio, means = self.ratios(minibatch)
            optimiser.minimise(policy_loss(minibatch, ratio, means))
        divergence = self.distribution.divergence(means.detach(), minibatch.means)
        moved = float(self.group.mean(divergence))
        (options,) = optimiser.param_groups
        options["lr"] = adapted_rate(options["lr"], moved, kl)
        clip_fraction = float(((ratio - 1).abs() > CLIP).float().mean())
        return {"kl": moved, "learning_rate": options["lr"], "clip_fraction": clip_fraction}
