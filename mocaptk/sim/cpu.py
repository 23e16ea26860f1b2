"""The CPU engine: MuJoCo's batch of simulations on a thread pool."""

import os

import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from mocaptk.arrays import Bools, Floats
from mocaptk.character.character import silence_mujoco
from mocaptk.character.soles import feet
from mocaptk.sim.base import TOP_SPEED, State
from mocaptk.sim.scene import Scene


def cores() -> int:
    """How many this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class CpuSimulator:
    def __init__(self, scene: Scene, num_envs: int) -> None:
        self.scene, self.num_envs, own = scene, num_envs, scene.character.model
        threads = cores() // int(
            os.environ.get("LOCAL_WORLD_SIZE", 1)
        )  # torchrun's ranks share them
        self.batch = batch = Batch(scene.compile(), num_envs, min(max(threads, 1), num_envs))
        self._qpos, self._qvel = batch.qpos[:, : own.nq], batch.qvel[:, : own.nv]
        self._fresh = batch.state[0].copy()
        silence_mujoco()

    def step(self, targets: Tensor) -> Tensor:
        self.batch.ctrl[:] = targets.numpy()
        return self._restart(self._advance(self.scene.substeps))

    def _advance(self, substeps: int) -> Bools:
        """Returns which simulations MuJoCo gave up on."""
        diverged = np.zeros(self.num_envs, bool)
        try:
            self.batch.step(nstep=substeps)
        except SimulationError as error:
            diverged[error.ids] = True
        return diverged | self._warned()

    def _warned(self) -> Bools:
        """MuJoCo has put these back to rest, which looks healthy."""
        return np.asarray(self.batch.warning.reshape(self.num_envs, -1).any(axis=1))

    def _restart(self, diverged: Bools) -> Tensor:
        diverged |= ~(np.abs(self.batch.qvel).max(axis=1) < TOP_SPEED)
        if diverged.any():
            self.batch.reset(diverged)
        return torch.from_numpy(diverged)

    def push(self, forces: Tensor) -> None:
        character = self.scene.character
        trunk = self.batch.model.body(character.body_names[character.trunk]).id
        self.batch.xfrc_applied[:, trunk, :2] = torch.view_as_real(forces).numpy()

    def controls(self) -> Tensor:
        return torch.from_numpy(np.tile(self.batch.ctrl[0], (self.scene.substeps, 1)))

    def reset(self, ids: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        rows = ids.numpy()
        self.batch.state[rows] = self._fresh
        self._qpos[rows], self._qvel[rows] = qpos.numpy(), qvel.numpy()

    def state(self) -> State:
        return State.of(self.scene.character, self._qpos, self._qvel)

    def foot_speeds(self) -> Tensor:
        return torch.from_numpy(feet(self.scene.character, self._qpos, self._qvel)[1]).float()

    def snapshot(self) -> Tensor:
        """Each simulation's mjSTATE_INTEGRATION."""
        return torch.from_numpy(self.batch.state.copy())

    def restore(self, snapshot: Tensor) -> None:
        self.batch.state[:] = snapshot.numpy()

    def object_state(self, name: str) -> tuple[Floats, Floats]:
        """Writable views of a free object's pose (num_envs, 7) and velocity (num_envs, 6)."""
        model = self.batch.model
        joint = model.joint(model.body(name).jntadr[0])
        pose, velocity = (
            self.batch.qpos[:, joint.qposadr[0] :],
            self.batch.qvel[:, joint.dofadr[0] :],
        )
        return pose[:, :7], velocity[:, :6]

    def scale_object(self, name: str, sizes: Floats, masses: Floats) -> None:
        """Give each simulation's copy of an object so many times its size and mass in the scene."""
        batch, model = self.batch, self.batch.model
        geom, body, sizes = model.geom(name).id, model.body(name).id, sizes[:, None]
        batch.expand("geom_size")[:, geom] = sizes * model.geom_size[geom]
        batch.expand("geom_aabb")[:, geom] = sizes * model.geom_aabb[geom]
        batch.expand("geom_rbound")[:, geom] = sizes[:, 0] * model.geom_rbound[geom]
        batch.expand("body_mass")[:, body] = masses * model.body_mass[body]
        inertia = masses[:, None] * sizes**2 * model.body_inertia[body]
        batch.expand("body_inertia")[:, body] = inertia
        state = batch.state.copy()
        batch.set_const()
        batch.state[:] = state
