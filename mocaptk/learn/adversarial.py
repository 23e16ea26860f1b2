"""A reward learned by telling the policy's motion from a reference's."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mocaptk.learn.networks import Normaliser, mlp
from mocaptk.learn.soap import Soap
from mocaptk.settings import within

HIDDEN = (128, 64)
STEPS = 2
"""For each rollout."""
BATCH = 250
"""Of each side. Half of the policy's rows are replayed ones."""
REPLAY_ROWS = 10_000
LOGIT_PENALTY = 0.01


@dataclass(frozen=True)
class AdversarialSettings:
    gradient_penalty: float = within(10.0, 0, 1000)
    """Larger makes the discriminator more forgiving, and the reward smoother."""
    discriminator_rate: float = within(5e-4, 0, 0.1)
    """Its learning rate."""


class Discriminator(nn.Module):
    """Least squares: +1 for the reference and -1 for the policy."""

    def __init__(
        self, settings: AdversarialSettings, reference: Tensor, generator: torch.Generator
    ) -> None:
        """`reference` is (rows, features), from the same function as the policy's will be."""
        super().__init__()
        self.settings, self.reference, self.generator = settings, reference, generator
        self.normaliser = Normaliser(reference.shape[1])
        self.network = mlp([reference.shape[1], *HIDDEN, 1], generator)
        self.optimiser = Soap(self.parameters(), settings.discriminator_rate)
        self.replay = reference[:0]

    @torch.no_grad()
    def reward(self, features: Tensor) -> Tensor:
        """(..., features) to (...), from 0 to 1."""
        score: Tensor = self.network(self.normaliser(features))[..., 0]
        return (1 - (score - 1).square() / 4).clamp(min=0)

    def update(self, features: Tensor) -> dict[str, float]:
        """Learn from the policy's latest (rows, features)."""
        kept = self._draw(features, BATCH // 4)
        self.replay = torch.cat([kept, self.replay[: REPLAY_ROWS - len(kept)]])
        self.normaliser.update(torch.cat([kept, self._draw(self.reference, len(kept))]))
        for _ in range(STEPS):
            real = self.normaliser(self._draw(self.reference, BATCH)).requires_grad_()
            fake = torch.cat([self._draw(rows, BATCH // 2) for rows in (features, self.replay)])
            real_score, fake_score = self.network(real), self.network(self.normaliser(fake))
            (slope,) = torch.autograd.grad(real_score.sum(), real, create_graph=True)
            last_layer = self.network.get_parameter(f"{len(self.network) - 1}.weight")
            self.optimiser.descend(
                (real_score - 1).square().mean()
                + (fake_score + 1).square().mean()
                + self.settings.gradient_penalty * slope.square().sum(1).mean()
                + LOGIT_PENALTY * last_layer.square().sum()
            )
        return {
            "reference_score": real_score.mean().item(),
            "policy_score": fake_score.mean().item(),
        }

    def _draw(self, rows: Tensor, count: int) -> Tensor:
        return rows.index_select(0, torch.randint(len(rows), (count,), generator=self.generator))
