"""The discriminator of AMP, CALM and GAIL: a reward learned by telling policy from reference."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from mocaptk.arrays import StateDict
from mocaptk.envs.base import StepResult
from mocaptk.evaluation.metric import Metric
from mocaptk.learn.base import Extension
from mocaptk.learn.modules.networks import Normaliser, Recurrent, mlp
from mocaptk.learn.optim import Soap
from mocaptk.learn.storage.rollout import Batch, Rollout
from mocaptk.parallel.distributed import SINGLE, ProcessGroup
from mocaptk.settings import one_of, within

STEPS = 2
"""Gradient steps for each rollout."""
BATCH = 250
"""Rows of each side in a step. Half of the policy's are replayed ones."""
REPLAY_ROWS = 10_000
LOGIT_PENALTY = 0.01
_MISMATCHED = 0.3
"""The share of the negatives' loss that is for reference rows paired with a wrong latent."""

ReferenceObservations = Callable[[int, torch.Generator], Tensor]
"""Draws a number of AMP observations of the reference, by the same function as the policy's."""


@dataclass(frozen=True)
class Loss:
    """Functions of the discriminator's scores."""

    real: Callable[[Tensor], Tensor]
    fake: Callable[[Tensor], Tensor]
    reward: Callable[[Tensor], Tensor]


LOSSES = {
    "least_squares": Loss(
        lambda score: (score - 1).square(),
        lambda score: (score + 1).square(),
        lambda score: (1 - (score - 1).square() / 4).clamp(min=0),
    ),
    # The reward is -log(max(1 - sigmoid(score), 1e-4)).
    "logistic": Loss(
        lambda score: softplus(-score), softplus, lambda score: softplus(score).clamp(max=9.21)
    ),
}


@dataclass(frozen=True)
class AdversarialSettings:
    loss: str = one_of(*LOSSES)
    """The discriminator's loss, which also decides the form of its reward."""
    style_reward: float = within(1.0, 0, 10)
    """The weight of the discriminator's reward."""
    gradient_penalty: float = within(10.0, 0, 1000)
    """Larger makes the discriminator more forgiving, and the reward smoother."""
    discriminator_rate: float = within(5e-4, 0, 0.1)
    """The discriminator's learning rate."""
    discriminator_hidden: tuple[int, ...] = within((128, 64), 1, 4096)
    """The discriminator's layer sizes."""


class Discriminator(Extension):
    def __init__(
        self,
        settings: AdversarialSettings,
        reference: ReferenceObservations,
        generator: torch.Generator,
        group: ProcessGroup = SINGLE,
        name: str = "style",
        condition: int = 0,
        conditional: bool = False,
        history: int = 1,
    ) -> None:
        """The last `condition` columns of a row are the latent that it was produced under.

        Only a `conditional` discriminator looks at them. A row that is a `history` of several
        steps is read by a recurrent network. Its `name` prefixes its logs.
        """
        self.settings, self.reference, self.generator = settings, reference, generator
        self.weight, self._loss = settings.style_reward, LOSSES[settings.loss]
        self.replay = reference(1, generator)[:0]
        self._size, self._conditional = self.replay.shape[1] - condition, conditional
        self.normaliser = Normaliser(self._size)
        outputs = 1 + condition * conditional
        sizes = [self._size // history, *settings.discriminator_hidden, outputs]
        self.network = mlp(sizes, generator) if history == 1 else Recurrent(sizes, generator)
        self.module = nn.ModuleDict({"normaliser": self.normaliser, "network": self.network})
        self.optimiser = Soap(self.module.parameters(), settings.discriminator_rate, group)
        self._group, self._name = group, name
        self.metrics = [Metric(f"{name}_reward", "reward", "higher", "curves")]

    def after_rollout(self, rollout: Rollout) -> dict[str, float]:
        rows = rollout.result.extras["amp_observations"][~rollout.result.diverged]
        if not all(self._group.all_counts(len(rows))):
            return {}
        return {f"{self._name}_{key}": value for key, value in self.fit(rows).items()}

    def reward(self, result: StepResult) -> Tensor:
        self._latest = self.style_reward(result.extras["amp_observations"])
        return self.weight * self._latest

    def update(self, rollout: Rollout, batch: Batch) -> dict[str, float]:
        return {f"{self._name}_reward": float(self._latest.mean())}

    def state_dict(self) -> StateDict:
        return {"replay": self.replay}

    def load_state_dict(self, state: StateDict) -> None:
        self.replay = state["replay"]

    @torch.no_grad()
    def style_reward(self, rows: Tensor) -> Tensor:
        """(..., features) to (...), never negative."""
        outputs = self.network(self.normaliser(rows[..., : self._size]))
        return self._loss.reward(self._score(outputs, rows))

    def fit(self, rows: Tensor) -> dict[str, float]:
        """Learn from the policy's latest (rows, features)."""
        size, kept = self._size, self._draw(rows, BATCH // 4)
        self.replay = torch.cat([kept, self.replay[: REPLAY_ROWS - len(kept)]])
        for step in range(STEPS):
            real = self.reference(BATCH, self.generator)
            fake = torch.cat([self._draw(each, BATCH // 2) for each in (rows, self.replay)])
            if not step:
                self.normaliser.update(torch.cat([kept, real[: len(kept)]])[:, :size], self._group)
            inputs = self.normaliser(real[:, :size]).requires_grad_()
            outputs = self.network(inputs)
            real_score = self._score(outputs, real)
            fake_score = self._score(self.network(self.normaliser(fake[:, :size])), fake)
            fake_loss = self._loss.fake(fake_score).mean()
            if self._conditional:
                mismatched = self._loss.fake(self._score(outputs, real.roll(1, 0))).mean()
                fake_loss = fake_loss.lerp(mismatched, _MISMATCHED)
            (gradient,) = torch.autograd.grad(real_score.sum(), inputs, create_graph=True)
            last_layer = list(self.network.parameters())[-2]
            self.optimiser.minimise(
                self._loss.real(real_score).mean()
                + fake_loss
                + self.settings.gradient_penalty * gradient.square().sum(1).mean()
                + LOGIT_PENALTY * last_layer.square().sum()
            )
        return {
            "reference_score": real_score.mean().item(),
            "policy_score": fake_score.mean().item(),
        }

    def _score(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """A projection discriminator: the latent enters by a dot product, which a small network
        learns far sooner than it would learn to compare two of its inputs."""
        if not self._conditional:
            return outputs[..., 0]
        return outputs[..., 0] + (outputs[..., 1:] * rows[..., self._size :]).sum(-1)

    def _draw(self, rows: Tensor, count: int) -> Tensor:
        return rows.index_select(0, torch.randint(len(rows), (count,), generator=self.generator))
