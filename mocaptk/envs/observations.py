"""Observation terms. Each function here makes one, with the layout of what it gives."""

import math

import torch
from torch import Tensor

from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.commands import Command
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.proprioception import wrap_angle
from mocaptk.envs.references import TrackingReference
from mocaptk.envs.task import Observation


def proprioception(motions: MotionLib) -> Observation:
    return Observation(lambda env: env.proprioception.features, motions.sensors.layout)


def reference_ahead(motions: MotionLib, seconds: float) -> Observation:
    """The reference's phase and, with `seconds`, its state that far ahead and half as far."""
    frames = math.ceil(seconds * motions.character.fps - 1e-9)
    parts, features = {"phase": motions.phase}, motions.proprioception.features
    for when, ahead in {"soon": (frames + 1) // 2, "later": frames}.items() if frames else ():
        rows, turn = motions.later(ahead)
        parts[f"{when}_turn"] = turn[:, None]
        for name in ("root_height", "up_in_root", "hands_and_feet", "root_velocity"):
            parts[f"{when}_{name}"] = features[rows, motions.sensors.span[name]]
    table = torch.cat(list(parts.values()), dim=1)
    layout = {name: part.shape[1] for name, part in parts.items()}
    return Observation(lambda env: table.index_select(0, env.row), layout)


def tracking_error(motions: MotionLib) -> Observation:
    """The reference's heading and its next frame, less the character's own."""

    def observe(env: CharacterEnv) -> Tensor:
        reference, own = env.part(TrackingReference), env.proprioception
        heading = wrap_angle(reference.heading - own.heading)
        return torch.cat([heading[:, None], motions.targets.differences(reference.targets, own)], 1)

    errors = {f"next_{name}_error": size for name, size in motions.targets.compared.items()}
    return Observation(observe, {"heading_error": 1} | errors)


def velocity_command(motions: MotionLib) -> Observation:
    """The commanded velocity, and its difference from the root's."""

    def observe(env: CharacterEnv) -> Tensor:
        return command_features(motions, env.proprioception.features, local_command(env))

    return Observation(observe, {"command": 2, "command_error": 2})


def local_command(env: CharacterEnv) -> Tensor:
    """The commanded velocity in the character's heading, as a complex number."""
    return env.part(Command).velocity * torch.exp(-1j * env.proprioception.heading)


def command_features(motions: MotionLib, features: Tensor, command: Tensor) -> Tensor:
    error = command - motions.sensors.velocity(features)
    return torch.cat([torch.view_as_real(command), torch.view_as_real(error)], dim=1)
