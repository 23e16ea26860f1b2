"""What a training method is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

import torch

from mocaptk.envs.base import EnvConfig, Policy, Task
from mocaptk.evaluation.base import Evaluator
from mocaptk.learn.base import Learner, Weights

_Source = TypeVar("_Source")
_Settings = TypeVar("_Settings")
_Task = TypeVar("_Task", bound=Task)

Logs = Sequence[Mapping[str, float]]
"""A row for each iteration so far."""


@dataclass(frozen=True)
class Preset(Generic[_Settings]):
    settings: _Settings
    """A frozen dataclass."""
    samples: int
    """The budget when none is given."""
    stages: Sequence[str] = ()
    """The settings that count some of those samples."""

    def budget(self, settings: _Settings) -> int:
        """For these settings. It grows and shrinks with its stages."""
        changes = (getattr(settings, key) - getattr(self.settings, key) for key in self.stages)
        return self.samples + int(sum(changes))


@dataclass(frozen=True)
class Architecture:
    """A kind of policy. Methods that share one can start from each other's weights."""

    name: str
    shape: tuple[str, ...]
    """The settings that its weights depend on."""
    sees_reference: bool = False
    """If so, it can be given clips that it was not trained on."""


@dataclass(frozen=True)
class FrozenRun:
    """What a method is given of the run that it rests on."""

    task: Task
    policy: Policy


@dataclass(frozen=True, kw_only=True)
class Method(Generic[_Source, _Settings, _Task]):
    """Its source is a `MotionDataset`, a `GymSpec` or a `FrozenRun`."""

    preset: Preset[_Settings]
    task: Callable[[_Source, _Settings], _Task]
    learner: Callable[[_Task, _Settings, EnvConfig, torch.Generator], Learner]
    policy: Callable[[_Task, _Settings, Weights], Policy]
    evaluator: Callable[[_Task], Evaluator]
    architecture: Architecture
    choose_preset: Callable[[_Source, _Settings], Preset[_Settings]] | None = None
    """Chooses another preset by the source, and by the settings that were asked for."""
    other_defaults: str = ""
    """What `choose_preset` changes, in sentences for `--help`."""
    former: Mapping[str, object] = field(default_factory=dict)
    """The values that hold for runs which were saved before these settings existed."""
    check: Callable[[_Task, _Settings], object] | None = None
    """Raises InputError if a new run's task cannot support its settings."""
    ranks_by_error: bool = True
    """Whether the last term of `Evaluator.rank` breaks ties. If not, the latest policy wins."""
    diagnose: Callable[[Logs], list[str]] | None = None
    """Says what is going wrong in training, and which setting to change."""
    has_converged: Callable[[Logs], bool] | None = None
    """Asked after each evaluation, if the learner is `Scheduled`. If so, its run ends early."""
    polish: Callable[[_Settings], Preset[_Settings]] | None = None
    """For a run that goes on from another with the same clips, given that one's settings."""
    rests_on: str | None = None
    """The method whose run `--init` must name, and which stays frozen underneath."""
    demonstrations: Literal["unused", "optional", "needed"] | None = None
    """None for a character's method. The others learn in a Gymnasium environment."""
    samples_a_step: int = 1
    """How many of its samples cost as much as a simulated step. Evaluations are spaced by it."""
    runs_on_warp: bool = False
    """Its task is all tensors, and needs no more of an engine than the protocol."""

    @property
    def defaults(self) -> _Settings:
        return self.preset.settings

    @property
    def is_gym(self) -> bool:
        return self.demonstrations is not None

    def preset_for(self, source: _Source, asked: _Settings) -> Preset[_Settings]:
        return self.choose_preset(source, asked) if self.choose_preset else self.preset
