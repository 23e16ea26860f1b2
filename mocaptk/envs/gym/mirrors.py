"""The symmetries of goal environments."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from mocaptk.arrays import Floats
from mocaptk.envs.goal_env import ACHIEVED, DESIRED, Trajectory
from mocaptk.envs.gym.registry import described
from mocaptk.envs.gym.spaces import leaves
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.errors import InputError

Mirror = Callable[[Any, Floats], tuple[Any, Floats]]
"""From an environment's own observations and actions, each (steps, ...), to their images."""

_Y, _X = 1, 0
_FETCH = {
    10: {"places": [0], "moves": [5], "turns": [], "fingers": [3, 8]},
    25: {"places": [0, 3], "moves": [6, 14, 20], "turns": [11, 17], "fingers": [9, 23]},
}
"""By the size of the observation: where each of its vectors starts, and each pair of fingers."""


def mirrors_of(spec: GymSpec) -> list[Callable[[Trajectory], Trajectory]]:
    """Raises InputError if it has none, or one that does not work."""
    mirrors = [partial(_reflect, spec, mirror) for mirror in _known(spec)]
    if not mirrors:
        raise InputError(
            f"kaleidoscope knows no symmetry of {spec.name}. It knows those of Fetch and of "
            "a PointMaze with symmetric walls. Give the environment `mirrors`, or leave it out."
        )
    spaces = spec.spaces
    seen, done = sum(spaces.observation_layout.values()), sum(spaces.action_layout.values())
    blank = Trajectory(torch.zeros(6, seen), torch.zeros(5, done))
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
    try:
        seen, taken = mirror(spaces.own(observations.numpy()), spaces.outward(actions.numpy()))
        vectors = spaces.vector(dict(leaves(seen)))
        image.observations[:, : vectors.shape[1]] = torch.from_numpy(vectors)
        image.actions[:] = torch.from_numpy(spaces.inward(taken))
    except Exception as error:  # it runs the user's code
        raise InputError(
            f"A mirror of {spec.name} fails with {described(error)} It must take "
            "observations and actions with a first axis of steps, and return both in those shapes."
        ) from None
    return image


def _maze(axis: int, seen: dict[str, Floats], actions: Floats) -> tuple[Any, Floats]:
    """In a plane through the maze's centre. All that it has are pairs of X and Y."""
    for values in (*seen.values(), actions):
        values[:, axis::2] *= -1
    return seen, actions


def _fetch(axis: int, plane: float, seen: dict[str, Floats], actions: Floats) -> tuple[Any, Floats]:
    """In an upright plane through the gripper's start. The gripper is symmetric in both, and the
    arm, which only follows it, nearly so in the first."""
    state = seen["observation"]
    starts = _FETCH[state.shape[1]]
    for places in (seen[ACHIEVED], seen[DESIRED], *(state[:, n:] for n in starts["places"])):
        places[:, axis] = 2 * plane - places[:, axis]
    for moves in (actions, *(state[:, n:] for n in starts["moves"])):
        moves[:, axis] *= -1
    for n in starts["turns"]:
        state[:, [n + other for other in range(3) if other != axis]] *= -1
    for n in starts["fingers"] if axis == _Y else ():
        state[:, [n, n + 1]] = state[:, [n + 1, n]]
    return seen, actions
