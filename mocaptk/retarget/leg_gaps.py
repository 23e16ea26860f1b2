"""How near a clip brings one leg to another, as a linear function of the joints' angles.

A person's feet pass within a centimetre or two of the other leg. A robot that is so far off trips.
"""

from typing import NamedTuple

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.kinematics import place_one
from mocaptk.motion.rotations import cross
from mocaptk.retarget.collision import NEAR, Shapes, collide, no_contacts, shapes_of

_PAIRS = 4
"""How many of each frame's nearest pairs of shapes are kept."""
_FAR = 1.0  # metres


class LegGaps(NamedTuple):
    spare: Floats
    """(frames, pairs) metres beyond the margin, or negative within it."""
    slopes: Floats
    """(frames, pairs, hinges) how much wider each gap is for a radian more."""


def leg_gaps(character: Character, qpos: Floats, rest: Floats, margin: float) -> LegGaps:
    """Shapes that are nearer than the `margin` in the `rest` pose may stay as near as that."""
    tree, shapes = character.tree, _between_legs(character)
    kept = min(_PAIRS, len(shapes.pairs))
    spare = np.full((len(qpos), _PAIRS), _FAR)
    slopes = np.zeros((len(qpos), _PAIRS, len(tree.axes)), "f4")
    if not kept:
        return LegGaps(spare, slopes)
    at, turn = np.empty((len(tree.parents), 3)), np.empty((len(tree.parents), 3, 3))
    hinges, contacts = np.empty((len(tree.axes), 6)), no_contacts(shapes)
    # `collide` is exact only for shapes that nearly touch, so they are grown by twice the margin.
    grown = shapes._replace(margins=shapes.margins + 2 * margin)

    def gaps(pose: Floats) -> Floats:
        place_one(tree, pose, at, turn, hinges)
        collide(grown, at, turn, contacts)
        return np.where(contacts.gaps < NEAR, contacts.gaps + 2 * margin, _FAR)

    margins = np.minimum(gaps(rest), margin)
    moved = character.moved_by[shapes.bodies[shapes.pairs]].astype(float)
    parts = moved[:, 1] - moved[:, 0]
    for frame, pose in enumerate(np.ascontiguousarray(qpos, float)):
        spares = gaps(pose) - margins
        pairs = np.argsort(spares)[:kept]
        levers = contacts.points[pairs, None] - hinges[:, 3:]
        speeds = np.vecdot(cross(hinges[None, :, :3], levers), contacts.normals[pairs, None])
        spare[frame, :kept] = spares[pairs]
        slopes[frame, :kept] = speeds * parts[pairs] * (spares[pairs, None] < _FAR / 2)
    return LegGaps(spare, slopes)


def _between_legs(character: Character) -> Shapes:
    """The shapes, with only the pairs of which each side is on a leg of its own."""
    shapes, of_feet = shapes_of(character), character.moved_by[character.feet]
    own_hinges = of_feet & (of_feet.sum(axis=0) == 1)
    first, second = (character.moved_by @ own_hinges.T)[shapes.bodies[shapes.pairs.T]]
    is_between = first.any(axis=1) & second.any(axis=1) & (first != second).any(axis=1)
    return shapes._replace(pairs=shapes.pairs[is_between], margins=shapes.margins[is_between])
