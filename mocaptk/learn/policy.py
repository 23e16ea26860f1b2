"""A trained actor as a `Policy`, loaded from a checkpoint's weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.envs.base import Layout, Networks, Task
from mocaptk.learn.base import Weights, load_weights
from mocaptk.learn.modules.networks import Actor
from mocaptk.learn.onnx import Network, to_onnx


@dataclass(frozen=True)
class ActorPolicy:
    """Implements `Policy`."""

    actor: Callable[[Tensor], Tensor]
    observation_layout: Layout
    action_layout: Layout
    networks: Networks = field(default_factory=dict)
    export_others: Callable[[], dict[str, bytes]] = dict
    """Gives the ONNX models that it needs beside the actor."""
    ranges: Sequence[Floats] = ()
    """For a Gymnasium Box of actions: its half-widths, centres, and lower and upper limits."""

    @torch.no_grad()
    def act(self, observations: Tensor) -> Tensor:
        return self.actor(observations)

    def export(self) -> dict[str, bytes]:
        def scaled(observations: Tensor) -> Tensor:
            half, centre, low, high = map(torch.from_numpy, self.ranges)
            return (self.actor(observations) * half + centre).maximum(low).minimum(high)

        network = Network(
            scaled if self.ranges else self.actor,
            {"observations": (sum(self.observation_layout.values()),)},
            ("actions", (sum(self.action_layout.values()),)),
            {"observations": self.observation_layout, "actions": self.action_layout},
        )
        return {"": to_onnx(network)} | self.export_others()


def load_actor(weights: Weights, prefix: str, sizes: Sequence[int], bounded: bool = False) -> Actor:
    """`sizes` are those of the observations, the hidden layers and the actions."""
    actor = Actor(sizes[0], sizes[1:-1], torch.ones(sizes[-1]), any_generator(), bounded)
    load_weights(actor, weights, prefix)
    return actor


def actor_policy(task: Task, hidden: Sequence[int], weights: Weights, prefix: str) -> ActorPolicy:
    observations, actions = task.observation_layout, task.action_layout
    sizes = sum(observations.values()), *hidden, sum(actions.values())
    return ActorPolicy(load_actor(weights, prefix, sizes), observations, actions)


def any_generator() -> torch.Generator:
    """For making a network whose weights are about to be replaced."""
    return torch.Generator(torch.get_default_device())
