"""The on-policy loop. Tracking is this with PPO; AMP adds a discriminator for its reward."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from mocaptk.envs.protocol import Env, Outcome
from mocaptk.learn.adversarial import Discriminator
from mocaptk.learn.ppo import Ppo
from mocaptk.learn.rollout import collect
from mocaptk.learn.threads import one_thread


class OnPolicy:
    def __init__(self, env: Env, ppo: Ppo, discriminator: Discriminator | None = None) -> None:
        self.env, self.ppo, self.discriminator = env, ppo, discriminator
        self.samples = 0
        self.networks, self._optimisers = nn.ModuleDict({"ppo": ppo}), dict(ppo.optimisers)
        if discriminator:
            self.networks["discriminator"] = discriminator
            self._optimisers["discriminator"] = discriminator.optimiser

    @one_thread()
    def iterate(self) -> dict[str, float]:
        """Collect one rollout and learn from it. Returns figures about both."""
        ppo, env = self.ppo, self.env
        deviation = ppo.deviation(self.samples)
        noise = torch.randn(ppo.settings.steps, env.count, len(deviation), generator=ppo.generator)
        rollout = collect(env, ppo.actor, noise * deviation)
        outcome = rollout.outcome
        figures: dict[str, float] = {}
        if self.discriminator and outcome.style is not None and not outcome.diverged.all():
            figures |= self.discriminator.update(outcome.style[~outcome.diverged])
        outcome = replace(outcome, reward=self.reward(outcome))
        figures |= ppo.update(replace(rollout, outcome=outcome), self.samples)
        self.samples += outcome.reward.numel()
        return {
            "reward": float(outcome.reward.mean()),
            "failures": int(outcome.terminated.sum()),
            "diverged": int(outcome.diverged.sum()),
            **figures,
        }

    def reward(self, outcome: Outcome) -> Tensor:
        """The task's own, plus the discriminator's."""
        reward, sound = outcome.reward.clone(), ~outcome.diverged
        if self.discriminator and outcome.style is not None:
            reward[sound] += self.discriminator.reward(outcome.style[sound])
        return reward

    def state_dict(self) -> dict[str, Any]:
        """All that the next iteration depends on."""
        return {
            "samples": self.samples,
            "networks": self.networks.state_dict(),
            "optimisers": {name: each.state_dict() for name, each in self._optimisers.items()},
            "generator": self.ppo.generator.get_state(),
            "env": self.env.state_dict(),
        } | ({"replay": self.discriminator.replay} if self.discriminator else {})

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.samples = state["samples"]
        self.networks.load_state_dict(state["networks"])
        for name, optimiser in self._optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
        self.ppo.generator.set_state(state["generator"])
        self.env.load_state_dict(state["env"])
        if self.discriminator:
            self.discriminator.replay = state["replay"]
