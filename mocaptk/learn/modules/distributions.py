"""How a policy explores. Either way, an action is the actor's output plus noise.

Outputs and noise are in units of the noise's scale, and end in a dimension for the action.
"""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


class Gaussian:
    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return torch.randn(shape, generator=generator)

    def log_ratio(self, new: Tensor, old: Tensor, noise: Tensor) -> Tensor:
        """The log of the new probability of the action `old + noise` over its old one."""
        shift = new - old
        return (shift * (noise - shift / 2)).sum(1)

    def divergence(self, new: Tensor, old: Tensor) -> Tensor:
        """KL(old || new), as a mean over the rows."""
        return (new - old).square().sum(1).mean() / 2

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return (outputs - actions).square().mean()


class Categorical:
    """The Gumbel-max trick: the argmax of logits plus Gumbel noise is a draw from their softmax."""

    def noise(self, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
        return -torch.empty(shape).exponential_(generator=generator).clamp(min=1e-20).log()

    def log_ratio(self, new: Tensor, old: Tensor, noise: Tensor) -> Tensor:
        taken = (old + noise).argmax(1, keepdim=True)
        return (new.log_softmax(1) - old.log_softmax(1)).gather(1, taken)[:, 0]

    def divergence(self, new: Tensor, old: Tensor) -> Tensor:
        return (old.softmax(1) * (old.log_softmax(1) - new.log_softmax(1))).sum(1).mean()

    def cloning_loss(self, outputs: Tensor, actions: Tensor) -> Tensor:
        return cross_entropy(outputs, actions)


Distribution = Gaussian | Categorical
