"""Inverse kinematics: Gauss-Newton over the root's position and every hinge, within limits."""

from typing import NamedTuple

import numpy as np

from mocaptk.arrays import Bools, Floats, Ints, compiled
from mocaptk.character.character import Character
from mocaptk.character.kinematics import Tree, follow, place_one
from mocaptk.motion.rotations import to_quaternions
from mocaptk.retarget.targets import Targets

# Weights of squared errors. A radian on a limb counts 1, and so does 1 cm at an ankle.
_ANKLE, _WRIST, _FOOT_TURN, _PELVIS = 10_000.0, 3000.0, 60.0, 100.0
_CHEST_TURN, _HEAD_TURN = 5.0, 0.2
_TOWARDS_REST = 2e-3
_DAMPING = 0.02
_MAX_STEP = 0.4  # radians
_MAX_CHANGE = 0.8  # radians a frame: beyond people, and what gimbal lock would ask for
_ITERATIONS = 25
_TOLERANCE = 5e-3  # radians


class _Goals(NamedTuple):
    bodies: Ints
    moved_by: Bools
    """(goals, hinges)."""
    orientations: Floats
    """(frames, goals, 3, 3)."""
    positions: Floats
    """(frames, goals, 3)."""
    weights: Floats
    """(goals, 2): of the orientation and of the position."""


def solve(
    character: Character, targets: Targets, first: Floats | None = None, firmness: float = 1
) -> Floats:
    """(frames, 7 + hinges) poses. Each frame starts from the one before, so none flips.

    The first starts from the angles of the pose `first`, or else from rest. With more
    `firmness`, the pelvis gives way less to the directions of the limbs.
    """
    tree, pelvis = character.tree, character.anatomy.pelvis
    hands = [] if targets.wrists is None else character.hands
    bodies = [*targets.turns, *hands]
    positions = np.zeros((len(targets.pelvis), len(bodies), 3))
    weights = np.tile([1.0, 0.0], (len(bodies), 1))
    weights[bodies.index(character.anatomy.head), 0] = _HEAD_TURN
    weights[bodies.index(character.anatomy.chest), 0] = _CHEST_TURN
    feet = [bodies.index(foot) for foot in character.feet]
    positions[:, feet], weights[feet] = targets.ankles, (_FOOT_TURN, _ANKLE)
    positions[:, bodies.index(pelvis)], weights[bodies.index(pelvis), 1] = (
        targets.pelvis,
        firmness * _PELVIS,
    )
    if hands:
        positions[:, -2:], weights[-2:] = targets.wrists, (0, _WRIST)
    orientations = np.stack([targets.turns.get(b, targets.turns[pelvis]) for b in bodies], axis=1)

    root, at = targets.turns.get(0, targets.turns[pelvis]), character.rest.positions
    qpos = np.tile(character.model.qpos0 if first is None else first, (len(root), 1))
    qpos[:, :3], qpos[:, 3:7] = targets.pelvis + root @ (at[0] - at[pelvis]), to_quaternions(root)
    qpos[:, 7:] = qpos[:, 7:].clip(*character.limits.T)
    goals = _Goals(np.array(bodies), character.moved_by[bodies], orientations, positions, weights)
    _solve_all(tree, goals, character.limits, qpos)
    return qpos


@compiled
def _solve_all(tree: Tree, goals: _Goals, limits: Floats, qpos: Floats) -> None:
    count = len(limits)
    at, turn = np.empty((len(tree.parents), 3)), np.empty((len(tree.parents), 3, 3))
    hinges, bounds = np.empty((count, 6)), limits.copy()
    normal, step = np.empty((count + 3, count + 3)), np.empty(count + 3)
    for f in range(len(qpos)):
        pose = qpos[f]
        for h in range(count if f else 0):
            pose[7 + h] = qpos[f - 1, 7 + h]
            bounds[h, 0] = max(limits[h, 0], pose[7 + h] - _MAX_CHANGE)
            bounds[h, 1] = min(limits[h, 1], pose[7 + h] + _MAX_CHANGE)
        for _ in range(_ITERATIONS):
            _place_coupled(tree, pose, at, turn, hinges)
            _linearise(goals, f, at, turn, hinges, normal, step)
            for h in range(count):
                angle = pose[7 + h]
                step[h] -= _TOWARDS_REST * (angle - tree.zeros[h]) * (tree.leaders[h] == h)
                at_limit = angle >= bounds[h, 1] if step[h] > 0 else angle <= bounds[h, 0]
                normal[h, h] += 1e9 if at_limit else _DAMPING
            _cholesky_solve(normal, step)
            largest = 0.0
            for h in range(count):
                largest = max(largest, abs(step[h]))
            share = _MAX_STEP / max(largest, _MAX_STEP)
            for h in range(count):
                pose[7 + h] = min(max(pose[7 + h] + share * step[h], bounds[h, 0]), bounds[h, 1])
            for k in range(3):
                pose[k] += share * step[count + k]
            if largest < _TOLERANCE:
                break
        for h in range(count):
            follow(tree, pose, h)


@compiled
def _place_coupled(tree: Tree, pose: Floats, at: Floats, turn: Floats, hinges: Floats) -> None:
    """A hinge that follows another is no unknown. Its axis is added to its leader's instead."""
    for h in range(len(hinges)):
        if tree.leaders[h] != h:
            follow(tree, pose, h)
    place_one(tree, pose, at, turn, hinges)
    for b in range(len(tree.parents)):
        first, stop = tree.first_hinge[b], tree.first_hinge[b + 1]
        for h in range(first, stop):
            leader = tree.leaders[h]
            if leader != h:
                slope = follow(tree, pose, h) * ((first <= leader) & (leader < stop))
                for i in range(3):
                    hinges[leader, i] += slope * hinges[h, i]
                    hinges[h, i] = 0


@compiled
def _linearise(
    goals: _Goals, f: int, at: Floats, turn: Floats, hinges: Floats, normal: Floats, pull: Floats
) -> None:
    """The normal equations' lower triangle. Unknowns: the hinges, then the root's position."""
    count = len(hinges)
    normal[:] = 0
    pull[:] = 0
    error, weight = np.empty(6), np.empty(6)
    columns, unknowns = np.empty((count + 3, 6)), np.empty(count + 3, np.int64)
    for g in range(len(goals.bodies)):
        b = goals.bodies[g]
        used = 0
        for h in range(count + 3):
            if h >= count or goals.moved_by[g, h]:
                unknowns[used] = h
                used += 1
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            weight[i], weight[3 + i] = goals.weights[g, 0], goals.weights[g, 1]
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
        # A straight leg that cannot reach has no slope left, only curvature. This stands in for it.
        curvature = 0.5 * weight[3] * np.sqrt(error[3] ** 2 + error[4] ** 2 + error[5] ** 2)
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
def _cholesky_solve(matrix: Floats, vector: Floats) -> None:
    """In place. Limbs do not share hinges, so each row is skipped up to its first entry."""
    size = len(vector)
    for i in range(size):
        first = 0
        while matrix[i, first] == 0 and first < i:
            first += 1
        for j in range(first, i + 1):
            value = matrix[i, j]
            for k in range(first, j):
                value -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = np.sqrt(value) if i == j else value / matrix[j, j]
        for k in range(first, i):
            vector[i] -= matrix[i, k] * vector[k]
        vector[i] /= matrix[i, i]
    for i in range(size - 1, -1, -1):
        vector[i] /= matrix[i, i]
        for k in range(i):
            vector[k] -= matrix[i, k] * vector[i]
