"""A character that only muscles move.

A PD law gives the torques that are wanted, and a muscle network gives the excitations for them,
several times in each control step.
"""

from collections.abc import Callable
from dataclasses import dataclass

import mujoco
import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.character import MUSCLE_LAG, Character
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.hill import Muscles, limit_excitations, linearise
from mocaptk.sim.scene import Scene

EXCITATIONS = 4
"""How often in a control step the muscles are excited anew."""
_BANDWIDTH, _MOST_GAIN, _LEAST_GAIN = 30.0, 300.0, 10.0


@dataclass(frozen=True)
class Demand:
    """Activations `a` give the torques `a @ peak_torques`, beyond the muscles' passive ones."""

    peak_torques: Tensor
    """(num_envs, muscles, joints) N m: each moment arm times the fully active muscle's force."""
    torques: Tensor
    """(num_envs, joints) N m that are wanted of the muscles."""


class MuscleSimulator(CpuSimulator):
    def __init__(self, scene: Scene, num_envs: int) -> None:
        """The scene's substeps must be a multiple of EXCITATIONS."""
        super().__init__(scene, num_envs)
        character = scene.character
        model, batch, driven = character.model, self.batch, character.driven
        columns = np.searchsorted(driven, character.tree.leaders)
        prm = model.actuator_gainprm, model.actuator_biasprm, model.actuator_lengthrange
        self._anatomy = Muscles(*prm, columns)
        fields = "actuator_length", "actuator_velocity", "actuator_moment"
        self._fields = [batch.bind(name) for name in (*fields, "moment_rownnz", "moment_colind")]
        self._gains = pd_gains(character)
        self.network: Callable[[Tensor, Tensor], Tensor] = lambda peaks, _: 0 * peaks[..., 0]
        """From a demand's two fields to excitations. Until it is set, the muscles are slack."""
        self._controls = np.zeros((EXCITATIONS, model.nu))
        self.demands = [self.demand(np.zeros(len(driven)))]
        """Those of the last control step."""

    @property
    def activations(self) -> Tensor:
        """(num_envs, muscles) from 0 to 1."""
        return torch.from_numpy(self.batch.act.astype("f4"))

    def step(self, targets: Tensor) -> Tensor:
        batch, diverged = self.batch, np.zeros(self.num_envs, bool)
        batch.forward(stage=mujoco.mjtStage.mjSTAGE_VEL.value)
        self.demands = []
        for excitation in range(EXCITATIONS):
            self.demands.append(self.demand(targets.numpy()))
            batch.ctrl[:] = self.network(*vars(self.demands[-1]).values()).nan_to_num().numpy()
            if self.scene.substeps == EXCITATIONS:
                limit_excitations(
                    batch.model.actuator_dynprm, batch.model.opt.timestep, batch.act, batch.ctrl
                )
            self._controls[excitation] = batch.ctrl[0]
            diverged |= self._advance(self.scene.substeps // EXCITATIONS)
        return self._restart(diverged)

    def demand(self, targets: Floats) -> Demand:
        """The muscles' paths are as MuJoCo last worked them out: at most a substep ago."""
        driven = self.scene.character.driven
        angles, rates = self._qpos[:, 7 + driven], self._qvel[:, 6 + driven]
        torques = (self._gains * (targets - angles - MUSCLE_LAG * rates)).astype("f4")
        peaks = np.zeros((self.num_envs, self.batch.model.nu, len(driven)), "f4")
        slopes = self.scene.character.slopes(self._qpos)
        linearise(self._anatomy, slopes, peaks, torques, *self._fields)
        return Demand(torch.from_numpy(peaks), torch.from_numpy(torques))

    def controls(self) -> Tensor:
        return torch.from_numpy(self._controls.repeat(self.scene.substeps // EXCITATIONS, axis=0))

    def reset(self, ids: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        coupled = self.scene.character.coupled(qpos.numpy(), qvel.numpy())
        super().reset(ids, *map(torch.from_numpy, coupled))


def pd_gains(character: Character) -> Floats:
    """(joints,) N m / rad. Activation lags, so a stiffer pull on a light foot would shake it."""
    model = character.model
    inertias = model.dof_M0[6 + character.driven]
    return np.asarray((inertias * _BANDWIDTH**2).clip(_LEAST_GAIN, _MOST_GAIN))
