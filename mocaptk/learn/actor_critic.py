"""What PPO and TRPO share: an actor, noise on a schedule, a critic and its advantages."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mocaptk import ranks
from mocaptk.learn.actions import Distribution, Gaussian
from mocaptk.learn.networks import Actor, mlp
from mocaptk.learn.rollout import Rollout, advantages
from mocaptk.learn.soap import Soap
from mocaptk.learn.threads import side_by_side
from mocaptk.settings import within

CRITIC_RATE = 3e-3
VALUE_SCALE = 5.0
"""What the critic gives for a reward of 1 for ever, whatever the discount."""
_AVERAGING = 0.15
_LEAST_BATCH = 32


@dataclass(frozen=True)
class OnPolicySettings:
    simulations: int = within(250, 1, 16_384)
    """Stepped together."""
    steps: int = within(8, 2, 4096)
    """Of each simulation between updates."""
    epochs: int = within(2, 1, 50)
    minibatch: int = within(500, 8, 1 << 20)
    hidden: tuple[int, ...] = within((128, 64), 1, 4096)
    """Layer sizes of the actor, and of the critic."""
    discount: float = within(0.95, 0, 0.9999)
    gae_lambda: float = within(0.85, 0, 1)
    kl: float = within(0.1, 1e-4, 1)
    """How far an update moves the policy at first."""
    noise: float = within(0.12, 1e-3, 2)
    """The scale of exploration at first: for a character, in radians at the legs."""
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
    """The actor's outputs. These and the next are in units of the noise."""
    shakes: Tensor
    gains: Tensor
    returns: Tensor
    explored: Tensor
    """The numbers of the rows whose noise made a difference."""
    unit: Tensor
    """(actions,) from the network's outputs to `means`."""

    def take(self, rows: Tensor) -> "Experience":
        columns = self.inputs, self.means, self.shakes, self.gains, self.returns
        taken = [each.index_select(0, rows) for each in columns]
        return Experience(*[*taken, rows, self.unit])


class ActorCritic(nn.Module, ABC):
    def __init__(
        self,
        settings: OnPolicySettings,
        observations: int,
        scale: Tensor,
        generator: torch.Generator,
        distribution: Distribution | None = None,
        unit: float = 0.1,
    ) -> None:
        """`scale` (actions,) is how much noise each action gets, relative to `settings.noise`.

        `unit` is the size of a typical action.
        """
        super().__init__()
        self.settings, self.generator, self.scale = settings, generator, scale
        self.distribution = distribution or Gaussian()
        self.actor = Actor(observations, settings.hidden, torch.full_like(scale, unit), generator)
        self.critic = mlp([observations, *settings.hidden, 1], generator)
        self.policy = copy.deepcopy(self.actor).requires_grad_(False)
        """A running average of the actor, and the result of training. Updates are large and noisy,
        and their average walks sooner and more precisely than any one of them."""
        self.policy.normaliser = self.actor.normaliser
        self.optimisers = {"critic": Soap(self.critic.parameters(), CRITIC_RATE)}

    @abstractmethod
    def _improve(
        self, experience: Experience, batches: list[Tensor], kl: float
    ) -> dict[str, float]:
        """Move the actor by about `kl`, without using the generator."""

    def noise(self, count: int, samples: int) -> Tensor:
        """(steps, count, actions) for one rollout."""
        shape = self.settings.steps, count, len(self.scale)
        noise = self.distribution.noise(shape, self.generator)
        noise[:, : self._quiet(count)] = 0
        return noise * self._deviation(samples)

    @torch.no_grad()
    def digest(self, rollout: Rollout, samples: int) -> Experience:
        """Of a rollout that started when `samples` had been taken."""
        settings, deviation = self.settings, self._deviation(samples)
        self.actor.normaliser.update(rollout.observations[:-1].flatten(0, 1))
        inputs = self.actor.normaliser(rollout.observations)
        per_unit = 1 / (VALUE_SCALE * (1 - settings.discount))
        values = self.critic(inputs)[..., 0] * per_unit
        gains = advantages(rollout.outcome, values, settings.discount, settings.gae_lambda)
        returns = (gains + values[:-1]) / per_unit
        explored = torch.ones_like(gains, dtype=torch.bool)
        explored[:, : self._quiet(gains.shape[1])] = False
        if (idle := rollout.outcome.idle) is not None and (explored & ~idle).sum() > 1:
            explored &= ~idle
        gains = (gains - gains[explored].mean()) / (gains[explored].std() + 1e-8)
        means = rollout.means / deviation
        shakes = rollout.actions / deviation - means
        columns = [each.flatten(0, 1) for each in (inputs[:-1], means, shakes, gains, returns)]
        columns += [explored.flatten().nonzero()[:, 0], self.actor.unit / deviation]
        return Experience(*columns)

    def update(self, experience: Experience, samples: int) -> dict[str, float]:
        for_actor = self.batches(experience, experience.explored)
        for_critic = self.batches(experience, torch.arange(len(experience.gains)))
        kl = self.settings.kl * self._annealed(samples)
        figures, value_loss = side_by_side(
            lambda: self._improve(experience, for_actor, kl),
            lambda: self._fit_critic(experience, for_critic),
        )
        for average, latest in zip(self.policy.parameters(), self.actor.parameters(), strict=True):
            average.lerp_(latest.detach(), _AVERAGING)
        return figures | {"value_loss": value_loss}

    def batches(self, experience: Experience, rows: Tensor) -> list[Tensor]:
        """Of these rows, for every epoch. Few rows make smaller batches, and not fewer."""
        settings, epochs = self.settings, self.settings.epochs
        usual = round(len(experience.gains) / settings.minibatch)
        parts = max(min(usual, len(rows) // min(_LEAST_BATCH, settings.minibatch)), 1)
        parts = min(ranks.every(parts))
        orders = [rows[torch.randperm(len(rows), generator=self.generator)] for _ in range(epochs)]
        return [batch for order in orders for batch in order.tensor_split(parts)]

    def ratios(self, batch: Experience) -> tuple[Tensor, Tensor]:
        """How much likelier each action has become, and the actor's outputs now."""
        means = self.actor.network(batch.inputs) * batch.unit
        logs = self.distribution.log_ratio(means, batch.means, batch.shakes)
        return logs.clamp(max=10).exp(), means

    def _fit_critic(self, experience: Experience, batches: list[Tensor]) -> float:
        for rows in batches:
            values = self.critic(experience.inputs.index_select(0, rows))[:, 0]
            loss = nn.functional.mse_loss(values, experience.returns[rows])
            self.optimisers["critic"].descend(loss)
        return loss.item()

    def _deviation(self, samples: int) -> Tensor:
        return self.scale * (self.settings.noise * self._annealed(samples))

    def _quiet(self, count: int) -> int:
        return min(ranks.portion(self.settings.noise_free, count), max(count - 1, 0))

    def _annealed(self, samples: int) -> float:
        return float(self.settings.anneal ** min(samples / self.settings.anneal_samples, 1))
