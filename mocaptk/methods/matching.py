"""Steering motion matching: by its query, or as a simulated character that tracks it (DReCon)."""

from collections.abc import Mapping
from dataclasses import dataclass

from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.tasks.matching import MatchingTask
from mocaptk.envs.tasks.steering import SteeringSettings, SteeringTask, steering_task
from mocaptk.evaluation.commands import CommandEvaluator
from mocaptk.evaluation.matching import MatchingEvaluator
from mocaptk.learn.algorithms.actor_critic import OnPolicySettings
from mocaptk.matching.controller import MatcherSettings
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.methods.character import ppo_learner, ppo_policy, with_servos
from mocaptk.methods.track import BROAD, TRACKER


@dataclass(frozen=True)
class MatchingSettings(MatcherSettings, OnPolicySettings):
    pass


@dataclass(frozen=True)
class SteerSettings(SteeringSettings, MatchingSettings):
    pass


_MATCHING = Preset(MatchingSettings(noise=1.5, discount=0.9, gae_lambda=0.7), 1_000_000)
_STEER = Preset(
    SteerSettings(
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
_STEER_POLISH = Preset[Mapping[str, object]](
    {"adaptive_starts": 0.7, "episode_seconds": 5, "noise": 0.07, "kl": 0.04}, 7_000_000
)


def _matching_task(dataset: MotionDataset, settings: MatchingSettings) -> MatchingTask:
    return MatchingTask(dataset.database(settings.features), settings.assist)


def _steering_task(dataset: MotionDataset, settings: SteerSettings) -> SteeringTask:
    motions = with_servos(dataset).motion_lib(loop=False)
    return steering_task(motions, dataset.database(settings.features), settings.assist, settings)


MATCHING = Method(
    preset=_MATCHING,
    task=_matching_task,
    learner=ppo_learner,
    policy=ppo_policy,
    evaluator=MatchingEvaluator,
    architecture=Architecture("query policy", ("hidden", "features")),
)
STEER = Method(
    preset=_STEER,
    task=_steering_task,
    learner=ppo_learner,
    policy=ppo_policy,
    evaluator=lambda task: CommandEvaluator(task, task.database),
    architecture=TRACKER,
    polish=_STEER_POLISH,
)
