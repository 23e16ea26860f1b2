"""Steering: track what motion matching plays, while that follows commands."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from mocaptk.envs.goals import Commands, Following, Goal, Start
from mocaptk.envs.library import Library
from mocaptk.envs.protocol import Outcome
from mocaptk.envs.senses import on_floor
from mocaptk.envs.starts import Starts
from mocaptk.envs.tracking import TrackingEnv, TrackingSettings
from mocaptk.matching.controller import Matcher
from mocaptk.matching.courses import Course
from mocaptk.settings import within
from mocaptk.sim.protocol import Simulator, State


@dataclass(frozen=True)
class SteeringSettings(TrackingSettings):
    lookahead: float = within(0.4, 0.05, 2)
    command_reward: float = within(0.4, 0, 10)
    """The weight of keeping to the command itself, which the reference only nears."""


class SteeringEnv(TrackingEnv):
    """The matcher is one frame ahead, and its frame is the cue.

    The policy sees what a tracker does, so that it can start from one's weights. The clip that is
    playing may soon be left, so the last thing that it looks ahead to is the commanded velocity.
    """

    def __init__(
        self,
        sim: Simulator,
        library: Library,
        matcher: Matcher,
        settings: SteeringSettings,
        seed: int,
    ) -> None:
        """The library's rows must be those of the matcher's database."""
        self.matcher, database = matcher, matcher.database
        self._command_reward = settings.command_reward
        self.goal: Goal = Commands(sim.count, database.repertoire)
        super().__init__(sim, library, settings, seed)
        entries = torch.from_numpy(database.entries).bincount(minlength=len(library.next))
        self.starts = Starts(library, settings.adaptive_starts, entries)
        self.reset(torch.arange(self.count))

    def follow(self, course: Course) -> Following:
        """Start the only episode at the course's start, already going its way."""
        self.goal = goal = Following(course)
        rows, place, heading = self.matcher.database.setting_out(course)
        self.start_at(torch.arange(1), torch.from_numpy(rows), (place, heading))
        return goal

    def notes(self) -> dict[str, Tensor]:
        return self.goal.notes() | {"ahead": torch.from_numpy(self.matcher.qpos())}

    def _begin(self, ids: Tensor, rows: Tensor, places: Tensor) -> None:
        super()._begin(ids, rows, places)
        heading = self.sensed.heading[ids]
        speed = on_floor(self.library.qvel[rows]).abs()
        self.goal.begin(ids, Start(places, heading, speed), self.generator)
        self.matcher.start(ids.numpy(), rows.numpy(), places.numpy(), heading.numpy(), played=True)

    def _look_ahead(self) -> Tensor:
        outlook = super()._look_ahead()
        command = self.goal.command * torch.exp(-1j * self.sensed.heading)
        outlook[:, self.outlook_part["later_root_velocity"]][:, :2] = torch.view_as_real(command)
        return outlook

    def _judge(self, diverged: Tensor) -> Outcome:
        miss = (on_floor(self.state.qvel) - self.goal.command).abs()
        earned = self._command_reward * torch.exp(-2 * miss) * ~diverged
        outcome = super()._judge(diverged)
        return replace(outcome, reward=outcome.reward + earned)

    def _advance(self) -> None:
        matcher = self.matcher
        self.goal.update(on_floor(self.state.qpos), self.generator)
        matcher.step(self.goal.command.numpy())
        state = State.of(self.sim.character, matcher.qpos(), matcher.qvel())
        heading = torch.from_numpy(matcher.heading).float()
        self.row = torch.from_numpy(matcher.row - 1)
        self.memory["cue"] = self.cues.of(
            self.library.senses(state, heading), state.qpos, state.qvel
        )
        self.memory["turn"] = heading - self.memory["heading"]

    def state_dict(self) -> dict[str, Any]:
        matcher = {key: torch.from_numpy(each) for key, each in self.matcher.state_dict().items()}
        return super().state_dict() | {"goal": self.goal.state_dict(), "matcher": matcher}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.goal.load_state_dict(state["goal"])
        self.matcher.load_state_dict(state["matcher"])
