"""What the stages need in order to measure and to show a task's policy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mocaptk.character.performance import Performance
from mocaptk.envs.imitation import EPISODE_STEPS
from mocaptk.envs.protocol import Policy
from mocaptk.matching.courses import Course

if TYPE_CHECKING:
    from mocaptk.trials.stage import Stage


Figures = dict[str, Any]


@dataclass(frozen=True)
class Order:
    """What to show."""

    steps: int
    """For what has no end of its own."""
    most_steps: int
    clip: int = 0
    course: Course | None = None
    push: float = 0
    """N s, every few seconds."""


@dataclass(frozen=True)
class Trials:
    assess: Callable[[Any, Policy], dict[str, Any]]
    """Takes a fresh task, and returns the figures of docs/evaluation.md."""
    perform: Callable[[Any, Policy, Order], Performance] | None
    """For a character: takes a fresh task with one environment."""
    rank: Callable[[Figures], Sequence[float]]
    """The better of two policies has more of the first of these in which they differ."""
    plays_clips: bool = False
    cases: Callable[[Any], int] = lambda env: 0
    """Takes the task, and counts the clips or styles that take turns in an evaluation."""
    pace: Callable[[Any], float] | None = None
    """For a task that follows courses: takes it, and gives its usual m/s."""
    stage: "Callable[[Any, Policy], Stage] | None" = None
    """For one that plays scripts: takes a fresh task with one environment."""
    has_physics: bool = True
    """Of our own, which `--strict` can refine."""
    episode_steps: Callable[[Any], int] = lambda env: EPISODE_STEPS
    """Takes the task, and gives about how long an episode of its trial is."""
    study: Callable[[Any, Policy], dict[str, Any]] | None = None
    """More figures for an evaluation, which the checks during training do without."""
