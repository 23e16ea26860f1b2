"""The CPU engine: MuJoCo's batch of simulations on a thread pool."""

import os

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from mocaptk.character.character import Character
from mocaptk.sim.protocol import State
from mocaptk.sim.scene import FAST, Physics, build_scene

_TOP_SPEED = 1000.0
"""m/s or rad/s. MuJoCo itself objects only at 1e10, long after a state has become nonsense."""


def cores() -> int:
    """How many this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def silence_mujoco() -> None:
    """Divergence is counted, so MuJoCo need not print it or leave a log file behind."""
    log = mujoco.MjLogConfig.get()
    log.logto_console = log.logto_file = False
    log.set()


class CpuSimulator:
    def __init__(self, character: Character, count: int, physics: Physics = FAST) -> None:
        self.character, self.count, self.physics = character, count, physics
        spec = build_scene(character, physics)
        spec.compiler.discardvisual = True
        self.batch = Batch(spec.compile(), count, min(cores(), count))
        self._qpos, self._qvel, self._ctrl = self.batch.qpos, self.batch.qvel, self.batch.ctrl
        self._fresh = self.batch.state[0].copy()
        silence_mujoco()

    def step(self, targets: Tensor) -> Tensor:
        self._ctrl[:] = targets.numpy()
        diverged = np.zeros(self.count, bool)
        try:
            self.batch.step(nstep=self.physics.substeps)
        except SimulationError as error:
            diverged[error.ids] = True
        diverged |= ~(np.abs(self._qvel).max(axis=1) < _TOP_SPEED)
        if self.batch.warning.any():  # MuJoCo has put some back to rest, which looks healthy
            diverged |= self.batch.warning.reshape(self.count, -1).any(axis=1)
        if diverged.any():
            self.batch.reset(diverged)
        return torch.from_numpy(diverged)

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
