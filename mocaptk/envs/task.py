"""`CharacterTask`: the table of terms and parts that a `CharacterEnv` is composed from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Concatenate, Literal, ParamSpec

import numpy as np
import torch
from torch import Tensor

from mocaptk.character.character import Character
from mocaptk.envs.base import EnvConfig, Layout
from mocaptk.envs.character import CharacterEnv, Part
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.envs.resets import ReferenceStateInit
from mocaptk.errors import InputError
from mocaptk.settings import refuse_unknown
from mocaptk.sim.base import Simulator
from mocaptk.sim.cpu import CpuSimulator
from mocaptk.sim.scene import FAST, STRICT, Box, Physics, Scene

_Parameters = ParamSpec("_Parameters")

Term = Callable[[CharacterEnv], Tensor]
"""Gives a tensor with a row for each environment."""
MakePart = Callable[[CharacterEnv], Part]


class Reward:
    """`weight` times `function(env, **parameters)`. A term with no weight is never computed."""

    def __init__(
        self,
        function: Callable[Concatenate[CharacterEnv, _Parameters], Tensor],
        weight: float,
        *arguments: _Parameters.args,
        **parameters: _Parameters.kwargs,
    ) -> None:
        self.function: Term = lambda env: function(env, *arguments, **parameters)
        self.weight = weight


class Termination:
    """Ends the episodes in which `function(env, **parameters)` is true.

    A "fall" and a "failure" both end the return, but only a fall ends an episode of an evaluation.
    After a "time_out", the return is bootstrapped.
    """

    def __init__(
        self,
        function: Callable[Concatenate[CharacterEnv, _Parameters], Tensor],
        kind: Literal["fall", "failure", "time_out"],
        *arguments: _Parameters.args,
        **parameters: _Parameters.kwargs,
    ) -> None:
        self.function: Term = lambda env: function(env, *arguments, **parameters)
        self.kind = kind
        refuse_unknown([kind], ("fall", "failure", "time_out"), "kind of termination")


@dataclass(frozen=True)
class Observation:
    function: Term
    layout: Layout


@dataclass(frozen=True)
class Action:
    function: Callable[[CharacterEnv, Tensor], Tensor]
    """From the policy's actions to the PD targets."""
    layout: Layout
    scale: Tensor
    """See `Env.action_scale`."""
    limit: float = torch.pi
    repeat: int = 1

    @classmethod
    def of_joints(
        cls, function: Callable[[CharacterEnv, Tensor], Tensor], character: Character
    ) -> "Action":
        """An action for each driven joint. The legs are explored twice as widely as the rest."""
        on_legs = character.moved_by[np.ix_(np.array(character.feet), character.driven)].any(axis=0)
        layout = {character.hinge_names[hinge]: 1 for hinge in character.driven}
        return cls(function, layout, torch.where(torch.as_tensor(on_legs), 1.0, 0.5))


@dataclass(frozen=True, kw_only=True)
class CharacterTask:
    """Implements `Task`. To change a task, `dataclasses.replace` its fields."""

    motions: MotionLib
    action: Action
    observations: Sequence[Observation]
    rewards: Mapping[str, Reward]
    terminations: Mapping[str, Termination]
    reference: MakePart
    resets: Callable[[CharacterEnv], ReferenceStateInit]
    commands: Mapping[str, MakePart] = field(default_factory=dict)
    events: Mapping[str, MakePart] = field(default_factory=dict)
    """Disturbances during training. An evaluation leaves them out, unless it measures them."""
    controller: MakePart | None = None
    """A low-level controller between the policy and the simulator."""
    extras: Mapping[str, Term] = field(default_factory=dict)
    heading: Term | None = None
    """The frame of the proprioception. By default it is the root's twist about the vertical."""
    physics: Physics = FAST
    objects: Sequence[Box] = ()
    engine: Callable[[Scene, int], Simulator] = CpuSimulator

    @property
    def observation_layout(self) -> Layout:
        return {name: size for term in self.observations for name, size in term.layout.items()}

    @property
    def action_layout(self) -> Layout:
        return self.action.layout

    @property
    def parts(self) -> dict[str, MakePart]:
        """In the order in which they are reset and stepped."""
        controller = {"controller": self.controller} if self.controller else {}
        return {**controller, **self.commands, "reference": self.reference, **self.events}

    def make(self, config: EnvConfig) -> CharacterEnv:
        scene, engine = Scene(self.motions.character, self.physics, self.objects), self.engine
        if config.strict:
            scene = replace(scene, physics=STRICT)
        if config.warp and scene.is_original:
            raise InputError("A robot's own file is simulated on the CPU. Leave out --device.")
        if config.warp:
            from mocaptk.sim.warp import WarpSimulator  # an extra

            engine = WarpSimulator
        return CharacterEnv(self, engine(scene, config.num_envs), config)
