"""A character that only muscles move. A PD law says which torques are wanted, and a coordinator
says how to excite the muscles for them, several times in each control step."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import mujoco
import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.character import MUSCLE_LAG, Character
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.hill import Muscles, linearise, temper
from mocaptk.sim.scene import FAST, Physics

REFLEXES = 4
"""How often in a control step the muscles are excited anew."""
_BANDWIDTH, _MOST_GAIN, _LEAST_GAIN = 30.0, 300.0, 10.0


@dataclass(frozen=True)
class Demand:
    """Activations `a` give the torques `a @ levers`, beyond those of the slack muscles."""

    levers: Tensor
    """(count, muscles, joints) N m."""
    torques: Tensor
    """(count, joints) N m that are wanted of them."""


class MuscleSimulator(CpuSimulator):
    def __init__(self, character: Character, count: int, physics: Physics = FAST) -> None:
        substeps = max(physics.substeps, REFLEXES)
        # The legs always collide, as the original's do. A policy would walk through them.
        super().__init__(character, count, replace(physics, substeps=substeps, self_collision=True))
        model, batch, driven = character.model, self.batch, character.driven
        columns = np.searchsorted(driven, character.tree.leaders)
        prm = model.actuator_gainprm, model.actuator_biasprm, model.actuator_lengthrange
        self._anatomy = Muscles(*prm, columns)
        fields = "actuator_length", "actuator_velocity", "actuator_moment"
        self._fields = [batch.bind(name) for name in (*fields, "moment_rownnz", "moment_colind")]
        self.gains = gains(character)
        self.coordinator: Callable[[Demand], Tensor] = lambda demand: 0 * demand.levers[..., 0]
        """Gives activations (count, muscles). Until it is set, the muscles are slack."""
        self._controls = np.zeros((REFLEXES, model.nu))
        self.demands = [self.demand(np.zeros(len(driven)))]
        """Of the last step."""

    @property
    def activations(self) -> Tensor:
        """(count, muscles) from 0 to 1."""
        return torch.from_numpy(self.batch.act.astype("f4"))

    def step(self, targets: Tensor) -> Tensor:
        batch, diverged = self.batch, np.zeros(self.count, bool)
        batch.forward(stage=mujoco.mjtStage.mjSTAGE_VEL.value)
        self.demands = []
        for reflex in range(REFLEXES):
            self.demands.append(self.demand(targets.numpy()))
            batch.ctrl[:] = self.coordinator(self.demands[-1]).nan_to_num().numpy()
            if self.physics.substeps == REFLEXES:
                temper(batch.model.actuator_dynprm, batch.model.opt.timestep, batch.act, batch.ctrl)
            self._controls[reflex] = batch.ctrl[0]
            diverged |= self._advance(self.physics.substeps // REFLEXES)
        return self._restart(diverged)

    def demand(self, targets: Floats) -> Demand:
        """The muscles' paths are as MuJoCo last worked them out: at most a substep ago."""
        driven = self.character.driven
        angles, rates = self._qpos[:, 7 + driven], self._qvel[:, 6 + driven]
        torques = (self.gains * (targets - angles - MUSCLE_LAG * rates)).astype("f4")
        levers = np.zeros((self.count, self.batch.model.nu, len(driven)), "f4")
        slopes = self.character.slopes(self._qpos)
        linearise(self._anatomy, slopes, levers, torques, *self._fields)
        return Demand(torch.from_numpy(levers), torch.from_numpy(torques))

    def controls(self) -> Tensor:
        return torch.from_numpy(self._controls.repeat(self.physics.substeps // REFLEXES, axis=0))

    def reset(self, ids: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        coupled = self.character.coupled(qpos.numpy(), qvel.numpy())
        super().reset(ids, *map(torch.from_numpy, coupled))


def gains(character: Character) -> Floats:
    """(joints,) N m / rad. Activation lags, so a stiffer pull on a light foot would shake it."""
    model = character.model
    inertias = model.dof_M0[6 + character.driven]
    return np.asarray((inertias * _BANDWIDTH**2).clip(_LEAST_GAIN, _MOST_GAIN))
