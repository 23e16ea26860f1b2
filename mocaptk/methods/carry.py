"""Carrying a box: PPO, tracking a reference that is spliced from three clips."""

from dataclasses import dataclass

from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.tasks.carry import CarryTask, CarryTaskSettings, carry_task
from mocaptk.evaluation.carry import CarryEvaluator
from mocaptk.learn.algorithms.actor_critic import OnPolicySettings
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.methods.character import ppo_learner, ppo_policy, with_servos


@dataclass(frozen=True)
class CarrySettings(CarryTaskSettings, OnPolicySettings):
    pass


_PRESET = Preset(
    CarrySettings(
        hidden=(192, 96),
        adaptive_starts=0.5,
        episode_seconds=3,
        rehearsal=0.25,
        tolerance=1.5,
        joint_reward=0.1,
        body_reward=0.2,
        velocity_reward=0.15,
        discount=0.96,
        anneal_samples=2_000_000,
    ),
    2_000_000,
)


def _task(dataset: MotionDataset, settings: CarrySettings) -> CarryTask:
    return carry_task(with_servos(dataset).character, dataset.clips, settings)


CARRY = Method(
    preset=_PRESET,
    task=_task,
    learner=ppo_learner,
    policy=ppo_policy,
    evaluator=CarryEvaluator,
    architecture=Architecture("carrier", ("hidden", "lookahead")),
)
