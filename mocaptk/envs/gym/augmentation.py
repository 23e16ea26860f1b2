"""What lets a few episodes stand for many: relative inputs, and copies of demonstrations."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from mocaptk.arrays import spans
from mocaptk.envs.base import Layout
from mocaptk.envs.goal_env import ACHIEVED, DESIRED, Projection, Trajectory
from mocaptk.envs.gym.fetch import fetch_task
from mocaptk.envs.gym.mirrors import mirrors_of
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.errors import InputError
from mocaptk.motion.episode import OBSERVATION

_FETCH_INPUTS = {
    "push": [[9, 10], [14], [15], [16], [20], [21], [22]],
    "pick_and_place": [[9, 10], [2], [5]],
}
"""The columns of its `observation` that add up to each: the gap between the fingers, and the
velocities or the heights of the block and the hand. They follow the way from the block to the goal,
and the way from the hand to the block."""
_PUSH_UNITS = [0.08] * 3 + [0.04] * 4 + [0.01] * 6
"""Metres, or metres a step. An untrained hand strays up to a metre from the block, and a running
normaliser would then blur the few centimetres that matter."""
PUSH_VECTORS = (0, 3, 6, 20, 26)
"""Where the vectors that `push` uses start in a whole observation: both goals, the hand, and
both velocities."""
INPUTS = ("plain", "relative", *_FETCH_INPUTS)
_FETCH_LAYOUT = {ACHIEVED: 3, DESIRED: 3, OBSERVATION: 25}
_HAND, _BLOCK, _FINGERS, _VELOCITY = slice(0, 3), slice(3, 6), slice(9, 11), slice(20, 23)
_BLOCK_WIDTH, _TOLERANCE = 0.05, 0.003
_EPISODES = 200
"""Moved copies are added until there are this many demonstrations."""
_LENGTHS, _ELEVATIONS = (0.6, 1.3), (-0.6, math.pi / 2)
"""Of a copy's way to its goal, as a multiple of the original's and in radians. One that would go
down stays on the table."""


def projection(layout: Layout, inputs: str) -> Projection | None:
    """The one that `inputs` names, or None for the observation as it is.

    In the others the desired goal is relative to the achieved goal. Fetch's keep only what the
    task needs, since the hand behaves alike all over the table. Picking leaves out velocities,
    from which a clone would learn to repeat its last action.
    """
    if inputs == INPUTS[0]:
        return None
    parts, matrix = spans(layout), torch.eye(sum(layout.values()))
    matrix[parts[DESIRED]] -= matrix[parts[ACHIEVED]]
    if inputs not in _FETCH_INPUTS:
        return Projection(matrix)
    if layout != _FETCH_LAYOUT:
        raise InputError(
            f"inputs={inputs} needs the observations of a Fetch task with a block, which are "
            f"{_FETCH_LAYOUT}, not {layout}. Use inputs=relative."
        )
    state = matrix[parts[OBSERVATION]]
    kept = (state[columns].sum(0) for columns in _FETCH_INPUTS[inputs])
    matrix = torch.vstack([matrix[parts[DESIRED]], matrix[parts[ACHIEVED]] - state[_HAND], *kept])
    if inputs == "push":
        return Projection(matrix / torch.tensor(_PUSH_UNITS)[:, None], is_scaled=True)
    return Projection(matrix)


def augmented_demos(spec: GymSpec) -> list[Trajectory]:
    """The demonstrations, any moved copies, and the images of both in every combination of mirrors.

    The copies are the same every time, so a run need not save them.
    """
    demos = list(spec.demos)
    if fetch_task(spec.probe) == "pick_and_place":
        parts, generator = spans(spec.spaces.observation_layout), torch.Generator().manual_seed(0)
        carried = [(demo, at) for demo in demos if (at := _grasp(demo, parts)) is not None]
        for number in range(_EPISODES - len(demos) if carried else 0):
            demos.append(_moved(*carried[number % len(carried)], parts, generator))
    for mirror in mirrors_of(spec, "augment_demos"):
        demos += [mirror(demo) for demo in demos]
    return demos


def _grasp(demo: Trajectory, parts: dict[str, slice]) -> int | None:
    """The step at which the fingers have closed on the block, if it is then carried to its goal."""
    seen = demo.observations[: len(demo.actions)]
    state, distances = seen[:, parts[OBSERVATION]], _way(seen, parts).norm(dim=1)
    held = (state[:, _BLOCK] - state[:, _HAND]).norm(dim=1) < _BLOCK_WIDTH
    held &= (state[:, _FINGERS].sum(1) - _BLOCK_WIDTH).abs() < _TOLERANCE
    steps = (held & (demo.actions[:, -1] < 0)).nonzero()
    if len(steps) and distances[int(steps[0])] > _BLOCK_WIDTH > distances[-1]:
        return int(steps[0])
    return None


def _moved(
    demo: Trajectory, grasp: int, parts: dict[str, slice], generator: torch.Generator
) -> Trajectory:
    """A copy in which the block is carried to another goal.

    The hand's motion is close to linear in the actions, so one linear map serves for both. It
    takes the old way to the goal to the new, and leaves alone whatever is square to the old.
    """
    observations, actions = demo.observations.clone(), demo.actions.clone()
    way, after = _way(observations[grasp], parts), observations[grasp:]
    lows, highs = torch.tensor([_LENGTHS, _ELEVATIONS, (0, 2 * math.pi)]).T
    length, elevation, azimuth = lows.lerp(highs, torch.rand(3, generator=generator)).tolist()
    level, up = math.cos(max(elevation, 0)), math.sin(max(elevation, 0))
    direction = torch.tensor([level * math.cos(azimuth), level * math.sin(azimuth), up])
    change = length * way.norm() * direction - way
    stretch = torch.outer(way / way.dot(way), change)
    state, achieved = after[:, parts[OBSERVATION]], after[:, parts[ACHIEVED]]
    shifts = (achieved - achieved[0]) @ stretch
    for positions in (achieved, state[:, _HAND], state[:, _BLOCK]):
        positions += shifts
    for vectors in (state[:, _VELOCITY], actions[grasp:, :3]):
        vectors += vectors @ stretch
    observations[:, parts[DESIRED]] += change
    actions[:, :3] /= actions[:, :3].abs().amax(1, keepdim=True).clamp(min=1)
    return replace(demo, observations=observations, actions=actions)


def _way(observations: Tensor, parts: dict[str, slice]) -> Tensor:
    return observations[..., parts[DESIRED]] - observations[..., parts[ACHIEVED]]
