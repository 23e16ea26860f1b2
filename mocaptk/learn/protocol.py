"""What a trainer needs from a learner."""

from typing import Any, Protocol

from torch import nn

from mocaptk.envs.protocol import Policy


class Learner(Protocol):
    samples: int
    networks: nn.ModuleDict
    """All the weights that it takes to play, or to start another run from."""

    @property
    def own(self) -> tuple[str, ...]:
        """The keys of its state that differ from one process of a run to another."""

    def warm_up(self) -> None:
        """Once, for a run that starts from no other's weights."""

    def take_over(self, networks: dict[str, Any]) -> None:
        """Or else once, with another run's weights."""

    def iterate(self) -> dict[str, float]:
        """Take some samples and learn from them. Returns figures about both."""

    def policy_for(self, env: Any) -> Policy:
        """The result so far, to act in a task like its own."""

    def state_dict(self) -> dict[str, Any]:
        """All that the next iteration depends on."""

    def inherited(self, states: list[dict[str, Any]]) -> dict[str, Any]:
        """What can be kept of `own`, from some of the processes of a run that had other ones."""

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
