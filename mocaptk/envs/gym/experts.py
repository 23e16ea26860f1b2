"""Scripted experts, from the environment's observation to its action."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.envs.gym.registry import Gym, users_code
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.errors import InputError

Expert = Callable[[Mapping[str, Floats]], Floats]

_GAIN = 10.0  # per metre; an action of 1 moves the hand by about 3 cm
_OPEN, _SHUT = 1.0, -1.0
_UP = np.array([0, 0, 1.0])


def scripted_expert(name: str, env: Gym) -> Expert:
    """The environment's own `expert`, or ours for a Fetch task."""
    if env.has_wrapper_attr("expert"):
        own: Expert = env.get_wrapper_attr("expert")
        return own
    found = re.match(r"Fetch(Reach|Push|PickAndPlace)(Dense)?-v", name)
    if not found:
        raise InputError(
            f"There is no scripted expert for {name}. There are ones for FetchReach, FetchPush "
            "and FetchPickAndPlace. Give the environment an `expert` method, or train `her` or "
            "`ppo` without one, and record that run."
        )
    return {"Reach": _reach, "Push": _push, "PickAndPlace": _pick_and_place}[found[1]]


def expert_policy(spec: GymSpec) -> Callable[[Tensor], Tensor]:
    """The expert as a function of a policy's vectors. Raises InputError if none works."""
    spaces, expert = spec.spaces, scripted_expert(spec.name, spec.probe)

    cure = "It must take one observation, and return one action."

    @users_code(f"The expert of {spec.name} fails with", cure)
    def policy(observations: Tensor) -> Tensor:
        actions = np.stack([expert(spaces.own(row)) for row in observations.numpy()])
        actions = actions.reshape(len(actions), *spaces.actions.shape or ())
        return torch.from_numpy(spaces.inward(actions))

    with np.errstate(all="ignore"):
        policy(torch.zeros(1, spaces.observation_size))
    return policy


def _move(way: Floats, fingers: float, most: float = 1.0) -> Floats:
    move = _GAIN * way
    return np.append(move / max(np.abs(move).max() / most, 1), fingers).astype(np.float32)


def _reach(seen: Mapping[str, Floats]) -> Floats:
    return _move(seen["desired_goal"] - seen["achieved_goal"], 0)


def _pick_and_place(seen: Mapping[str, Floats]) -> Floats:
    block, gap = seen["achieved_goal"], seen["observation"][9:11].sum()
    way = block - seen["observation"][:3]
    if np.linalg.norm(way) < 0.02:
        return _move(seen["desired_goal"] - block if gap < 0.055 else way, _SHUT)
    return _move(way + 0.05 * _UP * (np.linalg.norm(way[:2]) > 0.015), _OPEN)


def _push(seen: Mapping[str, Floats]) -> Floats:
    """Goes over the block to its far side from the goal, and pushes from there."""
    block, hand = seen["achieved_goal"], seen["observation"][:3]
    way = (seen["desired_goal"] - block) * (1 - _UP)
    if (distance := float(np.linalg.norm(way))) < 0.025:
        return _move(np.zeros(3), 0)
    ahead, offset = way / distance, (hand - block) * (1 - _UP)
    behind = -offset @ ahead
    if behind > 0.025 and np.linalg.norm(offset + behind * ahead) < 0.025:
        if hand[2] - block[2] > 0.02:
            return _move(block - 0.07 * ahead - hand, 0)
        aim = block + (min(distance, 0.06) - 0.04) * ahead
        return _move(2 * (block - behind * ahead - hand) + aim - block + behind * ahead, 0, 0.6)
    if hand[2] - block[2] < 0.04:
        return _move(0.1 * _UP, 0)
    return _move(2 * (block - 0.07 * ahead + 0.06 * _UP - hand), 0)
