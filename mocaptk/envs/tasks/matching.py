"""Learned motion matching, with no physics: a policy reaches targets by nudging the query."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mocaptk.arrays import Ints, StateDict
from mocaptk.envs.base import EnvConfig, Layout, Networks, StepResult
from mocaptk.envs.commands import Command, CourseCommand, LocationCommand
from mocaptk.matching.controller import INTERVAL, Matcher
from mocaptk.matching.courses import Course
from mocaptk.matching.database import Database
from mocaptk.matching.features import PATH

_EPISODE_SECONDS = 30
_BONUS = 5.0
"""The reward for reaching a target. Going straight for it at the commanded speed earns 1 a step."""
_JUMP_COST = 0.2
_HORIZON = 3.0  # metres, beyond which a target's distance makes no difference


@dataclass(frozen=True)
class MatchingTask:
    database: Database
    assist: float

    @property
    def observation_layout(self) -> Layout:
        features = self.database.features.shape[1]
        return {"features": features, "plain_query": PATH, "target": 2, "speed": 1}

    @property
    def action_layout(self) -> Layout:
        return {"future_positions": PATH // 2, "future_directions": PATH // 2}

    def make(self, config: EnvConfig) -> "MatchingEnv":
        return MatchingEnv(self, config)


class MatchingEnv:
    """A step is one search, and the frames until the next. An action is added to the query's
    future positions and directions, in the units of the scaled features."""

    action_limit = 20.0
    action_repeat = 1

    def __init__(self, task: MatchingTask, config: EnvConfig) -> None:
        self.num_envs, database = config.num_envs, task.database
        self.matcher = matcher = Matcher(database, self.num_envs, task.assist)
        self.generator = torch.Generator().manual_seed(config.seed)
        self.observation_layout, self.action_layout = task.observation_layout, task.action_layout
        self.action_scale = torch.ones(PATH)
        self.command: Command = LocationCommand(self.num_envs, matcher.fps, database.entry_speeds)
        self.age = torch.zeros(self.num_envs, dtype=torch.long)
        self.reset(torch.arange(self.num_envs))

    def observe(self) -> Tensor:
        matcher, back = self.matcher, np.exp(-1j * self.matcher.heading)
        velocity, offset = self.command.velocity.numpy() * back, self.command.offset.numpy() * back
        offset /= np.maximum(np.abs(offset) / _HORIZON, 1)
        parts = [matcher.database.features[matcher.row], matcher.wanted_path(velocity)]
        parts += [offset.real, offset.imag, np.abs(velocity)]
        return torch.from_numpy(np.column_stack(parts)).float()

    def step(self, actions: Tensor) -> StepResult:
        rows, never = self.matcher.row.copy(), torch.zeros(self.num_envs, dtype=torch.bool)
        task = torch.stack([self.step_frame(actions) for _ in range(INTERVAL)]).sum(0)
        jump = -_JUMP_COST * torch.from_numpy(self.matcher.row != rows + INTERVAL)
        timed_out = self.age.add_(1) >= _EPISODE_SECONDS * self.matcher.fps // INTERVAL
        log = {"reward/task": task, "reward/jump": jump}
        return StepResult.of(task + jump, never, timed_out, never, log=log)

    def step_frame(self, actions: Tensor) -> Tensor:
        """Play one frame, and return its share of the task's reward."""
        matcher, command = self.matcher, self.command
        velocity, before = command.velocity.numpy().copy(), matcher.place.copy()
        matcher.step(velocity, actions.numpy())
        command.update(self._places(), self.generator)
        error = np.abs((matcher.place - before) * matcher.fps - velocity) / (np.abs(velocity) + 0.1)
        bonus = _BONUS * command.reached if isinstance(command, LocationCommand) else 0
        return torch.from_numpy((1 - error) / INTERVAL).float() + bonus

    def reset(self, ids: Tensor) -> None:
        entries = self.matcher.database.entries
        rows = entries[torch.randint(len(entries), (len(ids),), generator=self.generator).numpy()]
        self._start(ids, rows, 0j, 0.0)

    def follow(self, course: Course) -> None:
        """Start the only episode at the course's start, already going its way."""
        self.command = CourseCommand(course, self.matcher.fps)
        self._start(torch.arange(1), *self.matcher.database.departure(course))

    def prepare(self, networks: Networks, samples: int | None = None) -> None:
        """It has no networks of its own, and no curriculum."""

    def _start(self, ids: Tensor, rows: Ints, place: complex, heading: float) -> None:
        self.matcher.start(ids.numpy(), rows, place, heading)
        speed = torch.from_numpy(self.matcher.database.speeds[rows])
        headings = torch.full(ids.shape, heading)
        self.command.begin(ids, self._places()[ids], headings, speed, self.generator)
        self.age[ids] = 0

    def _places(self) -> Tensor:
        return torch.from_numpy(self.matcher.place.astype(np.complex64))

    def state_dict(self) -> StateDict:
        return {
            "generator": self.generator.get_state(),
            "age": self.age,
            "command": self.command.state_dict(),
            "matcher": {k: torch.from_numpy(v) for k, v in self.matcher.state_dict().items()},
        }

    def load_state_dict(self, state: StateDict) -> None:
        self.generator.set_state(state["generator"])
        self.age = state["age"]
        self.command.load_state_dict(state["command"])
        self.matcher.load_state_dict(state["matcher"])
