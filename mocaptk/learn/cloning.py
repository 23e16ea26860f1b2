"""Behaviour cloning: fit an actor to given actions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mocaptk import ranks
from mocaptk.learn.actions import Distribution
from mocaptk.learn.networks import Actor
from mocaptk.learn.soap import Soap
from mocaptk.learn.threads import one_thread
from mocaptk.settings import within

_STEPS = 50
"""In an iteration."""
_LEAST_DEVIATION = 0.01

Lessons = Callable[[int, torch.Generator], tuple[Tensor, Tensor]]
"""Draws so many observations, and the action for each."""


@dataclass(frozen=True)
class CloningSettings:
    hidden: tuple[int, ...] = within((128, 128), 1, 4096)
    minibatch: int = within(256, 8, 1 << 16)
    learning_rate: float = within(3e-3, 0, 0.1)


class Cloning:
    """A sample is one demonstrated step, shown once."""

    own = ("generator",)

    def __init__(
        self,
        actor: Actor,
        lessons: Lessons,
        distribution: Distribution,
        settings: CloningSettings,
        generator: torch.Generator,
    ) -> None:
        self.actor, self.lessons, self.distribution = actor, lessons, distribution
        self.settings, self.generator, self.samples = settings, generator, 0
        self.networks = nn.ModuleDict({"actor": actor})
        self._optimiser = Soap(actor.parameters(), settings.learning_rate)

    def policy_for(self, env: object) -> Actor:
        return self.actor

    @one_thread()
    def warm_up(self) -> None:
        """What never varies in the demonstrations is sure to once the policy acts."""
        self.actor.normaliser.update(self.lessons(4096, self.generator)[0], _LEAST_DEVIATION)

    def take_over(self, networks: dict[str, Any]) -> None:
        self.networks.load_state_dict(networks)

    @one_thread()
    def iterate(self, steps: int = _STEPS) -> dict[str, float]:
        for _ in range(steps):
            observations, actions = self.lessons(self.settings.minibatch, self.generator)
            loss = self.distribution.cloning_loss(self.actor(observations), actions)
            self._optimiser.descend(loss)
        self.samples += ranks.tally(steps * self.settings.minibatch)[0]
        return {"cloning_loss": loss.item()}

    def state_dict(self) -> dict[str, Any]:
        return {
            "samples": self.samples,
            "networks": self.networks.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "generator": self.generator.get_state(),
        }

    def inherited(self, states: list[dict[str, Any]]) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.samples = state["samples"]
        self.networks.load_state_dict(state["networks"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.generator.set_state(state["generator"].cpu())


def clone(
    actor: Actor, lessons: Lessons, distribution: Distribution, steps: int, random: torch.Generator
) -> None:
    """As another method's warm start."""
    cloning = Cloning(actor, lessons, distribution, CloningSettings(), random)
    cloning.warm_up()
    cloning.iterate(steps)
