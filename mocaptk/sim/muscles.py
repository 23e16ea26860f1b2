"""A character that only muscles move. A PD law says which torques are wanted, and a coordinator
says how to excite the muscles for them, several times in each control step."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import mujoco
import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats, Ints, compiled
from mocaptk.character.character import MUSCLE_LAG, Character
from mocaptk.sim.cpu import CpuSimulator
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


class _Anatomy(NamedTuple):
    parameters: Floats
    """(muscles, 9+) MuJoCo's, for the active force."""
    passive: Floats
    ranges: Floats
    """(muscles, 2) the shortest and the longest of each path."""
    columns: Ints
    """(hinges,) the driven joint that each is, or follows."""


class MuscleSimulator(CpuSimulator):
    def __init__(self, character: Character, count: int, physics: Physics = FAST) -> None:
        super().__init__(
            character, count, replace(physics, substeps=max(physics.substeps, REFLEXES))
        )
        model, batch, driven = character.model, self.batch, character.driven
        columns = np.searchsorted(driven, character.tree.leaders)
        prm = model.actuator_gainprm, model.actuator_biasprm, model.actuator_lengthrange
        self._anatomy = _Anatomy(*prm, columns)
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
                _temper(
                    batch.model.actuator_dynprm, batch.model.opt.timestep, batch.act, batch.ctrl
                )
            self._controls[reflex] = batch.ctrl[0]
            diverged |= self._advance(self.physics.substeps // REFLEXES)
        return self._restart(diverged)

    def demand(self, targets: Floats) -> Demand:
        """The muscles' paths are as MuJoCo last worked them out: at most a substep ago."""
        driven = self.character.driven
        angles, rates = self._qpos[:, 7 + driven], self._qvel[:, 6 + driven]
        torques = (self.gains * (targets - angles - MUSCLE_LAG * rates)).astype("f4")
        levers = np.zeros((self.count, len(self._controls[0]), len(driven)), "f4")
        slopes = self.character.slopes(self._qpos)
        _linearise(self._anatomy, slopes, levers, torques, *self._fields)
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


@compiled
def _linearise(
    anatomy: _Anatomy,
    slopes: Floats,
    levers: Floats,
    torques: Floats,
    lengths: Floats,
    velocities: Floats,
    moments: Floats,
    counts: Ints,
    dofs: Ints,
) -> None:
    """Fill in the levers, and take the slack muscles' share off the torques."""
    for n in range(len(lengths)):
        entry = 0
        for m in range(lengths.shape[1]):
            prm = anatomy.parameters[m]
            rest = (anatomy.ranges[m, 1] - anatomy.ranges[m, 0]) / (prm[1] - prm[0])
            length = prm[0] + (lengths[n, m] - anatomy.ranges[m, 0]) / rest
            speed = velocities[n, m] / (rest * prm[6])
            active = prm[2] * _force_length(length, prm[4], prm[5]) * _force_speed(speed, prm[8])
            slack = anatomy.passive[m, 2] * anatomy.passive[m, 7]
            slack *= _stretch(length, anatomy.passive[m, 5])
            for _ in range(counts[n, m]):
                hinge = dofs[n, entry] - 6
                if hinge >= 0:
                    arm = -moments[n, entry] * slopes[n, hinge]
                    levers[n, m, anatomy.columns[hinge]] += active * arm
                    torques[n, anatomy.columns[hinge]] -= slack * arm
                entry += 1


@compiled
def _temper(lags: Floats, step: float, activations: Floats, excitations: Floats) -> None:
    """MuJoCo moves an activation on by one Euler step, which at a coarse step overshoots. So give
    it the excitation that ends where four fine steps would have."""
    for n in range(len(activations)):
        for m in range(activations.shape[1]):
            start = level = activations[n, m]
            for _ in range(4):
                gap = excitations[n, m] - level
                level += gap * step / 4 / _lag(lags[m], level, gap)
            excitations[n, m] = start + (level - start) * _lag(lags[m], start, level - start) / step


@compiled
def _lag(lags: Floats, level: float, gap: float) -> float:
    return float(lags[0] * (0.5 + 1.5 * level) if gap > 0 else lags[1] / (0.5 + 1.5 * level))


@compiled
def _force_length(length: float, least: float, most: float) -> float:
    """MuJoCo's curves, in lengths at rest. It offers them for only one muscle at a time."""
    x = (1 - length) / (1 - least) if length < 1 else (length - 1) / (most - 1)
    return 1 - 2 * x * x if x < 0.5 else 2 * max(1 - x, 0.0) ** 2


@compiled
def _force_speed(speed: float, most: float) -> float:
    if speed <= 0:
        return max(speed + 1, 0.0) ** 2
    return most - max(most - 1 - speed, 0.0) ** 2 / (most - 1)


@compiled
def _stretch(length: float, most: float) -> float:
    x = max(2 * (length - 1) / (most - 1), 0.0)
    return x * x / 2 if x < 1 else x - 0.5
