"""A beam search for actions near the policy's, in the simulator itself.

It is sampling-based control (Liu et al., 2010) with the tracker as its feedback.
"""

import numpy as np
import torch

from mocaptk.envs.character import CharacterEnv
from mocaptk.envs.tasks.mimic import MimicTask, ServoReference
from mocaptk.evaluation.rollouts import Act
from mocaptk.pretrained.playback import Trajectory

_SELECTION_STEPS, _KEPT_SHARE = 3, 0.25
"""Every so many steps, the best share of the simulations is copied over the others."""
_MEMORY = 0.7
"""The share of a simulation's cost that it carries into the next step."""
_CORRELATION = 0.85
"""That of the noise from one step to the next."""


def wind_back(env: CharacterEnv, trajectory: Trajectory, frame: int) -> None:
    """Put every simulation where the trajectory was at this frame."""
    frames = np.full(env.num_envs, frame)
    env.start_at(torch.arange(env.num_envs), torch.as_tensor(frames))
    env.sim.restore(torch.as_tensor(trajectory.states[frames]))


@torch.no_grad()
def search(
    old: Trajectory, frames: range, noise: float, env: CharacterEnv, task: MimicTask, act: Act
) -> Trajectory:
    """`old` up to the first of these frames, and then the best way through them that was found.

    The simulations add noise to their actions, from none to `noise` radians. If they all fall,
    the result ends in the best one's fall.
    """
    wind_back(env, old, frames.start)
    states, count = task.states, env.num_envs
    deviations = torch.linspace(0, noise, count)[:, None] * (1 - _CORRELATION**2) ** 0.5
    offsets, costs = torch.zeros(count, states.space.joints), torch.zeros(count)
    fell, steps = torch.zeros(count, dtype=torch.bool), []
    for step in range(1, len(frames)):
        parents = torch.arange(count)
        if step % _SELECTION_STEPS == 0 or fell.any():
            best = costs.argsort()[: min(int(_KEPT_SHARE * count), int((~fell).sum()))]
            parents = best[torch.randperm(count, generator=env.generator) % len(best)]
            env.sim.restore(env.sim.snapshot()[parents])
        fresh = deviations * torch.randn(offsets.shape, generator=env.generator)
        offsets = _CORRELATION * offsets[parents] + fresh
        result = env.step_once(act(env.observe()) + offsets)
        if result.diverged.all():
            return old
        reached = states.of(env.state.qpos, env.state.qvel, env.row)
        costs = _MEMORY * costs[parents] + states.space.cost(reached, states.table.states[env.row])
        costs[result.diverged] = torch.inf
        steps.append((parents, env.sim.snapshot(), env.part(ServoReference).pd_targets))
        if (fell := result.terminated | result.diverged).all():
            break
        costs[fell] = torch.inf
    lane, snapshots, pd_targets = costs.argmin(), [], []
    for parents, reached, targets in reversed(steps):
        snapshots.append(reached[lane].numpy())
        pd_targets.append(targets[lane].numpy())
        lane = parents[lane]
    return old.until(frames.start).then(snapshots[::-1], pd_targets[::-1], bool(fell.all()))
