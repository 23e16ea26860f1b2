"""A reward learned by telling the policy's motion from a reference's."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mocaptk.learn.networks import Normaliser, mlp
from mocaptk.learn.soap import Soap
from mocaptk.settings import within

X = dict(
    hid=(128, 64),
    lr=5e-4,
    dsteps=2,
    batch=250,
    replay=50000,
    wd=1e-2,
    logit=0.01,
    floor=0.0,
    rew=0,
    both=0,
    norm=0,
)


@dataclass(frozen=True)
class AdversarialSettings:
    gradient_penalty: float = within(2.0, 0, 1000)
    """Larger makes the discriminator more forgiving, and the reward smoother."""


class Discriminator(nn.Module):
    """Least squares: +1 for the reference and -1 for the policy."""

    replay: Tensor
    seen: Tensor

    def __init__(
        self, settings: AdversarialSettings, reference: Tensor, generator: torch.Generator
    ) -> None:
        """`reference` is (rows, features), from the same function as the policy's will be."""
        super().__init__()
        self.settings, self.reference, self.generator = settings, reference, generator
        self.normaliser = Normaliser(reference.shape[1])
        self.normaliser.update(reference)
        self.network = mlp([reference.shape[1], *X["hid"], 1], generator)
        self.optimisers = {"discriminator": Soap(self.parameters(), X["lr"])}
        self.register_buffer("replay", torch.zeros(X["replay"], reference.shape[1]))
        self.register_buffer("seen", torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def reward(self, features: Tensor) -> Tensor:
        """(..., features) to (...), from 0 to 1."""
        score: Tensor = self.network(self.normaliser(features))[..., 0]
        if X["rew"] == 1:
            return ((score + 1) / 2).clamp(-0.5, 1) + 0.2
        return (1 - (score - 1).square() / 4).clamp(min=0)

    def update(self, features: Tensor) -> dict[str, float]:
        """Learn from the policy's latest (rows, features)."""
        B = X["batch"]
        kept = self._draw(features, B)
        self.replay[(self.seen + torch.arange(B)) % len(self.replay)] = kept
        self.seen += B
        if X["norm"] == 0 or self.seen < 10000:
            self.normaliser.update(torch.cat([kept, self._draw(self.reference, B)]))
        for _ in range(X["dsteps"]):
            real = self.normaliser(self._draw(self.reference, B))
            older = self._draw(self.replay[: int(self.seen)], B // 2)
            fake = self.normaliser(torch.cat([self._draw(features, B // 2), older]))
            fake_score = self.network(fake)
            real.requires_grad_()
            real_score = self.network(real)
            if X["both"]:
                mix = torch.lerp(
                    real.detach(), fake, torch.rand(B, 1, generator=self.generator)
                ).requires_grad_()
                (slope,) = torch.autograd.grad(self.network(mix).sum(), mix, create_graph=True)
            else:
                (slope,) = torch.autograd.grad(real_score.sum(), real, create_graph=True)
            loss = (real_score - 1).square().mean() + (fake_score + 1).square().mean()
            loss = loss + self.settings.gradient_penalty * slope.square().sum(1).mean()
            loss = loss + X["logit"] * self.network[-1].weight.square().sum()
            self.optimisers["discriminator"].descend(loss)
        return {
            "reference_score": real_score.mean().item(),
            "policy_score": fake_score.mean().item(),
        }

    def _draw(self, rows: Tensor, count: int) -> Tensor:
        return rows.index_select(0, torch.randint(len(rows), (count,), generator=self.generator))
