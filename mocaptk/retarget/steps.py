"""One Gauss-Newton step of inverse kinematics. The unknowns are the hinges, then the root."""

from typing import NamedTuple

import numpy as np

from mocaptk.arrays import Bools, Floats, Ints, compiled
from mocaptk.retarget.collision import NEAR, Contacts, Shapes

_OVERLAP = 200_000.0  # the weight of a squared overlap, in metres: more than any goal's
_MAX_CONTACTS = 32
_TWIST = 0.3
"""How much a radian about a bone counts, against one across it. Recorded twist is unreliable."""


class Goals(NamedTuple):
    bodies: Ints
    orientations: Floats
    """(frames, goals, 3, 3)."""
    positions: Floats
    """(frames, goals, 3)."""
    weights: Floats
    """(frames, goals, 6): of the errors about each axis, and then along each."""
    bones: Floats
    """(goals, 3) in the body: the direction of a limb's bone, and zero for any other body."""


@compiled
def linearise(
    goals: Goals,
    moved_by: Bools,
    f: int,
    at: Floats,
    turn: Floats,
    hinges: Floats,
    normal: Floats,
    pull: Floats,
) -> None:
    """The normal equations' lower triangle."""
    count = len(hinges)
    normal[:] = 0
    pull[:] = 0
    error, weight, bone = np.empty(6), np.empty(6), np.empty(3)
    columns, unknowns = np.empty((count + 3, 6)), np.empty(count + 3, np.int64)
    for g in range(len(goals.bodies)):
        b = goals.bodies[g]
        used = 0
        for h in range(count + 3):
            if h >= count or moved_by[b, h]:
                unknowns[used] = h
                used += 1
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            weight[i], weight[3 + i] = goals.weights[f, g, i], goals.weights[f, g, 3 + i]
            error[i], error[3 + i] = 0, goals.positions[f, g, i] - at[b, i]
            for axis in range(3):
                error[i] += turn[b, j, axis] * goals.orientations[f, g, k, axis] / 2
                error[i] -= turn[b, k, axis] * goals.orientations[f, g, j, axis] / 2
            for n in range(used):
                h = unknowns[n]
                if h >= count:
                    columns[n, i], columns[n, 3 + i] = 0, h - count == i
                else:
                    columns[n, i] = hinges[h, i]
                    columns[n, 3 + i] = hinges[h, j] * (at[b, k] - hinges[h, 3 + k])
                    columns[n, 3 + i] -= hinges[h, k] * (at[b, j] - hinges[h, 3 + j])
        for i in range(3):
            bone[i] = 0
            for axis in range(3):
                bone[i] += turn[b, i, axis] * goals.bones[g, axis]
        _discount_twist(bone, error)
        for n in range(used - 3):
            _discount_twist(bone, columns[n])
        # A straight leg that cannot reach has no slope left, only curvature. This stands in for it.
        curvature = 0.5 * np.sqrt(
            (weight[3] * error[3]) ** 2 + (weight[4] * error[4]) ** 2 + (weight[5] * error[5]) ** 2
        )
        for n in range(used - 3):
            normal[unknowns[n], unknowns[n]] += curvature
        for i in range(6 if weight[3] else 3):
            for n in range(used):
                weighted = weight[i] * columns[n, i]
                if weighted != 0:
                    pull[unknowns[n]] += weighted * error[i]
                    for m in range(n + 1):
                        normal[unknowns[n], unknowns[m]] += weighted * columns[m, i]


@compiled
def _discount_twist(bone: Floats, turn: Floats) -> None:
    twist = bone[0] * turn[0] + bone[1] * turn[1] + bone[2] * turn[2]
    for i in range(3):
        turn[i] -= (1 - _TWIST) * twist * bone[i]


@compiled
def factorise(matrix: Floats) -> None:
    """Cholesky, in place. Limbs share no hinges, so each row is skipped up to its first entry."""
    for i in range(len(matrix)):
        first = 0
        while matrix[i, first] == 0 and first < i:
            first += 1
        for j in range(first, i + 1):
            value = matrix[i, j]
            for k in range(first, j):
                value -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = np.sqrt(value) if i == j else value / matrix[j, j]


@compiled
def substitute(factor: Floats, vector: Floats) -> None:
    """Solve with a Cholesky factor, in place."""
    for i in range(len(vector)):
        value = vector[i]
        for k in range(i):
            value -= factor[i, k] * vector[k]
        vector[i] = value / factor[i, i]
    for i in range(len(vector) - 1, -1, -1):
        value = vector[i] = vector[i] / factor[i, i]
        for k in range(i):
            vector[k] -= factor[i, k] * value


@compiled
def push_apart(
    shapes: Shapes,
    contacts: Contacts,
    moved_by: Bools,
    hinges: Floats,
    factor: Floats,
    step: Floats,
) -> None:
    """Add to a step the contact forces that keep its gaps open, by projected Gauss-Seidel."""
    gaps, normals, points, _ = contacts
    near = np.nonzero(gaps < NEAR)[0][:_MAX_CONTACTS]
    jacobian, forces = np.zeros((len(near), len(step))), np.zeros(len(near))
    for c, pair in enumerate(near):
        first, second = shapes.bodies[shapes.pairs[pair, 0]], shapes.bodies[shapes.pairs[pair, 1]]
        for h in range(len(hinges)):
            sign = int(moved_by[second, h]) - int(moved_by[first, h])
            for i in range(3 if sign else 0):
                j, k = (i + 1) % 3, (i + 2) % 3
                velocity = hinges[h, j] * (points[pair, k] - hinges[h, 3 + k])
                velocity -= hinges[h, k] * (points[pair, j] - hinges[h, 3 + j])
                jacobian[c, h] += sign * normals[pair, i] * velocity
    responses, compliances = jacobian.copy(), np.zeros(len(near))
    for _ in range(10):
        for c, pair in enumerate(near):
            gap = gaps[pair] + forces[c] / _OVERLAP
            for h in range(len(hinges)):
                gap += jacobian[c, h] * step[h]
            if gap >= 0 and not forces[c]:
                continue
            if not compliances[c]:
                substitute(factor, responses[c])
                compliances[c] = 1 / _OVERLAP
                for h in range(len(hinges)):
                    compliances[c] += jacobian[c, h] * responses[c, h]
            change = max(-gap / compliances[c], -forces[c])
            forces[c] += change
            for h in range(len(step)):
                step[h] += change * responses[c, h]
