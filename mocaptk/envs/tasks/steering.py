"""Steering: track what motion matching plays, while that follows heading commands."""

from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from mocaptk.arrays import StateDict, spans
from mocaptk.envs import observations, rewards
from mocaptk.envs.character import CharacterEnv, Start
from mocaptk.envs.commands import Command, HeadingCommand
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.proprioception import on_floor
from mocaptk.envs.references import TrackingReference
from mocaptk.envs.resets import ReferenceStateInit
from mocaptk.envs.task import CharacterTask, Observation, Reward
from mocaptk.envs.tasks.tracking import TrackingSettings, tracking_task
from mocaptk.matching.controller import Matcher
from mocaptk.matching.database import Database
from mocaptk.settings import within
from mocaptk.sim.base import State


@dataclass(frozen=True)
class SteeringSettings(TrackingSettings):
    lookahead: float = within(0.4, 0.05, 2)
    command_reward: float = within(0.4, 0, 10)
    """The weight of keeping to the command itself, which the reference only nears."""


@dataclass(frozen=True, kw_only=True)
class SteeringTask(CharacterTask):
    database: Database


def steering_task(
    motions: MotionLib, database: Database, assist: float, settings: SteeringSettings
) -> SteeringTask:
    """The rows of `motions` must be those of `database`. The observations are laid out as a
    tracker's are, so that the policy can start from a tracker's weights."""
    tracking, fps = tracking_task(motions, settings), motions.character.fps
    own, ahead, errors = tracking.observations
    entries = torch.from_numpy(database.entries).bincount(minlength=len(motions.next))
    task = replace(
        tracking,
        reference=partial(MatchedReference, database=database, assist=assist),
        commands={"command": lambda env: HeadingCommand(env.num_envs, fps, database.entry_speeds)},
        observations=[own, _with_command(ahead), errors],
        rewards={**tracking.rewards, "command": Reward(_on_course, settings.command_reward)},
        resets=lambda env: ReferenceStateInit(env, entries, **settings.reset_options),
    )
    return SteeringTask(**vars(task), database=database)


class MatchedReference(TrackingReference):
    """The matcher is one frame ahead of the character, and its frame gives the targets."""

    def __init__(self, env: CharacterEnv, database: Database, assist: float) -> None:
        super().__init__(env)
        self.matcher = Matcher(database, env.num_envs, assist)

    def reset(self, env: CharacterEnv, start: Start) -> None:
        super().reset(env, start)
        ids, rows, place = start.ids.numpy(), start.rows.numpy(), on_floor(start.qpos).numpy()
        self.matcher.start(ids, rows, place, self.heading[ids].numpy(), played=True)

    def advance(self, env: CharacterEnv) -> None:
        matcher, motions = self.matcher, env.motions
        matcher.step(env.part(Command).velocity.numpy())
        state = State.of(env.character, matcher.qpos(), matcher.qvel())
        heading = torch.from_numpy(matcher.heading).float()
        env.row = torch.from_numpy(matcher.row - 1)
        self.targets = motions.targets.pack(motions.sensors(state, heading), state.qpos, state.qvel)
        self.turn = heading - self.heading

    def record(self, env: CharacterEnv) -> dict[str, Tensor]:
        return {"next_reference": torch.from_numpy(self.matcher.qpos())}

    def state_dict(self) -> StateDict:
        matcher = {key: torch.from_numpy(each) for key, each in self.matcher.state_dict().items()}
        return super().state_dict() | {"matcher": matcher}

    def load_state_dict(self, state: StateDict) -> None:
        super().load_state_dict(state)
        self.matcher.load_state_dict(state["matcher"])


def _with_command(ahead: Observation) -> Observation:
    """The clip that is playing may soon be left, so the command replaces its later velocity."""
    first = spans(ahead.layout)["later_root_velocity"].start

    def observe(env: CharacterEnv) -> Tensor:
        values = ahead.function(env)
        values[:, first : first + 2] = torch.view_as_real(observations.local_command(env))
        return values

    return Observation(observe, ahead.layout)


def _on_course(env: CharacterEnv) -> Tensor:
    return torch.exp(-2 * rewards.command_error(env))
