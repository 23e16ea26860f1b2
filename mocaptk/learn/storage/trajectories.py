"""A replay buffer of consecutive real steps, from which a world model learns."""

from typing import NamedTuple

import torch
from torch import Tensor

from mocaptk.arrays import StateDict


class Steps(NamedTuple):
    states: Tensor
    """Before the step."""
    pd_targets: Tensor
    rows: Tensor
    """The rows of the reference that were aimed for."""
    continues: Tensor
    """Whether the state that is stored next followed from these targets, and from nothing else."""


class TrajectoryBuffer:
    """A ring of (time, environments, ...)."""

    def __init__(self, length: int, num_envs: int, state_size: int, joints: int) -> None:
        shape, self.added = (length, num_envs), 0
        self._steps = Steps(
            torch.empty(*shape, state_size),
            torch.empty(*shape, joints),
            torch.empty(shape, dtype=torch.long),
            torch.empty(shape, dtype=torch.bool),
        )

    def add(self, steps: Steps) -> None:
        """One step of every environment."""
        for ring, values in zip(self._steps, steps, strict=True):
            ring[self.added % len(ring)] = values
        self.added += 1

    def draw(self, count: int, window: int, generator: torch.Generator, newest: float = 1) -> Steps:
        """Runs of consecutive steps, (window, count, ...), from the `newest` share of the ring.

        Half of them come from the latest quarter of that.
        """
        length, num_envs = self._steps.rows.shape
        choices = min(self.added, int(newest * length)) - window + 1
        age = (torch.rand(count, generator=generator).square() * choices).long() % choices
        times = (self.added - window - age + torch.arange(window)[:, None]) % length
        places = (
            times * num_envs + torch.randint(num_envs, (count,), generator=generator)
        ).flatten()
        parts = (ring.flatten(0, 1).index_select(0, places) for ring in self._steps)
        return Steps(*(torch.unflatten(part, 0, (window, count)) for part in parts))

    def state_dict(self) -> StateDict:
        return {"added": self.added, "steps": [ring[: self.added].clone() for ring in self._steps]}

    def load_state_dict(self, state: StateDict) -> None:
        self.added = state["added"]
        for ring, saved in zip(self._steps, state["steps"], strict=True):
            ring[: self.added] = saved
