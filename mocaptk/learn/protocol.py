"""What a trainer needs from a learner."""

from typing import Any, Protocol

from torch import nn

from mocaptk.envs.protocol import Policy


class Learner(Protocol):
    samples: int
    networks: nn.ModuleDict
    """All the weights that it takes to play, or to start another run from."""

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

    def load_state_dict(self, state: dict[str, Any]) -> None: ...
