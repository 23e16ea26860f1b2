"""Where episodes start: anywhere alike, or more often where they have been failing."""

from typing import Any

import torch
from torch import Tensor

from mocaptk import ranks
from mocaptk.character.reference import FPS
from mocaptk.envs.library import Library

_HORIZON = FPS
"""Frames. A start is to blame for a failure this soon after it."""
_MEMORY = 0.8
"""The share of the counts that is kept at each review."""
_REVIEW_SAMPLES = 20_000


class Starts:
    def __init__(self, library: Library, adaptive: float, weights: Tensor | None = None) -> None:
        """`adaptive` is the share of starts that is drawn by the risk of failing.

        The rest are in proportion to `weights` (rows,), and never a clip's last frame.
        """
        self._library, self._adaptive = library, adaptive
        self._uniform = (~library.is_end).double() * (1 if weights is None else weights)
        self._uniform /= self._uniform.sum()
        self._counts, self._recent = torch.zeros(2, 2, len(library.next)).unbind()
        """Of visits and of failures: every process's, and this one's since the last review."""
        self._unreviewed = 0
        self._cumulative = self._uniform.cumsum(0)

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        """Rows of the library."""
        shares = torch.rand(count, generator=generator, dtype=torch.float64)
        return torch.searchsorted(self._cumulative, shares * self._cumulative[-1], right=True)

    def note(self, rows: Tensor, failed: Tensor) -> None:
        """Count a step from each of these rows."""
        if not self._adaptive:
            return
        self._recent.index_add_(1, rows, torch.stack([torch.ones(len(rows)), failed.float()]))
        self._unreviewed += ranks.tally(len(rows))[0]
        if self._unreviewed >= max(_REVIEW_SAMPLES, 2 * len(self._uniform)):
            self._review()

    def _review(self) -> None:
        """Counting failures where they happen, not where their episode began, is fair to the
        start of a long clip, and gives a figure for every frame that is passed."""
        visits, failures = self._counts.mul_(_MEMORY).add_(ranks.total(self._recent))
        hazard = failures / (visits + 1)
        total = torch.zeros_like(hazard)
        for _ in range(_HORIZON):
            total = hazard + total[self._library.next]
        risk = (1e-3 - torch.expm1(-total)) * self._uniform
        self._cumulative = self._uniform.lerp(risk / risk.sum(), self._adaptive).cumsum(0)
        self._recent.zero_()
        self._unreviewed = 0

    def state_dict(self) -> dict[str, Any]:
        keys = "counts", "recent", "unreviewed", "cumulative"
        return {key: getattr(self, f"_{key}") for key in keys}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for key in self.state_dict():
            setattr(self, f"_{key}", state[key])
