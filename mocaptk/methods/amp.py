"""AMP (Peng et al., 2021): PPO, plus a style reward from a discriminator."""

from dataclasses import dataclass, replace
from functools import partial

import torch

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.tasks.amp import AmpTask, AmpTaskSettings, amp_task
from mocaptk.evaluation.base import Evaluator
from mocaptk.evaluation.commands import CommandEvaluator
from mocaptk.evaluation.imitation import ImitationEvaluator
from mocaptk.learn.modules.discriminator import Discriminator
from mocaptk.learn.runners.on_policy import OnPolicyRunner
from mocaptk.methods import motion_prior
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.methods.character import ppo_agent, ppo_policy, with_servos
from mocaptk.methods.diagnostics import diagnose
from mocaptk.methods.motion_prior import COMMANDED, TAUGHT, MotionPriorSettings
from mocaptk.pretrained.teachers.amp import AmpMatcher


@dataclass(frozen=True)
class AmpSettings(AmpTaskSettings, MotionPriorSettings):
    pass


_TAUGHT = AmpSettings(cloning_samples=90_000, hidden=(192, 128), grip_reward=0.6, **TAUGHT)
_PLAIN = Preset(replace(_TAUGHT, steps=16, kl=0.02), 140_000)
_WITH_TASK = Preset(
    AmpSettings(
        loop=False,
        cloning_samples=700_000,
        hidden=(384, 256, 128),
        style_reward=0.5,
        grip_reward=0.3,
        **TAUGHT,
    ),
    1_500_000,
)
_UNTAUGHT = Preset(AmpSettings(noise=0.15, anneal_samples=1_500_000), 1_500_000)
_UNTAUGHT_WITH_TASK = Preset(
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


def _preset(dataset: MotionDataset, asked: AmpSettings) -> Preset[AmpSettings]:
    is_plain = asked.task == "none"
    if not asked.cloning_samples:
        return _UNTAUGHT if is_plain else _UNTAUGHT_WITH_TASK
    return motion_prior.taught(_PLAIN if is_plain else _WITH_TASK, dataset, asked)


def _task(dataset: MotionDataset, settings: AmpSettings) -> AmpTask:
    motions = with_servos(dataset).motion_lib(settings.loop)
    return amp_task(motions, settings, rewind_after=settings.anneal_samples)


def _learner(
    task: AmpTask, settings: AmpSettings, config: EnvConfig, generator: torch.Generator
) -> OnPolicyRunner:
    env, matcher = task.make(config), partial(AmpMatcher, velocities=task.velocities)
    style = {"style": Discriminator(settings, task.reference_observations, generator, config.group)}
    agent = ppo_agent(env, settings, config, generator)
    return motion_prior.runner(env, agent, style, settings, config, matcher, task.expert_batch)


def _evaluator(task: AmpTask) -> Evaluator:
    return CommandEvaluator(task, task.velocities) if task.velocities else ImitationEvaluator(task)


AMP = Method(
    preset=_PLAIN,
    choose_preset=_preset,
    other_defaults=(
        f"A `task` gets {_WITH_TASK.samples:,} and settings of its own, as does training with no "
        "teacher. Without the pretrained tracker, `tracker_samples` are added."
    ),
    former=motion_prior.FORMER,
    task=_task,
    check=motion_prior.check_teacher,
    learner=_learner,
    policy=ppo_policy,
    evaluator=_evaluator,
    architecture=Architecture("amp", ("hidden", "task", "discriminator_hidden")),
    diagnose=diagnose,
    runs_on_warp=True,
)
