"""Behaviour cloning."""

import torch

from mocaptk.external.arena import Arena
from mocaptk.external.trials import IMITATED
from mocaptk.learn.cloning import Cloning, CloningSettings
from mocaptk.learn.networks import Actor
from mocaptk.methods.method import Method, Network, Preset
from mocaptk.methods.rewarded import distribution_for


def _learner(arena: Arena, settings: CloningSettings, generator: torch.Generator) -> Cloning:
    size = sum(arena.observation_layout.values())
    actor = Actor(size, settings.hidden, arena.action_scale, generator)
    return Cloning(actor, arena.lessons, distribution_for(arena), settings, generator)


BC = Method(
    Preset(CloningSettings(), 1_000_000),
    lambda setup, _: Arena(setup.material, setup.count, setup.seed),
    _learner,
    lambda _: IMITATED,
    Network("clone", ("hidden",)),
    demonstrations="needed",
    cheapness=50,
)
