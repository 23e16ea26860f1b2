"""What the character tasks share: episodes that start on a reference frame and end in a fall."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mocaptk.character.reference import FPS
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Layout, Outcome
from mocaptk.envs.senses import Sensed, on_floor, turned, twisted
from mocaptk.envs.starts import Starts
from mocaptk.sim.protocol import Simulator, State

EPISODE_STEPS = 10 * FPS

_JOLT = 0.1
"""Rad/s of noise on the root's spin and the joints at the start, so that no two episodes agree."""


class ImitationEnv(ABC):
    """Implements the environment protocol. A task adds its observations, targets and reward."""

    observation_layout: Layout
    action_limit = torch.pi
    samples_a_step = 1
    follows_time: bool
    """Whether the character must keep to the reference frame by frame."""

    def __init__(
        self,
        sim: Simulator,
        library: Library,
        seed: int,
        adaptive: float = 0,
        weights: Tensor | None = None,
    ) -> None:
        self.sim, self.library, self.count = sim, library, sim.count
        character = sim.character
        self.action_layout: Layout = {character.hinge_names[n]: 1 for n in character.driven}
        on_legs = character.moved_by[np.ix_(np.array(character.feet), character.driven)].any(axis=0)
        self._jolted = torch.tensor([3, 4, 5, *(6 + character.driven)])
        self.action_scale = torch.where(torch.as_tensor(on_legs), 1.0, 0.5)
        self.generator = torch.Generator(torch.get_default_device()).manual_seed(seed)
        self.starts = Starts(library, adaptive, weights)
        self.row = torch.zeros(self.count, dtype=torch.long)
        """Each episode's place in the library."""
        self.age = torch.zeros(self.count, dtype=torch.long)
        self.state = sim.state()
        """As of the last step."""
        self.sensed = library.senses(self.state)
        self.fallen = torch.zeros(self.count, dtype=torch.bool)
        """As of the last step. Evaluation counts these, not every reason to end an episode."""
        self.memory: dict[str, Tensor] = {}
        """The task's own state, kept in checkpoints."""

    @abstractmethod
    def observe(self) -> Tensor: ...

    @abstractmethod
    def _base_targets(self) -> Tensor:
        """What an action of zero gives the servos."""

    @abstractmethod
    def _judge(self, diverged: Tensor) -> Outcome:
        """Score the step just taken. May add to `fallen`."""

    @abstractmethod
    def _begin(self, ids: Tensor, rows: Tensor, places: Tensor) -> None:
        """Fill in `memory` for new episodes, which start at these points of the floor."""

    def _sense(self, state: State) -> Sensed:
        return self.library.senses(state)

    def step(self, actions: Tensor) -> Outcome:
        library, rows = self.library, self.row
        diverged = self.sim.step(self._base_targets() + actions)
        self.state = state = self.sim.state()
        self.sensed = self._sense(state)
        self.age += 1
        self.fallen = (state.clearance <= library.floor.index_select(0, rows)).any(1)
        outcome = self._judge(diverged)
        self.starts.note(rows, outcome.terminated)
        return outcome

    def reset(self, ids: Tensor) -> None:
        self.start_at(ids, self.starts.draw(len(ids), self.generator))

    def start_trials(self, clips: Tensor, steps: int) -> Tensor:
        """Start every episode for an evaluation, and return how many steps each should last.

        That is `steps` from a random frame of a clip that loops, or the whole of any other.
        """
        library = self.library
        loops, lengths = library.loops[clips], library.lengths[clips]
        frames = (torch.rand(self.count, generator=self.generator) * loops * lengths).long()
        self.start_at(torch.arange(self.count), library.first[clips] + frames)
        return torch.where(loops, steps, lengths - 1)

    def notes(self) -> dict[str, Tensor]:
        """What an evaluation should record of this frame, beside the character's motion."""
        return {}

    def start_at(self, ids: Tensor, rows: Tensor, at: tuple[complex, float] | None = None) -> None:
        """Start episodes from these rows of the library, moved to a place and heading if given."""
        library, spins = self.library, len(self._jolted)
        jolt = _JOLT * torch.randn(len(ids), spins, generator=self.generator)
        qpos, qvel = library.qpos[rows], library.qvel[rows]
        qvel[:, self._jolted] += jolt
        self.sensed.copy_rows(ids, library.sensed, rows)
        if at:
            place, heading = at
            turn = (heading - library.sensed.heading[rows]).double()
            qpos[:, 0], qpos[:, 1], qpos[:, 3:7] = (
                place.real,
                place.imag,
                twisted(qpos[:, 3:7], turn),
            )
            qvel[:, :3] = turned(qvel[:, :3, None], turn)[..., 0]
            self.sensed.heading[ids] = heading
        self.sim.reset(ids, qpos, qvel)
        self.sensed.features[ids, -spins:] += jolt
        self.row[ids], self.age[ids] = rows, 0
        self._begin(ids, rows, on_floor(qpos))

    def state_dict(self) -> dict[str, Any]:
        return {
            "sim": self.sim.snapshot(),
            "generator": self.generator.get_state(),
            "row": self.row,
            "age": self.age,
            "sensed": vars(self.sensed),
            "memory": self.memory,
            "starts": self.starts.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.sim.restore(state["sim"])
        self.generator.set_state(state["generator"].cpu())
        self.row, self.age, self.memory = state["row"], state["age"], state["memory"]
        self.sensed = Sensed(**state["sensed"])
        self.starts.load_state_dict(state["starts"])
