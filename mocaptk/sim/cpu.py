"""The CPU engine: MuJoCo's batch of simulations on a thread pool."""

import os

import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from mocaptk.arrays import Bools
from mocaptk.character.character import Character, silence_mujoco
from mocaptk.sim.protocol import TOP_SPEED, State
from mocaptk.sim.scene import FAST, Physics, compiled_scene, scene_mjcf


def cores() -> int:
    """How many this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class CpuSimulator:
    def __init__(self, character: Character, count: int, physics: Physics = FAST) -> None:
        self.character, self.count, self.physics = character, count, physics
        self.mjcf = self._scene()
        threads = cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))  # torchrun's share them
        self.batch = batch = Batch(compiled_scene(self.mjcf), count, min(max(threads, 1), count))
        own, self.sizes = character.model, (batch.model.nq, batch.model.nv)
        self._qpos, self._qvel = batch.qpos[:, : own.nq], batch.qvel[:, : own.nv]
        self._fresh = batch.state[0].copy()
        silence_mujoco()

    def _scene(self) -> str:
        """The character comes first in it."""
        return scene_mjcf(self.character, self.physics)

    def step(self, targets: Tensor) -> Tensor:
        self.batch.ctrl[:] = targets.numpy()
        return self._restart(self._advance(self.physics.substeps))

    def _advance(self, substeps: int) -> Bools:
        """Returns which simulations MuJoCo gave up on."""
        diverged = np.zeros(self.count, bool)
        try:
            self.batch.step(nstep=substeps)
        except SimulationError as error:
            diverged[error.ids] = True
        if self.batch.warning.any():  # MuJoCo has put some back to rest, which looks healthy
            diverged |= self.batch.warning.reshape(self.count, -1).any(axis=1)
        return diverged

    def _restart(self, diverged: Bools) -> Tensor:
        diverged |= ~(np.abs(self.batch.qvel).max(axis=1) < TOP_SPEED)
        if diverged.any():
            self.batch.reset(diverged)
        return torch.from_numpy(diverged)

    def push(self, forces: Tensor) -> None:
        chest = 1 + self.character.anatomy.chest
        self.batch.xfrc_applied[:, chest, :2] = torch.view_as_real(forces).numpy()

    def controls(self) -> Tensor:
        return torch.from_numpy(np.tile(self.batch.ctrl[0], (self.physics.substeps, 1)))

    def reset(self, ids: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        rows = ids.numpy()
        self.batch.state[rows] = self._fresh
        self._qpos[rows], self._qvel[rows] = qpos.numpy(), qvel.numpy()

    def state(self) -> State:
        return State.of(self.character, self._qpos, self._qvel)

    def snapshot(self) -> Tensor:
        """Each simulation's mjSTATE_INTEGRATION."""
        return torch.from_numpy(self.batch.state.copy())

    def restore(self, snapshot: Tensor) -> None:
        self.batch.state[:] = snapshot.numpy()
