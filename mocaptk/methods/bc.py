"""Behaviour cloning."""

from dataclasses import replace
from functools import partial

import torch

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.task import GymTask
from mocaptk.evaluation.gym import GymEvaluator
from mocaptk.learn.algorithms.bc import BehaviourCloning, CloningSettings
from mocaptk.learn.base import Weights
from mocaptk.learn.modules.networks import Actor
from mocaptk.learn.policy import ActorPolicy, actor_policy
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.methods.ppo import distribution_for


def _learner(
    task: GymTask, settings: CloningSettings, config: EnvConfig, generator: torch.Generator
) -> BehaviourCloning:
    spec, unit = task.spec, torch.ones(task.spec.spaces.action_size)
    actor = Actor(spec.spaces.observation_size, settings.hidden, unit, generator)
    expert, distribution = spec.expert_batch, distribution_for(task)
    return BehaviourCloning(actor, expert, distribution, settings, generator, config.group)


def _policy(task: GymTask, settings: CloningSettings, weights: Weights) -> ActorPolicy:
    policy = actor_policy(task, settings.hidden, weights, "actor")
    return replace(policy, ranges=task.spec.spaces.ranges)


BC = Method[GymSpec, CloningSettings, GymTask](
    preset=Preset(CloningSettings(), 1_000_000),
    task=lambda spec, settings: GymTask(spec),
    learner=_learner,
    policy=_policy,
    evaluator=partial(GymEvaluator, has_reward=False),
    architecture=Architecture("cloned actor", ("hidden",)),
    demonstrations="needed",
    samples_a_step=50,
)
