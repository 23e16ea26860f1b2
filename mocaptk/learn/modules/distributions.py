"""How a policy explores. Either way, an action is the actor's output plus noise.

Outputs and noise are in units of the noise's scale, and end in a dimension for the action.
"""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


class Distribution(Protocol):
    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor: ...

    def log_ratio(self, new: Tensor, old: Tensor, noise: Tensor) -> Tensor:
        """How much likelier the action `old + noise` has become."""

    def divergence(self, new: Tensor, old: Tensor) -> Tensor:
        """KL(old || new), as a mean over the rows."""

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor: ...


class Gaussian:
    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randn(shape, generator=generator)

    def log_ratio(self, new: Tensor, old: Tensor, noise: Tensor) -> Tensor:
        shift = new - old
        return (shift * (noise - shift / 2)).sum(1)

    def divergence(self, new: Tensor, old: Tensor) -> Tensor:
        return (new - old).square().sum(1).mean() / 2

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return (outputs - actions).square().mean()


class Categorical:
    """The highest of some scores plus Gumbel noise is a draw from their softmax."""

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return -torch.empty(shape).exponential_(generator=generator).clamp(min=1e-20).log()

    def log_ratio(self, new: Tensor, old: Tensor, noise: Tensor) -> Tensor:
        taken = (old + noise).argmax(1, keepdim=True)
        return (new.log_softmax(1) - old.log_softmax(1)).gather(1, taken)[:, 0]

    def divergence(self, new: Tensor, old: Tensor) -> Tensor:
        return (old.softmax(1) * (old.log_softmax(1) - new.log_softmax(1))).sum(1).mean()

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return cross_entropy(outputs, actions)
