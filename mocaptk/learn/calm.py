"""CALM is AMP plus an encoder, whose latent the policy, the critic and a discriminator all take."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from mocaptk.envs.protocol import Conditioned
from mocaptk.learn.adversarial import Discriminator
from mocaptk.learn.cloning import Lessons
from mocaptk.learn.encoder import Encoder
from mocaptk.learn.networks import Actor
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Experience, Ppo
from mocaptk.learn.rollout import Rollout
from mocaptk.learn.threads import one_thread

_SPREADING_STEPS = 200
"""Of the encoder alone, in a warm start. A new one gives every window much the same latent."""


class Calm(OnPolicy):
    env: Conditioned

    def __init__(
        self,
        env: Conditioned,
        ppo: Ppo,
        judges: Mapping[str, Discriminator],
        warm_start: tuple[Lessons, int],
        encoder: Encoder,
    ) -> None:
        super().__init__(env, ppo, judges, warm_start)
        self.networks["encoder"] = self.encoder = encoder
        self._optimisers["encoder"] = encoder.optimiser

    @torch.no_grad()
    def policy_for(self, env: Any) -> Actor:
        env.windows.latents = self.encoder(env.windows)
        return self.ppo.policy

    @one_thread()
    def warm_up(self) -> None:
        for _ in range(_SPREADING_STEPS):
            self.encoder.descend(self.encoder(self.env.windows), torch.zeros(()))
        self.policy_for(self.env)
        super().warm_up()

    @one_thread()
    def iterate(self) -> dict[str, float]:
        self._latents = self.encoder(self.env.windows)
        self.env.windows.latents = self._latents.detach()
        return super().iterate()

    def _learn(self, rollout: Rollout, experience: Experience) -> dict[str, float]:
        """The encoder takes one step down the actor's own loss, on one minibatch."""
        ppo, latents, windows = self.ppo, self._latents, rollout.outcome.window
        assert windows is not None
        rows = ppo.batches(experience.explored)[0]
        senses = rollout.observations.flatten(0, 1)[rows, : -latents.shape[1]]
        inputs = ppo.actor.normaliser(torch.cat([senses, latents[windows.flatten()[rows]]], dim=1))
        loss, _ = ppo.actor_loss(replace(experience.take(rows), inputs=inputs))
        return self.encoder.descend(latents, loss) | super()._learn(rollout, experience)
