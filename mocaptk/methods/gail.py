"""GAIL (Ho and Ermon, 2016): PPO or TRPO, with a discriminator in place of the reward."""

from dataclasses import dataclass
from functools import partial

import torch

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.gym.task import GymTask
from mocaptk.evaluation.gym import GymEvaluator
from mocaptk.learn.modules.discriminator import AdversarialSettings, Discriminator
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.methods.diagnostics import diagnose
from mocaptk.methods.ppo import (
    AGENTS,
    GYM_DEFAULTS,
    WHOLE_EPISODES,
    GymSettings,
    gym_agent,
    gym_policy,
    whole_episodes,
)
from mocaptk.settings import one_of, within


@dataclass(frozen=True)
class GailSettings(AdversarialSettings, GymSettings):
    algorithm: str = one_of(*AGENTS)
    """What learns from the discriminator's reward."""
    history: int = within(1, 1, 1000)
    """How many steps the discriminator sees. It is recurrent if that is more than one."""
    warm_start: int = within(0, 0, 1e6)
    """Steps of cloning, before any simulation."""


_PRESET = Preset(
    GailSettings(
        gradient_penalty=1.0, discriminator_rate=2e-3, discriminator_hidden=(64, 64), **GYM_DEFAULTS
    ),
    300_000,
)


def _learner(
    task: GymTask, settings: GailSettings, config: EnvConfig, generator: torch.Generator
) -> OnPolicyRunner:
    env, group = task.make(config), config.group
    reference, cloning = env.reference_observations, (task.spec.expert_batch, settings.warm_start)
    discriminator = Discriminator(settings, reference, generator, group, history=settings.history)
    agent = gym_agent(settings.algorithm, task, settings, config, generator)
    return OnPolicyRunner(env, agent, {"style": discriminator}, cloning)


GAIL = Method(
    preset=_PRESET,
    choose_preset=partial(whole_episodes, _PRESET),
    other_defaults=WHOLE_EPISODES,
    task=lambda spec, settings: GymTask(spec, settings.fixed_horizon, settings.history),
    learner=_learner,
    policy=gym_policy,
    evaluator=partial(GymEvaluator, has_reward=False),
    architecture=Architecture("gail", ("hidden", "history", "discriminator_hidden")),
    diagnose=diagnose,
    demonstrations="needed",
)
