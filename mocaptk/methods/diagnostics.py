"""Warnings for the methods that learn from a discriminator."""

from statistics import fmean

from mocaptk.matching.database import STANDING
from mocaptk.methods.base import Logs

_ITERATIONS = 100
_STARVED = 0.05
"""A mean style reward below this, over so many iterations, gives the policy nothing to climb."""
_STILL = 0.25
"""A character stands still if it has less than this share of the speed that is due."""


def diagnose(logs: Logs, cure: str = "cloning_samples") -> list[str]:
    """Spot the two ways in which learning from a discriminator usually goes wrong."""
    rewards, warnings = [row["style_reward"] for row in logs if "style_reward" in row], []
    if len(rewards) >= _ITERATIONS and fmean(rewards[-_ITERATIONS:]) < _STARVED:
        warnings.append(
            "The discriminator has saturated: it rejects all that the policy does, so there is "
            "little to learn from. Start again with a larger gradient_penalty, or a smaller "
            "discriminator_rate."
        )
    still, evaluations = 0, [row for row in logs if "speed" in row][-2:]
    for row in evaluations:
        due = row.get("commanded_speed") or row.get("reference_speed", 0)
        still += row["survival"] > 0.5 and due > STANDING and row["speed"] < _STILL * due
    if still == 2:
        cure = "task_reward" if "commanded_speed" in evaluations[-1] else cure
        warnings.append(
            f"The character stands still where it should move. Start again with a larger {cure}, "
            "or more noise."
        )
    return warnings
