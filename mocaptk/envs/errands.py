"""Style with something to do: keep a heading and speed, or reach one place after another."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mocaptk.character.reference import FPS
from mocaptk.envs.goals import Commands, Following, Goal, Start, Targets
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.envs.senses import on_floor
from mocaptk.envs.style import StyleEnv, StyleSettings
from mocaptk.errors import InputError
from mocaptk.matching.courses import Course
from mocaptk.matching.database import STANDING
from mocaptk.settings import one_of, within
from mocaptk.sim.protocol import Simulator

_STRIDE = 2 * FPS // 3
"""Frames over which a clip's velocity is taken."""


@dataclass(frozen=True)
class ErrandSettings(StyleSettings):
    task: str = one_of("none", "heading", "location")
    task_reward: float = within(0.6, 0, 10)
    """The weight of the task's reward, which is from 0 to 1."""


def velocity_reward(miss: Tensor) -> Tensor:
    """From m/s. The broad half tells a poor attempt from none, and the sharp half pays for care."""
    return (torch.exp(-0.5 * miss) + torch.exp(-3 * miss)) / 2


class ErrandEnv(StyleEnv):
    """Either task comes down to a velocity. For a location it points at the target."""

    def __init__(
        self, sim: Simulator, library: Library, weights: Tensor, settings: ErrandSettings, seed: int
    ) -> None:
        self._soon = library.travel(_STRIDE)
        speeds = self._soon.abs().numpy(force=True)
        if speeds.max() <= STANDING:
            raise InputError(
                f"The task {settings.task} needs a clip that travels, at over {STANDING} m/s. "
                "Choose walks or runs with --clips."
            )
        self.pace = float(np.median(speeds[speeds > STANDING]))
        """m/s: how fast these clips usually travel."""
        self._task_reward = settings.task_reward
        self.goal: Goal = (Commands if settings.task == "heading" else Targets)(sim.count, speeds)
        super().__init__(sim, library, weights, settings, seed)
        self.observation_layout = library.senses.layout | {"command": 2, "command_error": 2}

    def observe(self) -> Tensor:
        command = self.goal.command * torch.exp(-1j * self.sensed.heading)
        return self._with_command(self.sensed.features, command)

    def lessons(self, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        rows = self._draw(count, generator)
        senses, actions = self._lessons_at(rows, generator)
        blur = 0.5 * torch.randn(count, generator=generator, dtype=torch.complex64)
        return self._with_command(senses, self._soon[rows] + blur), actions

    def follow(self, course: Course) -> Following:
        """Start the only episode at the course's start, already going its way."""
        self.goal = goal = Following(course)
        row = (self._soon - abs(course.departure)).abs().argmin()
        self.start_at(torch.arange(1), row[None], (course.start, float(np.angle(course.departure))))
        return goal

    def notes(self) -> dict[str, Tensor]:
        return self.goal.notes()

    def _with_command(self, senses: Tensor, command: Tensor) -> Tensor:
        error = command - on_floor(senses[:, self.library.senses.part["root_velocity"]])
        return torch.cat([senses, torch.view_as_real(command), torch.view_as_real(error)], dim=1)

    def _episodic(self) -> list[Tensor]:
        return [*super()._episodic(), *self.goal.state_dict().values()]

    def _begin(self, ids: Tensor, rows: Tensor, places: Tensor) -> None:
        super()._begin(ids, rows, places)
        start = Start(places, self.sensed.heading[ids], on_floor(self.library.qvel[rows]).abs())
        self.goal.begin(ids, start, self.generator)

    def _judge(self, diverged: Tensor) -> Outcome:
        outcome = super()._judge(diverged)
        earned = velocity_reward((on_floor(self.state.qvel) - self.goal.command).abs())
        self.goal.update(on_floor(self.state.qpos), self.generator)
        return replace(outcome, reward=outcome.reward + self._task_reward * earned * ~diverged)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"goal": self.goal.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.goal.load_state_dict(state["goal"])
