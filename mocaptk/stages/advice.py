"""Spots the two ways in which learning from a discriminator usually goes wrong."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from mocaptk.matching.database import STANDING

_ITERATIONS = 100
_STARVED = 0.05
"""A mean style reward below this gives the policy nothing to climb."""
_STILL = 0.25
"""The share of the speed that is due."""
_CHECKS = 2


def advice(rows: Sequence[Mapping[str, float]]) -> list[str]:
    """What is wrong with a run whose metrics these are, and the setting to change."""
    recent, said = rows[-_ITERATIONS:], []
    rewards = [row["style_reward"] for row in recent if "style_reward" in row]
    if not rewards:
        return []
    if len(recent) == _ITERATIONS and fmean(rewards) < _STARVED:
        said.append(
            "The discriminator has saturated: it rejects all that the policy does, so there is "
            "little to learn from. Start again with a larger gradient_penalty, or a smaller "
            "discriminator_rate."
        )
    checks = [row for row in rows if "speed" in row][-_CHECKS:]
    if len(checks) == _CHECKS and all(map(_stands_still, checks)):
        cure = "task_reward" if "commanded_speed" in checks[-1] else "warm_start"
        cure = "pace_reward" if "controllability" in checks[-1] else cure
        said.append(
            f"The character stands still where it should move. Start again with a larger {cure}, "
            "or more noise."
        )
    return said


def _stands_still(check: Mapping[str, float]) -> bool:
    due = check.get("commanded_speed") or check.get("reference_speed", 0)
    return check["survival"] > 0.5 and due > STANDING and check["speed"] < _STILL * due
