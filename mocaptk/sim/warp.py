"""The GPU engine: MuJoCo Warp, on torch's default device. Its arrays are torch's, with no copy."""

import gc
from dataclasses import replace

import mujoco_warp
import torch
import warp
from torch import Tensor

from mocaptk.sim.base import TOP_SPEED, State, matrices
from mocaptk.sim.scene import Scene

_CONTACTS = 48
"""Room for so many for each simulation. One that finds none left counts as diverged."""
_ROOMS = ("NEFC", "NJMAX_NNZ", "BROADPHASE", "NARROWPHASE", "CCD")
_LACKS_ROOM = sum(int(mujoco_warp.OverflowType[name]) for name in _ROOMS)


class WarpSimulator:
    def __init__(self, scene: Scene, num_envs: int) -> None:
        """Warp has no PGS solver, so it always uses Newton's."""
        self.scene = replace(scene, physics=replace(scene.physics, solver="Newton"))
        self.num_envs, model = num_envs, self.scene.compile()
        warp.config.log_level = warp.LOG_WARNING
        warp.init()
        self._device = warp.device_from_torch(torch.get_default_device())
        with warp.ScopedDevice(self._device):
            self._model = mujoco_warp.put_model(model)
            self._model.opt.warn_overflow = False
            rows = 3 * _CONTACTS + 2 * model.nv
            self._data = data = mujoco_warp.make_data(model, num_envs, _CONTACTS, njmax=rows)
            self._graph = self._captured() if self._device.is_cuda else None
        names = "time", "qpos", "qvel", "qacc_warmstart", "ctrl", "xfrc_applied"
        self._fields: list[Tensor] = [warp.to_torch(getattr(data, name)) for name in names]
        _, self._qpos, self._qvel, _, self._ctrl, self._forces = self._fields
        self._fresh = torch.tensor(model.qpos0).float()
        self._positions, self._orientations = warp.to_torch(data.xpos), warp.to_torch(data.xquat)
        self._overflow, tree = warp.to_torch(data.overflow), scene.character.tree
        self._owners = torch.tensor(tree.hull_bodies)
        self._centres, self._radii = (
            torch.tensor(each).float() for each in (tree.hull_centres, tree.hull_radii)
        )

    def _advance(self) -> None:
        for _ in range(self.scene.substeps):
            mujoco_warp.step(self._model, self._data)

    def _captured(self) -> warp.Graph:
        """A step is hundreds of small kernels, and a graph launches them as one."""
        gc.disable()  # freeing an earlier simulator's memory would spoil the capture
        try:
            with warp.ScopedCapture() as capture:
                self._advance()
        finally:
            gc.enable()
        return capture.graph

    def step(self, targets: Tensor) -> Tensor:
        self._ctrl.copy_(targets)
        self._overflow.zero_()
        with warp.ScopedDevice(self._device):
            warp.capture_launch(self._graph) if self._graph else self._advance()
        diverged: Tensor = ~(self._qvel.abs().amax(1) < TOP_SPEED) | (
            self._overflow & _LACKS_ROOM > 0
        )
        if len(ids := diverged.nonzero()[:, 0]):
            self.reset(ids, self._fresh, torch.zeros(()))
        return diverged

    def push(self, forces: Tensor) -> None:
        self._forces[:, 1 + self.scene.character.trunk, :2] = torch.view_as_real(forces)

    def controls(self) -> Tensor:
        return self._ctrl[0].repeat(self.scene.substeps, 1)

    def reset(self, ids: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        for field in self._fields:
            field[ids] = 0
        self._qpos[ids], self._qvel[ids] = qpos.float(), qvel.float()

    def state(self) -> State:
        with warp.ScopedDevice(self._device):
            mujoco_warp.kinematics(self._model, self._data)
        at, turns, owners = (
            self._positions[:, 1:],
            matrices(self._orientations[:, 1:]),
            self._owners,
        )
        heights = at[:, owners, 2] + (turns[:, owners, 2] * self._centres).sum(2) - self._radii
        clearance = torch.full(at.shape[:2], torch.inf)
        clearance.scatter_reduce_(1, owners.expand(self.num_envs, -1), heights, "amin")
        around = at.transpose(1, 2) - self._qpos[:, :3, None]
        return State(self._qpos.clone(), self._qvel.clone(), around, turns[:, 0], clearance)

    def snapshot(self) -> Tensor:
        return torch.cat([field.reshape(self.num_envs, -1) for field in self._fields], dim=1)

    def restore(self, snapshot: Tensor) -> None:
        parts = torch.split(snapshot, [field[0].numel() for field in self._fields], dim=1)
        for field, part in zip(self._fields, parts, strict=True):
            field.copy_(part.reshape(field.shape))
