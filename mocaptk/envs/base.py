"""The protocols that tasks, learners and evaluators share. Nothing here knows about physics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from torch import Generator, Tensor

from mocaptk.arrays import StateDict
from mocaptk.parallel.distributed import SINGLE, ProcessGroup

Layout = dict[str, int]
"""The parts of a vector, in order, and the size of each."""
Networks = Mapping[str, Callable[..., Tensor]]
"""Learned functions that run inside an environment, such as the muscle network, by name."""


@dataclass(frozen=True)
class EnvConfig:
    num_envs: int
    seed: int
    strict: bool = False
    """Whether to use the strict physics in place of the task's own."""
    warp: bool = False
    """Whether the engine is MuJoCo Warp."""
    group: ProcessGroup = SINGLE
    """The processes that step their own shards of these environments in lockstep."""


@dataclass(frozen=True)
class StepResult:
    """The result of one step. Every tensor has a row for each environment."""

    reward: Tensor
    terminated: Tensor
    """The episode failed, and there is nothing more to earn."""
    truncated: Tensor
    """The episode was cut short, through no fault of the policy."""
    diverged: Tensor
    """The simulation broke down. Such a step is also truncated, and must not be learned from."""
    extras: Mapping[str, Tensor] = field(default_factory=dict)
    """Whatever else a learner needs, such as `amp_observations`. Runners know two of the keys.
    `switched` marks an episode that was just given another goal, where the return is cut.
    `idle` marks an action that could make no difference, which the actor's loss leaves out."""
    log: Mapping[str, Tensor] = field(default_factory=dict)
    """Values whose means are logged, such as each reward term."""

    @classmethod
    def of(
        cls,
        reward: Tensor,
        failed: Tensor,
        timed_out: Tensor,
        diverged: Tensor,
        extras: Mapping[str, Tensor] | None = None,
        log: Mapping[str, Tensor] | None = None,
    ) -> "StepResult":
        """Divergence outranks failure, which outranks running out of time. It earns nothing."""
        failed = failed & ~diverged
        truncated = (timed_out | diverged) & ~failed
        log = log or {}
        if diverged.any():
            reward = reward.masked_fill(diverged, 0)
            log = {name: values.masked_fill(diverged, 0) for name, values in log.items()}
        return cls(reward, failed, truncated, diverged, extras or {}, log)


class Env(Protocol):
    """A batch of episodes. One that has ended is left as it is until it is reset."""

    num_envs: int
    action_repeat: int
    """How many control steps, and so how many samples, one step takes."""
    generator: Generator
    observation_layout: Layout
    action_layout: Layout
    action_scale: Tensor
    """How widely each action is worth exploring, relative to the others."""
    action_limit: float
    """No useful action is larger."""

    def observe(self) -> Tensor:
        """(num_envs, observations)."""

    def step(self, actions: Tensor) -> StepResult:
        """Apply (num_envs, actions)."""

    def reset(self, ids: Tensor) -> None:
        """Start new episodes in these environments."""

    def prepare(self, networks: Networks, samples: int | None = None) -> None:
        """Take the latest learned networks and, in training, the sample count for a curriculum."""

    def state_dict(self) -> StateDict: ...

    def load_state_dict(self, state: StateDict) -> None: ...


class Task(Protocol):
    """The description of an environment. Making one builds no simulator."""

    @property
    def observation_layout(self) -> Layout: ...

    @property
    def action_layout(self) -> Layout: ...

    def make(self, config: EnvConfig) -> Env: ...


class Policy(Protocol):
    """The result of training. It needs no simulator, critic or optimiser."""

    @property
    def observation_layout(self) -> Layout: ...

    @property
    def action_layout(self) -> Layout: ...

    @property
    def networks(self) -> Networks:
        """What its environment must be prepared with."""

    def act(self, observations: Tensor) -> Tensor:
        """From (..., observations) to (..., actions), without noise."""

    def export(self) -> dict[str, bytes]:
        """Its networks as ONNX models, by name. The name of the actor is empty."""
