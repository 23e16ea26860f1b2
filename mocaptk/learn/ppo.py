"""Proximal policy optimisation, with Gaussian noise on a schedule."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mocaptk.learn.networks import Actor, mlp
from mocaptk.learn.rollout import Rollout, advantages
from mocaptk.learn.soap import Soap
from mocaptk.learn.threads import side_by_side
from mocaptk.settings import within

CLIP = 0.2
CRITIC_RATE = 3e-3
FIRST_RATE = 1e-3
VALUE_SCALE = 5.0
"""What the critic gives for a reward of 1 for ever, whatever the discount."""
_RATE_LIMITS = (1e-5, 1e-2)
_AVERAGING = 0.15


@dataclass(frozen=True)
class PpoSettings:
    simulations: int = within(250, 1, 16_384)
    """Stepped together."""
    steps: int = within(8, 2, 256)
    """Of each simulation between updates."""
    epochs: int = within(2, 1, 50)
    minibatch: int = within(500, 8, 1 << 20)
    hidden: tuple[int, ...] = within((128, 64), 1, 4096)
    """Layer sizes of the actor, and of the critic."""
    discount: float = within(0.95, 0, 0.9999)
    gae_lambda: float = within(0.85, 0, 1)
    kl: float = within(0.1, 1e-4, 1)
    """How far an update moves the policy at first. The learning rate adapts to this."""
    noise: float = within(0.12, 1e-3, 2)
    """The deviation of exploration at first, in radians at the legs."""
    anneal: float = within(0.4, 0.01, 1)
    """The share of `noise` and `kl` that is left after `anneal_samples`."""
    anneal_samples: int = within(1_000_000, 1, 1e12)


def adapted_rate(rate: float, kl: float, wanted: float) -> float:
    """The learning rate for the next update, given how far the last one moved the policy."""
    change = min(max((wanted / max(kl, 1e-9)) ** 0.25, 0.7), 1.3)
    return float(min(max(rate * change, _RATE_LIMITS[0]), _RATE_LIMITS[1]))


class Ppo(nn.Module):
    def __init__(
        self, settings: PpoSettings, observations: int, scale: Tensor, generator: torch.Generator
    ) -> None:
        """`scale` (actions,) is how much noise each action gets, relative to `settings.noise`."""
        super().__init__()
        self.settings, self.generator, self.scale = settings, generator, scale
        self.actor = Actor(observations, settings.hidden, torch.full_like(scale, 0.1), generator)
        self.critic = mlp([observations, *settings.hidden, 1], generator)
        self.policy = copy.deepcopy(self.actor).requires_grad_(False)
        """A running average of the actor, and the result of training. Updates are large and noisy,
        and their average walks sooner and more precisely than any one of them."""
        self.policy.normaliser = self.actor.normaliser
        self.optimisers = {
            "actor": Soap(self.actor.parameters(), FIRST_RATE),
            "critic": Soap(self.critic.parameters(), CRITIC_RATE),
        }

    def deviation(self, samples: int) -> Tensor:
        """(actions,) of the exploration noise."""
        return self.scale * (self.settings.noise * self._annealed(samples))

    def update(self, rollout: Rollout, samples: int) -> dict[str, float]:
        """Learn from a rollout that started when `samples` had been taken."""
        settings, deviation = self.settings, self.deviation(samples)
        with torch.no_grad():
            self.actor.normaliser.update(rollout.observations[:-1].flatten(0, 1))
            inputs = self.actor.normaliser(rollout.observations)
            per_unit = 1 / (VALUE_SCALE * (1 - settings.discount))
            values = self.critic(inputs)[..., 0] * per_unit
            gains = advantages(rollout.outcome, values, settings.discount, settings.gae_lambda)
            returns = ((gains + values[:-1]) / per_unit).flatten()
            gains = ((gains - gains.mean()) / (gains.std() + 1e-8)).flatten()
            # In units of the noise, log-probabilities and the KL are plain squared distances.
            means = (rollout.means / deviation).flatten(0, 1)
            shakes = (rollout.actions / deviation).flatten(0, 1) - means
        inputs = inputs[:-1].flatten(0, 1)
        parts = max(len(gains) // settings.minibatch, 1)
        orders = [
            torch.randperm(len(gains), generator=self.generator) for _ in range(settings.epochs)
        ]
        batches = [rows for order in orders for rows in order.tensor_split(parts)]

        kl, value_loss = side_by_side(
            lambda: self._fit_actor(
                batches, self.actor.unit / deviation, inputs, means, shakes, gains
            ),
            lambda: self._fit_critic(batches, inputs, returns),
        )
        optimiser = self.optimisers["actor"]
        optimiser.rate = adapted_rate(optimiser.rate, kl, settings.kl * self._annealed(samples))
        for average, latest in zip(self.policy.parameters(), self.actor.parameters(), strict=True):
            average.lerp_(latest.detach(), _AVERAGING)
        return {"kl": kl, "value_loss": value_loss, "learning_rate": optimiser.rate}

    def _fit_actor(self, batches: list[Tensor], unit: Tensor, *columns: Tensor) -> float:
        """Returns how far the policy had moved by the last batch, as a KL divergence."""
        for rows in batches:
            inputs, means, shakes, gains = (column.index_select(0, rows) for column in columns)
            shift = self.actor.network(inputs) * unit - means
            ratio = (shift * (shakes - shift / 2)).sum(1).clamp(max=10).exp()
            surrogate = torch.minimum(ratio * gains, ratio.clamp(1 - CLIP, 1 + CLIP) * gains)
            self.optimisers["actor"].descend(-surrogate.mean())
        return float(shift.detach().square().sum(1).mean()) / 2

    def _fit_critic(self, batches: list[Tensor], inputs: Tensor, returns: Tensor) -> float:
        for rows in batches:
            values = self.critic(inputs.index_select(0, rows))[:, 0]
            loss = nn.functional.mse_loss(values, returns[rows])
            self.optimisers["critic"].descend(loss)
        return loss.item()

    def _annealed(self, samples: int) -> float:
        return float(self.settings.anneal ** min(samples / self.settings.anneal_samples, 1))
