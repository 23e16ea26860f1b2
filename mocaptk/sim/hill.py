"""MuJoCo's model of a muscle, for a whole batch: it offers its own for only one at a time."""

from typing import NamedTuple

from mocaptk.arrays import Floats, Ints, compiled

TORQUE_SCALE, EFFORT_WEIGHT = 100.0, 0.01
"""Activations minimise mean((torque error / TORQUE_SCALE)^2) + EFFORT_WEIGHT mean(activation^2)."""


class Muscles(NamedTuple):
    parameters: Floats
    """(muscles, 9+) MuJoCo's, for the active force."""
    passive: Floats
    ranges: Floats
    """(muscles, 2) the shortest and the longest of each path."""
    columns: Ints
    """(hinges,) the driven joint that each is, or follows."""


@compiled
def linearise(
    anatomy: Muscles,
    slopes: Floats,
    peak_torques: Floats,
    torques: Floats,
    lengths: Floats,
    velocities: Floats,
    moments: Floats,
    counts: Ints,
    dofs: Ints,
) -> None:
    """Fill in each muscle's peak torques, and take the passive torques off the wanted ones."""
    for n in range(len(lengths)):
        entry = 0
        for m in range(lengths.shape[1]):
            prm = anatomy.parameters[m]
            rest = (anatomy.ranges[m, 1] - anatomy.ranges[m, 0]) / (prm[1] - prm[0])
            length = prm[0] + (lengths[n, m] - anatomy.ranges[m, 0]) / rest
            speed = velocities[n, m] / (rest * prm[6])
            active = prm[2] * _force_length(length, prm[4], prm[5]) * _force_speed(speed, prm[8])
            slack = anatomy.passive[m, 2] * anatomy.passive[m, 7]
            slack *= _stretch(length, anatomy.passive[m, 5])
            for _ in range(counts[n, m]):
                hinge = dofs[n, entry] - 6
                if hinge >= 0:
                    arm = -moments[n, entry] * slopes[n, hinge]
                    peak_torques[n, m, anatomy.columns[hinge]] += active * arm
                    torques[n, anatomy.columns[hinge]] -= slack * arm
                entry += 1


@compiled
def limit_excitations(lags: Floats, step: float, activations: Floats, excitations: Floats) -> None:
    """MuJoCo moves an activation on by one Euler step, which at a coarse step overshoots. So give
    it the excitation that ends where four fine steps would have."""
    for n in range(len(activations)):
        for m in range(activations.shape[1]):
            start = level = activations[n, m]
            for _ in range(4):
                gap = excitations[n, m] - level
                level += gap * step / 4 / _lag(lags[m], level, gap)
            excitations[n, m] = start + (level - start) * _lag(lags[m], start, level - start) / step


@compiled
def _lag(lags: Floats, level: float, gap: float) -> float:
    return float(lags[0] * (0.5 + 1.5 * level) if gap > 0 else lags[1] / (0.5 + 1.5 * level))


@compiled
def _force_length(length: float, least: float, most: float) -> float:
    """Lengths are in those at rest."""
    x = (1 - length) / (1 - least) if length < 1 else (length - 1) / (most - 1)
    return 1 - 2 * x * x if x < 0.5 else 2 * max(1 - x, 0.0) ** 2


@compiled
def _force_speed(speed: float, most: float) -> float:
    if speed <= 0:
        return max(speed + 1, 0.0) ** 2
    return most - max(most - 1 - speed, 0.0) ** 2 / (most - 1)


@compiled
def _stretch(length: float, most: float) -> float:
    x = max(2 * (length - 1) / (most - 1), 0.0)
    return x * x / 2 if x < 1 else x - 0.5
