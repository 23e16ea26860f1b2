"""Second chances. Once falls are rare, few samples say anything about them, unless an episode that
has failed is wound back a second or two and played again."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mocaptk.character.reference import FPS
from mocaptk.sim.protocol import Simulator


class Retries:
    def __init__(self, sim: Simulator, live: Callable[[], list[Tensor]]) -> None:
        """`live` gives the task's own tensors that have a row for each episode."""
        self._sim, self._live = sim, live
        self.share = 0.0
        """Of failures that are wound back. With none, nothing is kept."""
        self._older: list[Tensor] = []
        self._newer: list[Tensor] = []
        self._steps, self._failed = 0, torch.zeros(sim.count, dtype=torch.bool)

    def note(self, failed: Tensor) -> None:
        """After each step."""
        if not self.share:
            return
        if not self._steps % FPS:
            now = self._now()
            self._older, self._newer = self._newer or [each.clone() for each in now], now
        self._steps, self._failed = self._steps + 1, failed

    def restart(self, ids: Tensor, generator: torch.Generator) -> None:
        """These have just been given new episodes. Some get their old one back instead."""
        if not self._older:
            return
        again = ids[self._failed[ids] & (torch.rand(len(ids), generator=generator) < self.share)]
        if len(again):
            qpos, qvel, *rest = (each[again] for each in self._older)
            self._sim.reset(again, qpos, qvel)
            for live, old in zip(self._live(), rest, strict=True):
                live[again] = old
        for older, newer, now in zip(self._older, self._newer, self._now(), strict=True):
            older[ids] = newer[ids] = now[ids]

    def _now(self) -> list[Tensor]:
        state = self._sim.state()
        return [state.qpos, state.qvel, *(each.clone() for each in self._live())]

    def state_dict(self) -> dict[str, Any]:
        return {"older": self._older, "newer": self._newer, "steps": self._steps}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._older, self._newer, self._steps = state["older"], state["newer"], state["steps"]
