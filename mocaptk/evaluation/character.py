"""What the evaluators of simulated characters share: their environments, and pushes."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Generic, TypeVar

from mocaptk.character.animation import Animation
from mocaptk.envs.base import EnvConfig, Policy
from mocaptk.envs.character import EPISODE_SECONDS
from mocaptk.envs.events import PeriodicPushes
from mocaptk.envs.task import CharacterTask
from mocaptk.evaluation.base import EpisodeRequest, Evaluation, Metrics, Playback, merits
from mocaptk.evaluation.metric import SHARE, Metric
from mocaptk.evaluation.motion_metrics import SURVIVAL
from mocaptk.evaluation.pushes import MEDIAN_IMPULSE, sweep
from mocaptk.evaluation.verdict import Verdict

PUSHED_SURVIVAL = Metric("pushed_survival", SHARE, "higher", "progress")

_Task = TypeVar("_Task", bound=CharacterTask)


class CharacterEvaluator(ABC, Generic[_Task]):
    """Implements `Evaluator`. A task is measured without its events, and then for survival with."""

    metrics: Sequence[Metric]
    options: Collection[str] = ("--push", "--strict")
    cases = 1

    def __init__(self, task: _Task) -> None:
        self.task, self._events = replace(task, events={}), task.events
        self.character = task.motions.character
        self.metrics = [*self.metrics, PUSHED_SURVIVAL, MEDIAN_IMPULSE]
        self.check_episodes = 64 if len(task.motions.clips) > 1 or task.events else 16
        self.episode_steps = EPISODE_SECONDS * self.character.fps

    @abstractmethod
    def measure(self, task: _Task, policy: Policy, config: EnvConfig) -> Evaluation: ...

    def diagnose(self, policy: Policy, config: EnvConfig, measured: Evaluation) -> Evaluation:
        return Evaluation({})

    @abstractmethod
    def ranking(self, metrics: Metrics) -> Sequence[float]:
        """See `Evaluator.rank`."""

    @abstractmethod
    def verdict(self, metrics: Metrics) -> Verdict: ...

    @abstractmethod
    def play(self, task: _Task, policy: Policy, request: EpisodeRequest) -> Playback[Animation]: ...

    def evaluate(
        self, policy: Policy, config: EnvConfig, diagnostics: bool = False, pushes: bool = False
    ) -> Evaluation:
        result = self.measure(self.task, policy, config)
        if self._events:
            pushed = self.measure(replace(self.task, events=self._events), policy, config)
            result |= Evaluation({PUSHED_SURVIVAL.name: pushed.metrics[SURVIVAL.name]})
        if diagnostics:
            result |= self.diagnose(policy, config, result)
        return result | sweep(self.task, policy, config) if pushes else result

    def rank(self, metrics: Metrics) -> Sequence[float]:
        survival = [sum(merits(metrics, SURVIVAL, PUSHED_SURVIVAL))] if self._events else []
        return [*survival, *self.ranking(metrics)]

    def open(self, policy: Policy, request: EpisodeRequest) -> Playback[Animation]:
        events = {"push": partial(PeriodicPushes, impulse=request.push)} if request.push else {}
        return self.play(replace(self.task, events=events), policy, request)
