"""CALM's high-level controller: PPO that chooses the latents of a frozen `calm` run."""

from dataclasses import dataclass, replace

import torch

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.tasks.calm import CalmTask
from mocaptk.envs.tasks.high_level import (
    HighLevelSettings,
    LatentTask,
    high_level_task,
    latent_task,
)
from mocaptk.evaluation.calm import HighLevelEvaluator
from mocaptk.learn.algorithms.actor_critic import OnPolicySettings
from mocaptk.learn.base import Weights
from mocaptk.learn.policy import ActorPolicy
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.methods.base import Architecture, FrozenRun, Method, Preset
from mocaptk.methods.character import ppo_agent, ppo_policy
from mocaptk.settings import within


@dataclass(frozen=True)
class DirectSettings(HighLevelSettings, OnPolicySettings):
    warm_start: int = within(300, 0, 1e6)
    """Steps of fitting the policy to choose latents that turn its way, before any simulation."""


def _task(calm: FrozenRun, settings: DirectSettings) -> LatentTask:
    assert isinstance(calm.task, CalmTask)
    skills = calm.task.skills.encoded(calm.policy.networks["encoder"])
    return high_level_task(latent_task(skills, calm.policy, calm.task.physics), settings)


def _learner(
    task: LatentTask, settings: DirectSettings, config: EnvConfig, generator: torch.Generator
) -> OnPolicyRunner:
    env = task.make(config)
    agent = ppo_agent(env, settings, config, generator, unit=0.3)
    return OnPolicyRunner(env, agent, cloning=(task.expert_batch, settings.warm_start))


def _policy(task: LatentTask, settings: DirectSettings, weights: Weights) -> ActorPolicy:
    return replace(
        ppo_policy(task, settings, weights),
        networks={"low_level": task.low_level.act, **task.low_level.networks},
        export_others=lambda: {k or "low_level": v for k, v in task.low_level.export().items()},
    )


DIRECT = Method(
    preset=Preset(
        DirectSettings(
            simulations=125, minibatch=250, noise=0.06, kl=0.015, discount=0.92, gae_lambda=0.8
        ),
        600_000,
    ),
    task=_task,
    learner=_learner,
    policy=_policy,
    evaluator=HighLevelEvaluator,
    architecture=Architecture("high-level controller", ("hidden",)),
    rests_on="calm",
    runs_on_warp=True,
)
