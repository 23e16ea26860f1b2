"""Plays a policy without noise, and records what happens."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mocaptk.arrays import Bools, Floats, Ints
from mocaptk.envs.imitation import EPISODE_STEPS, ImitationEnv
from mocaptk.envs.protocol import Policy


@dataclass(frozen=True)
class Episodes:
    """Arrays start (episodes, frames). Frame 0 is the start; those after `steps` mean nothing."""

    clips: Ints
    """(episodes,) which clip each started on."""
    first_frames: Ints
    """(episodes,) and where in it."""
    steps: Ints
    """(episodes,) how many were taken, up to and including a fall."""
    survived: Bools
    """(episodes,)."""
    qpos: Floats
    qvel: Floats
    targets: Floats
    """What the servos were given from each frame to the next."""
    snapshots: Floats
    """(frames, ...) the first episode's complete simulator state."""
    notes: dict[str, NDArray[Any]]
    """What the task noted."""


@torch.no_grad()
def play(env: ImitationEnv, policy: Policy, steps: int = EPISODE_STEPS) -> Episodes:
    """One evaluation episode in each environment.

    Clips take turns, or are sampled evenly if too many.
    """
    known = len(env.library.clips)
    clips = torch.arange(env.count) * max(known, env.count) // env.count % known
    goal = env.start_trials(clips, steps)
    return record(env, policy, lambda taken: taken >= goal)


@torch.no_grad()
def record(env: ImitationEnv, policy: Policy, is_over: Callable[[Tensor], Tensor]) -> Episodes:
    """From episodes that have just been started, until each falls or is over after its steps."""
    clips = env.library.clip[env.row]
    first_frames = env.row - env.library.first[clips]
    taken, fell = torch.zeros_like(clips), torch.zeros(env.count, dtype=torch.bool)
    state = env.sim.state()
    qpos, qvel, targets, snapshots = [state.qpos], [state.qvel], [], [env.sim.snapshot()[0].clone()]
    notes = [env.notes()]
    while (going := ~fell & ~is_over(taken)).any():
        outcome = env.step(policy(env.observe()))
        taken += going
        fell |= going & (env.fallen | outcome.diverged)
        qpos.append(env.state.qpos)
        qvel.append(env.state.qvel)
        targets.append(env.targets)
        snapshots.append(env.sim.snapshot()[0].clone())
        notes.append(env.notes())
    arrays: list[Any] = [tensor.numpy() for tensor in (clips, first_frames, taken, ~fell)]
    arrays += [torch.stack(frames, dim=1).double().numpy() for frames in (qpos, qvel, targets)]
    noted = {key: torch.stack([note[key] for note in notes], dim=1).numpy() for key in notes[0]}
    arrays += [np.stack(snapshots), noted]
    return Episodes(*arrays)
