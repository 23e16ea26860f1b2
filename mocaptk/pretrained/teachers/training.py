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
from mocaptk.pretrained.teachers.frames import Frames, Nearest

_PUSH = 0.35  # m/s
_EPISODE_SECONDS = 3
_FOREIGN_SHARE, _CANDIDATES = 0.6, 48
"""That share of episodes tracks the nearest of so many random frames, and not its own."""


class _ForeignStarts(ReferenceStateInit):
    """A teacher is always being handed a frame that is only like the character's pose."""

    def __init__(self, env: CharacterEnv, frames: Frames, prior: MotionPrior) -> None:
        super().__init__(env, seconds=_EPISODE_SECONDS)
        self._frames, self._draw = frames, partial(prior.draw, generator=env.generator)

    def restart(self, env: CharacterEnv, ids: Tensor) -> None:
        frames, motions = self._frames, env.motions
        own, others = self._draw(len(ids)), self._draw(_CANDIDATES)
        nearest = others[Nearest(frames.features[others])(frames.features[own])]
        is_foreign = torch.rand(len(ids), generator=env.generator) < _FOREIGN_SHARE
        own, tracked = frames.rows[own], frames.rows[nearest.where(is_foreign, own)]
        tracked = motions.previous[tracked].where(motions.is_end[tracked], tracked)
        env.start_at(ids, tracked)
        qpos, qvel, headings = motions.qpos[own], motions.qvel[own], motions.proprioception.heading
        turn = (headings[tracked] - headings[own]).double()
        qpos[:, :2], qpos[:, 3:7] = (
            motions.qpos[tracked, :2],
            rotate_quaternions_z(qpos[:, 3:7], turn),
        )
        qvel[:, :3] = rotate_z(qvel[:, :3, None], turn)[..., 0]
        env.sim.reset(ids, qpos, qvel)


def untrained_tracker(
    frames: Frames, prior: MotionPrior, samples: int, config: EnvConfig, generator: torch.Generator
) -> ModelBasedRunner:
    """Its schedule ends after so many `samples`. Frames are drawn as the `prior` draws them."""
    task, mass = frames.task, float(frames.motions.character.model.body_mass.sum())
    task = replace(
        task,
        resets=partial(_ForeignStarts, frames=frames, prior=prior),
        events=PushSettings(_PUSH * mass).events,
        terminations={name: rule for name, rule in task.terminations.items() if name != "lost"},
    )
    env, settings = task.make(config), ModelBasedSettings()
    runner = ModelBasedRunner(env, task.states.table, settings, generator, config.group)
    runner.schedule.request((samples, math.inf), 0, 0)
    return runner
