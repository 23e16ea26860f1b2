"""The GPU engine: MuJoCo Warp, on torch's default device. Its arrays are torch's, with no copy."""

import gc
from dataclasses import replace

import mujoco_warp
import torch
import warp
from torch import Tensor

from mocaptk.character.soles import SOFTNESS, sole_spheres
from mocaptk.sim.base import TOP_SPEED, State, matrices
from mocaptk.sim.scene import Scene

_CONTACTS = 48
"""The solver has rows for so many in each simulation. One that has more counts as diverged."""
_POOLED = 24
"""At first, the pool of contacts that all simulations share has room for so many from each."""
_LACKS_ROWS, _POOL_IS_FULL = (
    sum(int(mujoco_warp.OverflowType[name]) for name in names)
    for names in (("NEFC", "NJMAX_NNZ"), ("BROADPHASE", "NARROWPHASE", "CCD"))
)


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
        self._compiled, character = model, scene.character
        self._allocate(_POOLED)
        self._fresh, tree = torch.tensor(model.qpos0).float(), character.tree
        self._soles = {
            model.body(character.body_names[foot]).id: [
                torch.tensor(each).float() for each in sole_spheres(character, foot)
            ]
            for foot in character.feet
        }
        self._owners = torch.tensor(tree.hull_bodies)
        self._centres, self._radii = (
            torch.tensor(each).float() for each in (tree.hull_centres, tree.hull_radii)
        )

    def _allocate(self, pooled: int) -> None:
        self._pooled, model = pooled, self._compiled
        with warp.ScopedDevice(self._device):
            rows = 3 * _CONTACTS + 2 * model.nv
            self._data = data = mujoco_warp.make_data(model, self.num_envs, pooled, njmax=rows)
            self._graph = self._captured() if self._device.is_cuda else None
        names = "time", "qpos", "qvel", "qacc_warmstart", "ctrl", "xfrc_applied"
        self._fields: list[Tensor] = [warp.to_torch(getattr(data, name)) for name in names]
        _, self._qpos, self._qvel, _, self._ctrl, self._forces = self._fields
        self._positions, self._orientations = warp.to_torch(data.xpos), warp.to_torch(data.xquat)
        self._overflow = warp.to_torch(data.overflow)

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
        """A full pool drops contacts of any simulation, so the step is redone in a larger one."""
        self._ctrl.copy_(targets)
        before = self.snapshot()
        while True:
            self._overflow.zero_()
            with warp.ScopedDevice(self._device):
                warp.capture_launch(self._graph) if self._graph else self._advance()
            if not (self._overflow & _POOL_IS_FULL).any():
                break
            self._allocate(2 * self._pooled)
            self.restore(before)
        is_wild = ~(self._qvel.abs().amax(1) < TOP_SPEED)
        diverged: Tensor = is_wild | (self._overflow & _LACKS_ROWS > 0)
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

    def foot_speeds(self) -> Tensor:
        """MuJoCo gives a body's spin, and its velocity at the character's centre of mass."""
        data, speeds = self._data, []
        with warp.ScopedDevice(self._device):
            for stage in (mujoco_warp.kinematics, mujoco_warp.com_pos, mujoco_warp.com_vel):
                stage(self._model, data)
        velocities, centre = warp.to_torch(data.cvel), warp.to_torch(data.subtree_com)[:, 1:2]
        for foot, (centres, radii) in self._soles.items():
            turn = matrices(self._orientations[:, foot])
            points = self._positions[:, foot, None] + centres @ turn.mT
            spin, drift = velocities[:, foot, None].split(3, dim=2)
            moving = drift + torch.linalg.cross(spin, points - centre)
            shares = torch.softmax((radii - points[..., 2]) / SOFTNESS, dim=1)
            speeds.append((shares[..., None] * moving[..., :2]).sum(1).norm(dim=1))
        return torch.stack(speeds, dim=1)

    def snapshot(self) -> Tensor:
        return torch.cat([field.reshape(self.num_envs, -1) for field in self._fields], dim=1)

    def restore(self, snapshot: Tensor) -> None:
        parts = torch.split(snapshot, [field[0].numel() for field in self._fields], dim=1)
        for field, part in zip(self._fields, parts, strict=True):
            field.copy_(part.reshape(field.shape))
