"""Turns poses back into inverse kinematics targets, which can be edited and solved again."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from mocaptk.arrays import Bools, Floats
from mocaptk.character.character import Character
from mocaptk.character.soles import slips, sole
from mocaptk.retarget.ground import rise
from mocaptk.retarget.targets import Targets


def targets_of(character: Character, qpos: Floats) -> Targets:
    """Return the targets that these poses (frames, 7 + hinges) meet exactly."""
    bodies, anatomy = character.place(qpos), character.anatomy
    aimed = [anatomy.head, anatomy.chest, anatomy.pelvis, *character.feet]
    for limb in anatomy.limbs:
        aimed += [character.tree.parents[limb.middle], limb.middle]
    turns = {int(body): bodies.orientations[:, body] for body in aimed}
    return Targets(bodies.positions[:, anatomy.pelvis], bodies.positions[:, character.feet], turns)


def soles_of(character: Character, targets: Targets) -> list[Floats]:
    """Return each foot's sole points, (frames, points, 3)."""
    return [
        sole(character, foot, targets.ankles[:, side], targets.turns[foot])
        for side, foot in enumerate(character.feet)
    ]


def replanted(character: Character, targets: Targets, contacts: Bools) -> Targets:
    """Pin planted feet to the floor again, which removes the sliding that an edit causes."""
    fixes = map(_pin, soles_of(character, targets), contacts.T)
    return replace(targets, ankles=targets.ankles + np.stack(list(fixes), axis=1))


def _pin(points: Floats, planted: Bools) -> Floats:
    """(frames, 3) the move that holds a sole at its mean place in each stance.

    An edit's sliding is smooth, so it needs none of the smoothing that a recording's does.
    """
    frames, across = np.arange(len(points)), np.zeros((len(points), 2))
    if planted.any():
        across[1:] = -np.cumsum(slips(points), axis=0)
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(planted)) + 1), len(planted)]):
            across[start:stop] -= across[start:stop].mean(axis=0)
        across = np.transpose([np.interp(frames, frames[planted], a[planted]) for a in across.T])
    return np.column_stack([across, rise(points, planted)])
