"""Tracking through a learned world model (SuperTrack, Fussell, Bergamin and Holden, 2021)."""

from dataclasses import dataclass, replace

import torch

from mocaptk.character.flight import has_somersault
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.tasks.mimic import REWARDS, MimicTask, MimicTaskSettings, mimic_task
from mocaptk.errors import InputError
from mocaptk.evaluation.imitation import COMPLETED
from mocaptk.evaluation.mimic import MimicEvaluator
from mocaptk.evaluation.motion_metrics import POSE_ERROR
from mocaptk.learn.algorithms.supertrack import actor
from mocaptk.learn.base import Weights, load_weights
from mocaptk.learn.policy import ActorPolicy, any_generator
from mocaptk.learn.runners.model_based import ModelBasedRunner, ModelBasedSettings
from mocaptk.methods.base import Architecture, Logs, Method, Preset
from mocaptk.methods.character import with_servos

_LEAST_SAMPLES, _SAMPLES_A_FRAME, _MOST_SAMPLES = 200_000, 40, 8_000_000
_SOMERSAULT_SAMPLES = 400_000
_WIDE, _WIDE_FRAMES = (384, 192), 50_000
"""A library of more frames gets wider networks."""
_PROGRESS = 0.95
"""An error that is above this share of the last evaluation's has stopped falling."""


@dataclass(frozen=True)
class MimicSettings(MimicTaskSettings, ModelBasedSettings):
    pass


def _preset(dataset: MotionDataset, asked: MimicSettings) -> Preset[MimicSettings]:
    """A somersault is won or lost at its take-off, so its rollouts must reach the landing.

    More simulations take more samples for each update, and so need a larger budget.
    """
    references = [clip.reference for clip in dataset.clips]
    frames = sum(reference.frames for reference in references)
    samples = min(_LEAST_SAMPLES + _SAMPLES_A_FRAME * frames, _MOST_SAMPLES)
    settings = MimicSettings(hidden=_WIDE) if frames > _WIDE_FRAMES else MimicSettings()
    somersaults = sum(has_somersault(dataset.character, each) for each in references)
    if asked.somersault or 2 * somersaults >= len(references):
        settings = replace(settings, somersault=True, horizon=0.8, noise=0.2)
        samples = max(samples, _SOMERSAULT_SAMPLES)
    batches = max(asked.simulations // settings.simulations, 1)
    return Preset(settings, samples * batches * (2 if asked.push else 1))


def _task(dataset: MotionDataset, settings: MimicSettings) -> MimicTask:
    return mimic_task(with_servos(dataset).motion_lib(loop=False), settings)


def _check(task: MimicTask, settings: MimicSettings) -> None:
    if task.rewards != REWARDS:
        raise InputError(
            "`mimic` learns from a cost that it can differentiate, and would ignore a reward. "
            "Derive the method from `track`."
        )


def _learner(
    task: MimicTask, settings: MimicSettings, config: EnvConfig, generator: torch.Generator
) -> ModelBasedRunner:
    return ModelBasedRunner(task.make(config), task.states.table, settings, generator, config.group)


def _policy(task: MimicTask, settings: MimicSettings, weights: Weights) -> ActorPolicy:
    size = sum(task.observation_layout.values())
    network = actor(task.states.space, size, settings.hidden, any_generator())
    load_weights(network, weights, "policy")
    return ActorPolicy(network, task.observation_layout, task.action_layout)


def _has_converged(logs: Logs) -> bool:
    """Every clip was completed at the last two evaluations, and the error has stopped falling."""
    checks = [row for row in logs if COMPLETED.name in row][-2:]
    if len(checks) < 2 or any(row[COMPLETED.name] < 1 for row in checks):
        return False
    if any(row.get("pushed_survival", 1) < 1 for row in checks):
        return False
    return checks[1][POSE_ERROR.name] > _PROGRESS * checks[0][POSE_ERROR.name]


MIMIC = Method(
    preset=Preset(MimicSettings(), _LEAST_SAMPLES),
    choose_preset=_preset,
    task=_task,
    check=_check,
    learner=_learner,
    policy=_policy,
    evaluator=MimicEvaluator,
    has_converged=_has_converged,
    architecture=Architecture("world-model tracker", ("hidden",), sees_reference=True),
    runs_on_warp=True,
)
