"""Trains a tracker to teach with, for a character that has no pretrained one."""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from mocaptk.envs.base import EnvConfig
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.events import PushSettings
from mocaptk.envs.proprioception import rotate_quaternions_z, rotate_z
from mocaptk.envs.references import MotionPrior
from mocaptk.envs.resets import ReferenceStateInit
from mocaptk.learn.runners.model_based import ModelBasedRunner, ModelBasedSettings
from mocaptk.pretrained.teachers.frames import FrameDatabase, Nearest

_PUSH = 0.35  # m/s
_EPISODE_SECONDS = (0.2, 1.2)
_FRESH_SHARE, _NEW_GOAL_SHARE, _WAY = 0.05, 0.35, 0.6
"""The shares of episodes that start afresh and that change their goal, and of the way to it."""


class _Rematching(ReferenceStateInit):
    """An episode is short, and the next goes on from its last state, as a teacher must.

    It tracks the frame that is part of the way from that state to the nearest frame of a goal clip.
    """

    saved = ("goal", "time_limit")

    def __init__(self, env: CharacterEnv, frames: FrameDatabase, prior: MotionPrior) -> None:
        super().__init__(env)
        self._frames, self._draw = frames, partial(prior.draw, generator=env.generator)
        self._features = frames.features[frames.entries]
        self._nearest = Nearest(self._features)
        self.goal = frames.motions.clip[self._draw(env.num_envs)]

    def restart(self, env: CharacterEnv, ids: Tensor) -> None:
        frames, motions, state = self._frames, env.motions, env.sim.state()
        fresh, change, length = torch.rand(3, len(ids), generator=env.generator)
        drawn, clips = self._draw(len(ids)), frames.motions.clip
        self.goal[ids] = clips[drawn].where(change < _NEW_GOAL_SHARE, self.goal[ids])
        least, most = _EPISODE_SECONDS
        self.time_limit[ids] = (env.character.fps * (least + length * (most - least))).long()

        own = frames.features_of(frames.measure(env)[ids])
        goal = self._nearest(own, clips[frames.entries] != self.goal[ids, None])
        matched = frames.entries[self._nearest(own.lerp(self._features[goal], _WAY))]
        goes_on = (env.age[ids] > 0) & ~env.terminated[ids] & (fresh > _FRESH_SHARE)
        rows, heading = frames.rows[matched.where(goes_on, drawn)], env.proprioception.heading[ids]
        env.start_at(ids, rows)

        ids, rows, heading = ids[goes_on], rows[goes_on], heading[goes_on]
        turn = (motions.proprioception.heading[rows] - heading).double()
        qpos, qvel = state.qpos[ids].double(), state.qvel[ids].double()
        qpos[:, :2], qpos[:, 3:7] = motions.qpos[rows, :2], rotate_quaternions_z(qpos[:, 3:7], turn)
        qvel[:, :3] = rotate_z(qvel[:, :3, None], turn)[..., 0]
        env.sim.reset(ids, qpos, qvel)


def untrained_tracker(
    frames: FrameDatabase,
    prior: MotionPrior,
    samples: int,
    config: EnvConfig,
    generator: torch.Generator,
) -> ModelBasedRunner:
    """Its schedule ends after so many `samples`. Frames are drawn as the `prior` draws them."""
    task, mass = frames.task, float(frames.motions.character.model.body_mass.sum())
    task = replace(
        task,
        resets=partial(_Rematching, frames=frames, prior=prior),
        events=PushSettings(_PUSH * mass).events,
        terminations={name: rule for name, rule in task.terminations.items() if name != "lost"},
    )
    env, settings = task.make(config), ModelBasedSettings()
    runner = ModelBasedRunner(env, task.states.table, settings, generator, config.group)
    runner.schedule.request((samples, math.inf), 0, 0)
    return runner
