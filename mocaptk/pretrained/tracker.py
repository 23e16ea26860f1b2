"""The pretrained tracker's weights, and its task on any references. docs/tracker.md is its card."""

import io
from collections.abc import Sequence
from functools import cache
from importlib import resources

import numpy as np
import torch

from mocaptk.arrays import Floats
from mocaptk.character.character import Character, default_character
from mocaptk.character.clip import Clip
from mocaptk.character.reference import Reference
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.tasks.mimic import MimicTask, MimicTaskSettings, mimic_task
from mocaptk.errors import InputError
from mocaptk.learn.algorithms.supertrack import tracking_policy
from mocaptk.learn.base import Weights
from mocaptk.learn.policy import ActorPolicy

HIDDEN = (512, 512, 256)
"""The policy's layers."""
FINE_TUNING_RATE = 0.35
"""The share of `mimic`'s learning rates at which it is fine-tuned."""
_INSISTENCE = 2.5
"""It gives up a little of `mimic`'s precision of pose, to keep its place and jump high enough."""


def fits(character: Character) -> bool:
    return character.mjcf == default_character().mjcf


def require_fit(character: Character) -> None:
    if not fits(character):
        raise InputError(
            "The pretrained tracker is for the default humanoid. Leave out --set pretrained=true."
        )


def tracker_weights() -> Weights:
    """Those of the policy and of its world model, as a run of `mimic` names them."""
    with (resources.files("mocaptk.data") / "tracker.npz").open("rb") as file:
        return {name: torch.as_tensor(array).float() for name, array in np.load(file).items()}


def weights_bytes(weights: Weights) -> bytes:
    """The file that `tracker_weights` reads. Matrices are rounded to half precision."""
    content = io.BytesIO()
    halved = {name: each.half() if each.ndim > 1 else each for name, each in weights.items()}
    np.savez(content, allow_pickle=False, **{name: each.numpy() for name, each in halved.items()})
    return content.getvalue()


def tracker_task(
    references: Sequence[Reference], somersault: bool = False, push: float = 0
) -> MimicTask:
    """`mimic`'s task for the default humanoid. It sees no phase, so the clips are given none."""
    clips = [
        Clip(str(number), reference, None, np.zeros((reference.frames, 0, 3)))
        for number, reference in enumerate(references)
    ]
    motions = MotionLib(default_character(), clips)
    return mimic_task(motions, MimicTaskSettings(push=push, somersault=somersault), _INSISTENCE)


def as_reference(qpos: Floats) -> Reference:
    """The default humanoid's poses as a reference. The tracker is told of no contacts."""
    character = default_character()
    return Reference.from_poses(character.fps, qpos, np.zeros((len(qpos), 2), bool))


@cache
def tracker_policy() -> ActorPolicy:
    """It acts in any `tracker_task`."""
    task = tracker_task([as_reference(default_character().model.qpos0[None].repeat(2, axis=0))])
    return tracking_policy(task, task.states.space, HIDDEN, tracker_weights())
