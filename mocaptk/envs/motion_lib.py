"""The clips that a task imitates, as tables with a row per frame."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.envs.proprioception import Proprioception, Sensors, wrap_angle
from mocaptk.envs.targets import TargetFormat
from mocaptk.motion.rotations import steady_heading
from mocaptk.sim.base import State

_TOUCH = 0.05
"""A body that comes this many metres near to the floor in a clip may touch it."""
_BLOCK_ROWS = 20_000
"""Rows are computed in blocks, since that takes several times the memory of the result."""


class MotionLib:
    def __init__(self, character: Character, clips: Sequence[Clip]) -> None:
        self.character, self.clips, self.sensors = character, list(clips), Sensors(character)
        self.targets = TargetFormat(character, self.sensors)
        played = [clip.play(0, clip.frames) for clip in clips]
        qpos = np.concatenate([reference.qpos for reference in played])
        qvel = np.concatenate([reference.qvel for reference in played])
        self.qpos, self.qvel = torch.as_tensor(qpos), torch.as_tensor(qvel)
        headings = np.concatenate([steady_heading(each.qpos[:, 3:7]) for each in played])
        del played
        self.proprioception, clearance = self._proprioception(qpos, qvel, headings)

        self.lengths = lengths = torch.tensor([clip.frames for clip in clips])
        self.loops = torch.tensor([clip.loop is not None for clip in clips])
        self.first = lengths.cumsum(0) - lengths
        last = self.first + lengths - 1
        self.clip = torch.repeat_interleave(lengths)
        rows = torch.arange(len(qpos))
        self.next, self.previous = rows + 1, rows - 1
        self.next[last] = torch.where(self.loops, self.first, last)
        self.previous[self.first] = torch.where(self.loops, last, self.first)
        self.is_end = self.next == rows

        self.turn = self.proprioception.heading[self.next] - self.proprioception.heading
        self.turn[last] += torch.tensor([clip.loop.turn if clip.loop else 0.0 for clip in clips])
        self.turn = wrap_angle(self.turn)

        phases = [c.phase[c.loop.start : c.loop.stop] if c.loop else c.phase for c in clips]
        self.phase = torch.as_tensor(np.concatenate(phases)[..., :2]).float().flatten(1)

        lowest = torch.stack([part.amin(0) for part in torch.split(clearance, lengths.tolist())])
        may_touch = lowest < _TOUCH
        may_touch[:, character.feet] = True
        self.floor = torch.where(may_touch, -torch.inf, 0.0)[self.clip]
        """(rows, bodies): a body with no more clearance than this has fallen."""

    def _proprioception(
        self, qpos: Floats, qvel: Floats, headings: Floats
    ) -> tuple[Proprioception, Tensor]:
        """Each row's proprioception, and its bodies' clearance."""
        tables: list[Tensor] = []
        for first in range(0, len(qpos), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            state = State.of(self.character, qpos[rows], qvel[rows])
            block = self.sensors(state, torch.as_tensor(headings[rows]).float())
            parts = *vars(block).values(), state.clearance
            tables = tables or [part.new_empty(len(qpos), *part.shape[1:]) for part in parts]
            for table, part in zip(tables, parts, strict=True):
                table[rows] = part
        return Proprioception(*tables[:-1]), tables[-1]

    @cached_property
    def next_targets(self) -> Tensor:
        """For each row, the targets of the one after it. A task's environments share this table."""
        return self.targets.pack(self.proprioception, self.qpos, self.qvel)[self.next]

    def later(self, frames: int) -> tuple[Tensor, Tensor]:
        """For each row, the one so many frames on, and the radians turned on the way there."""
        rows, turn = torch.arange(len(self.next)), torch.zeros_like(self.turn)
        for _ in range(frames):
            rows, turn = self.next[rows], turn + self.turn[rows]
        return rows, turn

    def travel(self, frames: int) -> Tensor:
        """Each row's mean velocity over so many frames, in its heading, as complex m/s."""
        velocity = self.sensors.velocity(self.proprioception.features)
        total = torch.zeros_like(velocity)
        for _ in range(frames):
            total = velocity + total[self.next] * torch.exp(1j * self.turn)
        return total / frames
