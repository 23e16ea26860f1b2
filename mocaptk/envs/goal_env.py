"""The protocol of goal-conditioned environments, which hindsight experience replay needs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Generator, Tensor

from mocaptk.envs.base import Layout

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"


@dataclass(frozen=True)
class Trajectory:
    """One episode, as a policy sees it."""

    observations: Tensor
    """A row for each step and, unless a demonstration left it out, one for the end."""
    actions: Tensor
    terminated: bool = False
    failed: Tensor | None = None
    """Marks the steps that get the least return, whatever the goal and whatever came next."""
    number: int = 0
    """Its index among the episodes of one `GoalEnv.play`."""


@dataclass(frozen=True)
class Projection:
    """What the networks see of an observation."""

    matrix: Tensor
    """(inputs, observations)."""
    is_scaled: bool = False
    """Whether the inputs are already of a good size, and so must not be normalised."""


@dataclass(frozen=True)
class Timestep:
    """One step of the episodes that are still running."""

    observations: Tensor
    episodes: Tensor
    """The `Trajectory.number` of each row."""
    step: int


BehaviourPolicy = Callable[[Timestep], Tensor]
"""The policy that collects samples. It may act differently in each episode."""


class GoalEnv(Protocol):
    """It is played in whole episodes, with actions from -1 to 1."""

    num_envs: int
    horizon: int
    """The most steps that an episode has."""
    generator: Generator
    observation_layout: Layout
    action_scale: Tensor
    achieved: slice
    """Where the achieved and the desired goal are in an observation."""
    desired: slice
    demos: list[Trajectory]

    def play(self, policy: BehaviourPolicy) -> tuple[list[Trajectory], int]:
        """Play `num_envs` episodes. Returns those that did not break down, and the steps of all."""

    def expert_batch(self, count: int, generator: Generator) -> tuple[Tensor, Tensor]:
        """Demonstrated observations, and the action that was taken at each."""

    def rewards(self, achieved: Tensor, desired: Tensor) -> Tensor:
        """From (rows, goal) each to (rows,)."""

    def reached(self, achieved: Tensor, desired: Tensor) -> Tensor:
        """Which achieved goals earn as much as the desired goal itself would."""
