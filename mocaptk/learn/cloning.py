"""Behaviour cloning: fit an actor to given actions."""

from collections.abc import Callable

import torch
from torch import Tensor

from mocaptk.learn.networks import Actor
from mocaptk.learn.soap import Soap

BATCH = 256
RATE = 3e-3

Lessons = Callable[[int, torch.Generator], tuple[Tensor, Tensor]]
"""Draws so many observations, and the action for each."""


def clone(actor: Actor, lessons: Lessons, steps: int, generator: torch.Generator) -> None:
    optimiser = Soap(actor.network.parameters(), RATE)
    actor.normaliser.update(lessons(16 * BATCH, generator)[0])
    for _ in range(steps):
        observations, actions = lessons(BATCH, generator)
        optimiser.descend((actor(observations) - actions).square().mean())
