"""The simulator protocol: what a task needs from a physics engine."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.sim.scene import Scene

TOP_SPEED = 1000.0
"""m/s or rad/s. MuJoCo itself objects only at 1e10, long after a state has become nonsense."""


@dataclass(frozen=True)
class State:
    """The state of many copies of one character, in single precision."""

    qpos: Tensor
    """(num_envs, 7 + hinges)."""
    qvel: Tensor
    """(num_envs, 6 + hinges)."""
    positions: Tensor
    """(num_envs, 3, bodies) metres from the root, along the world's axes."""
    root: Tensor
    """(num_envs, 3, 3) the root's orientation."""
    clearance: Tensor
    """(num_envs, bodies) metres from the floor up to each body."""

    @classmethod
    def of(cls, character: Character, qpos: Floats, qvel: Floats) -> "State":
        bodies = character.place(qpos)
        positions = bodies.positions.swapaxes(1, 2) - qpos[:, :3, None]
        arrays = qpos, qvel, positions, bodies.orientations[:, 0], bodies.clearance
        return cls(*(torch.as_tensor(array.astype("float32", order="C")) for array in arrays))


def matrices(quaternions: Tensor) -> Tensor:
    """(..., 4) of length one to (..., 3, 3)."""
    w, x, y, z = quaternions.unbind(-1)
    skew = torch.stack([w, -z, y, z, w, -x, -y, x, w], dim=-1).view(*w.shape, 3, 3)
    axis = quaternions[..., 1:]
    return 2 * (w[..., None, None] * skew + axis[..., None] * axis[..., None, :]) - torch.eye(3)


class Simulator(Protocol):
    """Copies of one scene, stepped together."""

    scene: Scene
    num_envs: int

    def step(self, targets: Tensor) -> Tensor:
        """Hold PD targets (num_envs, driven hinges) for one control step.

        Returns which simulations diverged, (num_envs,). Those are left finite, but meaningless.
        """

    def push(self, forces: Tensor) -> None:
        """Hold horizontal forces on the trunk, (num_envs,) complex newtons, until a reset."""

    def controls(self) -> Tensor:
        """(substeps, actuators) what the first simulation was given in the last step."""

    def reset(self, ids: Tensor, qpos: Tensor, qvel: Tensor) -> None: ...

    def state(self) -> State: ...

    def foot_speeds(self) -> Tensor:
        """(num_envs, feet) m/s along the floor, of each foot's lowest point."""

    def snapshot(self) -> Tensor:
        """(num_envs, ...) everything that the next step depends on: time, qpos and qvel first."""

    def restore(self, snapshot: Tensor) -> None: ...
