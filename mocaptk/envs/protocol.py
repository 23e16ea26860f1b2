"""What learning needs from a task. Nothing here knows about physics."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from torch import Generator, Tensor

Layout = dict[str, int]
"""The parts of a vector, in order, and the size of each."""
Policy = Callable[[Tensor], Tensor]
"""From observations to actions."""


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
