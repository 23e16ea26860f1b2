"""CALM's motion encoder: from a window of reference to a unit vector."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, normalize

from mocaptk.envs.protocol import Windowed
from mocaptk.learn.networks import Normaliser, mlp
from mocaptk.learn.soap import Soap
from mocaptk.settings import within

_WIDTH = 64
_PAIRS = 128
_UNIFORMITY = 0.5
"""Its weight beside alignment's."""


@dataclass(frozen=True)
class EncoderSettings:
    encoder_rate: float = within(3e-4, 0, 0.1)
    """Its learning rate."""
    latent_penalty: float = within(0.1, 0, 100)
    """The weight of alignment and uniformity, beside the policy's gradient."""


def alignment(latents: Tensor, neighbours: Tensor) -> Tensor:
    return (latents - neighbours).square().sum(1).mean()


def uniformity(latents: Tensor) -> Tensor:
    """log mean exp(-2 d^2) over pairs of (count, size) unit vectors."""
    others = ~torch.eye(len(latents), dtype=torch.bool)
    return torch.exp(-2 * (2 - 2 * latents @ latents.T))[others].mean().log()


class Encoder(nn.Module):
    """One network for each frame, and another for their mean.

    So a latent says what happens in a window and not when, which the policy could not know.
    """

    def __init__(
        self, settings: EncoderSettings, windows: Windowed, size: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.settings, self.windows, self.generator = settings, windows, generator
        self.normaliser = Normaliser(windows.frames.shape[1])
        self.normaliser.update(windows.frames)
        self.each = mlp([windows.frames.shape[1], _WIDTH, _WIDTH], generator)
        self.together = mlp([_WIDTH, _WIDTH, size], generator)
        self.optimiser = Soap(self.parameters(), settings.encoder_rate)

    def forward(self, windows: Windowed) -> Tensor:
        """(windows, size)."""
        frames = self.each(self.normaliser(windows.frames))
        mean = embedding_bag(windows.rows, frames, mode="sum", per_sample_weights=windows.shares)
        return normalize(self.together(mean), dim=1)

    def descend(self, latents: Tensor, policy_loss: Tensor) -> dict[str, float]:
        """`latents` are of every window, and `policy_loss` was worked out from them."""
        drawn = self.windows.draw(_PAIRS, self.generator)
        near = alignment(latents[drawn], latents[self.windows.near(drawn, self.generator)])
        even = uniformity(latents[drawn])
        penalty = self.settings.latent_penalty * (near + _UNIFORMITY * even)
        self.optimiser.descend(policy_loss + penalty)
        return {"alignment": near.item(), "uniformity": even.item()}
