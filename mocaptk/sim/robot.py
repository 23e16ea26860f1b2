"""The CPU engine for copies of a robot that differ as real ones do, and whose commands are late."""

from dataclasses import dataclass

import numpy as np
import torch
from mujoco.batch import SimulationError
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import Scene

_RECORDED = ("qfrc_actuator", "qvel")


@dataclass(frozen=True)
class Variation:
    """How each simulation departs from the model. Every array has a row for each."""

    friction: Floats
    """The sliding friction of every contact."""
    mass: Floats
    """A factor on the mass and the inertia of every body. So are the next two on the gains."""
    kp: Floats
    kd: Floats
    centre_of_mass: Floats
    """(num_envs, 3) metres by which the trunk's is moved."""
    zeros: Floats
    """(num_envs, hinges) the angle at which each joint's encoder reads zero."""
    delay: Floats
    """The share of a control step for which the last targets are still held."""


class RobotSimulator(CpuSimulator):
    """It also measures the joints' peak torques and speeds, over every step of the physics."""

    def __init__(self, scene: Scene, num_envs: int) -> None:
        super().__init__(scene, num_envs)
        joints = len(scene.character.hinge_names)
        self.zeros: Floats = np.zeros((num_envs, joints))
        self._is_late = np.zeros((num_envs, scene.substeps, 1), bool)
        self.applied = np.zeros((num_envs, scene.substeps, joints))
        """The servos' true targets in the last step."""
        self.peaks = np.zeros((num_envs, 2, joints), "f4")
        """The largest torques in the last step, and the largest speeds."""

    def vary(self, variation: Variation) -> None:
        batch, model, character = self.batch, self.batch.model, self.scene.character
        batch.expand("geom_friction")[..., 0] = variation.friction[:, None]
        if model.npair:
            batch.expand("pair_friction")[..., :2] = variation.friction[:, None, None]
        batch.expand("body_mass")[:] = variation.mass[:, None] * model.body_mass
        batch.expand("body_inertia")[:] = variation.mass[:, None, None] * model.body_inertia
        trunk = model.body(character.body_names[character.trunk]).id
        batch.expand("body_ipos")[:, trunk] = model.body_ipos[trunk] + variation.centre_of_mass
        kp, kd = character.gains
        batch.expand("actuator_gainprm")[..., 0] = variation.kp[:, None] * kp
        batch.expand("actuator_biasprm")[..., 1] = -variation.kp[:, None] * kp
        batch.expand("actuator_biasprm")[..., 2] = -variation.kd[:, None] * kd
        state = batch.state.copy()
        batch.set_const()
        batch.state[:] = state
        late = np.round(variation.delay * self.scene.substeps)
        self.zeros = variation.zeros
        self._is_late = (np.arange(self.scene.substeps) < late[:, None])[..., None]

    def step(self, targets: Tensor) -> Tensor:
        batch, wanted = self.batch, targets.numpy() + self.zeros
        self.applied = np.where(self._is_late, batch.ctrl[:, None], wanted[:, None])
        diverged = np.zeros(self.num_envs, bool)
        try:
            steps = batch.rollout(self.scene.substeps, self.applied, record=_RECORDED)
            peaks = [np.abs(steps[name][..., 6:]).max(axis=1) for name in _RECORDED]
            self.peaks = np.stack(peaks, axis=1, dtype="f4")
        except SimulationError as error:
            diverged[error.ids] = True
        batch.ctrl[:] = wanted
        diverged_now = self._restart(diverged | self._warned())
        self.peaks[diverged_now.numpy()] = 0
        return diverged_now

    def controls(self) -> Tensor:
        return torch.from_numpy(self.applied[0].copy())

    def reset(self, ids: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        """The servos hold the pose until the first targets arrive."""
        super().reset(ids, qpos, qvel)
        self.batch.ctrl[ids.numpy()] = qpos[:, 7:].numpy()
