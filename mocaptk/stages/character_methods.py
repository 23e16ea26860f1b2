"""The methods that train a character: each is a task, its settings, and the parts that learn it."""

from collections.abc import Callable
from dataclasses import replace

import torch

from mocaptk.envs.calm_trials import DIRECTION, LATENTS
from mocaptk.envs.directing import INTERVAL, DirectingEnv
from mocaptk.envs.errands import ErrandEnv
from mocaptk.envs.held import Held
from mocaptk.envs.latent import LatentEnv
from mocaptk.envs.material import Material
from mocaptk.envs.protocol import Env
from mocaptk.envs.reaching import ReachingEnv
from mocaptk.envs.repertoire import Repertoire
from mocaptk.envs.steering import SteeringEnv
from mocaptk.envs.style import StyleEnv
from mocaptk.envs.styles import Styles, clip_weights
from mocaptk.envs.tracking import TrackingEnv
from mocaptk.envs.trials import ERRANDS, IMITATION, REACHING, STEERING, Trials
from mocaptk.learn.actor_critic import OnPolicySettings
from mocaptk.learn.adversarial import Discriminator
from mocaptk.learn.calm import Calm
from mocaptk.learn.encoder import Encoder
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Ppo
from mocaptk.matching.controller import Matcher, MatcherSettings
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.stages import presets
from mocaptk.stages.method import Method, Network, Setup
from mocaptk.stages.presets import (
    AmpSettings,
    CalmSettings,
    DirectSettings,
    MatchingSettings,
    MoverSettings,
    SteerSettings,
    TrackSettings,
)


def _simulator(setup: Setup[Material]) -> CpuSimulator:
    return CpuSimulator(setup.material.character, setup.count, setup.physics)


def _matcher(setup: Setup[Material], settings: MatcherSettings) -> Matcher:
    return Matcher(setup.material.database(settings.features), setup.count, settings.assist)


def _ppo(env: Env, settings: OnPolicySettings, generator: torch.Generator) -> Ppo:
    return Ppo(settings, sum(env.observation_layout.values()), env.action_scale, generator)


def _plain(env: Env, settings: OnPolicySettings, generator: torch.Generator) -> OnPolicy:
    return OnPolicy(env, _ppo(env, settings, generator))


def _adversarial(env: StyleEnv, settings: AmpSettings, generator: torch.Generator) -> OnPolicy:
    judges = {"style": Discriminator(settings, env.examples, generator)}
    aids = (env.lessons, settings.warm_start), _schedule(env, settings)
    return OnPolicy(env, _ppo(env, settings, generator), judges, *aids)


def _schedule(env: StyleEnv, settings: MoverSettings) -> Callable[[int], None]:
    def follow(samples: int) -> None:
        env.retries.share = settings.retries * (samples >= settings.anneal_samples)
        if isinstance(env, LatentEnv):
            env.ease(samples)

    return follow


def _calm(env: LatentEnv, settings: CalmSettings, generator: torch.Generator) -> OnPolicy:
    size, ppo = settings.latent_size, _ppo(env, settings, generator)
    judges = {"style": Discriminator(settings, env.examples, generator, size, conditional=True)}
    if settings.plain_reward:
        plain = replace(settings, style_reward=settings.plain_reward)
        judges["plain"] = Discriminator(plain, env.examples, generator, size)
    encoder = Encoder(settings, env.windows, size, generator)
    return Calm(
        env, ppo, judges, (env.lessons, settings.warm_start), _schedule(env, settings), encoder
    )


def _tracking(setup: Setup[Material], settings: TrackSettings) -> Env:
    library = setup.material.library(settings.loop)
    return TrackingEnv(_simulator(setup), library, settings, setup.seed)


def _style(setup: Setup[Material], settings: AmpSettings) -> Env:
    library = setup.material.library(settings.loop)
    weights = torch.tensor(clip_weights([clip.name for clip in library.clips], settings.weights))
    if settings.task == "none":
        return StyleEnv(_simulator(setup), library, weights, settings, setup.seed)
    return ErrandEnv(_simulator(setup), library, weights, settings, setup.seed)


def _latent(setup: Setup[Material], settings: CalmSettings) -> Env:
    library = setup.material.library(settings.loop, settings.turning)
    names = [clip.name for clip in library.clips]
    styles = Styles.of(names, settings.styles)
    weights = torch.tensor(clip_weights(names, settings.weights))
    repertoire = Repertoire(setup.material.character, library, settings.window, styles, weights)
    return LatentEnv(_simulator(setup), repertoire, settings, setup.seed)


def _directing(setup: Setup[Material], settings: DirectSettings) -> Env:
    assert setup.base
    calm, mover = setup.base
    return Held(
        DirectingEnv(_simulator(setup), calm.windows, mover, settings, setup.seed), INTERVAL
    )


def _director(
    env: Held[DirectingEnv], settings: DirectSettings, random: torch.Generator
) -> OnPolicy:
    ppo = Ppo(settings, sum(env.observation_layout.values()), env.action_scale, random, unit=0.3)
    return OnPolicy(env, ppo, warm_start=(env.task.lessons, settings.warm_start))


def _style_trials(settings: AmpSettings) -> Trials:
    return IMITATION if settings.task == "none" else ERRANDS


def _reaching(setup: Setup[Material], settings: MatchingSettings) -> Env:
    return ReachingEnv(_matcher(setup, settings), setup.seed)


def _steering(setup: Setup[Material], settings: SteerSettings) -> Env:
    library = setup.material.library(loop=False)
    return SteeringEnv(_simulator(setup), library, _matcher(setup, settings), settings, setup.seed)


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
    "calm": Method(
        presets.CALM, _latent, _calm, lambda _: LATENTS, _ENCODED, polish=presets.CALM_POLISH
    ),
    "direct": Method(
        presets.DIRECT, _directing, _director, lambda _: DIRECTION, _DIRECTOR, rests_on="calm"
    ),
    "matching": Method(presets.MATCHING, _reaching, _plain, lambda _: REACHING, _NUDGER),
    "steer": Method(
        presets.STEER, _steering, _plain, lambda _: STEERING, _TRACKER, polish=presets.STEER_POLISH
    ),
}
