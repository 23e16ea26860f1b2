"""Turns poses back into inverse kinematics targets, which can be edited and solved again."""

from dataclasses import replace

import numpy as np

from mocaptk.arrays import Bools, Floats
from mocaptk.character.character import Character
from mocaptk.character.soles import sole
from mocaptk.retarget.ground import pin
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
    fixes = map(pin, soles_of(character, targets), contacts.T)
    return replace(targets, ankles=targets.ankles + np.stack(list(fixes), axis=1))
