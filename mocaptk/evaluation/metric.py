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

    @property
    def label(self) -> str:
        return self.name.removesuffix(f"_{self.unit}").replace("_", " ")

    def quantity(self, value: float) -> str:
        if self.unit == SHARE:
            return f"{value:.0%}"
        number = f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
        return f"{number} {self.unit}".rstrip()

    def format(self, value: float) -> str:
        return f"{self.label} {self.quantity(value)}"

    def merit(self, value: float | None) -> float:
        """More is better, and a metric with no data is the worst."""
        return -float("inf") if value is None else -value if self.better == "lower" else value
