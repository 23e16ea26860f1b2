"""Reaching targets with no physics: a policy steers motion matching by nudging its query."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Ints
from mocaptk.character.reference import FPS
from mocaptk.envs.goals import Following, Goal, Start, Targets
from mocaptk.envs.protocol import Layout, Outcome
from mocaptk.matching.controller import INTERVAL, Matcher
from mocaptk.matching.courses import Course
from mocaptk.matching.features import PATH

EPISODE_SEARCHES = 30 * FPS // INTERVAL

_BONUS = 5.0
"""For reaching a target. Going straight for it at the commanded speed earns 1 a step."""
_JUMP_COST = 0.2
_SIGHT = 3.0  # metres, beyond which a target's distance makes no difference


class ReachingEnv:
    """A step is one search, and the frames until the next. An action is added to the query's
    future positions and directions, in the units of the scaled features."""

    action_limit = 20.0
    samples_a_step = 1

    def __init__(self, matcher: Matcher, seed: int) -> None:
        self.matcher, database, self.count = matcher, matcher.database, len(matcher.row)
        self.generator = torch.Generator().manual_seed(seed)
        self.observation_layout: Layout = {
            "features": database.features.shape[1],
            "plain_query": PATH,
            "target": 2,
            "speed": 1,
        }
        self.action_layout: Layout = {"future_positions": 6, "future_directions": 6}
        self.action_scale = torch.ones(PATH)
        self.goal: Goal = Targets(self.count, database.repertoire)
        self.age = torch.zeros(self.count, dtype=torch.long)
        self.reset(torch.arange(self.count))

    def observe(self) -> Tensor:
        matcher, back = self.matcher, np.exp(-1j * self.matcher.heading)
        command, offset = self.goal.command.numpy() * back, self.goal.offset.numpy() * back
        offset /= np.maximum(np.abs(offset) / _SIGHT, 1)
        parts = matcher.database.features[matcher.row], matcher.wanted_path(command)
        return torch.from_numpy(
            np.column_stack([*parts, offset.real, offset.imag, np.abs(command)])
        ).float()

    def step(self, actions: Tensor) -> Outcome:
        rows = self.matcher.row.copy()
        reward = sum((self.play_frame(actions) for _ in range(INTERVAL)), torch.zeros(self.count))
        reward -= _JUMP_COST * torch.from_numpy(self.matcher.row != rows + INTERVAL)
        self.age += 1
        never = torch.zeros(self.count, dtype=torch.bool)
        return Outcome.of(reward, never, self.age >= EPISODE_SEARCHES, never)

    def play_frame(self, actions: Tensor) -> Tensor:
        """Returns its share of the step's reward."""
        command, before = self.goal.command.numpy().copy(), self.matcher.place.copy()
        self.matcher.step(command, actions.numpy())
        self.goal.update(self._places(), self.generator)
        miss = np.abs((self.matcher.place - before) * FPS - command) / (np.abs(command) + 0.1)
        reward = torch.from_numpy((1 - miss) / INTERVAL).float()
        return reward + _BONUS * self.goal.reached if isinstance(self.goal, Targets) else reward

    def reset(self, ids: Tensor) -> None:
        entries = self.matcher.database.entries
        rows = entries[torch.randint(len(entries), (len(ids),), generator=self.generator).numpy()]
        self._start(ids, rows, 0j, 0.0)

    def follow(self, course: Course) -> Following:
        """Start the only episode at the course's start, already going its way."""
        self.goal = goal = Following(course)
        self._start(torch.arange(1), *self.matcher.database.setting_out(course))
        return goal

    def _start(self, ids: Tensor, rows: Ints, place: complex, heading: float) -> None:
        self.matcher.start(ids.numpy(), rows, place, heading)
        speed = torch.from_numpy(self.matcher.database.speeds[rows])
        start = Start(self._places()[ids], torch.full(ids.shape, heading), speed)
        self.goal.begin(ids, start, self.generator)
        self.age[ids] = 0

    def _places(self) -> Tensor:
        return torch.from_numpy(self.matcher.place.astype(np.complex64))

    def state_dict(self) -> dict[str, Any]:
        return {
            "generator": self.generator.get_state(),
            "age": self.age,
            "goal": self.goal.state_dict(),
            "matcher": {k: torch.from_numpy(v) for k, v in self.matcher.state_dict().items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.generator.set_state(state["generator"])
        self.age = state["age"]
        self.goal.load_state_dict(state["goal"])
        self.matcher.load_state_dict(state["matcher"])
