"""The methods that learn in a Gymnasium environment, and their settings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from mocaptk.external.arena import Arena
from mocaptk.external.assignment import Assignment
from mocaptk.external.stepped import SteppedEnv
from mocaptk.external.trials import IMITATED, REWARDED
from mocaptk.learn.actions import Categorical, Distribution, Gaussian
from mocaptk.learn.actor_critic import ActorCritic, OnPolicySettings
from mocaptk.learn.adversarial import AdversarialSettings, Discriminator
from mocaptk.learn.cloning import Cloning, CloningSettings
from mocaptk.learn.networks import Actor
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Ppo
from mocaptk.learn.trpo import Trpo
from mocaptk.settings import one_of, within
from mocaptk.stages.her import HerSettings, her_learner, her_task
from mocaptk.stages.method import Method, Network, Preset, Setup

_AGENTS: dict[str, type[ActorCritic]] = {"ppo": Ppo, "trpo": Trpo}


@dataclass(frozen=True)
class SteppedSettings(OnPolicySettings):
    fixed_horizon: bool = False
    """An episode that ends early stays on its last observation until the time limit."""


@dataclass(frozen=True)
class GailSettings(AdversarialSettings, SteppedSettings):
    algorithm: str = one_of(*_AGENTS)
    history: int = within(1, 1, 1000)
    """How many steps the discriminator sees. It is recurrent if that is more than one."""
    warm_start: int = within(0, 0, 1e6)
    """Steps of cloning, before any simulation."""


_STEPPED: dict[str, Any] = {
    "simulations": 16,
    "steps": 64,
    "epochs": 4,
    "minibatch": 256,
    "hidden": (64, 64),
    "discount": 0.98,
    "gae_lambda": 0.9,
    "kl": 0.02,
    "noise": 0.6,
    "anneal": 0.5,
    "anneal_samples": 300_000,
}
_REWARDED = Preset(SteppedSettings(**_STEPPED), 300_000)
_GAIL = Preset(
    GailSettings(
        gradient_penalty=1.0, discriminator_rate=2e-3, discriminator_hidden=(64, 64), **_STEPPED
    ),
    300_000,
)
_HER = Preset(HerSettings(), 300_000)
_HER_SHOWN = Preset(
    HerSettings(noise=0.1, random_actions=0.1, tether=1.0, discount=0.98, action_penalty=0.0),
    60_000,
)
"""Demonstrations do most of the exploring."""


def _whole_episodes(preset: Preset) -> Callable[[Assignment, SteppedSettings], Preset]:
    """Under a fixed horizon all copies end together, and a short rollout may hold only their idle
    steps."""

    def suited(assignment: Assignment, asked: SteppedSettings) -> Preset:
        if not asked.fixed_horizon:
            return preset
        steps = min(max(assignment.horizon, 2), 4096)
        return replace(preset, settings=replace(preset.settings, steps=steps, simulations=8))

    return suited


def _distribution(arena: Arena) -> Distribution:
    return Categorical() if arena.spaces.is_discrete else Gaussian()


def _agent(
    name: str, env: SteppedEnv, settings: OnPolicySettings, generator: torch.Generator
) -> ActorCritic:
    size = sum(env.observation_layout.values())
    return _AGENTS[name](settings, size, env.action_scale, generator, _distribution(env), 1.0)


def _rewarded(name: str) -> Method:
    def task(setup: Setup[Assignment], settings: SteppedSettings) -> SteppedEnv:
        return SteppedEnv(setup.material, setup.count, setup.seed, settings.fixed_horizon)

    def learner(env: SteppedEnv, settings: SteppedSettings, random: torch.Generator) -> OnPolicy:
        return OnPolicy(env, _agent(name, env, settings, random), rescales=True)

    network = Network("actor and critic", ("hidden",))
    return Method(
        _REWARDED,
        task,
        learner,
        lambda _: REWARDED,
        network,
        _whole_episodes(_REWARDED),
        demonstrations="unused",
    )


def _watched(setup: Setup[Assignment], settings: GailSettings) -> SteppedEnv:
    return SteppedEnv(
        setup.material, setup.count, setup.seed, settings.fixed_horizon, settings.history
    )


def _gail(env: SteppedEnv, settings: GailSettings, generator: torch.Generator) -> OnPolicy:
    judges = {"style": Discriminator(settings, env.examples, generator, history=settings.history)}
    agent = _agent(settings.algorithm, env, settings, generator)
    return OnPolicy(env, agent, judges, (env.lessons, settings.warm_start))


def _cloning(arena: Arena, settings: CloningSettings, generator: torch.Generator) -> Cloning:
    size = sum(arena.observation_layout.values())
    actor = Actor(size, settings.hidden, arena.action_scale, generator)
    return Cloning(actor, arena.lessons, _distribution(arena), settings, generator)


METHODS = {
    "her": Method(
        _HER,
        her_task,
        her_learner,
        lambda _: REWARDED,
        Network("goal seeker", ("hidden", "curriculum", "subgoal_steps", "subgoal_reach")),
        lambda assignment, _: _HER_SHOWN if assignment.demos else _HER,
        demonstrations="optional",
    ),
    "bc": Method(
        Preset(CloningSettings(), 1_000_000),
        lambda setup, _: Arena(setup.material, setup.count, setup.seed),
        _cloning,
        lambda _: IMITATED,
        Network("clone", ("hidden",)),
        demonstrations="needed",
        cheapness=50,
    ),
    "gail": Method(
        _GAIL,
        _watched,
        _gail,
        lambda _: IMITATED,
        Network("imitator", ("hidden", "history", "discriminator_hidden")),
        _whole_episodes(_GAIL),
        demonstrations="needed",
    ),
    **{name: _rewarded(name) for name in _AGENTS},
}
