"""gymnasium-robotics' Fetch tasks on MuJoCo's batch: the same model, starts and observations.

That package spends over half of a step in Python. Here the Python is shared by every simulation.
"""

import os
from collections.abc import Sequence
from typing import Any, cast

import mujoco
import numpy as np
from gymnasium.wrappers import OrderEnforcing, TimeLimit
from mujoco.batch import Batch, SimulationError

from mocaptk.arrays import Bools, Floats
from mocaptk.envs.goal_env import ACHIEVED, DESIRED
from mocaptk.envs.gym.registry import UNSTABLE, Gym
from mocaptk.motion.episode import OBSERVATION
from mocaptk.sim.cpu import cores

_PACKAGE = "gymnasium_robotics.envs.fetch."
_MOVE = 0.05
"""Metres from the hand to its target, for an action of 1."""
_TURN = (1.0, 0.0, 1.0, 0.0)
"""What is added to the hand's quaternion to give its target's."""
_FINGERS = ("robot0:r_gripper_finger_joint", "robot0:l_gripper_finger_joint")


def fetch_task(env: Gym) -> str | None:
    """`reach`, `push`, `slide` or `pick_and_place`, unless a subclass or wrapper may change it."""
    while type(env) in (TimeLimit, OrderEnforcing):
        env = env.env  # type: ignore[attr-defined]
    module = type(env).__module__
    return module.removeprefix(_PACKAGE) if module.startswith(_PACKAGE) else None


class FetchBatch:
    """Copies of an environment that `fetch_task` knows. They start and step together."""

    def __init__(self, env: Gym, count: int) -> None:
        """`env` draws the starts, and is left at the last of them."""
        self._env = cast(Any, env.unwrapped)
        self._model = model = self._env.model
        threads = cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        self._batch = Batch(model, count, min(max(threads, 1), count))
        for name in ("xpos", "xquat", "site_xpos", "site_xmat", "cdof", "subtree_com"):
            self._batch.bind(name)
        self._hand = model.body("robot0:gripper_link").id
        self._fingers = [model.joint(name).qposadr[0] for name in _FINGERS]
        self._finger_dofs = [model.joint(name).dofadr[0] for name in _FINGERS]
        self._servos = model.jnt_qposadr[model.actuator_trnid[:, 0]]
        self._grip = _Site(model, "robot0:grip")
        self._block = _Site(model, "object0") if self._env.has_object else None
        self._goals = np.zeros((count, 3))
        self.diverged: Bools = np.zeros(count, bool)
        """Which simulations have become unstable since they started."""

    def reset(self, seeds: Sequence[int]) -> dict[str, Floats]:
        """Each simulation starts as the environment does with its seed."""
        env, batch = self._env, self._batch
        batch.reset(stage=mujoco.mjtStage.mjSTAGE_NONE)
        for state, goal, seed in zip(batch.state, self._goals, seeds, strict=True):
            goal[:] = env.reset(seed=seed)[0][DESIRED]
            mujoco.mj_getState(self._model, env.data, state, mujoco.mjtState.mjSTATE_INTEGRATION)
        batch.forward(stage=mujoco.mjtStage.mjSTAGE_POS)
        self.diverged[:] = False
        return self._observe()

    def step(self, actions: Floats) -> dict[str, Floats]:
        """`actions` are (simulations, 4), from -1 to 1."""
        env, batch = self._env, self._batch
        batch.mocap_pos[:, 0] = batch.xpos[:, self._hand] + actions[:, :3] * _MOVE
        batch.mocap_quat[:, 0] = batch.xquat[:, self._hand] + _TURN
        batch.ctrl[:] = batch.qpos[:, self._servos] + (0 if env.block_gripper else actions[:, 3:])
        try:
            batch.step(nstep=env.n_substeps)
            if env.block_gripper:
                batch.qpos[:, self._fingers] = 0
                batch.forward(stage=mujoco.mjtStage.mjSTAGE_POS)
        except SimulationError as error:
            self.diverged[error.ids] = True
        self.diverged |= batch.warning[:, UNSTABLE].reshape(len(actions), -1).any(axis=1)
        return self._observe()

    def _observe(self) -> dict[str, Floats]:
        from gymnasium_robotics.utils.rotations import mat2euler

        batch, dt = self._batch, self._env.dt
        hand, velocity, _ = self._grip.motion(batch, dt)
        fingers = batch.qpos[:, self._fingers]
        achieved, parts = hand, [hand, fingers]
        if self._block:
            achieved, linear, angular = self._block.motion(batch, dt)
            angles = mat2euler(batch.site_xmat[:, self._block.id].reshape(-1, 3, 3))
            parts = [hand, achieved, achieved - hand, fingers, angles, linear - velocity, angular]
        state = np.hstack([*parts, velocity, batch.qvel[:, self._finger_dofs] * dt])
        return {OBSERVATION: state, ACHIEVED: achieved, DESIRED: self._goals.copy()}


class _Site:
    def __init__(self, model: mujoco.MjModel, name: str) -> None:
        self.id, body = model.site(name).id, model.site(name).bodyid[0]
        self._root = model.body_rootid[body]
        self._dofs = np.zeros(model.nv)
        """1 for each degree of freedom that moves it."""
        while body:
            self._dofs[model.dof_bodyid == body] = 1
            body = model.body_parentid[body]

    def motion(self, batch: Batch, dt: float) -> tuple[Floats, Floats, Floats]:
        """Its position, and how far it moves and turns in `dt`.

        As in gymnasium-robotics, the Jacobian is from before the last substep and the joint
        velocities from after it, so no velocity that MuJoCo computes would do.
        """
        twist = dt * np.einsum("nd,ndk->nk", batch.qvel * self._dofs, batch.cdof)
        position, angular = batch.site_xpos[:, self.id].copy(), twist[:, :3]
        arm = position - batch.subtree_com[:, self._root]
        return position, twist[:, 3:] + np.cross(angular, arm), angular
