"""PPO and TRPO, on a Gymnasium environment's own reward."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import torch

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.task import GymTask
from mocaptk.evaluation.gym import GymEvaluator
from mocaptk.learn.algorithms.actor_critic import ActorCritic, OnPolicySettings
from mocaptk.learn.algorithms.ppo import Ppo
from mocaptk.learn.algorithms.trpo import Trpo
from mocaptk.learn.base import Weights
from mocaptk.learn.modules.distributions import Categorical, Distribution, Gaussian
from mocaptk.learn.policy import ActorPolicy
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.methods.character import ppo_policy

AGENTS: dict[str, type[ActorCritic]] = {"ppo": Ppo, "trpo": Trpo}


@dataclass(frozen=True)
class GymSettings(OnPolicySettings):
    fixed_horizon: bool = False
    """An episode that ends early stays on its last observation until the time limit."""


GYM_DEFAULTS: dict[str, Any] = {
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
_PRESET = Preset(GymSettings(**GYM_DEFAULTS), 300_000)


_Settings = TypeVar("_Settings", bound=GymSettings)


WHOLE_EPISODES = "`fixed_horizon` makes `steps` an episode's length, and `simulations` 8."


def whole_episodes(preset: Preset[_Settings], spec: GymSpec, asked: _Settings) -> Preset[_Settings]:
    """Under a fixed horizon all copies end together, and a short rollout may hold only their idle
    steps. So a rollout is then made as long as an episode."""
    if not asked.fixed_horizon:
        return preset
    steps = min(max(spec.horizon, 2), 4096)
    return replace(preset, settings=replace(preset.settings, steps=steps, simulations=8))


def distribution_for(task: GymTask) -> Distribution:
    return Categorical() if task.spec.spaces.is_discrete else Gaussian()


def gym_agent(
    name: str, task: GymTask, settings: GymSettings, config: EnvConfig, generator: torch.Generator
) -> ActorCritic:
    size, scale = task.spec.spaces.observation_size, torch.ones(task.spec.spaces.action_size)
    return AGENTS[name](settings, size, scale, generator, config.group, distribution_for(task), 1.0)


def gym_policy(task: GymTask, settings: GymSettings, weights: Weights) -> ActorPolicy:
    return replace(ppo_policy(task, settings, weights), ranges=task.spec.spaces.ranges)


def _method(name: str) -> Method[GymSpec, GymSettings, GymTask]:
    def learner(
        task: GymTask, settings: GymSettings, config: EnvConfig, generator: torch.Generator
    ) -> OnPolicyRunner:
        agent = gym_agent(name, task, settings, config, generator)
        return OnPolicyRunner(task.make(config), agent, normalise_rewards=True)

    return Method(
        preset=_PRESET,
        choose_preset=partial(whole_episodes, _PRESET),
        other_defaults=WHOLE_EPISODES,
        task=lambda spec, settings: GymTask(spec, settings.fixed_horizon),
        learner=learner,
        policy=gym_policy,
        evaluator=GymEvaluator,
        architecture=Architecture("actor and critic", ("hidden",)),
        demonstrations="unused",
    )


PPO, TRPO = _method("ppo"), _method("trpo")
