"""Gets a trajectory past its failure, by fine-tuning the tracker on that part of its reference.

Between rounds of training, the simulation is wound back to before the failure and played on by the
newer policy. So the result is still one unbroken simulation, but no one policy need play all of it.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Ints
from mocaptk.character.flight import has_somersault
from mocaptk.envs.base import EnvConfig
from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.resets import FailureReplay
from mocaptk.learn.runners.model_based import ModelBasedRunner, ModelBasedSettings, for_somersaults
from mocaptk.pretrained.playback import Trajectory, play_on
from mocaptk.pretrained.tracker import HIDDEN, RATE, tracker_task, tracker_weights

_REWINDS = np.array([0.4, 0.6, 0.8, 1.0, 1.25, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 7.0])
"""The seconds before a failure from which it is tried again."""
_FOCUS_SHARE, _FOCUS_SECONDS, _EPISODE_SECONDS = 0.6, (0.2, 2.5), 3
_TRAINING_A_STEP = 60
"""The samples of training between tries, for each step that the last try played."""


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
    settings = ModelBasedSettings(hidden=HIDDEN)
    settings = for_somersaults(settings) if is_bold else settings
    env = task.make(EnvConfig(settings.simulations, config.seed))
    generator = torch.Generator().manual_seed(config.seed)
    learner = ModelBasedRunner(env, task.states.table, settings, generator, config.group)
    learner.warm_start(tracker_weights(), RATE)
    tries = task.make(replace(config, num_envs=len(_REWINDS)))
    best, due, frame = failed, 0, -1
    while best.failure and (share := (time.monotonic() - start) / seconds) < 1:
        show(share, f"fails at {best.failure.seconds:.2f} s")
        focus = round(best.failure.seconds * fps)
        if abs(focus - frame) > fps:
            env.part(_FocusedInit).frame = frame = focus
            env.reset(torch.arange(env.num_envs))
        learner.iterate()
        if learner.samples >= due:
            starts = (focus - _REWINDS * fps).astype(int).clip(0)
            played = _retry(best, starts, tries, learner.networks["policy"])
            steps = max(
                len(each.states) - first for each, first in zip(played, starts, strict=True)
            )
            best, due = (
                max(best, *played, key=_progress),
                learner.samples + _TRAINING_A_STEP * steps,
            )
    return best, learner.samples


@torch.no_grad()
def _retry(
    old: Trajectory, starts: Ints, env: CharacterEnv, policy: torch.nn.Module
) -> list[Trajectory]:
    env.start_at(torch.arange(env.num_envs), torch.as_tensor(starts))
    env.sim.restore(torch.as_tensor(old.states[starts]))
    return [
        replace(
            new,
            states=np.vstack([old.states[:frame], new.states]),
            pd_targets=np.vstack([old.pd_targets[: frame + 1], new.pd_targets[1:]]),
        )
        for frame, new in zip(starts, play_on(env, policy), strict=True)
    ]


def _progress(trajectory: Trajectory) -> tuple[bool, int, float]:
    """Of those that get equally far, the one nearest to the reference is the best."""
    qpos, wanted = trajectory.qpos, trajectory.reference.qpos
    error = np.abs(qpos - wanted[: len(qpos)])[:, :3].mean()
    return not (trajectory.fell or trajectory.failure), len(qpos), -error
