"""Reward terms that several tasks share. Each gives a value from 0 to 1 for every environment."""

import torch
from torch import Tensor

from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.commands import Command
from mocaptk.envs.proprioception import on_floor
from mocaptk.envs.references import TrackingReference

_STRICT_SHARE = 0.25
"""The share of a tracking reward that ignores the tolerance, so that precision always pays."""


def joint_tracking(env: CharacterEnv, tolerance: float) -> Tensor:
    return tracking_kernel(2 * env.part(TrackingReference).errors.joints, tolerance)


def body_tracking(env: CharacterEnv, tolerance: float) -> Tensor:
    errors = env.part(TrackingReference).errors
    return tracking_kernel(150 * errors.bodies + 30 * errors.root_height, tolerance)


def velocity_tracking(env: CharacterEnv, tolerance: float) -> Tensor:
    return tracking_kernel(10 * env.part(TrackingReference).errors.root_velocity, tolerance)


def command_following(env: CharacterEnv) -> Tensor:
    return velocity_kernel(command_error(env))


def foot_grip(env: CharacterEnv) -> Tensor:
    """For feet that do not slide while they touch the floor."""
    touching = env.state.clearance[:, env.character.feet] <= 0
    return torch.exp(-2 * (env.sim.foot_speeds() * touching).sum(1))


def command_error(env: CharacterEnv) -> Tensor:
    """The m/s between the root's velocity and the command that it was following."""
    return (on_floor(env.state.qvel) - env.part(Command).last_velocity).abs()


def tracking_kernel(cost: Tensor, tolerance: float) -> Tensor:
    return torch.lerp(torch.exp(cost / -(tolerance**2)), torch.exp(-cost), _STRICT_SHARE)


def velocity_kernel(error: Tensor) -> Tensor:
    """From m/s. The broad half tells a poor attempt from none, and the sharp half pays for care."""
    return (torch.exp(-0.5 * error) + torch.exp(-3 * error)) / 2
