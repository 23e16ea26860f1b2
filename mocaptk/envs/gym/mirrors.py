"""The symmetries of goal environments."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from mocaptk.arrays import Floats
from mocaptk.envs.goal_env import ACHIEVED, DESIRED, Trajectory
from mocaptk.envs.gym.registry import users_code
from mocaptk.envs.gym.spaces import leaves
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.errors import InputError

Mirror = Callable[[Any, Floats], tuple[Any, Floats]]
"""From an environment's own observations and actions, each (steps, ...), to their images."""

_Y, _X = 1, 0
_FETCH = {
    10: {"positions": [0], "vectors": [5], "rotations": [], "fingers": [3, 8]},
    25: {"positions": [0, 3], "vectors": [6, 14, 20], "rotations": [11, 17], "fingers": [9, 23]},
}
"""By the size of the observation: where each of its vectors starts, and each pair of fingers."""


def mirrors_of(spec: GymSpec, setting: str) -> list[Callable[[Trajectory], Trajectory]]:
    """Raises InputError for the `setting` if it has none, or one that does not work."""
    mirrors = [partial(_reflect, spec, mirror) for mirror in _known(spec)]
    if not mirrors:
        raise InputError(
            f"{setting} knows no symmetry of {spec.name}. It knows those of Fetch and of "
            "a PointMaze with symmetric walls. Give the environment `mirrors`, or leave it out."
        )
    sizes = spec.spaces
    blank = Trajectory(torch.zeros(6, sizes.observation_size), torch.zeros(5, sizes.action_size))
    for mirror in mirrors:
        mirror(blank)
    return list(mirrors)


def _known(spec: GymSpec) -> Sequence[Mirror]:
    probe = spec.probe
    if probe.has_wrapper_attr("mirrors"):
        own = probe.get_wrapper_attr("mirrors")
        return own if isinstance(own, Sequence) else [own]
    env: Any = probe.unwrapped
    kinds = {kind.__name__ for kind in type(env).__mro__}
    if "MujocoFetchEnv" in kinds:
        return [partial(_fetch, axis, env.initial_gripper_xpos[axis]) for axis in (_Y, _X)]
    if "PointMazeEnv" in kinds:
        walls = np.array(env.maze.maze_map, object) == 1  # its rows run along X
        axes = [axis for axis in (_Y, _X) if (walls == np.flip(walls, 1 - axis)).all()]
        return [partial(_maze, axis) for axis in axes]
    return []


def _reflect(spec: GymSpec, mirror: Mirror, episode: Trajectory) -> Trajectory:
    spaces, observations, actions = spec.spaces, episode.observations, episode.actions
    image = replace(episode, observations=observations.clone(), actions=actions.clone())
    cure = (
        "It must take observations and actions with a first axis of steps, and return both in "
        "those shapes."
    )
    with users_code(f"A mirror of {spec.name} fails with", cure):
        seen, taken = mirror(spaces.own(observations.numpy()), spaces.outward(actions.numpy()))
        vectors = spaces.vector(dict(leaves(seen)))
        image.observations[:, : vectors.shape[1]] = torch.from_numpy(vectors)
        image.actions[:] = torch.from_numpy(spaces.inward(taken))
    return image


def _maze(axis: int, seen: dict[str, Floats], actions: Floats) -> tuple[Any, Floats]:
    """Reflect in a plane through the maze's centre. Its vectors are all pairs of X and Y."""
    for values in (*seen.values(), actions):
        values[:, axis::2] *= -1
    return seen, actions


def _fetch(axis: int, plane: float, seen: dict[str, Floats], actions: Floats) -> tuple[Any, Floats]:
    """Reflect in a vertical plane through the gripper's start. The gripper is symmetric in both
    planes. The arm, which only follows it, is nearly so in the Y plane."""
    state = seen["observation"]
    starts = _FETCH[state.shape[1]]
    for positions in (seen[ACHIEVED], seen[DESIRED], *(state[:, n:] for n in starts["positions"])):
        positions[:, axis] = 2 * plane - positions[:, axis]
    for vectors in (actions, *(state[:, n:] for n in starts["vectors"])):
        vectors[:, axis] *= -1
    for n in starts["rotations"]:
        state[:, [n + other for other in range(3) if other != axis]] *= -1
    for n in starts["fingers"] if axis == _Y else ():
        state[:, [n, n + 1]] = state[:, [n + 1, n]]
    return seen, actions
