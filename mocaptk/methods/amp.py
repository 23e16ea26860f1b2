"""AMP (Peng et al., 2021): PPO, plus a style reward from a discriminator."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import torch

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.tasks.amp import AmpTask, AmpTaskSettings, amp_task
from mocaptk.evaluation.base import Evaluator
from mocaptk.evaluation.commands import CommandEvaluator
from mocaptk.evaluation.imitation import ImitationEvaluator
from mocaptk.learn.modules.discriminator import AdversarialSettings, Discriminator
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.matching.database import STANDING
from mocaptk.methods.base import Architecture, Logs, Method, Preset
from mocaptk.methods.character import ClipSettings, ppo_agent, ppo_policy, with_servos
from mocaptk.settings import within

_ITERATIONS = 100
_STARVED = 0.05
"""A mean style reward below this, over so many iterations, gives the policy nothing to climb."""
_STILL = 0.25
"""A character stands still if it has less than this share of the speed that is due."""


@dataclass(frozen=True)
class MotionPriorSettings(AdversarialSettings, ClipSettings):
    warm_start: int = within(1000, 0, 1e6)
    """Steps of fitting the policy to aim at the reference's next frame, before any simulation."""


@dataclass(frozen=True)
class AmpSettings(AmpTaskSettings, MotionPriorSettings):
    pass


COMMANDED: dict[str, Any] = {
    "noise": 0.15,
    "discount": 0.97,
    "style_reward": 0.5,
    "gradient_penalty": 5.0,
}
"""The settings for a policy that has more to do than to imitate."""
_PLAIN = Preset(AmpSettings(noise=0.15, anneal_samples=1_500_000), 1_500_000)
_WITH_TASK = Preset(
    AmpSettings(
        loop=False,
        hidden=(256, 128),
        steps=16,
        minibatch=1000,
        anneal=0.3,
        anneal_samples=4_000_000,
        grip_reward=0.6,
        **COMMANDED,
    ),
    6_000_000,
)


def _task(dataset: MotionDataset, settings: AmpSettings) -> AmpTask:
    motions = with_servos(dataset).motion_lib(settings.loop)
    return amp_task(motions, settings, rewind_after=settings.anneal_samples)


def _learner(
    task: AmpTask, settings: AmpSettings, config: EnvConfig, generator: torch.Generator
) -> OnPolicyRunner:
    env = task.make(config)
    style = Discriminator(settings, task.reference_observations, generator, config.group)
    agent = ppo_agent(env, settings, config, generator)
    return OnPolicyRunner(env, agent, {"style": style}, (task.expert_batch, settings.warm_start))


def _evaluator(task: AmpTask) -> Evaluator:
    return CommandEvaluator(task, task.velocities) if task.velocities else ImitationEvaluator(task)


def diagnose(logs: Logs, cure: str = "warm_start") -> list[str]:
    """Spot the two ways in which learning from a discriminator usually goes wrong."""
    rewards, warnings = [row["style_reward"] for row in logs if "style_reward" in row], []
    if len(rewards) >= _ITERATIONS and fmean(rewards[-_ITERATIONS:]) < _STARVED:
        warnings.append(
            "The discriminator has saturated: it rejects all that the policy does, so there is "
            "little to learn from. Start again with a larger gradient_penalty, or a smaller "
            "discriminator_rate."
        )
    still, evaluations = 0, [row for row in logs if "speed" in row][-2:]
    for row in evaluations:
        due = row.get("commanded_speed") or row.get("reference_speed", 0)
        still += row["survival"] > 0.5 and due > STANDING and row["speed"] < _STILL * due
    if still == 2:
        cure = "task_reward" if "commanded_speed" in evaluations[-1] else cure
        warnings.append(
            f"The character stands still where it should move. Start again with a larger {cure}, "
            "or more noise."
        )
    return warnings


AMP = Method(
    preset=_PLAIN,
    choose_preset=lambda dataset, asked: _PLAIN if asked.task == "none" else _WITH_TASK,
    task=_task,
    learner=_learner,
    policy=ppo_policy,
    evaluator=_evaluator,
    architecture=Architecture("amp", ("hidden", "task", "discriminator_hidden")),
    diagnose=diagnose,
    runs_on_warp=True,
)
