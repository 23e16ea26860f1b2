"""The methods that train a character: each is a task, its settings, and the parts that learn it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from mocaptk.character.character import Character
from mocaptk.envs.calm_trials import DIRECTION, LATENTS
from mocaptk.envs.carry_trials import CARRYING
from mocaptk.envs.carrying import CarryingEnv
from mocaptk.envs.directing import INTERVAL, DirectingEnv
from mocaptk.envs.errands import ErrandEnv
from mocaptk.envs.held import Held
from mocaptk.envs.latent import LatentEnv
from mocaptk.envs.library import Library
from mocaptk.envs.material import Material
from mocaptk.envs.muscle import MuscleEnv
from mocaptk.envs.muscle_trials import with_muscles
from mocaptk.envs.protocol import Env
from mocaptk.envs.reaching import ReachingEnv
from mocaptk.envs.repertoire import Repertoire
from mocaptk.envs.steering import SteeringEnv
from mocaptk.envs.style import StyleEnv
from mocaptk.envs.styles import Styles, clip_weights
from mocaptk.envs.tracking import TrackingEnv
from mocaptk.envs.trials import ERRANDS, IMITATION, PUSHED, REACHING, STEERING, Trials
from mocaptk.envs.varied import VariedEnv
from mocaptk.errors import InputError
from mocaptk.learn.actor_critic import OnPolicySettings
from mocaptk.learn.adversarial import Discriminator
from mocaptk.learn.calm import Calm
from mocaptk.learn.coordinator import Coordinator
from mocaptk.learn.encoder import Encoder
from mocaptk.learn.on_policy import Aid, OnPolicy
from mocaptk.learn.ppo import Ppo
from mocaptk.learn.sampler import Sampler
from mocaptk.matching.controller import Matcher, MatcherSettings
from mocaptk.sim.boxes import BoxSimulator
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.muscles import MuscleSimulator
from mocaptk.sim.protocol import Simulator
from mocaptk.stages import presets
from mocaptk.stages.method import Method, Network, Setup
from mocaptk.stages.presets import (
    AmpSettings,
    CalmSettings,
    CarrySettings,
    DirectSettings,
    MatchingSettings,
    MoverSettings,
    MuscleSettings,
    SteerSettings,
    TrackSettings,
)


def _simulator(setup: Setup[Material]) -> Simulator:
    if not setup.warp:
        return CpuSimulator(_with_servos(setup), setup.count, setup.physics)
    from mocaptk.sim.warp import WarpSimulator  # an extra

    return WarpSimulator(_with_servos(setup), setup.count, setup.physics)


def _with_servos(setup: Setup[Material]) -> Character:
    if (character := setup.material.character).muscle_names:
        raise InputError(
            f"Only muscles move the character {character.name}. Use `muscle`, or ingest the clips "
            "with --character default."
        )
    return character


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
    task = VariedEnv if settings.varies else TrackingEnv
    return task(_simulator(setup), _gaits(setup.material, settings), settings, setup.seed)


def _muscle(setup: Setup[Material], settings: MuscleSettings) -> Env:
    character = setup.material.character
    if not character.muscle_names:
        raise InputError(
            f"The character {character.name} has no muscles. Ingest the clips with "
            "--character myolegs, or use `track`."
        )
    sim = MuscleSimulator(character, setup.count, setup.physics)
    return MuscleEnv(sim, _gaits(setup.material, settings), settings, setup.seed)


def _carrying(setup: Setup[Material], settings: CarrySettings) -> Env:
    character, job = _with_servos(setup), setup.material.job(settings)
    sim = BoxSimulator(character, setup.count, setup.physics, job.furniture)
    return CarryingEnv(sim, job, settings, setup.seed)


def _gaits(material: Material, settings: TrackSettings) -> Library:
    return (
        material.variations(gaits) if (gaits := settings.gaits) else material.library(settings.loop)
    )


def _tracker(env: Any, settings: TrackSettings, generator: torch.Generator) -> OnPolicy:
    ppo = _ppo(env, settings, generator)
    aids: dict[str, Aid] = {}
    if isinstance(env, MuscleEnv):
        aids["muscles"] = Coordinator(len(env.action_layout), generator)
    if settings.adaptive_sampling:
        aids["sampler"] = Sampler(settings, int(env.ranging.sum()), generator)
    return OnPolicy(env, ppo, aids=aids)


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


def _tracking_trials(settings: TrackSettings) -> Trials:
    return PUSHED if settings.push else IMITATION


def _muscle_trials(settings: MuscleSettings) -> Trials:
    return with_muscles(_tracking_trials(settings))


def _style_trials(settings: AmpSettings) -> Trials:
    return IMITATION if settings.task == "none" else ERRANDS


def _reaching(setup: Setup[Material], settings: MatchingSettings) -> Env:
    return ReachingEnv(_matcher(setup, settings), setup.seed)


def _steering(setup: Setup[Material], settings: SteerSettings) -> Env:
    library = setup.material.library(loop=False)
    return SteeringEnv(_simulator(setup), library, _matcher(setup, settings), settings, setup.seed)


_TRACKER = Network("tracker", ("hidden", "lookahead"), sees_reference=True)
_MUSCLED = Network("muscled", ("hidden", "lookahead"), sees_reference=True)
_CARRIER = Network("carrier", ("hidden", "lookahead"))
_MOVER = Network("mover", ("hidden", "task", "discriminator_hidden"))
_ENCODED = Network("encoded", ("hidden", "latent_size", "discriminator_hidden"))
_DIRECTOR = Network("director", ("hidden",))
_NUDGER = Network("nudger", ("hidden", "features"))

METHODS = {
    "track": Method(
        presets.GAIT,
        _tracking,
        _tracker,
        _tracking_trials,
        _TRACKER,
        presets.for_tracking,
        runs_on_warp=True,
    ),
    "muscle": Method(presets.MUSCLE, _muscle, _tracker, _muscle_trials, _MUSCLED),
    "carry": Method(presets.CARRY, _carrying, _plain, lambda _: CARRYING, _CARRIER),
    "amp": Method(
        presets.AMP,
        _style,
        _adversarial,
        _style_trials,
        _MOVER,
        presets.for_style,
        runs_on_warp=True,
    ),
    "calm": Method(
        presets.CALM,
        _latent,
        _calm,
        lambda _: LATENTS,
        _ENCODED,
        polish=presets.CALM_POLISH,
        runs_on_warp=True,
    ),
    "direct": Method(
        presets.DIRECT,
        _directing,
        _director,
        lambda _: DIRECTION,
        _DIRECTOR,
        rests_on="calm",
        runs_on_warp=True,
    ),
    "matching": Method(presets.MATCHING, _reaching, _plain, lambda _: REACHING, _NUDGER),
    "steer": Method(
        presets.STEER, _steering, _plain, lambda _: STEERING, _TRACKER, polish=presets.STEER_POLISH
    ),
}
