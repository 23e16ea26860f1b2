"""The declaration of a metric, from which shared code prints and plots it."""

from dataclasses import dataclass
from typing import Literal

SHARE = "share"
"""The unit of a fraction, which is printed as a percentage."""


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str = ""
    """Metrics that have one unit share a panel of the learning curves."""
    better: Literal["higher", "lower", "neither"] = "neither"
    shown: Literal["progress", "curves", "report"] = "report"
    """In the progress bar too, in the curves and the printed tables too, or only in the report."""

    def format(self, value: float) -> str:
        label = self.name.removesuffix(f"_{self.unit}").replace("_", " ")
        if self.unit == SHARE:
            return f"{label} {value:.0%}"
        return f"{label} {value:.3g} {self.unit}".rstrip()

    def merit(self, value: float | None) -> float:
        """More is better, and a metric with no data is the worst."""
        return -float("inf") if value is None else -value if self.better == "lower" else value
