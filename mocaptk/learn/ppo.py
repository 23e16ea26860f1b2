"""Proximal policy optimisation. Its learning rate adapts to the KL divergence that is wanted."""

from typing import Any

import torch
from torch import Tensor

from mocaptk import ranks
from mocaptk.learn.actor_critic import ActorCritic, Experience
from mocaptk.learn.soap import Soap

CLIP = 0.2
FIRST_RATE = 1e-3
_RATE_LIMITS = (1e-5, 1e-2)


def adapted_rate(rate: float, kl: float, wanted: float) -> float:
    """The learning rate for the next update, given how far the last one moved the policy."""
    change = min(max((wanted / max(kl, 1e-9)) ** 0.25, 0.7), 1.3)
    return float(min(max(rate * change, _RATE_LIMITS[0]), _RATE_LIMITS[1]))


class Ppo(ActorCritic):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.optimisers["actor"] = Soap(self.actor.parameters(), FIRST_RATE)

    def _improve(
        self, experience: Experience, batches: list[Tensor], kl: float
    ) -> dict[str, float]:
        optimiser = self.optimisers["actor"]
        for rows in batches:
            batch = experience.take(rows)
            ratio, means = self.ratios(batch)
            clipped = ratio.clamp(1 - CLIP, 1 + CLIP)
            optimiser.descend(-torch.minimum(ratio * batch.gains, clipped * batch.gains).mean())
        moved = float(ranks.mean(self.distribution.divergence(means.detach(), batch.means)))
        optimiser.rate = adapted_rate(optimiser.rate, moved, kl)
        return {"kl": moved, "learning_rate": optimiser.rate}
