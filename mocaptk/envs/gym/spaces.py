"""Converts an environment's own observations and actions to and from a policy's vectors."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray

from mocaptk.arrays import Floats, spans
from mocaptk.envs.base import Layout, Policy
from mocaptk.errors import InputError
from mocaptk.motion.episode import OBSERVATION

MAX_OBSERVATIONS = 4096

_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiBinary, spaces.MultiDiscrete)


class Spaces:
    """A policy's action is from -1 to 1 between the limits. For a discrete one it is a score for
    each choice, and the highest is taken."""

    def __init__(
        self, name: str, observation: spaces.Space[Any], action: spaces.Space[Any]
    ) -> None:
        self.fields: dict[str, spaces.Space[Any]] = dict(leaves(observation))
        self._tree = observation
        for key, space in self.fields.items():
            if not isinstance(space, _ARRAYS):
                raise InputError(f"{name}: its {key} is {space}. Wrap it to give arrays instead.")
        self.observation_layout: Layout = {
            key: int(space.n if isinstance(space, spaces.Discrete) else np.prod(space.shape or ()))
            for key, space in self.fields.items()
        }
        self.observation_size = size = sum(self.observation_layout.values())
        if size > MAX_OBSERVATIONS:
            raise InputError(
                f"{name}: it observes {size:,} numbers, and the limit is {MAX_OBSERVATIONS:,}. "
                "Use a version that observes its state, and not pictures."
            )
        if not isinstance(action, spaces.Box | spaces.Discrete):
            raise InputError(f"{name}: its actions are {action}. Wrap it to take Box or Discrete.")
        self.actions, self.is_discrete = action, isinstance(action, spaces.Discrete)
        self.ranges: tuple[Floats, ...] = ()
        """For a Box: the half-width, the centre, and the lower and upper limit of each action."""
        self.action_size = spaces.flatdim(action)
        self.action_layout = {"action_scores" if self.is_discrete else "action": self.action_size}
        if isinstance(action, spaces.Discrete):
            return
        least, most = (np.ravel(each).astype("f4") for each in (action.low, action.high))
        bounded = np.isfinite(least) & np.isfinite(most) & (least < most)
        low, high = np.where(bounded, least, -1), np.where(bounded, most, 1)
        self.ranges = (high - low) / 2, (high + low) / 2, least, most

    def to_json(self) -> bytes:
        """All that a policy needs of them. The limits of observations are left out."""
        limits = [each.tolist() for each in self.ranges[2:]]
        return json.dumps([_describe(self._tree), _describe(self.actions, limits)]).encode()

    @classmethod
    def from_json(cls, name: str, content: bytes) -> "Spaces":
        return cls(name, *map(_rebuild, json.loads(content)))

    def act(self, policy: Policy, observations: Any) -> NDArray[Any]:
        """From the environment's own observations, one or a batch, to its own actions."""
        fields = dict(leaves(observations))
        try:
            vectors = self.vector(fields)
        except (KeyError, ValueError):
            due = {key: space.shape for key, space in self.fields.items()}
            given = {key: np.shape(value) for key, value in fields.items()}
            raise InputError(f"Observations must have the shapes {due}, not {given}.") from None
        return self.outward(policy.act(torch.from_numpy(vectors)).numpy())

    def vector(self, fields: Mapping[str, Any]) -> Floats:
        """From each field's (..., shape) to (..., observations)."""
        parts = []
        for key, space in self.fields.items():
            value = np.asarray(fields[key])
            if isinstance(space, spaces.Discrete):
                parts.append(value[..., None] == space.start + np.arange(space.n))
            else:
                leading = value.shape[: value.ndim - len(space.shape or ())]
                parts.append(value.reshape(*leading, self.observation_layout[key]))
        return np.concatenate(parts, axis=-1, dtype=np.float32)

    def own(self, vectors: Floats) -> Any:
        """From (..., observations) to a new observation as the environment gives it."""
        columns = iter(spans(self.observation_layout).values())

        def unflatten(space: Any) -> Any:
            if isinstance(space, spaces.Tuple):
                return tuple(map(unflatten, space))
            if isinstance(space, Mapping):
                return {key: unflatten(branch) for key, branch in space.items()}
            values = vectors[..., next(columns)]
            if isinstance(space, spaces.Discrete):
                return space.start + values.argmax(axis=-1)
            return values.reshape(values.shape[:-1] + space.shape).astype(space.dtype)

        return unflatten(self._tree)

    def outward(self, actions: Floats) -> NDArray[Any]:
        """From a policy's (..., actions) to the environment's."""
        if isinstance(self.actions, spaces.Discrete):
            return np.asarray(self.actions.start + actions.argmax(axis=-1))[()]
        half, centre, least, most = self.ranges
        own = np.minimum(np.maximum(centre + half * actions, least), most)
        return np.asarray(own.reshape(actions.shape[:-1] + self.actions.shape), self.actions.dtype)

    def inward(self, actions: NDArray[Any]) -> Floats:
        """From the environment's (steps, ...) to a policy's: within the limits, or one-hot."""
        if isinstance(self.actions, spaces.Discrete):
            choices = self.actions.start + np.arange(self.actions.n)
            return np.asarray(actions[:, None] == choices, np.float32)
        half, centre, least, most = self.ranges
        own = np.clip(actions.reshape(len(actions), -1), least, most)
        return np.asarray((own - centre) / half, np.float32)


def _describe(space: Any, limits: object = None) -> dict[str, Any]:
    if isinstance(space, spaces.Dict):
        return {"dict": [(key, _describe(each)) for key, each in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"tuple": list(map(_describe, space))}
    if isinstance(space, spaces.Discrete):
        return {"n": int(space.n), "start": int(space.start)}
    return {"shape": space.shape, "dtype": space.dtype.name, "limits": limits}


def _rebuild(saved: dict[str, Any]) -> Any:
    if "dict" in saved:
        return spaces.Dict([(key, _rebuild(each)) for key, each in saved["dict"]])
    if "tuple" in saved:
        return spaces.Tuple(map(_rebuild, saved["tuple"]))
    if "n" in saved:
        return spaces.Discrete(**saved)
    shape, dtype = saved["shape"], saved["dtype"]
    low, high = np.reshape(saved["limits"] or np.zeros((2, *shape)), (2, *shape)).astype(dtype)
    return spaces.Box(np.asarray(low), np.asarray(high), dtype=dtype)


def leaves(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The fields of an observation or of its space, named as a demonstration's are."""
    if isinstance(tree, tuple | spaces.Tuple):
        tree = dict(enumerate(tree))
    if not isinstance(tree, Mapping):
        yield prefix or OBSERVATION, tree
        return
    for key, branch in tree.items():
        yield from leaves(branch, f"{prefix}/{key}" if prefix else str(key))
