"""Limits on the contact forces in an environment that runs on MuJoCo."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import mujoco
import numpy as np

from mocaptk.arrays import Floats
from mocaptk.envs.gym.registry import UNSAFE, Gym, physics_of
from mocaptk.envs.gym.spec import GymSpec
from mocaptk.envs.gym.vector import EnvCopy
from mocaptk.errors import InputError
from mocaptk.settings import refuse_unknown


class ForceLimits(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Adds to each step's info whether it ended with a body pressed harder than its limit."""

    def __init__(self, env: Gym, limits: Mapping[str, float]) -> None:
        """`limits` are in N, by the name of a body."""
        super().__init__(env)
        if not (physics := physics_of(env)):
            raise InputError(
                "force_limit reads contacts from MuJoCo, which this environment does not run on. "
                "Leave it out."
            )
        model, self._data = physics
        names = [model.body(number).name for number in range(model.nbody)]
        refuse_unknown(limits, list(filter(None, names)), "body for force_limit")
        self._limits = np.array([limits.get(name, np.inf) for name in names])

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        unsafe = bool((contact_forces(self._data) > self._limits).any())
        return observation, reward, terminated, truncated, info | {UNSAFE: unsafe}


def check_at_rest(spec: GymSpec, limits: Mapping[str, float]) -> None:
    """Raises InputError for limits that the environment cannot have, or no policy could keep."""
    copy = EnvCopy(ForceLimits(spec.probe, limits), spec.spaces)
    copy.reset(0)
    copy.step(np.zeros(spec.spaces.action_size))
    if any(copy.episode.unsafe):
        assert copy.physics
        model, data = copy.physics
        forces = {name: contact_forces(data)[model.body(name).id] for name in limits}
        over = ", ".join(f"{k} has {forces[k]:.0f} N" for k in limits if forces[k] > limits[k])
        raise InputError(
            f"force_limit is passed at the first step, with no action: {over}. Raise it above that."
        )


def contact_forces(data: mujoco.MjData) -> Floats:
    """(bodies,) N: the sum of the normal forces of each body's contacts."""
    model, wrench = data.model, np.zeros(6)
    forces = np.zeros(model.nbody)
    for number, geoms in enumerate(data.contact.geom):
        mujoco.mj_contactForce(model, data, number, wrench)
        forces[model.geom_bodyid[geoms[geoms >= 0]]] += wrench[0]  # a flex has no geom
    return forces
