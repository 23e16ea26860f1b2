"""Inverse kinematics: Gauss-Newton over the root's position and every hinge, within limits."""

from typing import NamedTuple

import numpy as np

from mocaptk.arrays import Bools, Floats, Ints, compiled
from mocaptk.character.character import Character
from mocaptk.character.kinematics import Tree, follow, place_one
from mocaptk.motion.rotations import to_quaternions, unit
from mocaptk.retarget.collision import NEAR, Contacts, Shapes, collide, no_contacts, shapes_of
from mocaptk.retarget.smoothing import limit_accelerations
from mocaptk.retarget.steps import Goals, factorise, linearise, push_apart, substitute
from mocaptk.retarget.targets import Targets

# Weights of squared errors. A radian on a limb counts 1, and so does 1 cm at an ankle.
_ANKLE, _WRIST, _FOOT_TURN, _PELVIS = 10_000.0, 3000.0, 25.0, 100.0
_SWING_ANKLE = 40.0  # along the floor only
_CHEST_TURN, _HEAD_TURN, _FREE_FOOT_TURN = 5.0, 0.2, 2.0
_HOLD_ROOT, _HOLD_HINGE = 30_000.0, 3.0
_TOWARDS_REST, _UNAIMED = 2e-3, 2.0
_DAMPING = 0.02
_MAX_STEP = 0.4  # radians
_MAX_CHANGE = 0.8  # radians a frame: beyond people, and what gimbal lock would ask for
_ITERATIONS = 25
# Radians: the step after which solving stops in `orient`, and in `refine` for a hinge that moves
# no goal's position and for one that does.
_ROUGH_TOLERANCE, _TOLERANCE, _FINE_TOLERANCE = 0.1, 0.025, 3e-3
_EDIT_FOOT_TURN, _EDIT_TOLERANCE = 60.0, 5e-3  # in `solve`
_LARGE_CORRECTION = 0.3  # radians
_LOST = 0.25  # 1 - cos of the angle by which a body misses its goal, when it may be stuck
_RETRY_PERIOD = 3  # frames
_SMOOTHING_ROUNDS = 10


class _Problem(NamedTuple):
    tree: Tree
    moved_by: Bools
    goals: Goals
    shapes: Shapes
    contacts: Contacts
    tolerances: Floats
    """(hinges,)."""


def solve(
    character: Character, targets: Targets, first: Floats | None = None, firmness: float = 1
) -> Floats:
    """(frames, 7 + hinges) poses that meet targets, which may be far from where the limbs point.

    This is for editing a reference, and ignores self-collision. `first` is as for `orient`, and
    `firmness` as for `refine`. A run edits its clips again each time that it is opened, so a
    change to these poses would change what released runs imitate.
    """
    qpos = _start(character, targets.pelvis, targets.turns, first)
    problem = _placing(character, targets, firmness)
    problem.goals.weights[:, np.isin(problem.goals.bodies, character.feet), :3] = _EDIT_FOOT_TURN
    problem.goals.bones[:] = 0  # a reference's twist is reliable, unlike a recording's
    problem.tolerances[:] = _EDIT_TOLERANCE
    _solve_in_order(problem, character.limits, qpos, False)
    return qpos


def orient(
    character: Character, pelvis: Floats, turns: dict[int, Floats], first: Floats | None = None
) -> Floats:
    """(frames, 7 + hinges) poses whose bodies have these orientations, wherever the feet end up.

    Each frame starts from the one before, so that no joint flips. The first starts from the
    angles of the pose `first`, or else from rest.
    """
    qpos = _start(character, pelvis, turns, first)
    problem = _problem(character, turns)
    # Where a foot cannot point as recorded, the leg must not be bent out of its way for that.
    problem.goals.bones[np.isin(problem.goals.bodies, character.feet), 2] = 1
    _solve_in_order(problem, character.limits, qpos, True)
    qpos[:, :3] += pelvis - character.place(qpos).positions[:, character.anatomy.pelvis]
    return qpos


def refine(
    character: Character,
    targets: Targets,
    start: Floats,
    firmness: float = 1,
    bounds: Floats | None = None,
) -> Floats:
    """Poses near `start` that meet the targets' positions too, and do not pass through themselves.

    With more `firmness`, the pelvis gives way less to the directions of the limbs. The poses keep
    close to the `bounds` of `limit_accelerations`, if those are given.
    """
    problem, limits, qpos = _placing(character, targets, firmness), character.limits, start.copy()
    _refine_all(problem, limits, qpos)
    if bounds is not None:
        # Smoothing unplants the feet and solving brings the jerks back, but by less each time.
        for _ in range(_SMOOTHING_ROUNDS):
            rough, qpos = qpos, limit_accelerations(character, qpos, bounds)
            changed = np.flatnonzero(np.abs(qpos - rough).max(axis=1) > 2e-4)
            if not len(changed):
                break
            _refine_again(problem, limits, qpos, changed)
    return qpos


def _start(
    character: Character, pelvis: Floats, turns: dict[int, Floats], first: Floats | None
) -> Floats:
    """The root where it is wanted in each frame, with the same angles in all of them."""
    body, at = character.anatomy.pelvis, character.rest.positions
    root = turns.get(0, turns[body])
    qpos = np.tile(character.model.qpos0 if first is None else first, (len(pelvis), 1))
    qpos[:, :3], qpos[:, 3:7] = pelvis + root @ (at[0] - at[body]), to_quaternions(root)
    qpos[:, 7:] = qpos[:, 7:].clip(*character.limits.T)
    return qpos


def _placing(character: Character, targets: Targets, firmness: float) -> _Problem:
    """With goals for the positions of the pelvis, the ankles and perhaps the wrists too."""
    pelvis = character.anatomy.pelvis
    hands = [] if targets.wrists is None else character.hands
    problem = _problem(character, targets.turns | dict.fromkeys(hands, targets.turns[pelvis]))
    bodies, _, positions, weights, _ = problem.goals
    row = bodies.tolist().index
    positions[:, row(pelvis)], weights[:, row(pelvis), 3:] = targets.pelvis, firmness * _PELVIS
    feet = [row(foot) for foot in character.feet]
    positions[:, feet], weights[:, feet] = targets.ankles, np.repeat((_FOOT_TURN, _ANKLE), 3)
    if targets.swing is not None:
        weights[:, feet, 3:5] *= (_SWING_ANKLE / _ANKLE) ** targets.swing[..., None]
    if rows := [row(hand) for hand in hands]:
        positions[:, rows], weights[:, rows] = targets.wrists, np.repeat((0, _WRIST), 3)
    is_placing = character.moved_by[[*character.feet, *hands]].any(axis=0)
    problem.tolerances[:] = np.where(is_placing, _FINE_TOLERANCE, _TOLERANCE)
    return problem


def _problem(character: Character, turns: dict[int, Floats]) -> _Problem:
    """With goals for orientations, and none yet for positions."""
    bodies, orientations = list(turns), np.stack(list(turns.values()), axis=1)
    by_body = np.ones(len(character.body_names))
    by_body[character.anatomy.head] = _HEAD_TURN
    by_body[character.anatomy.chest] = _CHEST_TURN
    by_body[character.feet] = _FREE_FOOT_TURN
    weights = np.zeros((len(orientations), len(bodies), 6))
    weights[..., :3] = by_body[bodies, None]
    at, bones = character.rest.positions, np.zeros((len(by_body), 3))
    for upper, middle, end, _ in character.anatomy.limbs:
        bones[character.tree.parents[middle]] = unit(at[middle] - at[upper])
        bones[middle] = unit(at[end] - at[middle])
    positions = np.zeros(orientations.shape[:3])
    goals = Goals(np.array(bodies), orientations, positions, weights, bones[bodies])
    shapes = shapes_of(character)
    contacts, tolerances = no_contacts(shapes), np.full(len(character.limits), _ROUGH_TOLERANCE)
    return _Problem(character.tree, character.moved_by, goals, shapes, contacts, tolerances)


@compiled
def _solve_in_order(problem: _Problem, limits: Floats, qpos: Floats, retries: bool) -> None:
    ranges, other = limits.copy(), qpos[0].copy()
    for f in range(len(qpos)):
        for h in range(len(limits) if f else 0):
            qpos[f, 7 + h] = qpos[f - 1, 7 + h]
            ranges[h, 0] = max(limits[h, 0], qpos[f, 7 + h] - _MAX_CHANGE)
            ranges[h, 1] = min(limits[h, 1], qpos[f, 7 + h] + _MAX_CHANGE)
        _solve_frame(problem, f, ranges, qpos[f], False, False)
        if not retries or f % _RETRY_PERIOD:
            continue
        # A limb that is far from its goal may be wound up against a limit, so it is tried from
        # rest. If that is better, it is carried back through the frames that it improves.
        errors = _errors(problem, f, qpos[f])
        if errors.max() < _LOST:
            continue
        for h in range(len(limits)):
            other[7 + h] = qpos[f, 7 + h]
            for g, body in enumerate(problem.goals.bodies):
                if errors[g] >= _LOST and problem.moved_by[body, h]:
                    other[7 + h] = min(max(problem.tree.zeros[h], limits[h, 0]), limits[h, 1])
        for earlier in range(f, -1, -1):
            for i in range(7):
                other[i] = qpos[earlier, i]
            _solve_frame(problem, earlier, limits, other, False, False)
            gain = _errors(problem, earlier, qpos[earlier]) - _errors(problem, earlier, other)
            if gain.sum() < (_LOST if earlier == f else -0.02) or (
                earlier < f and np.abs(other - qpos[earlier]).max() < _ROUGH_TOLERANCE
            ):
                break
            for i in range(len(other)):
                qpos[earlier, i] = other[i]


@compiled
def _errors(problem: _Problem, f: int, pose: Floats) -> Floats:
    """(goals,) 1 - cos of the angle by which each body misses its orientation."""
    goals, bodies = problem.goals, len(problem.moved_by)
    at, turn = np.empty((bodies, 3)), np.empty((bodies, 3, 3))
    place_one(problem.tree, pose, at, turn, np.empty((len(pose) - 7, 6)))
    errors = np.empty(len(goals.bodies))
    for g, body in enumerate(goals.bodies):
        errors[g] = 1.5
        for i in range(3):
            for j in range(3):
                errors[g] -= turn[body, i, j] * goals.orientations[f, g, i, j] / 2
    return errors


@compiled
def _refine_all(problem: _Problem, limits: Floats, qpos: Floats) -> None:
    """Each pose starts with the correction of the frame before, so that limbs stay on the same
    side of each other. A large one is dropped once it is not needed, so that none stays caught.
    """
    count, bodies = len(limits), len(problem.moved_by)
    at, turn, hinges = np.empty((bodies, 3)), np.empty((bodies, 3, 3)), np.empty((count, 6))
    correction, largest = np.zeros(7 + count), 0.0
    for f, pose in enumerate(qpos):
        is_kept, start = largest < _LARGE_CORRECTION, pose.copy()
        if not is_kept:
            place_one(problem.tree, pose, at, turn, hinges)
            is_kept = collide(problem.shapes, at, turn, problem.contacts) < 0
        for i in range(7 + count):
            pose[i] += is_kept * correction[i]
        _solve_frame(problem, f, limits, pose, True, False)
        largest = 0.0
        for i in range(7 + count):
            correction[i] = pose[i] - start[i]
            largest = max(largest, abs(correction[i]))


@compiled
def _refine_again(problem: _Problem, limits: Floats, qpos: Floats, frames: Ints) -> None:
    for f in frames:
        _solve_frame(problem, f, limits, qpos[f], True, True)


@compiled
def _solve_frame(
    problem: _Problem, f: int, ranges: Floats, pose: Floats, is_solid: bool, is_held: bool
) -> None:
    """In place. If the pose `is_held`, moving from where it starts counts as an error too."""
    tree, moved_by, goals, shapes, contacts, tolerances = problem
    count, start = len(ranges), pose.copy()
    at, turn = np.empty((len(moved_by), 3)), np.empty((len(moved_by), 3, 3))
    hinges, step = np.empty((count, 6)), np.empty(count + 3)
    normal = np.empty((count + 3, count + 3))
    for iteration in range(_ITERATIONS):
        _place_coupled(tree, pose, at, turn, hinges)
        linearise(goals, moved_by, f, at, turn, hinges, normal, step)
        for h in range(count):
            angle = pose[7 + h]
            # A hinge with no goal, such as a wrist, would flap at every contact if it were free.
            stiffness = _TOWARDS_REST if normal[h, h] else _UNAIMED
            normal[h, h] += stiffness
            step[h] -= stiffness * (angle - tree.zeros[h]) * (tree.leaders[h] == h)
            step[h] -= is_held * _HOLD_HINGE * (angle - start[7 + h])
            at_limit = angle >= ranges[h, 1] if step[h] > 0 else angle <= ranges[h, 0]
            normal[h, h] += 1e9 if at_limit else _DAMPING + is_held * _HOLD_HINGE
        for k in range(3):
            step[count + k] -= is_held * _HOLD_ROOT * (pose[k] - start[k])
            normal[count + k, count + k] += _DAMPING + is_held * _HOLD_ROOT
        factorise(normal)
        substitute(normal, step)
        if is_solid and collide(shapes, at, turn, contacts) < NEAR:
            push_apart(shapes, contacts, moved_by, hinges, normal, step)
        largest = excess = 0.0
        for h in range(count):
            largest, excess = max(largest, abs(step[h])), max(excess, abs(step[h]) / tolerances[h])
        # Flat shapes rock on one contact point, so late steps are shortened until they settle.
        share = _MAX_STEP / max(largest, _MAX_STEP) * 0.6 ** (is_solid * max(iteration - 3, 0))
        for h in range(count):
            pose[7 + h] = min(max(pose[7 + h] + share * step[h], ranges[h, 0]), ranges[h, 1])
        for k in range(3):
            pose[k] += share * step[count + k]
        if share * excess < 1:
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
