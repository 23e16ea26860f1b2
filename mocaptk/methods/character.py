"""What the methods that train a character with PPO share."""

from dataclasses import dataclass

import torch

from mocaptk.envs.base import Env, EnvConfig, Task
from mocaptk.envs.dataset import MotionDataset
from mocaptk.errors import InputError
from mocaptk.learn.algorithms.actor_critic import OnPolicySettings
from mocaptk.learn.algorithms.ppo import Ppo
from mocaptk.learn.base import Weights
from mocaptk.learn.policy import ActorPolicy, actor_policy
from mocaptk.learn.runners.on_policy import POLICY, OnPolicyRunner


@dataclass(frozen=True)
class ClipSettings(OnPolicySettings):
    loop: bool = True
    """Imitate one cycle of a clip that has a loop, for ever. If false, all of it, once."""


def with_servos(dataset: MotionDataset) -> MotionDataset:
    if dataset.character.muscle_names:
        raise InputError(
            f"Only muscles move the character {dataset.character.name}. Use `muscle`, or give "
            "--character default, both to `ingest` and here."
        )
    return dataset


def ppo_agent(
    env: Env,
    settings: OnPolicySettings,
    config: EnvConfig,
    generator: torch.Generator,
    unit: float = 0.1,
) -> Ppo:
    size = sum(env.observation_layout.values())
    return Ppo(settings, size, env.action_scale, generator, config.group, unit=unit)


def ppo_learner(
    task: Task, settings: OnPolicySettings, config: EnvConfig, generator: torch.Generator
) -> OnPolicyRunner:
    env = task.make(config)
    return OnPolicyRunner(env, ppo_agent(env, settings, config, generator))


def ppo_policy(task: Task, settings: OnPolicySettings, weights: Weights) -> ActorPolicy:
    return actor_policy(task, settings.hidden, weights, POLICY)
