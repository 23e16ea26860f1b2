"""Behaviour cloning: fit an actor to given actions."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mocaptk.arrays import StateDict
from mocaptk.evaluation.metric import Metric
from mocaptk.learn.base import Learner
from mocaptk.learn.modules.distributions import Distribution
from mocaptk.learn.modules.networks import STD_FLOOR, Actor
from mocaptk.learn.optim import Soap
from mocaptk.learn.threads import one_thread
from mocaptk.parallel.distributed import SINGLE, ProcessGroup
from mocaptk.settings import within

_STEPS = 50
"""Gradient steps in an iteration."""

ExpertBatch = Callable[[int, torch.Generator], tuple[Tensor, Tensor]]
"""Draws a number of observations, and the expert's action for each."""


@dataclass(frozen=True)
class CloningSettings:
    hidden: tuple[int, ...] = within((128, 128), 1, 4096)
    """Layer sizes of the policy."""
    minibatch: int = within(256, 8, 1 << 16)
    """Samples in each gradient step."""
    learning_rate: float = within(3e-3, 0, 0.1)
    """The optimiser's step size."""


class BehaviourCloning(Learner):
    """A sample is one demonstrated step, shown once."""

    rank_local: Collection[str] = ("generator",)
    metrics: Sequence[Metric] = (Metric("cloning_loss", "loss", "lower", "curves"),)

    def __init__(
        self,
        actor: Actor,
        expert_batch: ExpertBatch,
        distribution: Distribution,
        settings: CloningSettings,
        generator: torch.Generator,
        group: ProcessGroup = SINGLE,
    ) -> None:
        self.actor, self.expert_batch, self.distribution = actor, expert_batch, distribution
        self.settings, self.generator, self.samples = settings, generator, 0
        self.networks = nn.ModuleDict({"actor": actor})
        self._optimiser = Soap(actor.parameters(), settings.learning_rate, group)
        self._group = group

    @one_thread()
    def warm_up(self) -> None:
        """Fit the normaliser to the expert's observations."""
        observations, _ = self.expert_batch(4096, self.generator)
        self.actor.normaliser.update(observations, self._group, STD_FLOOR)

    @one_thread()
    def iterate(self, steps: int = _STEPS, anneal: bool = False) -> dict[str, float]:
        """With `anneal`, the learning rate falls to nothing over these steps."""
        for step in range(steps):
            if anneal:
                rate = self.settings.learning_rate * min(2 * (1 - step / steps), 1)
                self._optimiser.param_groups[0]["lr"] = rate
            observations, actions = self.expert_batch(self.settings.minibatch, self.generator)
            loss = self.distribution.cloning_loss(self.actor(observations), actions)
            self._optimiser.minimise(loss)
        self.samples += self._group.sum_counts(steps * self.settings.minibatch)[0]
        return {"cloning_loss": loss.item()}

    def state_dict(self) -> StateDict:
        return {
            "samples": self.samples,
            "networks": self.networks.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "generator": self.generator.get_state(),
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.samples = state["samples"]
        self.networks.load_state_dict(state["networks"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.generator.set_state(state["generator"].cpu())


def clone(
    actor: Actor,
    expert_batch: ExpertBatch,
    distribution: Distribution,
    steps: int,
    generator: torch.Generator,
    group: ProcessGroup,
    anneal: bool = False,
) -> None:
    """Clone an expert for `steps` gradient steps, as another method's warm start."""
    cloning = BehaviourCloning(
        actor, expert_batch, distribution, CloningSettings(), generator, group
    )
    cloning.warm_up()
    cloning.iterate(steps, anneal)
