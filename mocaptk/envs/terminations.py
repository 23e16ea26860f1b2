"""Termination terms that several tasks share. Each marks the episodes that must end."""

from torch import Tensor

from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.references import TrackingReference


def illegal_contact(env: CharacterEnv) -> Tensor:
    """A body touches the floor that is no foot, and that never nears the floor in the clip."""
    return (env.state.clearance <= env.motions.floor.index_select(0, env.last_row)).any(1)


def root_below(env: CharacterEnv, height: float) -> Tensor:
    return env.state.qpos[:, 2] < height


def body_error(env: CharacterEnv, limit: float) -> Tensor:
    """A body is more than `limit` metres from its place around the root."""
    return env.part(TrackingReference).errors.worst_body > limit**2


def root_height_error(env: CharacterEnv, limit: float) -> Tensor:
    return env.part(TrackingReference).errors.root_height > limit**2


def root_velocity_error(env: CharacterEnv, limit: float) -> Tensor:
    return env.part(TrackingReference).errors.root_velocity > limit**2


def time_limit(env: CharacterEnv) -> Tensor:
    return env.age >= env.resets.time_limit


def clip_end(env: CharacterEnv) -> Tensor:
    return env.motions.is_end.take(env.row)
