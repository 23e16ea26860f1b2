"""The training methods: each is a task, its settings, and the parts that learn it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from mocaptk.envs.calm_trials import DIRECTION, LATENTS
from mocaptk.envs.directing import INTERVAL, DirectingEnv
from mocaptk.envs.errands import ErrandEnv
from mocaptk.envs.held import Held
from mocaptk.envs.latent import LatentEnv
from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env, Policy
from mocaptk.envs.reaching import ReachingEnv
from mocaptk.envs.repertoire import Repertoire
from mocaptk.envs.steering import SteeringEnv
from mocaptk.envs.style import StyleEnv
from mocaptk.envs.styles import Styles, clip_weights
from mocaptk.envs.tracking import TrackingEnv
from mocaptk.envs.trials import ERRANDS, IMITATION, REACHING, STEERING, Trials
from mocaptk.errors import UsageError
from mocaptk.learn.adversarial import Discriminator
from mocaptk.learn.calm import Calm
from mocaptk.learn.encoder import Encoder
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Ppo, PpoSettings
from mocaptk.matching.controller import Matcher, MatcherSettings
from mocaptk.settings import refuse_unknown
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import Physics
from mocaptk.stages import presets
from mocaptk.stages.presets import (
    AmpSettings,
    CalmSettings,
    DirectSettings,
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
    base: tuple[Any, Policy] | None = None
    """For a method that rests on another's run: a task of that run, and its policy."""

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
    trials: Callable[[Any], Trials]
    """Takes the settings."""
    network: Network
    suited: Callable[[Material, Any], Preset] | None = None
    """Chooses another preset by the clips, and by the settings that were asked for."""
    rests_on: str | None = None
    """The method whose run `--init` must name, and which stays frozen underneath."""

    @property
    def defaults(self) -> PpoSettings:
        return self.preset.settings


def _ppo(env: Env, settings: PpoSettings, generator: torch.Generator) -> Ppo:
    return Ppo(settings, sum(env.observation_layout.values()), env.action_scale, generator)


def _plain(env: Env, settings: PpoSettings, generator: torch.Generator) -> OnPolicy:
    return OnPolicy(env, _ppo(env, settings, generator))


def _adversarial(env: StyleEnv, settings: AmpSettings, generator: torch.Generator) -> OnPolicy:
    judges = {"style": Discriminator(settings, env.examples, generator)}
    return OnPolicy(env, _ppo(env, settings, generator), judges, (env.lessons, settings.warm_start))


def _calm(env: LatentEnv, settings: CalmSettings, generator: torch.Generator) -> OnPolicy:
    size, ppo = settings.latent_size, _ppo(env, settings, generator)
    judges = {"style": Discriminator(settings, env.examples, generator, size, conditional=True)}
    if settings.plain_reward:
        plain = replace(settings, style_reward=settings.plain_reward)
        judges["plain"] = Discriminator(plain, env.examples, generator, size)
    encoder = Encoder(settings, env.windows, size, generator)
    return Calm(env, ppo, judges, (env.lessons, settings.warm_start), encoder)


def _tracking(setup: Setup, settings: TrackSettings) -> Env:
    library = setup.material.library(settings.loop)
    return TrackingEnv(setup.simulator(), library, settings, setup.seed)


def _style(setup: Setup, settings: AmpSettings) -> Env:
    library = setup.material.library(settings.loop)
    weights = torch.tensor(clip_weights([clip.name for clip in library.clips], settings.weights))
    if settings.task == "none":
        return StyleEnv(setup.simulator(), library, weights, settings.grip_reward, setup.seed)
    return ErrandEnv(setup.simulator(), library, weights, settings, setup.seed)


def _latent(setup: Setup, settings: CalmSettings) -> Env:
    library = setup.material.library(settings.loop, settings.turning)
    names = [clip.name for clip in library.clips]
    styles = Styles.of(names, settings.styles)
    weights = torch.tensor(clip_weights(names, settings.weights))
    repertoire = Repertoire(setup.material.character, library, settings.window, styles, weights)
    return LatentEnv(setup.simulator(), repertoire, settings, setup.seed)


def _directing(setup: Setup, settings: DirectSettings) -> Env:
    assert setup.base
    calm, mover = setup.base
    return Held(
        DirectingEnv(setup.simulator(), calm.windows, mover, settings, setup.seed), INTERVAL
    )


def _style_trials(settings: AmpSettings) -> Trials:
    return IMITATION if settings.task == "none" else ERRANDS


def _reaching(setup: Setup, settings: MatchingSettings) -> Env:
    return ReachingEnv(setup.matcher(settings), setup.seed)


def _steering(setup: Setup, settings: SteerSettings) -> Env:
    library = setup.material.library(loop=False)
    return SteeringEnv(setup.simulator(), library, setup.matcher(settings), settings, setup.seed)


_TRACKER = Network("tracker", ("hidden", "lookahead"), sees_reference=True)
_MOVER = Network("mover", ("hidden", "task", "discriminator_hidden"))
_ENCODED = Network("encoded", ("hidden", "latent_size", "discriminator_hidden"))
_DIRECTOR = Network("director", ("hidden",))
_NUDGER = Network("nudger", ("hidden", "features"))

METHODS = {
    "track": Method(
        presets.GAIT, _tracking, _plain, lambda _: IMITATION, _TRACKER, presets.for_tracking
    ),
    "amp": Method(presets.AMP, _style, _adversarial, _style_trials, _MOVER, presets.for_style),
    "calm": Method(presets.CALM, _latent, _calm, lambda _: LATENTS, _ENCODED),
    "direct": Method(
        presets.DIRECT, _directing, _plain, lambda _: DIRECTION, _DIRECTOR, rests_on="calm"
    ),
    "matching": Method(presets.MATCHING, _reaching, _plain, lambda _: REACHING, _NUDGER),
    "steer": Method(presets.STEER, _steering, _plain, lambda _: STEERING, _TRACKER),
}


def method_named(name: str) -> Method:
    refuse_unknown([name], METHODS, "method", UsageError)
    return METHODS[name]
