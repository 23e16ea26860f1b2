"""The networks that every method builds on."""

import copy
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from mocaptk.parallel.distributed import SINGLE, ProcessGroup

INPUT_LIMIT = 5.0  # standard deviations
STD_FLOOR = 0.01
"""For data in which an input hardly varies until the policy acts, such as a block's height."""


def mlp(sizes: Sequence[int], generator: torch.Generator, last_gain: float = 1.0) -> nn.Sequential:
    """ReLU layers from the first size to the last, drawn from `generator` alone."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(sizes):
        layer = nn.Linear(inputs, outputs, device="meta").to_empty(device=generator.device)
        is_last = len(layers) == 2 * (len(sizes) - 2)
        bound = inputs**-0.5 * (last_gain if is_last else 1)
        for parameter in layer.parameters():
            nn.init.uniform_(parameter, -bound, bound, generator)
        layers += [layer] if is_last else [layer, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


def soft_update(average: nn.Module, latest: nn.Module, share: float) -> None:
    """Polyak averaging: move each weight of `average` this share of the way to `latest`."""
    for old, new in zip(average.parameters(), latest.parameters(), strict=True):
        old.lerp_(new.detach(), share)


class Recurrent(nn.Module):
    """A GRU over a row of concatenated steps, and then an MLP. `sizes` starts with one step's."""

    def __init__(self, sizes: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        self.reader = nn.GRU(sizes[0], sizes[1], batch_first=True, device="meta")
        for parameter in self.reader.to_empty(device=generator.device).parameters():
            nn.init.uniform_(parameter, -(sizes[1] ** -0.5), sizes[1] ** -0.5, generator)
        self.head = mlp(sizes[1:], generator)

    def forward(self, inputs: Tensor) -> Tensor:
        steps = inputs.reshape(inputs[..., 0].numel(), -1, self.reader.input_size)
        outputs: Tensor = self.head(self.reader(steps)[1][0])
        return outputs.view(*inputs.shape[:-1], -1)


class Normaliser(nn.Module):
    """Standardises each input by its running mean and standard deviation."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.long))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("variance", torch.ones(size))
        self.register_buffer("scale", torch.ones(size))

    def forward(self, inputs: Tensor) -> Tensor:
        return ((inputs - self.mean) * self.scale).clamp(-INPUT_LIMIT, INPUT_LIMIT)

    def update(self, inputs: Tensor, group: ProcessGroup = SINGLE, floor: float = 1e-3) -> None:
        """Add every rank's (rows, size). `floor` bounds the standard deviation from below."""
        (rows,) = group.sum_counts(len(inputs))
        self.count += rows
        share, own = rows / int(self.count), len(inputs) / rows
        mean = group.sum(own * inputs.mean(0))
        variance, shift = group.sum(own * (inputs - mean).square().mean(0)), mean - self.mean
        self.variance.lerp_(variance + (1 - share) * shift.square(), share)
        self.mean.lerp_(mean, share)
        self.scale.copy_((self.variance + floor**2).rsqrt())


class Actor(nn.Module):
    """Raw observations in, the mean action out."""

    unit: Tensor
    """(actions,) the size of a typical action. The network's outputs are multiples of it."""

    def __init__(
        self,
        observations: int,
        hidden: Sequence[int],
        unit: Tensor,
        generator: torch.Generator,
        bounded: bool = False,
    ) -> None:
        """If `bounded`, a tanh keeps the actions within a `unit` of zero."""
        super().__init__()
        self.normaliser = Normaliser(observations)
        self.network = mlp([observations, *hidden, len(unit)], generator, last_gain=0.01)
        if bounded:
            self.network.append(nn.Tanh())
        self.register_buffer("unit", unit.clone())

    def frozen_copy(self) -> "Actor":
        """A copy to keep a running average in. It shares the normaliser."""
        return copy.deepcopy(self, {id(self.normaliser): self.normaliser}).requires_grad_(False)

    def forward(self, observations: Tensor) -> Tensor:
        mean: Tensor = self.network(self.normaliser(observations)) * self.unit
        return mean
