"""Whether a policy has learned its task, in plain words. docs/evaluation.md has the thresholds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from mocaptk.evaluation.metric import Metric

_LONGER = "Train it for longer."


class Verdict(TypedDict):
    passed: bool | None
    """None if the task has nothing to judge it by."""
    message: str
    samples: NotRequired[int]
    """The least budget that is worth trying, if that is known."""


@dataclass(frozen=True)
class Threshold:
    metric: Metric
    limit: float
    """The worst value that passes."""
    advice: str = ""
    """What to try if more training does not help."""


def judge(metrics: Mapping[str, float | None], *thresholds: Threshold) -> Verdict:
    """Name the first threshold that is missed. Those of metrics that were not measured are met."""
    reached = []
    for threshold in thresholds:
        metric, limit = threshold.metric, threshold.limit
        if (value := metrics.get(metric.name)) is None:
            continue
        if not metric.merit(value) >= metric.merit(limit):
            bound = "at most" if metric.better == "lower" else "at least"
            shown = metric.quantity(value)
            shown = f"just short of {shown}" if shown == metric.quantity(limit) else shown
            fault = f"{metric.label} is {shown}, and should be {bound} {metric.quantity(limit)}"
            return not_learned(fault, threshold.advice)
        reached.append(metric.format(value))
    return Verdict(passed=True, message=f"It learned: {', '.join(reached)}.")


def not_learned(fault: str, advice: str = "") -> Verdict:
    otherwise = f" If that does not help, {advice}." if advice else ""
    return Verdict(passed=False, message=f"It has not learned yet: {fault}. {_LONGER}{otherwise}")


def unfinished(activity: str, samples: int) -> Verdict:
    message = f"It has not learned yet: it is still {activity}. It needs {samples:,} samples."
    return Verdict(passed=False, message=message, samples=samples)
