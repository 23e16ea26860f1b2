"""What learning needs from a task. Nothing here knows about physics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Generator, Tensor

Layout = dict[str, int]
"""The parts of a vector, in order, and the size of each."""
Policy = Callable[[Tensor], Tensor]
"""From observations to actions."""
TORQUE, EFFORT = 100.0, 0.01
"""Activations meet a demand at a loss of mean((N m missed / TORQUE)^2) + EFFORT mean(a^2)."""


@dataclass(frozen=True)
class Outcome:
    """Of one step of every environment. Each field is (count,) unless it says otherwise."""

    reward: Tensor
    terminated: Tensor
    """The episode failed, and there is nothing more to earn."""
    truncated: Tensor
    """The episode was cut short, through no fault of the policy."""
    diverged: Tensor
    """The simulation broke down. Such a step is also truncated, and must not be learned from."""
    style: Tensor | None = None
    """(count, features) for a learned reward to judge."""
    window: Tensor | None = None
    """Whose latent the policy was given."""
    switched: Tensor | None = None
    """The episode goes on, but has been given something else to do."""
    idle: Tensor | None = None
    """The action could make no difference, so the actor has nothing to learn from it."""
    parameters: Tensor | None = None
    """(count, n) what sets the episode apart, each from 0 to 1."""
    demands: Tensor | None = None
    """(count, 1 + muscles, joints) N m at one moment: what was wanted, and each muscle's most."""

    @classmethod
    def of(
        cls,
        reward: Tensor,
        failed: Tensor,
        over: Tensor,
        diverged: Tensor,
        style: Tensor | None = None,
    ) -> "Outcome":
        """Divergence outranks failure, which outranks running out of time."""
        failed = failed & ~diverged
        truncated = (over | diverged) & ~failed
        return cls(reward.masked_fill(diverged, 0), failed, truncated, diverged, style)


class Env(Protocol):
    """A batch of episodes. One that has ended is left as it is until it is reset."""

    count: int
    samples_a_step: int
    """How many control steps one step of each takes."""
    generator: Generator
    observation_layout: Layout
    action_layout: Layout
    action_scale: Tensor
    """(actions,) how widely each is worth exploring, relative to the others."""
    action_limit: float
    """No useful action is larger."""

    def observe(self) -> Tensor:
        """(count, observations)."""

    def step(self, actions: Tensor) -> Outcome:
        """Apply (count, actions)."""

    def reset(self, ids: Tensor) -> None:
        """Start new episodes in these environments."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class Windowed(Protocol):
    """Stretches of reference to encode."""

    frames: Tensor
    """(rows, features)."""
    rows: Tensor
    """(windows, frames): the rows of each."""
    shares: Tensor
    """(windows, frames): what each counts in a mean over its window."""
    anchors: Tensor
    """(windows, n): what the first coordinates of its latent should be."""
    latents: Tensor
    """(windows, size), for whoever has the encoder to fill in."""

    def draw(self, count: int, generator: Generator) -> Tensor: ...

    def near(self, windows: Tensor, generator: Generator) -> Tensor: ...

    def overlaps(self, windows: Tensor) -> Tensor: ...


class Conditioned(Env, Protocol):
    """Its observations and `Outcome.style` end in the latent of a window."""

    @property
    def windows(self) -> Windowed: ...


@dataclass(frozen=True)
class Trajectory:
    """One episode, as a policy sees it."""

    observations: Tensor
    """A row for each step and, unless a demonstration left it out, one for the end."""
    actions: Tensor
    terminated: bool = False
    failed: Tensor | None = None
    """(steps,) those that are as bad as can be, whatever the goal and whatever came next."""
    number: int = 0
    """Among the episodes of one `GoalTask.play`."""


@dataclass(frozen=True)
class Moment:
    """One step of the episodes that are still going."""

    observations: Tensor
    episodes: Tensor
    """The number of each row's."""
    step: int


Pilot = Callable[[Moment], Tensor]
"""A policy that can tell episodes apart."""


class GoalTask(Protocol):
    """What the off-policy loop needs. Actions are from -1 to 1."""

    count: int
    horizon: int
    """The most steps that an episode has."""
    generator: Generator
    observation_layout: Layout
    action_scale: Tensor
    achieved: slice
    """Where the goals are in an observation."""
    desired: slice
    demos: list[Trajectory]

    def play(self, pilot: Pilot) -> tuple[list[Trajectory], int]:
        """Of `count` episodes, those that did not break down, and the steps that all took."""

    def lessons(self, count: int, generator: Generator) -> tuple[Tensor, Tensor]:
        """Demonstrated observations, and the action that was taken at each."""

    def rewards(self, achieved: Tensor, desired: Tensor) -> Tensor:
        """From (rows, goal) each to (rows,)."""

    def reached(self, achieved: Tensor, desired: Tensor) -> Tensor:
        """Which of them earn as much as the goal itself would."""
