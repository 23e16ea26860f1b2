"""The clips that a task imitates, as tables with a row per frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference, unroll
from mocaptk.envs.senses import Senses, wrapped
from mocaptk.motion.loops import Loop
from mocaptk.sim.protocol import State

_TOUCH = 0.05
"""Metres. A body that comes this near to the floor in a clip may touch it."""


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    reference: Reference
    loop: Loop | None
    phase: Floats
    """(frames, channels, 3): A cos t, A sin t, Hz."""

    @property
    def frames(self) -> int:
        """How many are imitated: the cycle's, or else all."""
        return self.loop.frames if self.loop else self.reference.frames

    def describe(self) -> str:
        if not self.loop:
            return f"{self.name} from start to end"
        start, stop = self.loop.start / self.reference.fps, self.loop.stop / self.reference.fps
        return f"the cycle of {self.name} that lies {start:.2f} to {stop:.2f} s into it"

    def play(self, first: int, count: int) -> Reference:
        """Imitated frames from `first` on: round and round, or else up to the end."""
        if self.loop:
            return unroll(self.reference, self.loop, first, count)
        return self.reference.take(slice(first, first + count))


class Library:
    def __init__(self, character: Character, clips: Sequence[Clip]) -> None:
        self.clips = list(clips)
        self.senses = Senses(character)
        played = [clip.play(0, clip.frames) for clip in clips]
        qpos = np.concatenate([reference.qpos for reference in played])
        qvel = np.concatenate([reference.qvel for reference in played])
        self.qpos, self.qvel = torch.from_numpy(qpos), torch.from_numpy(qvel)
        state = State.of(character, qpos, qvel)
        self.sensed = self.senses(state)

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
        self.starts = rows[~self.is_end]

        self.turn = self.sensed.heading[self.next] - self.sensed.heading
        self.turn[last] += torch.tensor([clip.loop.turn if clip.loop else 0.0 for clip in clips])
        self.turn = wrapped(self.turn)

        phases = [c.phase[c.loop.start : c.loop.stop] if c.loop else c.phase for c in clips]
        self.phase = torch.from_numpy(np.concatenate(phases)[..., :2]).float().flatten(1)

        lowest = torch.stack(
            [part.amin(0) for part in torch.split(state.clearance, lengths.tolist())]
        )
        may_touch = lowest < _TOUCH
        may_touch[:, character.feet] = True
        self.floor = torch.where(may_touch, -torch.inf, 0.0)[self.clip]
        """(rows, bodies): a body with no more clearance than this has fallen."""

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """Rows at which an episode can start."""
        return self.starts[torch.randint(len(self.starts), (count,), generator=generator)]
