"""What a training method is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeVar

import torch

from mocaptk.envs.protocol import Policy
from mocaptk.learn.protocol import Learner
from mocaptk.sim.scene import FAST, Physics
from mocaptk.trials.protocol import Trials

_Material = TypeVar("_Material")


@dataclass(frozen=True)
class Setup(Generic[_Material]):
    """All that a task is made from, beside its settings."""

    material: _Material
    """A character's clips, or an external environment and its demonstrations."""
    count: int
    seed: int
    physics: Physics = FAST
    base: tuple[Any, Policy] | None = None
    """For a method that rests on another's run: a task of that run, and its policy."""
    warp: bool = False
    """Whether the engine is MuJoCo Warp."""


@dataclass(frozen=True)
class Preset:
    settings: Any
    """A frozen dataclass."""
    samples: int
    """The budget when none is given."""


@dataclass(frozen=True)
class Network:
    """A kind of policy. Methods that share one can start from each other's weights."""

    name: str
    shape: tuple[str, ...]
    """The settings that its weights depend on."""
    sees_reference: bool = False
    """If so, it can be given clips that it was not trained on."""


@dataclass(frozen=True)
class Method:
    preset: Preset
    task: Callable[[Setup[Any], Any], Any]
    """Takes the settings too."""
    learner: Callable[[Any, Any, torch.Generator], Learner]
    """Takes that task, the settings and a generator."""
    trials: Callable[[Any], Trials]
    """Takes the settings."""
    network: Network
    suited: Callable[[Any, Any], Preset] | None = None
    """Chooses another preset by the material, and by the settings that were asked for."""
    polish: Preset | None = None
    """For a run that goes on from another with the same clips: a dict of the settings to change."""
    rests_on: str | None = None
    """The method whose run `--init` must name, and which stays frozen underneath."""
    demonstrations: Literal["unused", "optional", "needed"] | None = None
    """None for a method of characters. The others learn in an external environment."""
    cheapness: int = 1
    """How many of its samples cost as much as a step of a simulation. Checks are spaced by it."""
    runs_on_warp: bool = False
    """Its task is all tensors, and needs no more of an engine than the protocol."""

    @property
    def defaults(self) -> Any:
        return self.preset.settings

    @property
    def is_external(self) -> bool:
        return self.demonstrations is not None

    def preset_for(self, material: Any, asked: Any) -> Preset:
        return self.suited(material, asked) if self.suited else self.preset
