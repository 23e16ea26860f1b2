"""A learning rate that falls to nothing at the end of a budget, counted in samples alone."""

import math
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

_WARM_UP, _LEVEL = 2500, 50_000
"""The samples until the rate has risen to its peak, and until it starts to fall."""
_TIMED_SHARE = 0.4
"""A budget of time is turned into samples after this share of it, just before the decay."""
_MARGIN = 0.95
"""The share of the remaining time that is planned for. The rest is for the last evaluation."""
_SHORT_DECAY = 0.4
"""A run that has converged goes on for this share of its samples so far."""


@dataclass
class Schedule:
    """The rate falls with the inverse square root of the samples, which needs no budget. Over the
    second half of a budget it also decays linearly to nothing."""

    peak: float = 1
    budget: tuple[float, float] = (0, 0)
    """The run's total samples and seconds, as they were asked for. Either may be infinite."""
    start: tuple[float, float] = (0, 0)
    """The samples and the seconds that had been spent by then."""
    decay: float = math.inf
    end: float = math.inf
    needs_timing: bool = False

    def rate(self, samples: int) -> float:
        """As a multiple of the usual one."""
        falling = (self.end - samples) / (self.end - self.decay) if samples > self.decay else 1
        level = self.peak * math.sqrt(_LEVEL / max(samples, _LEVEL))
        return level * max(min((samples - self.start[0] + 1) / _WARM_UP, falling, 1), 0)

    def request(self, budget: tuple[float, float], samples: int, seconds: float) -> None:
        """Another budget starts a new decay, unless the run is over and the budget is no larger."""
        is_larger = any(new > old for new, old in zip(budget, self.budget, strict=True))
        if budget != self.budget and (is_larger or samples < self.end):
            self.budget, self.start = budget, (samples, seconds)
            self.needs_timing, self.decay, self.end = budget[1] < math.inf, math.inf, math.inf
            self._end_at(budget[0] if seconds < budget[1] else samples)

    def affordable(self, samples: int, seconds: float) -> int:
        """The samples at which the time will be spent, or 0 while it is too soon to say."""
        taken, left = seconds - self.start[1], max(self.budget[1] - seconds, 0)
        if taken < _TIMED_SHARE * (taken + left):
            return 0
        return samples + int(_MARGIN * left * (samples - self.start[0]) / taken)

    def fix(self, affordable: int) -> None:
        self.needs_timing = False
        self._end_at(affordable)

    def shorten(self, samples: int) -> None:
        """Start the decay now, if it has not begun."""
        if samples < self.decay:
            self.decay = samples
            self.end = min(self.end, samples + _SHORT_DECAY * (samples - self.start[0]))

    def _end_at(self, samples: float) -> None:
        self.end = min(self.end, max(samples, self.start[0]))
        self.decay = min(self.decay, (self.start[0] + self.end) / 2)


@runtime_checkable
class Scheduled(Protocol):
    """A learner that must know its budget. The trainer keeps its `schedule` up to date."""

    schedule: Schedule
