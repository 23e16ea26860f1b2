"""Gets a trajectory past its failure, by fine-tuning the tracker on that part of its reference.

Between rounds of training, the simulation is wound back to before the failure, and a search around
the newer policy plays on. So the result is one unbroken simulation, which no one policy plays.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle

import numpy as np
import torch
from torch import Tensor

from mocaptk.character.flight import has_somersault
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.resets import FailureReplay
from mocaptk.evaluation.rollouts import Act
from mocaptk.learn.runners.model_based import ModelBasedRunner, ModelBasedSettings, for_somersaults
from mocaptk.learn.threads import one_thread
from mocaptk.pretrained.playback import Trajectory, play_on
from mocaptk.pretrained.search import search, wind_back
from mocaptk.pretrained.tracker import FINE_TUNING_RATE, HIDDEN, tracker_task, tracker_weights

_FOCUS_SHARE, _FOCUS_SECONDS, _EPISODE_SECONDS = 0.6, (0.2, 2.5), 3
_SIMULATIONS = 64
"""Those of training, and those of a search."""
_REWINDS, _BEYOND = (1.0, 1.6, 0.6, 2.5, 1.2, 0.8, 4.0), 0.7
"""The seconds before a failure at which searches start in turn, and after it at which they end."""
_LEAST_NOISE, _NOISE_GROWTH, _MOST_NOISE = 0.1, 1.15, 0.6
"""Radians. Noise shows in the motion, so it grows only while the searches stay stuck."""
_TRAIN_TO_SEARCH_RATIO = 0.4
"""The samples of training for each one of searching."""


class _FocusedInit(FailureReplay):
    """Short episodes, of which most start a little before one frame."""

    frame = 0

    def __init__(self, env: CharacterEnv) -> None:
        super().__init__(env, seconds=_EPISODE_SECONDS)

    def draw(self, env: CharacterEnv, ids: Tensor) -> Tensor:
        kind, when = torch.rand(2, len(ids), generator=env.generator)
        least, most = _FOCUS_SECONDS
        before = self.frame - ((least + when * (most - least)) * env.character.fps).long()
        return torch.where(kind < _FOCUS_SHARE, before.clamp(min=0), super().draw(env, ids))


@one_thread()
def fine_tune(
    failed: Trajectory,
    seconds: float,
    config: EnvConfig,
    show: Callable[[float, str], None] = lambda share, status: None,
) -> tuple[Trajectory, int]:
    """The trajectory that got furthest within so many seconds, and the samples that it took.

    It is played with the `config`'s physics. Training has the default physics, which is quicker.
    """
    start, reference, fps = time.monotonic(), failed.reference, failed.reference.fps
    is_bold = not failed.fell or has_somersault(failed.scene.character, reference)
    task = replace(tracker_task([reference], is_bold), resets=_FocusedInit)
    settings = ModelBasedSettings(simulations=_SIMULATIONS, hidden=HIDDEN)
    settings = for_somersaults(settings) if is_bold else settings
    env = task.make(EnvConfig(settings.simulations, config.seed))
    generator = torch.Generator().manual_seed(config.seed)
    learner = ModelBasedRunner(env, task.states.table, settings, generator, config.group)
    learner.warm_start(tracker_weights(), FINE_TUNING_RATE)
    searchers, player = (task.make(replace(config, num_envs=count)) for count in (_SIMULATIONS, 1))
    policy, best, focused = learner.networks["policy"], failed, env.part(_FocusedInit)
    rewinds, noise, searched = cycle(_REWINDS), _LEAST_NOISE, 0
    while best.failure and (share := (time.monotonic() - start) / seconds) < 1:
        show(share, f"fails at {best.failure.seconds:.2f} s")
        frame = round(best.failure.seconds * fps)
        if abs(frame - focused.frame) > fps:
            focused.frame, noise = frame, max(noise / 2, _LEAST_NOISE)
            env.reset(torch.arange(env.num_envs))
        if learner.samples < _TRAIN_TO_SEARCH_RATIO * searched:
            learner.iterate()
            continue
        first, last = frame - round(next(rewinds) * fps), frame + round(_BEYOND * fps)
        frames = range(max(first, 0), min(last, reference.frames))
        found = search(best, frames, noise, searchers, task, policy)
        searched += _SIMULATIONS * (len(found.states) - frames.start)
        if not (found.failure and found.failure.seconds == best.failure.seconds):
            best = max(best, _played_out(found, player, policy), key=_progress)
        noise = min(noise * _NOISE_GROWTH, _MOST_NOISE)
    return best, learner.samples + searched


def _played_out(start: Trajectory, env: CharacterEnv, act: Act) -> Trajectory:
    if start.fell or len(start.states) == start.reference.frames:
        return start
    wind_back(env, start, len(start.states) - 1)
    (rest,) = play_on(env, act)
    return start.then(rest.states[1:], rest.pd_targets[1:], rest.fell)


def _progress(trajectory: Trajectory) -> tuple[int, float, float]:
    """Of those that get equally far, the one nearest to the reference is the best."""
    qpos, wanted = trajectory.qpos, trajectory.reference.qpos
    error = np.abs(qpos - wanted[: len(qpos)])[:, :3].mean()
    failed_at = trajectory.failure.seconds if trajectory.failure else np.inf
    return len(qpos), failed_at, -error
