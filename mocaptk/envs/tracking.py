"""Tracking: follow a reference frame by frame."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mocaptk.envs.imitation import EPISODE_STEPS, ImitationEnv
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.envs.senses import turned, wrapped
from mocaptk.sim.protocol import Simulator

LOST = 0.5
"""Metres. A body this far from its place around the root counts as a fall."""
X = dict(
    wj=0.3,
    wb=0.4,
    wv=0.3,
    kj=2,
    kb=150,
    kv=10,
    kh=100,
    speed=1.0,
    ff=1.0,
    lead=0.0,
    obs=0,
    stray=0.35,
)


class TrackingEnv(ImitationEnv):
    follows_time = True

    def __init__(self, sim: Simulator, library: Library, seed: int) -> None:
        super().__init__(sim, library, seed)
        senses = library.senses
        self.memory["heading"] = torch.zeros(self.count)
        model = sim.character.model
        lag = torch.from_numpy(model.dof_damping[6:] / model.actuator_gainprm[:, 0])
        self._feedforward = (
            library.qpos[:, 7:] + (X["ff"] * lag + X["lead"]) * library.qvel[:, 6:]
        ).float()
        self.reset(torch.arange(self.count))
        self.observation_layout = {"x": self.observe().shape[1]}

    def observe(self) -> Tensor:
        library, own = self.library, self.sensed.features
        pose = library.senses.pose
        ahead = library.sensed.features[library.next[self.row]]
        h = self._heading_error()[:, None]
        if X["obs"] == 0:
            return torch.cat(
                [own, library.phase[self.row], h, (ahead - own)[:, : pose.stop + 3]], dim=1
            )
        now = library.sensed.features[self.row]
        if X["obs"] == 1:
            return torch.cat(
                [now - own, library.phase[self.row], h, ahead[:, : pose.stop + 3]], dim=1
            )
        if X["obs"] == 2:
            return torch.cat([now - own, library.phase[self.row], h], dim=1)
        if X["obs"] == 3:
            return torch.cat(
                [
                    now - own,
                    library.phase[self.row],
                    h,
                    ahead[:, 32:47],
                    library.sensed.features[
                        library.next[library.next[library.next[library.next[self.row]]]], 32:47
                    ],
                ],
                dim=1,
            )

    def _base_targets(self) -> Tensor:
        return self._feedforward[self.library.next[self.row]]

    def _begin(self, ids: Tensor, rows: Tensor) -> None:
        self.memory["heading"][ids] = self.library.sensed.heading[rows]

    def _heading_error(self) -> Tensor:
        return wrapped(self.memory["heading"] - self.sensed.heading)

    def _judge(self, diverged: Tensor) -> Outcome:
        library, part = self.library, self.library.senses.part
        self.memory["heading"] = wrapped(self.memory["heading"] + library.turn[self.row])
        self.row = library.next[self.row]
        wanted = turned(library.sensed.bodies[self.row], self._heading_error())
        misses = (wanted - self.sensed.bodies).square().sum(-1)
        errors = (library.sensed.features[self.row] - self.sensed.features).square()
        speed_error = errors[:, part["root_velocity"]].sum(1)
        reward = (
            X["wj"] * torch.exp(-X["kj"] * errors[:, part["joint_angles"]].sum(1))
            + X["wb"]
            * torch.exp(
                -X["kb"] * (misses.mean(1) + errors[:, 0] * 0.2)
                if X["kb"] > 0
                else X["kb"] * misses.sqrt().mean(1)
            )
            + X["wv"] * torch.exp(-X["kv"] * speed_error)
        )
        self.fallen |= misses.amax(1) > LOST**2
        failed = (
            self.fallen | (speed_error > X["speed"] ** 2) | (misses.amax(1) > X["stray"] ** 2)
        ) & ~diverged
        over = torch.where(
            library.loops[library.clip[self.row]],
            self.age >= EPISODE_STEPS,
            library.is_end[self.row],
        )
        return Outcome(reward, failed, (over | diverged) & ~failed, diverged)
