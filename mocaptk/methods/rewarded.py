"""PPO and TRPO, on a Gymnasium environment's own reward."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from mocaptk.external.arena import Arena
from mocaptk.external.assignment import Assignment
from mocaptk.external.stepped import SteppedEnv
from mocaptk.external.trials import REWARDED
from mocaptk.learn.actions import Categorical, Distribution, Gaussian
from mocaptk.learn.actor_critic import ActorCritic, OnPolicySettings
from mocaptk.learn.on_policy import OnPolicy
from mocaptk.learn.ppo import Ppo
from mocaptk.learn.trpo import Trpo
from mocaptk.methods.method import Method, Network, Preset, Setup

AGENTS: dict[str, type[ActorCritic]] = {"ppo": Ppo, "trpo": Trpo}


@dataclass(frozen=True)
class SteppedSettings(OnPolicySettings):
    fixed_horizon: bool = False
    """An episode that ends early stays on its last observation until the time limit."""


STEPPED: dict[str, Any] = {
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
_REWARDED = Preset(SteppedSettings(**STEPPED), 300_000)


def whole_episodes(preset: Preset) -> Callable[[Assignment, SteppedSettings], Preset]:
    """Under a fixed horizon all copies end together, and a short rollout may hold only their idle
    steps."""

    def suited(assignment: Assignment, asked: SteppedSettings) -> Preset:
        if not asked.fixed_horizon:
            return preset
        steps = min(max(assignment.horizon, 2), 4096)
        return replace(preset, settings=replace(preset.settings, steps=steps, simulations=8))

    return suited


def distribution_for(arena: Arena) -> Distribution:
    return Categorical() if arena.spaces.is_discrete else Gaussian()


def agent_for(
    name: str, env: SteppedEnv, settings: OnPolicySettings, generator: torch.Generator
) -> ActorCritic:
    size = sum(env.observation_layout.values())
    return AGENTS[name](settings, size, env.action_scale, generator, distribution_for(env), 1.0)


def _rewarded(name: str) -> Method:
    def task(setup: Setup[Assignment], settings: SteppedSettings) -> SteppedEnv:
        return SteppedEnv(setup.material, setup.count, setup.seed, settings.fixed_horizon)

    def learner(env: SteppedEnv, settings: SteppedSettings, random: torch.Generator) -> OnPolicy:
        return OnPolicy(env, agent_for(name, env, settings, random), rescales=True)

    network = Network("actor and critic", ("hidden",))
    return Method(
        _REWARDED,
        task,
        learner,
        lambda _: REWARDED,
        network,
        whole_episodes(_REWARDED),
        demonstrations="unused",
    )


PPO, TRPO = _rewarded("ppo"), _rewarded("trpo")
