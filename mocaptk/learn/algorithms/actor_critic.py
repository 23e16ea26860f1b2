"""What PPO and TRPO share: an actor, noise on a schedule, a critic and its advantages."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mocaptk.learn.modules.distributions import Distribution, Gaussian
from mocaptk.learn.modules.networks import Actor, mlp, soft_update
from mocaptk.learn.optim import Soap
from mocaptk.learn.storage.rollout import Batch, Rollout, compute_advantages
from mocaptk.learn.threads import side_by_side
from mocaptk.parallel.distributed import SINGLE, ProcessGroup
from mocaptk.settings import within

CRITIC_RATE = 3e-3
VALUE_SCALE = 5.0
"""The critic's output for a constant reward of 1, whatever the discount."""
_AVERAGING = 0.15
_MIN_MINIBATCH = 32


@dataclass(frozen=True)
class OnPolicySettings:
    simulations: int = within(250, 1, 16_384)
    """The number of environments."""
    steps: int = within(8, 2, 4096)
    """Steps of each environment between updates."""
    epochs: int = within(2, 1, 50)
    """Passes over each rollout."""
    minibatch: int = within(500, 8, 1 << 20)
    """Samples in each gradient step."""
    hidden: tuple[int, ...] = within((128, 64), 1, 4096)
    """Layer sizes of the actor, and of the critic."""
    discount: float = within(0.95, 0, 0.9999)
    """The discount factor, for each step."""
    gae_lambda: float = within(0.85, 0, 1)
    """The lambda of generalised advantage estimation."""
    kl: float = within(0.1, 1e-4, 1)
    """The target KL divergence of an update, before annealing."""
    noise: float = within(0.12, 1e-3, 2)
    """The standard deviation of exploration, before annealing. For a character's legs, radians."""
    anneal: float = within(0.4, 0.01, 1)
    """The share of `noise` and `kl` that is left after `anneal_samples`."""
    anneal_samples: int = within(1_000_000, 1, 1e12)
    """The samples over which `noise` and `kl` are annealed."""
    noise_free: float = within(0.0, 0, 0.9)
    """The share of simulations that act without noise, and are left out of the actor's loss."""


class ActorCritic(nn.Module, ABC):
    def __init__(
        self,
        settings: OnPolicySettings,
        observations: int,
        scale: Tensor,
        generator: torch.Generator,
        group: ProcessGroup = SINGLE,
        distribution: Distribution | None = None,
        unit: float = 0.1,
    ) -> None:
        """`scale` (actions,) is how much noise each action gets, relative to `settings.noise`.

        `unit` is the size of a typical action.
        """
        super().__init__()
        self.settings, self.generator, self.scale = settings, generator, scale
        self.group, self.distribution = group, distribution or Gaussian()
        self.actor = Actor(observations, settings.hidden, torch.full_like(scale, unit), generator)
        self.critic = mlp([observations, *settings.hidden, 1], generator)
        self.policy = self.actor.frozen_copy()
        """A running average of the actor, and the result of training. Updates are large and noisy,
        and their average walks sooner and more precisely than any one of them."""
        self.optimisers = {"critic": Soap(self.critic.parameters(), CRITIC_RATE, group)}

    @abstractmethod
    def _update_actor(self, batch: Batch, minibatches: list[Tensor], kl: float) -> dict[str, float]:
        """Update the actor by about `kl`, without the generator, which is not thread-safe."""

    def noise(self, count: int, samples: int) -> Tensor:
        """(steps, count, actions) for one rollout."""
        shape = self.settings.steps, count, len(self.scale)
        noise = self.distribution.noise(shape, self.generator)
        noise[:, : self._noise_free(count)] = 0
        return noise * self._std(samples)

    @torch.no_grad()
    def make_batch(self, rollout: Rollout, samples: int) -> Batch:
        """Compute the advantages of a rollout that started when `samples` had been taken."""
        settings, std = self.settings, self._std(samples)
        self.actor.normaliser.update(rollout.observations[:-1].flatten(0, 1), self.group)
        inputs = self.actor.normaliser(rollout.observations)
        per_unit = 1 / (VALUE_SCALE * (1 - settings.discount))
        values = self.critic(inputs)[..., 0] * per_unit
        advantages = compute_advantages(
            rollout.result, values, settings.discount, settings.gae_lambda
        )
        returns = (advantages + values[:-1]) / per_unit
        explored = torch.ones_like(advantages, dtype=torch.bool)
        explored[:, : self._noise_free(advantages.shape[1])] = False
        if (idle := rollout.result.extras.get("idle")) is not None and (explored & ~idle).sum() > 1:
            explored &= ~idle
        counted = advantages[explored]
        advantages = (advantages - counted.mean()) / (counted.std() + 1e-8)
        return Batch(
            inputs=inputs[:-1].flatten(0, 1),
            means=(means := rollout.means.flatten(0, 1) / std),
            noise=rollout.actions.flatten(0, 1) / std - means,
            advantages=advantages.flatten(),
            returns=returns.flatten(),
            explored=explored.flatten().nonzero()[:, 0],
            unit=self.actor.unit / std,
        )

    def update(self, batch: Batch, samples: int) -> dict[str, float]:
        for_actor = self.minibatches(batch, batch.explored)
        for_critic = self.minibatches(batch, torch.arange(len(batch.advantages)))
        kl = self.settings.kl * self._annealed(samples)
        actor_logs, critic_logs = side_by_side(
            lambda: self._update_actor(batch, for_actor, kl),
            lambda: self.update_critic(batch, for_critic),
            self.group,
        )
        soft_update(self.policy, self.actor, _AVERAGING)
        return actor_logs | critic_logs

    def minibatches(self, batch: Batch, rows: Tensor) -> list[Tensor]:
        """Split these rows for every epoch. Few rows make smaller minibatches, and not fewer."""
        settings, epochs = self.settings, self.settings.epochs
        usual = round(len(batch.advantages) / settings.minibatch)
        parts = max(min(usual, len(rows) // min(_MIN_MINIBATCH, settings.minibatch)), 1)
        parts = min(self.group.all_counts(parts))
        orders = [rows[torch.randperm(len(rows), generator=self.generator)] for _ in range(epochs)]
        return [batch for order in orders for batch in order.tensor_split(parts)]

    def ratios(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each action's probability ratio, new to old, and the actor's new outputs."""
        means = self.actor.network(batch.inputs) * batch.unit
        logs = self.distribution.log_ratio(means, batch.means, batch.noise)
        return logs.clamp(max=10).exp(), means

    def update_critic(self, batch: Batch, minibatches: list[Tensor]) -> dict[str, float]:
        for rows in minibatches:
            values = self.critic(batch.inputs.index_select(0, rows))[:, 0]
            loss = nn.functional.mse_loss(values, batch.returns[rows])
            self.optimisers["critic"].minimise(loss)
        explained = 1 - (batch.returns[rows] - values.detach()).var() / batch.returns[rows].var()
        explained = explained.nan_to_num(0, 0, 0)
        return {"value_loss": loss.item(), "explained_variance": float(explained)}

    def _std(self, samples: int) -> Tensor:
        return self.scale * (self.settings.noise * self._annealed(samples))

    def _noise_free(self, count: int) -> int:
        return min(self.group.shard_fraction(self.settings.noise_free, count), max(count - 1, 0))

    def _annealed(self, samples: int) -> float:
        return float(self.settings.anneal ** min(samples / self.settings.anneal_samples, 1))
