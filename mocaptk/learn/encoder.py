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
_ANCHORING = 5.0
"""Their weights beside alignment's."""
_SPREADING_STEPS, _SPREADING_RATE = 150, 2e-3


@dataclass(frozen=True)
class EncoderSettings:
    encoder_rate: float = within(1e-4, 0, 0.1)
    """Its learning rate."""
    latent_penalty: float = within(10.0, 0, 1000)
    """The weight of alignment and uniformity, beside the policy's gradient."""


def alignment(latents: Tensor, neighbours: Tensor) -> Tensor:
    return (latents - neighbours).square().sum(1).mean()


def uniformity(latents: Tensor, pairs: Tensor) -> Tensor:
    """log mean exp(-2 d^2) between (count, size) unit vectors, over a (count, count) mask."""
    kernel = torch.exp(-2 * (2 - 2 * latents @ latents.T))[pairs]
    return kernel.mean().log() if len(kernel) else kernel.sum()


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

    def spread(self) -> None:
        """Learn from the penalties alone. A new encoder gives every window much the same latent."""
        optimiser = Soap(self.parameters(), _SPREADING_RATE)
        for _ in range(_SPREADING_STEPS):
            optimiser.descend(self._penalty(self(self.windows))[0])

    def descend(self, latents: Tensor, policy_loss: Tensor) -> dict[str, float]:
        """`latents` are of every window, and `policy_loss` was worked out from them."""
        penalty, figures = self._penalty(latents)
        self.optimiser.descend(policy_loss + self.settings.latent_penalty * penalty)
        return figures

    def _penalty(self, latents: Tensor) -> tuple[Tensor, dict[str, float]]:
        """Tying a few coordinates to the window's pace makes a blend of two latents move at a
        pace between theirs, and gives a director one direction in which to turn any style."""
        windows = self.windows
        drawn = windows.draw(_PAIRS, self.generator)
        near = alignment(latents[drawn], latents[windows.near(drawn, self.generator)])
        even = uniformity(latents[drawn], ~windows.overlaps(drawn))
        anchors = windows.anchors[drawn]
        adrift = (latents[drawn, : anchors.shape[1]] - anchors).square().sum(1).mean()
        figures = {"alignment": near.item(), "uniformity": even.item()}
        return near + _UNIFORMITY * even + _ANCHORING * adrift, figures
