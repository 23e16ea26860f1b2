"""The evaluator protocol: what shared code needs to measure a policy, and to show it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from torch import Tensor

from mocaptk.character.animation import Animation
from mocaptk.envs.base import EnvConfig, Policy, StepResult
from mocaptk.envs.gym.recording import GymRecorder
from mocaptk.evaluation.metric import Metric
from mocaptk.evaluation.recovery import Recovery
from mocaptk.evaluation.verdict import Verdict
from mocaptk.formats.script import Step
from mocaptk.matching.courses import Course

_Result_co = TypeVar("_Result_co", covariant=True)

Metrics = dict[str, float | None]
"""A metric that has no data is None."""
Row = dict[str, object]


@dataclass(frozen=True)
class Evaluation:
    metrics: Metrics
    tables: Mapping[str, list[Row] | Row] = field(default_factory=dict)
    """Such as a row for each clip. They hold only what JSON can."""
    pictures: Mapping[str, bytes] = field(default_factory=dict)
    """PNG files for the run's folder, by name."""
    faults: Sequence[str] = ()
    """What went wrong in each episode that broke down."""
    warnings: Sequence[str] = ()
    """What the user should be told, such as why a clip was not completed."""

    def __or__(self, other: "Evaluation") -> "Evaluation":
        return Evaluation(
            self.metrics | other.metrics,
            {**self.tables, **other.tables},
            {**self.pictures, **other.pictures},
            [*self.faults, *other.faults],
            [*self.warnings, *other.warnings],
        )


@dataclass(frozen=True)
class EpisodeRequest:
    """Which episode to show."""

    seed: int
    seconds: float
    """The length of an episode that has no end of its own."""
    most_seconds: float
    clip: str | None = None
    course: Callable[[float], Course] | None = None
    """Takes the usual speed of the task's clips."""
    script: Sequence[Step] | None = None
    push: float = 0
    """The N s of a push every few seconds."""
    recovery: Recovery | None = None
    """Gets a character that plays a clip up again. Without one, a fall ends the episode."""
    reward: Callable[[StepResult], Tensor] = lambda result: result.reward
    """The reward to record, which may include a learned one."""

    def steps(self, fps: float) -> tuple[int, int]:
        """`seconds` and `most_seconds` as numbers of steps."""
        return max(round(self.seconds * fps) - 1, 1), max(round(self.most_seconds * fps) - 1, 1)


@dataclass(frozen=True)
class Playback(Generic[_Result_co]):
    """One episode. Each item that is taken from `frames` plays one more frame of it."""

    frames: Iterator[None]
    result: Callable[[], _Result_co]
    """Gives all that has been played so far."""

    def finish(self) -> _Result_co:
        for _ in self.frames:
            pass
        return self.result()


def merits(metrics: Metrics, *declared: Metric) -> list[float]:
    """The merit of each of these metrics that was measured."""
    return [metric.merit(metrics[metric.name]) for metric in declared if metric.name in metrics]


class Evaluator(Protocol):
    """It is made from a task, and makes the environments that it needs."""

    check_episodes: int
    """How many episodes an evaluation plays during training."""
    episode_steps: int
    """About how long each is."""
    cases: int
    """How many clips or styles take turns in an evaluation."""

    @property
    def metrics(self) -> Sequence[Metric]:
        """All that `evaluate` may give."""

    @property
    def options(self) -> Collection[str]:
        """Which of --clip, --path, --push, --pushes, --script and --strict it can honour."""

    def evaluate(
        self, policy: Policy, config: EnvConfig, diagnostics: bool = False, pushes: bool = False
    ) -> Evaluation:
        """Play an episode in each environment. Training does without the slower `diagnostics`."""

    def rank(self, metrics: Metrics) -> Sequence[float]:
        """The better of two policies has more of the first of these in which they differ."""

    def verdict(self, metrics: Metrics) -> Verdict:
        """Whether a policy with these metrics has learned the task, and what to try if not."""

    def open(
        self, policy: Policy, request: EpisodeRequest
    ) -> Playback[Animation] | Playback[GymRecorder]: ...
