"""The push sweep: how hard a push a policy survives, from each side."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.optimize import isotonic_regression

from mocaptk.arrays import Floats
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.events import SinglePush
from mocaptk.envs.task import CharacterTask
from mocaptk.errors import InputError
from mocaptk.evaluation.base import Evaluation, Row
from mocaptk.evaluation.metric import Metric
from mocaptk.evaluation.rollouts import env_for, roll_out, start_clips
from mocaptk.render.plots.gait import plot_pushes

MEDIAN_IMPULSE = Metric("median_impulse", "N s", "higher")

_DIRECTIONS = 8
_SPEEDS = (0, 0.15, 0.3, 0.45, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0)
"""The impulses are the character's mass times so many m/s."""
_MOST_REPEATS = 21
_LATEST_PUSH, _RECOVERY = 2, 3  # seconds


def sweep(task: CharacterTask, policy: Policy, config: EnvConfig) -> Evaluation:
    """Each impulse and direction gets an eighth of the episodes, pushed once after 1 to 2 s."""
    clip, character = task.motions.clips[0], task.motions.character
    fps, repeats = character.fps, min(max(config.num_envs // 8, 1), _MOST_REPEATS)
    if not clip.loop and clip.frames <= (_LATEST_PUSH + _RECOVERY) * fps:
        raise InputError(
            f"{clip.name} ends before a push could be recovered from. For --pushes, give --clips "
            f"one that lasts over {_LATEST_PUSH + _RECOVERY} s, or that this run plays as a loop."
        )
    strengths = np.round(character.model.body_mass.sum() * np.array(_SPEEDS), 1)
    directions = torch.exp(2j * torch.pi * torch.arange(_DIRECTIONS) / _DIRECTIONS)
    impulses = torch.outer(torch.as_tensor(strengths).float(), directions).flatten().repeat(repeats)
    when = torch.as_tensor(np.random.default_rng(config.seed).integers(fps, 2 * fps, len(impulses)))
    pushed = replace(task, events={"push": partial(SinglePush, impulses=impulses, steps=when)})
    env = env_for(pushed, policy, replace(config, num_envs=len(impulses)))
    start_clips(env, torch.zeros_like(when), 0)
    survived = roll_out(env, policy.act, lambda steps: steps >= when + _RECOVERY * fps).survived
    survival = survived.reshape(repeats, len(_SPEEDS), _DIRECTIONS).mean(axis=0)
    table: Row = {
        "clip": clip.name,
        "impulses": strengths.tolist(),
        "directions_deg": [360 * n / _DIRECTIONS for n in range(_DIRECTIONS)],
        "survival": survival.tolist(),
        "median_impulses": [median_impulse(strengths, each) for each in survival.T],
    }
    median = median_impulse(strengths, survival.mean(axis=1))
    return Evaluation(
        {MEDIAN_IMPULSE.name: median}, {"pushes": table}, {"pushes.png": plot_pushes(table)}
    )


def median_impulse(impulses: Floats, survival: Floats) -> float:
    """Where survival falls through a half, once it is made to fall steadily."""
    falling = isotonic_regression(survival, increasing=False).x
    kept = int((falling >= 0.5).sum())
    if kept in (0, len(impulses)):
        return float(impulses[max(kept - 1, 0)])
    return float(np.interp(0.5, falling[[kept, kept - 1]], impulses[[kept, kept - 1]]))
