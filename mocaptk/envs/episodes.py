"""Plays a policy without noise, and records what happens."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Bools, Floats, Ints
from mocaptk.envs.imitation import EPISODE_STEPS, ImitationEnv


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


@torch.no_grad()
def play(
    env: ImitationEnv,
    policy: Callable[[Tensor], Tensor],
    clips: Tensor | None = None,
    steps: int = EPISODE_STEPS,
) -> Episodes:
    """One episode in each environment: `steps` of a clip that loops, or the whole of any other.

    `clips` gives each one's clip; without it they take turns. A loop starts at a random frame.
    """
    library = env.library
    if clips is None:
        clips = torch.arange(env.count) % len(library.clips)
    loops, lengths = library.loops[clips], library.lengths[clips]
    first_frames = (torch.rand(env.count, generator=env.generator) * loops * lengths).long()
    goal = torch.where(loops, steps, lengths - 1)
    env.start_at(torch.arange(env.count), library.first[clips] + first_frames)

    taken, fell = torch.zeros_like(goal), torch.zeros(env.count, dtype=torch.bool)
    state = env.sim.state()
    qpos, qvel, targets, snapshots = [state.qpos], [state.qvel], [], [env.sim.snapshot()[0].clone()]
    while (going := ~fell & (taken < goal)).any():
        outcome = env.step(policy(env.observe()))
        taken += going
        fell |= going & (env.fallen | outcome.diverged)
        qpos.append(env.state.qpos)
        qvel.append(env.state.qvel)
        targets.append(env.targets)
        snapshots.append(env.sim.snapshot()[0].clone())
    counts = (tensor.numpy() for tensor in (clips, first_frames, taken, ~fell))
    series = (torch.stack(frames, dim=1).double().numpy() for frames in (qpos, qvel, targets))
    return Episodes(*(*counts, *series, np.stack(snapshots)))
