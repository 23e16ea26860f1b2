"""CALM's motion encoder: from a window of reference to a latent on the unit sphere."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, normalize

from mocaptk.learn.algorithms.actor_critic import ActorCritic
from mocaptk.learn.algorithms.ppo import policy_loss
from mocaptk.learn.base import Extension
from mocaptk.learn.modules.networks import Normaliser, mlp
from mocaptk.learn.optim import Soap
from mocaptk.learn.storage.rollout import Batch, Rollout
from mocaptk.settings import within

_WIDTH, _PAIRS = 64, 128
_UNIFORMITY, _ANCHORING = 0.5, 5.0
"""The weights of these losses, beside that of alignment."""
_WARM_UP_STEPS, _WARM_UP_RATE = 150, 2e-3


@dataclass(frozen=True)
class EncoderSettings:
    encoder_rate: float = within(1e-4, 0, 0.1)
    """Its learning rate."""
    latent_penalty: float = within(10.0, 0, 1000)
    """The weight of alignment and uniformity, beside the policy's gradient."""


class Windows(Protocol):
    """What is encoded. `envs.skills.windows` explains each member."""

    frames: Tensor
    rows: Tensor
    shares: Tensor
    anchors: Tensor

    def draw(self, count: int, generator: torch.Generator) -> Tensor: ...

    def near(self, windows: Tensor, generator: torch.Generator) -> Tensor: ...

    def overlaps(self, windows: Tensor) -> Tensor: ...


def alignment(latents: Tensor, neighbours: Tensor) -> Tensor:
    return (latents - neighbours).square().sum(1).mean()


def uniformity(latents: Tensor, pairs: Tensor) -> Tensor:
    """log mean exp(-2 d^2) between (count, size) unit vectors, over a (count, count) mask."""
    kernel = torch.exp(-2 * (2 - 2 * latents @ latents.T))[pairs]
    return kernel.mean().log() if len(kernel) else kernel.sum()


class Encoder(nn.Module):
    """One network reads each frame, and another reads their mean.

    So a latent says what happens in a window and not when, which the policy could not know.
    """

    def __init__(self, features: int, size: int, generator: torch.Generator) -> None:
        super().__init__()
        self.normaliser = Normaliser(features)
        self.each = mlp([features, _WIDTH, _WIDTH], generator)
        self.together = mlp([_WIDTH, _WIDTH, size], generator)

    def forward(self, windows: Windows) -> Tensor:
        """The latent of every window."""
        frames = self.each(self.normaliser(windows.frames))
        mean = embedding_bag(windows.rows, frames, mode="sum", per_sample_weights=windows.shares)
        return normalize(self.together(mean), dim=1)

    def encode(self, frames: Tensor) -> Tensor:
        """The same for windows that are given as (windows, frames, features)."""
        return normalize(self.together(self.each(self.normaliser(frames)).mean(1)), dim=1)


class EncoderTraining(Extension):
    """The encoder learns from the policy's gradient and its penalties, not the discriminator."""

    def __init__(
        self, settings: EncoderSettings, windows: Windows, size: int, agent: ActorCritic
    ) -> None:
        self._settings, self._windows, self._agent = settings, windows, agent
        self.module = encoder = Encoder(windows.frames.shape[1], size, agent.generator)
        encoder.normaliser.update(windows.frames)
        self.optimiser = Soap(encoder.parameters(), settings.encoder_rate, agent.group)

    def warm_up(self) -> None:
        """Learn from the penalties alone. A new encoder gives every window much the same latent."""
        optimiser = Soap(self.module.parameters(), _WARM_UP_RATE, self._agent.group)
        for _ in range(_WARM_UP_STEPS):
            optimiser.minimise(self._penalty(self.module(self._windows))[0])

    def before_rollout(self) -> Callable[[Windows], Tensor]:
        """One forward pass serves both the environment and the update."""
        self._latents: Tensor = self.module(self._windows)
        return lambda windows: self._latents.detach()

    def update(self, rollout: Rollout, batch: Batch) -> dict[str, float]:
        """Take one step down the actor's own loss, on one minibatch."""
        agent, latents = self._agent, self._latents
        rows = agent.minibatches(batch, batch.explored)[0]
        windows = rollout.result.extras["window"].flatten()[rows]
        own = rollout.observations.flatten(0, 1)[rows, : -latents.shape[1]]
        inputs = agent.actor.normaliser(torch.cat([own, latents[windows]], dim=1))
        minibatch = replace(batch.take(rows), inputs=inputs)
        loss = policy_loss(minibatch, *agent.ratios(minibatch))
        penalty, logs = self._penalty(latents)
        self.optimiser.minimise(loss + self._settings.latent_penalty * penalty)
        return logs

    def _penalty(self, latents: Tensor) -> tuple[Tensor, dict[str, float]]:
        """A few coordinates are anchored to the window's velocity and turn. A blend of two latents
        then moves at a speed between theirs, and one direction in the latent turns any style."""
        windows, generator = self._windows, self._agent.generator
        drawn = windows.draw(_PAIRS, generator)
        aligned = alignment(latents[drawn], latents[windows.near(drawn, generator)])
        uniform = uniformity(latents[drawn], ~windows.overlaps(drawn))
        anchors = windows.anchors[drawn]
        anchoring = (latents[drawn, : anchors.shape[1]] - anchors).square().sum(1).mean()
        logs = {"alignment": aligned.item(), "uniformity": uniform.item()}
        return aligned + _UNIFORMITY * uniform + _ANCHORING * anchoring, logs
