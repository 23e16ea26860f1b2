"""The training methods: each is a task, its settings, and the parts that learn it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env
from mocaptk.envs.reaching import ReachingEnv
from mocaptk.envs.steering import SteeringEnv
from mocaptk.envs.style import StyleEnv
from mocaptk.envs.tracking import TrackingEnv
from mocaptk.envs.trials import IMITATION, REACHING, STEERING, Trials
from mocaptk.errors import UsageError
from mocaptk.learn.adversarial import Discriminator
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Ppo, PpoSettings
from mocaptk.matching.controller import Matcher, MatcherSettings
from mocaptk.settings import refuse_unknown
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import Physics
from mocaptk.stages import presets
from mocaptk.stages.presets import (
    AmpSettings,
    MatchingSettings,
    Preset,
    SteerSettings,
    TrackSettings,
)


@dataclass(frozen=True)
class Setup:
    """All that a task is made from, beside its settings."""

    material: Material
    count: int
    seed: int
    physics: Physics

    def simulator(self) -> CpuSimulator:
        return CpuSimulator(self.material.character, self.count, self.physics)

    def matcher(self, settings: MatcherSettings) -> Matcher:
        return Matcher(self.material.database(settings.features), self.count, settings.assist)


@dataclass(frozen=True)
class Network:
    """A kind of policy. Methods that share one can start from each other's weights."""

    name: str
    shape: tuple[str, ...]
    """The settings that its weights depend on."""
    sees_reference: bool = False
    """If so, it can be given clips that it was not trained on."""


@dataclass(frozen=True)
class Method:
    preset: Preset
    task: Callable[[Setup, Any], Env]
    """Takes the settings too."""
    learner: Callable[[Any, Any, torch.Generator], OnPolicy]
    """Takes that task, the settings and a generator."""
    trials: Trials
    network: Network
    suited: Callable[[Material], Preset] | None = None
    """Chooses another preset by the clips."""

    @property
    def defaults(self) -> PpoSettings:
        return self.preset.settings


def _ppo(env: Env, settings: PpoSettings, generator: torch.Generator) -> Ppo:
    return Ppo(settings, sum(env.observation_layout.values()), env.action_scale, generator)


def _plain(env: Env, settings: PpoSettings, generator: torch.Generator) -> OnPolicy:
    return OnPolicy(env, _ppo(env, settings, generator))


def _adversarial(env: StyleEnv, settings: AmpSettings, generator: torch.Generator) -> OnPolicy:
    discriminator = Discriminator(settings, env.reference_style, generator)
    return OnPolicy(env, _ppo(env, settings, generator), discriminator)


def _tracking(setup: Setup, settings: TrackSettings) -> Env:
    library = setup.material.library(settings.loop)
    return TrackingEnv(setup.simulator(), library, settings, setup.seed)


def _style(setup: Setup, settings: AmpSettings) -> Env:
    return StyleEnv(setup.simulator(), setup.material.library(settings.loop), setup.seed)


def _reaching(setup: Setup, settings: MatchingSettings) -> Env:
    return ReachingEnv(setup.matcher(settings), setup.seed)


def _steering(setup: Setup, settings: SteerSettings) -> Env:
    library = setup.material.library(loop=False)
    return SteeringEnv(setup.simulator(), library, setup.matcher(settings), settings, setup.seed)


_TRACKER = Network("tracker", ("hidden", "lookahead"), sees_reference=True)
_MOVER = Network("mover", ("hidden",))
_NUDGER = Network("nudger", ("hidden", "features"))

METHODS = {
    "track": Method(presets.GAIT, _tracking, _plain, IMITATION, _TRACKER, presets.for_tracking),
    "amp": Method(presets.AMP, _style, _adversarial, IMITATION, _MOVER),
    "matching": Method(presets.MATCHING, _reaching, _plain, REACHING, _NUDGER),
    "steer": Method(presets.STEER, _steering, _plain, STEERING, _TRACKER),
}


def method_named(name: str) -> Method:
    refuse_unknown([name], METHODS, "method", UsageError)
    return METHODS[name]
