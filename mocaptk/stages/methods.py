"""The training methods: each is a task, its settings, and the parts that learn it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from mocaptk.character.clip import Clip
from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env
from mocaptk.envs.reaching import ReachingEnv
from mocaptk.envs.steering import SteeringEnv, SteeringSettings
from mocaptk.envs.style import StyleEnv
from mocaptk.envs.tracking import TrackingEnv, TrackingSettings
from mocaptk.envs.trials import IMITATION, REACHING, STEERING, Trials
from mocaptk.errors import UsageError
from mocaptk.learn.adversarial import AdversarialSettings, Discriminator
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Ppo, PpoSettings
from mocaptk.matching.controller import Matcher, MatcherSettings
from mocaptk.settings import refuse_unknown
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import Physics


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
class MatchingSettings(MatcherSettings, PpoSettings):
    pass


@dataclass(frozen=True)
class SteerSettings(SteeringSettings, MatchingSettings):
    pass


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
class Preset:
    settings: PpoSettings
    samples: int
    """The budget when none is given."""


@dataclass(frozen=True)
class Method:
    preset: Callable[[Sequence[Clip]], Preset]
    """The defaults that suit these clips."""
    task: Callable[[Setup, Any], Env]
    """Takes the settings too."""
    learner: Callable[[Any, Any, torch.Generator], OnPolicy]
    """Takes that task, the settings and a generator."""
    trials: Trials
    network: str
    """Methods that share this name can start from each other's weights."""

    @property
    def defaults(self) -> PpoSettings:
        return self.preset([]).settings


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


_GAIT = Preset(TrackSettings(), 1_500_000)
_SKILL = Preset(
    TrackSettings(
        adaptive_starts=0.7,
        episode_seconds=1,
        tolerance=3,
        joint_reward=0.1,
        body_reward=0.7,
        velocity_reward=0.2,
        noise=0.3,
        anneal=0.25,
        anneal_samples=5_000_000,
        gae_lambda=0.95,
    ),
    5_000_000,
)
_BROAD: dict[str, Any] = {
    "hidden": (256, 128),
    "steps": 16,
    "minibatch": 1000,
    "lookahead": 0.4,
    "anneal_samples": 6_000_000,
}
_LIBRARY = Preset(TrackSettings(adaptive_starts=0.5, **_BROAD), 10_000_000)
_AMP = Preset(AmpSettings(noise=0.15, anneal_samples=1_500_000), 3_000_000)
_MATCHING = Preset(MatchingSettings(noise=0.5, hidden=(64, 64)), 1_000_000)
_STEER = Preset(SteerSettings(assist=0.5, **_BROAD), 10_000_000)


def _for_tracking(clips: Sequence[Clip]) -> Preset:
    return _LIBRARY if len(clips) != 1 else _GAIT if clips[0].loop else _SKILL


METHODS = {
    "track": Method(_for_tracking, _tracking, _plain, IMITATION, "tracker"),
    "amp": Method(lambda _: _AMP, _style, _adversarial, IMITATION, "amp"),
    "matching": Method(lambda _: _MATCHING, _reaching, _plain, REACHING, "matching"),
    "steer": Method(lambda _: _STEER, _steering, _plain, STEERING, "tracker"),
}


def method_named(name: str) -> Method:
    refuse_unknown([name], METHODS, "method", UsageError)
    return METHODS[name]
