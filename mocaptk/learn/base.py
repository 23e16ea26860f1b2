"""The learner protocol, and the one way to extend an on-policy learner."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from torch import Tensor, nn

from mocaptk.arrays import StateDict
from mocaptk.envs.base import Networks, StepResult
from mocaptk.evaluation.metric import Metric
from mocaptk.learn.optim import Soap

if TYPE_CHECKING:
    from mocaptk.learn.storage.rollout import Batch, Rollout

Weights = Mapping[str, Tensor]
"""The state dict of a learner's `networks`."""


class Learner(Protocol):
    """What the trainer needs. A learner that subclasses this inherits the defaults."""

    samples: int
    networks: nn.ModuleDict
    """All the weights that a policy needs, or that another run can start from."""
    metrics: Sequence[Metric] = ()
    """Those of its logs that are plotted."""
    rank_local: Collection[str]
    """The keys of its state that differ from one rank to another."""

    def warm_up(self) -> None:
        """Called once, for a run that starts from scratch."""

    def warm_start(self, weights: Weights) -> None:
        """Called once instead, with another run's weights."""
        self.networks.load_state_dict(weights)

    def iterate(self) -> dict[str, float]:
        """Collect some samples and learn from them. Returns the logs of both."""

    def env_networks(self) -> Networks:
        """The learned functions that run inside its environments."""
        return {}

    def reward(self, result: StepResult) -> Tensor:
        """The reward that it maximises: the task's own, plus any that it learns."""
        return result.reward

    def state_dict(self) -> StateDict:
        """All that the next iteration depends on."""

    def merge_ranks(self, states: list[StateDict]) -> StateDict:
        """What can be kept of these `rank_local` states, when the number of ranks has changed."""
        return {}

    def load_state_dict(self, state: StateDict) -> None: ...


class Stage(NamedTuple):
    """What a learner is doing before it learns from its rewards."""

    activity: str
    trains_policy: bool
    needed: int
    """The sample count at which the last such stage is over."""


@runtime_checkable
class Staged(Protocol):
    @property
    def stage(self) -> Stage | None: ...


class Extension:
    """A network that learns beside the policy, such as a discriminator or a motion encoder.

    In each iteration the runner calls `before_rollout`, `after_rollout`, `reward` and `update`.
    """

    module: nn.Module
    optimiser: Soap
    metrics: Sequence[Metric] = ()
    transfers = True
    """Whether a warm start takes over its weights."""

    def warm_up(self) -> None:
        """See `Learner.warm_up`."""

    def before_rollout(self) -> Callable[..., Tensor] | None:
        """The function that the environment is to be prepared with, under this extension's name."""
        return None

    def after_rollout(self, rollout: "Rollout") -> dict[str, float]:
        """Learn from the rollout before its rewards are computed, and return logs."""
        return {}

    def reward(self, result: StepResult) -> Tensor | None:
        """What it adds to the task's reward."""
        return None

    def update(self, rollout: "Rollout", batch: "Batch") -> dict[str, float]:
        """Learn from the rollout once it has advantages, and return logs."""
        return {}

    def state_dict(self) -> StateDict:
        """What it keeps in this rank, beside its weights and its optimiser."""
        return {}

    def load_state_dict(self, state: StateDict) -> None:
        """The reverse of `state_dict`."""


def optimiser_states(optimisers: Mapping[str, Soap]) -> StateDict:
    return {name: each.state_dict() for name, each in optimisers.items()}


def load_optimisers(optimisers: Mapping[str, Soap], states: StateDict) -> None:
    for name, each in optimisers.items():
        each.load_state_dict(states[name])


def load_weights(module: nn.Module, weights: Weights, prefix: str) -> None:
    """Fill a module with all the weights whose names start with `prefix` and a dot."""
    start = f"{prefix}."
    module.load_state_dict(
        {k.removeprefix(start): weights[k] for k in weights if k.startswith(start)}
    )
