"""A demonstration's episode: its observations, actions and rewards."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

OBSERVATION = "observation"
"""The key of an observation that is not a dictionary."""


@dataclass(frozen=True, eq=False)
class Episode:
    """Raises ValueError, naming the field, unless the arrays fit one another and are finite."""

    observations: dict[str, NDArray[Any]]
    """Each has steps rows, or one more if the final one was recorded. `/` joins nested keys."""
    actions: NDArray[Any]
    """(steps, n) floats, or (steps,) integers for discrete actions."""
    rewards: NDArray[Any] | None = None
    """(steps,)"""
    terminated: bool = False
    """It is known to have reached a terminal state."""
    truncated: bool = False
    """It is known to have been cut short, as by a time limit."""
    infos: dict[str, NDArray[Any]] = field(default_factory=dict)
    """Each has steps rows. Unlike the rest, they may be NaN or infinite."""

    def __post_init__(self) -> None:
        _check_numbers("actions", self.actions)
        shape, kind = self.actions.shape, self.actions.dtype.kind
        if (len(shape), kind) not in ((2, "f"), (1, "i"), (1, "u")):
            raise ValueError(
                f"'actions' is {self.actions.dtype} of shape {shape}, "
                "and not (steps, n) floats or (steps,) integers"
            )
        if not self.actions.size:
            raise ValueError(f"'actions' is empty, with shape {shape}")
        if not self.observations:
            raise ValueError("there are no observations")
        for key, array in self.observations.items():
            self._check_rows(key, array, self.steps, self.steps + 1)
        for key, array in self.infos.items():
            self._check_rows(f"infos/{key}", array, self.steps, finite=False)
        if self.rewards is not None:
            self._check_rows("rewards", self.rewards, self.steps)
            if self.rewards.ndim != 1:
                raise ValueError(f"'rewards' has shape {self.rewards.shape}, and not (steps,)")

    @property
    def steps(self) -> int:
        return len(self.actions)

    def _check_rows(self, name: str, array: NDArray[Any], *rows: int, finite: bool = True) -> None:
        _check_numbers(name, array, finite)
        if len(array) not in rows:
            raise ValueError(
                f"{name!r} has shape {array.shape} and 'actions' {self.actions.shape}, "
                f"so it needs {' or '.join(map(str, rows))} rows"
            )


def _check_numbers(name: str, array: NDArray[Any], finite: bool = True) -> None:
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biuf" or not array.ndim:
        raise ValueError(f"{name!r} is not an array of numbers with a row for each step")
    if finite and not (good := np.isfinite(array)).all():
        step = np.unravel_index(good.argmin(), good.shape)[0]
        raise ValueError(f"{name!r} is NaN or infinite at step {step}")
