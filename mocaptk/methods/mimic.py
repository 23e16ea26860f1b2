"""Tracking through a learned world model (SuperTrack, Fussell, Bergamin and Holden, 2021)."""

from dataclasses import dataclass, replace
from functools import partial

import torch

from mocaptk import progress
from mocaptk.character.character import Character
from mocaptk.character.flight import has_somersault
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.tasks.mimic import REWARDS, MimicTask, MimicTaskSettings, mimic_task
from mocaptk.envs.tasks.robot import RobotTask, robot_task
from mocaptk.errors import InputError
from mocaptk.evaluation.imitation import COMPLETED
from mocaptk.evaluation.mimic import MimicEvaluator
from mocaptk.evaluation.motion_metrics import POSE_ERROR
from mocaptk.learn.algorithms.onboard_tracking import onboard_actor
from mocaptk.learn.algorithms.supertrack import tracking_policy
from mocaptk.learn.base import Weights, load_weights
from mocaptk.learn.policy import any_generator
from mocaptk.learn.runners.model_based import ModelBasedRunner, ModelBasedSettings, for_somersaults
from mocaptk.learn.runners.robot import RobotRunner
from mocaptk.methods.base import Architecture, Logs, Method, Preset
from mocaptk.methods.character import with_servos
from mocaptk.methods.robot_policy import RobotPolicy
from mocaptk.pretrained import tracker
from mocaptk.settings import within

_LEAST_SAMPLES, _SAMPLES_A_FRAME, _MOST_SAMPLES = 200_000, 40, 8_000_000
_LEAST_PRETRAINED_SAMPLES, _SOMERSAULT_SAMPLES = 40_000, 400_000
_WIDE, _WIDE_FRAMES = (384, 192), 50_000
"""From scratch, a library of more frames gets wider networks."""
_ROBOT_SAMPLES, _ROBOT_SAMPLES_A_FRAME = 300_000, 150
_ROBOT_NOISE = 0.06
"""Its sensors' noise does the rest of the exploring."""
_ROBOT_PUSH = 0.5
"""m/s. By default, a robot's strongest push changes its velocity by so much."""
_PROGRESS = 0.95
"""An error that is above this share of the last evaluation's has stopped falling."""


@dataclass(frozen=True)
class MimicSettings(MimicTaskSettings, ModelBasedSettings):
    hidden: tuple[int, ...] = within(tracker.HIDDEN, 1, 4096)
    pretrained: bool = True
    """Whether to start from the pretrained tracker, where the character and `hidden` allow it."""


class _FromPretrained(ModelBasedRunner):
    def warm_up(self) -> None:
        progress.say(
            "Starting from the pretrained tracker. --set pretrained=false starts from scratch."
        )
        self.warm_start(tracker.tracker_weights(), tracker.FINE_TUNING_RATE)


def _fits(character: Character, settings: MimicSettings) -> bool:
    return tracker.fits(character) and tuple(settings.hidden) == tracker.HIDDEN


def _preset(dataset: MotionDataset, asked: MimicSettings) -> Preset[MimicSettings]:
    """More simulations take more samples for each update, and so need a larger budget."""
    references = [clip.reference for clip in dataset.clips]
    frames = sum(reference.frames for reference in references)
    settings, least = MimicSettings(), _LEAST_PRETRAINED_SAMPLES
    if not (asked.pretrained and _fits(dataset.character, asked)):
        hidden = _WIDE if frames > _WIDE_FRAMES else ModelBasedSettings().hidden
        settings, least = MimicSettings(hidden=hidden, pretrained=False), _LEAST_SAMPLES
    samples = min(least + _SAMPLES_A_FRAME * frames, _MOST_SAMPLES)
    somersaults = sum(has_somersault(dataset.character, each) for each in references)
    if asked.somersault or 2 * somersaults >= len(references):
        settings = for_somersaults(replace(settings, somersault=True))
        samples = max(samples, _SOMERSAULT_SAMPLES)
    if dataset.character.robot:
        samples = min(max(samples, _ROBOT_SAMPLES + _ROBOT_SAMPLES_A_FRAME * frames), _MOST_SAMPLES)
        mass = dataset.character.model.body_mass.sum()
        settings = replace(
            settings, noise=_ROBOT_NOISE, push=min(float(f"{_ROBOT_PUSH * mass:.2g}"), 1000)
        )
    batches = max(asked.simulations // settings.simulations, 1)
    return Preset(settings, samples * batches * (2 if asked.push else 1))


def _task(dataset: MotionDataset, settings: MimicSettings) -> MimicTask:
    make = robot_task if dataset.character.robot else mimic_task
    return make(with_servos(dataset).motion_lib(loop=False), settings)


def _check(task: MimicTask, settings: MimicSettings) -> None:
    if task.rewards != REWARDS:
        raise InputError(
            "`mimic` learns from a cost that it can differentiate, and would ignore a reward. "
            "Derive the method from `track`."
        )
    if settings.pretrained and not _fits(task.motions.character, settings):
        layers = ",".join(map(str, tracker.HIDDEN))
        raise InputError(
            f"The pretrained tracker is for the default humanoid, and has hidden={layers}. "
            "Leave out --set pretrained=true."
        )


def _learner(
    task: MimicTask, settings: MimicSettings, config: EnvConfig, generator: torch.Generator
) -> ModelBasedRunner:
    if isinstance(task, RobotTask):
        env, states = task.for_training().make(config), task.states
        knowledge = states.onboard, partial(states.privileged, env), states.leg_gaps()
        return RobotRunner(env, *knowledge, settings, generator, config.group)
    runner = _FromPretrained if settings.pretrained else ModelBasedRunner
    return runner(task.make(config), task.states.table, settings, generator, config.group)


def _policy(task: MimicTask, settings: MimicSettings, weights: Weights) -> Policy:
    if isinstance(task, RobotTask):
        network = onboard_actor(task.states.onboard, settings.hidden, any_generator())
        load_weights(network, weights, "policy")
        return RobotPolicy(task, network)
    return tracking_policy(task, task.states.space, settings.hidden, weights)


def _has_converged(logs: Logs) -> bool:
    """Every clip was completed at the last two evaluations, and the error has stopped falling."""
    checks = [row for row in logs if COMPLETED.name in row][-2:]
    if len(checks) < 2 or any(row[COMPLETED.name] < 1 for row in checks):
        return False
    if any(row.get("pushed_survival", 1) < 1 for row in checks):
        return False
    return checks[1][POSE_ERROR.name] > _PROGRESS * checks[0][POSE_ERROR.name]


MIMIC = Method(
    preset=Preset(MimicSettings(), _LEAST_PRETRAINED_SAMPLES),
    choose_preset=_preset,
    other_defaults=(
        f"Each frame adds {_SAMPLES_A_FRAME}. It starts from {_LEAST_SAMPLES:,} without the "
        f"pretrained tracker, and from {_ROBOT_SAMPLES:,} on a robot. Robots, somersaults and "
        "large libraries get settings of their own."
    ),
    task=_task,
    check=_check,
    learner=_learner,
    policy=_policy,
    evaluator=MimicEvaluator,
    has_converged=_has_converged,
    architecture=Architecture("world-model tracker", ("hidden",), sees_reference=True),
    runs_on_warp=True,
)
