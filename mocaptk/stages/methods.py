"""The training methods: each is a task, its settings, and the parts that learn it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from mocaptk.envs.imitation import ImitationEnv
from mocaptk.envs.library import Library
from mocaptk.envs.style import StyleEnv
from mocaptk.envs.tracking import TrackingEnv, TrackingSettings
from mocaptk.errors import UsageError
from mocaptk.learn.adversarial import AdversarialSettings, Discriminator
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Ppo, PpoSettings
from mocaptk.settings import refuse_unknown
from mocaptk.sim.protocol import Simulator


@dataclass(frozen=True)
class ClipSettings(PpoSettings):
    loop: bool = True
    """Imitate one cycle of a clip that has a loop, for ever. If false, all of it, once."""


@dataclass(frozen=True)
class TrackSettings(TrackingSettings, ClipSettings):
    pass


@dataclass(frozen=True)
class AmpSettings(AdversarialSettings, ClipSettings):
    pass


@dataclass(frozen=True)
class Method:
    defaults: ClipSettings
    samples: int
    """The budget when none is given."""
    task: Callable[[Simulator, Library, Any, int], ImitationEnv]
    """Takes a simulator, the clips, the settings and a seed."""
    learner: Callable[[Any, Any, torch.Generator], OnPolicy]
    """Takes that task, the settings and a generator."""


def _ppo(env: ImitationEnv, settings: PpoSettings, generator: torch.Generator) -> Ppo:
    return Ppo(settings, sum(env.observation_layout.values()), env.action_scale, generator)


def _track(env: TrackingEnv, settings: TrackSettings, generator: torch.Generator) -> OnPolicy:
    return OnPolicy(env, _ppo(env, settings, generator))


def _amp(env: StyleEnv, settings: AmpSettings, generator: torch.Generator) -> OnPolicy:
    discriminator = Discriminator(settings, env.reference_style, generator)
    return OnPolicy(env, _ppo(env, settings, generator), discriminator)


def _style(sim: Simulator, library: Library, _: AmpSettings, seed: int) -> StyleEnv:
    return StyleEnv(sim, library, seed)


METHODS = {
    "track": Method(TrackSettings(), 1_500_000, TrackingEnv, _track),
    "amp": Method(AmpSettings(noise=0.15, anneal_samples=1_500_000), 3_000_000, _style, _amp),
}


def method_named(name: str) -> Method:
    refuse_unknown([name], METHODS, "method", UsageError)
    return METHODS[name]
