"""Steering motion matching: by its query, or as a simulated character that tracks it (DReCon)."""

from dataclasses import dataclass, replace

import torch

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.tasks.matching import MatchingTask
from mocaptk.envs.tasks.steering import SteeringSettings, SteeringTask, steering_task
from mocaptk.evaluation.commands import CommandEvaluator
from mocaptk.evaluation.matching import MatchingEvaluator
from mocaptk.learn.algorithms.actor_critic import OnPolicySettings
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.learn.runners.taught import CloningSettings, TaughtRunner
from mocaptk.matching.controller import MatcherSettings
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.methods.character import ppo_agent, ppo_learner, ppo_policy, with_servos
from mocaptk.methods.track import BROAD, TRACKER
from mocaptk.pretrained import tracker
from mocaptk.pretrained.teachers.steering import SteeringTeacher
from mocaptk.settings import updated


@dataclass(frozen=True)
class MatchingSettings(MatcherSettings, OnPolicySettings):
    pass


@dataclass(frozen=True)
class SteerSettings(SteeringSettings, MatchingSettings):
    pretrained: bool = True
    """Whether it first clones the pretrained tracker."""


_MATCHING = Preset(MatchingSettings(noise=1.5, discount=0.9, gae_lambda=0.7), 1_000_000)
_FROM_SCRATCH = Preset(
    SteerSettings(
        pretrained=False,
        assist=0.4,
        adaptive_starts=0.3,
        tolerance=2.5,
        joint_reward=0.2,
        body_reward=0.3,
        velocity_reward=0.1,
        discount=0.97,
        anneal=0.3,
        anneal_samples=8_000_000,
        **BROAD,
    ),
    12_000_000,
)
_GENTLE = {"noise": 0.05, "kl": 0.02, "anneal": 1.0, "discount": 0.98, "gae_lambda": 0.9}
"""With the noise and the steps that learning from scratch needs, PPO makes a clone fall more."""
_CLONED = Preset(updated(_FROM_SCRATCH.settings, {"pretrained": True, **_GENTLE}), 600_000)
_CLONING = CloningSettings(cloning_samples=100_000, cloning_weight=0)


def _matching_task(dataset: MotionDataset, settings: MatchingSettings) -> MatchingTask:
    return MatchingTask(dataset.database(settings.features), settings.assist)


def _steering_task(dataset: MotionDataset, settings: SteerSettings) -> SteeringTask:
    motions = with_servos(dataset).motion_lib(loop=False)
    return steering_task(motions, dataset.database(settings.features), settings.assist, settings)


def _steer_preset(dataset: MotionDataset, asked: SteerSettings) -> Preset[SteerSettings]:
    return _CLONED if asked.pretrained and tracker.fits(dataset.character) else _FROM_SCRATCH


def _polish_steering(parent: SteerSettings) -> Preset[SteerSettings]:
    settings = replace(parent, adaptive_starts=0.7, episode_seconds=5.0, noise=0.07, kl=0.04)
    return Preset(replace(settings, pretrained=False), 7_000_000)


def _check_steering(task: SteeringTask, settings: SteerSettings) -> None:
    if settings.pretrained:
        tracker.require_fit(task.motions.character)


def _steering_learner(
    task: SteeringTask, settings: SteerSettings, config: EnvConfig, generator: torch.Generator
) -> OnPolicyRunner:
    env = task.make(config)
    agent = ppo_agent(env, settings, config, generator)
    if not settings.pretrained:
        return OnPolicyRunner(env, agent)
    return TaughtRunner(env, agent, {}, _CLONING, SteeringTeacher(env))


MATCHING = Method(
    preset=_MATCHING,
    task=_matching_task,
    learner=ppo_learner,
    policy=ppo_policy,
    evaluator=MatchingEvaluator,
    architecture=Architecture("query policy", ("hidden", "features")),
)
STEER = Method(
    preset=_CLONED,
    choose_preset=_steer_preset,
    other_defaults=(
        "Without the pretrained tracker, which is only for the default humanoid, it is "
        f"{_FROM_SCRATCH.samples:,}, with more `noise` and `kl`."
    ),
    former={"pretrained": False},
    task=_steering_task,
    check=_check_steering,
    learner=_steering_learner,
    policy=ppo_policy,
    evaluator=lambda task: CommandEvaluator(task, task.database),
    architecture=TRACKER,
    polish=_polish_steering,
)
