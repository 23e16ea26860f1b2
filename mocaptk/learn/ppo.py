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
    noise_free: float = within(0.0, 0, 0.9)
    """The share of simulations that act without noise, and are left out of the actor's loss."""


@dataclass(frozen=True)
class Experience:
    """A rollout, ready to learn from: a row for each step of each simulation."""

    inputs: Tensor
    """Normalised observations."""
    means: Tensor
    """In units of the noise, in which log-probabilities and the KL are plain squared distances."""
    shakes: Tensor
    gains: Tensor
    returns: Tensor
    explored: Tensor
    """The numbers of the rows that had noise."""
    unit: Tensor
    """(actions,) from the network's outputs to `means`."""

    def take(self, rows: Tensor) -> "Experience":
        columns = self.inputs, self.means, self.shakes, self.gains, self.returns
        return Experience(*(each.index_select(0, rows) for each in columns), rows, self.unit)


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

    def noise(self, count: int, samples: int) -> Tensor:
        """(steps, count, actions) for one rollout."""
        noise = torch.randn(self.settings.steps, count, len(self.scale), generator=self.generator)
        noise[:, : self._quiet(count)] = 0
        return noise * self.deviation(samples)

    @torch.no_grad()
    def digest(self, rollout: Rollout, samples: int) -> Experience:
        """Of a rollout that started when `samples` had been taken."""
        settings, deviation = self.settings, self.deviation(samples)
        self.actor.normaliser.update(rollout.observations[:-1].flatten(0, 1))
        inputs = self.actor.normaliser(rollout.observations)
        per_unit = 1 / (VALUE_SCALE * (1 - settings.discount))
        values = self.critic(inputs)[..., 0] * per_unit
        gains = advantages(rollout.outcome, values, settings.discount, settings.gae_lambda)
        returns = (gains + values[:-1]) / per_unit
        gains = (gains - gains.mean()) / (gains.std() + 1e-8)
        means = rollout.means / deviation
        shakes = rollout.actions / deviation - means
        columns = (each.flatten(0, 1) for each in (inputs[:-1], means, shakes, gains, returns))
        explored = torch.arange(gains.numel()).view_as(gains)[:, self._quiet(gains.shape[1]) :]
        return Experience(*columns, explored.flatten(), self.actor.unit / deviation)

    def update(self, experience: Experience, samples: int) -> dict[str, float]:
        for_actor = self.batches(experience.explored)
        for_critic = self.batches(torch.arange(len(experience.gains)))
        kl, value_loss = side_by_side(
            lambda: self._fit_actor(experience, for_actor),
            lambda: self._fit_critic(experience, for_critic),
        )
        optimiser = self.optimisers["actor"]
        wanted = self.settings.kl * self._annealed(samples)
        optimiser.rate = adapted_rate(optimiser.rate, kl, wanted)
        for average, latest in zip(self.policy.parameters(), self.actor.parameters(), strict=True):
            average.lerp_(latest.detach(), _AVERAGING)
        return {"kl": kl, "value_loss": value_loss, "learning_rate": optimiser.rate}

    def batches(self, rows: Tensor) -> list[Tensor]:
        """Of these rows, for every epoch."""
        epochs, parts = self.settings.epochs, max(round(len(rows) / self.settings.minibatch), 1)
        orders = [rows[torch.randperm(len(rows), generator=self.generator)] for _ in range(epochs)]
        return [batch for order in orders for batch in order.tensor_split(parts)]

    def actor_loss(self, batch: Experience) -> tuple[Tensor, float]:
        """And how far the actor has moved since, as a KL divergence."""
        shift, gains = self.actor.network(batch.inputs) * batch.unit - batch.means, batch.gains
        ratio = (shift * (batch.shakes - shift / 2)).sum(1).clamp(max=10).exp()
        surrogate = torch.minimum(ratio * gains, ratio.clamp(1 - CLIP, 1 + CLIP) * gains)
        return -surrogate.mean(), float(shift.detach().square().sum(1).mean()) / 2

    def _fit_actor(self, experience: Experience, batches: list[Tensor]) -> float:
        for rows in batches:
            loss, kl = self.actor_loss(experience.take(rows))
            self.optimisers["actor"].descend(loss)
        return kl

    def _fit_critic(self, experience: Experience, batches: list[Tensor]) -> float:
        for rows in batches:
            values = self.critic(experience.inputs.index_select(0, rows))[:, 0]
            loss = nn.functional.mse_loss(values, experience.returns[rows])
            self.optimisers["critic"].descend(loss)
        return loss.item()

    def _quiet(self, count: int) -> int:
        return int(self.settings.noise_free * count)

    def _annealed(self, samples: int) -> float:
        return float(self.settings.anneal ** min(samples / self.settings.anneal_samples, 1))
