"""MASS (Lee et al., 2019): a tracker asks for torques, and a muscle network meets them."""

from dataclasses import dataclass, replace

import torch

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.dataset import MotionDataset
from mocaptk.envs.task import CharacterTask
from mocaptk.envs.tasks.muscle import muscle_task
from mocaptk.envs.tasks.tracking import varied_task
from mocaptk.errors import InputError
from mocaptk.evaluation.muscle import MuscleEvaluator
from mocaptk.learn.base import Learner, Weights, load_weights
from mocaptk.learn.modules.muscle_network import MuscleNetwork, MuscleRegression
from mocaptk.learn.onnx import Network, to_onnx
from mocaptk.learn.policy import ActorPolicy, any_generator
from mocaptk.methods.base import Architecture, Method, Preset
from mocaptk.methods.character import ppo_policy
from mocaptk.methods.track import TrackSettings, tracking_learner
from mocaptk.settings import within


@dataclass(frozen=True)
class MuscleSettings(TrackSettings):
    effort_reward: float = within(0.2, 0, 10)
    """The weight of a reward for keeping activations low."""


def _task(dataset: MotionDataset, settings: MuscleSettings) -> CharacterTask:
    if not dataset.character.muscle_names:
        raise InputError(
            f"The character {dataset.character.name} has no muscles. Give --character myolegs, "
            "both to `ingest` and here, or use `track`."
        )
    return muscle_task(varied_task(dataset, settings, settings.loop), settings.effort_reward)


def _learner(
    task: CharacterTask, settings: MuscleSettings, config: EnvConfig, generator: torch.Generator
) -> Learner:
    muscles = MuscleRegression(len(task.action_layout), generator, config.group)
    return tracking_learner(task, settings, config, generator, muscles=muscles)


def _policy(task: CharacterTask, settings: MuscleSettings, weights: Weights) -> ActorPolicy:
    muscles, joints = task.motions.character.muscle_names, list(task.action_layout)
    network = MuscleNetwork(len(joints), any_generator())
    load_weights(network, weights, "muscles")
    model = Network(
        network,
        {"muscle_torques": (len(muscles), len(joints)), "torques": (len(joints),)},
        ("activations", (len(muscles),)),
        {"muscles": muscles, "joints": joints},
    )
    return replace(
        ppo_policy(task, settings, weights),
        networks={"muscles": network},
        export_others=lambda: {"muscles": to_onnx(model)},
    )


MUSCLE = Method(
    preset=Preset(
        MuscleSettings(
            simulations=125, steps=16, tolerance=1.5, noise=0.1, anneal_samples=1_200_000
        ),
        1_200_000,
    ),
    task=_task,
    learner=_learner,
    policy=_policy,
    evaluator=MuscleEvaluator,
    architecture=Architecture("muscle tracker", ("hidden", "lookahead"), sees_reference=True),
)
