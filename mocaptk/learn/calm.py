"""CALM is AMP plus an encoder, whose latent the policy, the critic and a discriminator all take."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch

from mocaptk.envs.protocol import Conditioned
from mocaptk.learn.actor_critic import ActorCritic, Experience
from mocaptk.learn.adversarial import Discriminator
from mocaptk.learn.cloning import Lessons
from mocaptk.learn.encoder import Encoder
from mocaptk.learn.networks import Actor
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.rollout import Rollout
from mocaptk.learn.threads import one_thread


class Calm(OnPolicy):
    env: Conditioned

    def __init__(
        self,
        env: Conditioned,
        agent: ActorCritic,
        judges: Mapping[str, Discriminator],
        warm_start: tuple[Lessons, int],
        schedule: Callable[[int], None],
        encoder: Encoder,
    ) -> None:
        super().__init__(env, agent, judges, warm_start, schedule)
        self.networks["encoder"] = self.encoder = encoder
        self._optimisers["encoder"] = encoder.optimiser

    @torch.no_grad()
    def policy_for(self, env: Any) -> Actor:
        env.windows.latents = self.encoder(env.windows)
        return self.agent.policy

    @one_thread()
    def warm_up(self) -> None:
        self.encoder.spread()
        self.policy_for(self.env)
        super().warm_up()

    @one_thread()
    def iterate(self) -> dict[str, float]:
        self._latents = self.encoder(self.env.windows)
        self.env.windows.latents = self._latents.detach()
        return super().iterate()

    def _learn(self, rollout: Rollout, experience: Experience) -> dict[str, float]:
        """The encoder takes one step down the actor's own loss, on one minibatch."""
        agent, latents, windows = self.agent, self._latents, rollout.outcome.window
        assert windows is not None
        rows = agent.batches(experience, experience.explored)[0]
        senses = rollout.observations.flatten(0, 1)[rows, : -latents.shape[1]]
        inputs = agent.actor.normaliser(
            torch.cat([senses, latents[windows.flatten()[rows]]], dim=1)
        )
        batch = replace(experience.take(rows), inputs=inputs)
        loss = -(agent.ratios(batch)[0] * batch.gains).mean()
        return self.encoder.descend(latents, loss) | super()._learn(rollout, experience)
