"""A push is a level force on the chest for a fifth of a second."""

import torch
from torch import Tensor

from mocaptk.character.reference import FPS

DURATION = 6
"""Steps."""
_FIRST, _GAP = FPS, 3 * FPS


def forces(impulses: Tensor, since: Tensor) -> Tensor:
    """Complex newtons, so many steps after pushes of these complex N s have begun."""
    return impulses * ((since >= 0) & (since < DURATION)) * (FPS / DURATION)


def series(impulse: float, steps: int, generator: torch.Generator) -> Tensor:
    """(steps,) complex newtons: after a second, a push from any side, and time to recover."""
    if not impulse:
        return torch.zeros(steps, dtype=torch.complex64)
    times = torch.arange(steps) + _GAP - _FIRST
    ways = torch.exp(2j * torch.pi * torch.rand(steps // _GAP + 2, generator=generator))
    return forces(impulse * ways[times // _GAP], times % _GAP)
