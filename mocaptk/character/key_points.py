"""The few points by which a character's pose is tracked, and how they move."""

import numpy as np

from mocaptk.arrays import Floats, Ints, compiled
from mocaptk.character.character import Character
from mocaptk.character.kinematics import Tree, place_one
from mocaptk.motion.rotations import length

_LEVEL = 0.01
"""Metres. Points of a sole within this of its lowest, rearmost or foremost count as such."""


class KeyPoints:
    """The heel and the toe of each foot, and then the tip of every other limb and of the head."""

    def __init__(self, character: Character) -> None:
        self._tree = tree = character.tree
        points = [point for foot in character.feet for point in _heel_and_toe(tree, foot)]
        self.on_feet = len(points)
        for body in sorted({*tree.hull_bodies} - {*tree.parents} - {*character.feet}):
            own = np.flatnonzero(tree.hull_bodies == body)
            tip = own[length(tree.hull_centres[own]).argmax()]
            points.append((body, tree.hull_centres[tip], tree.hull_radii[tip]))
        bodies, offsets, self.radii = map(np.array, zip(*points, strict=True))
        """A point touches the floor when it is this high."""
        masses = character.model.body_mass[1:]
        self._shares = masses / masses.sum()
        self._bodies = np.concatenate([bodies, np.arange(len(masses))]).astype(np.int64)
        self._offsets = np.concatenate([offsets, character.model.body_ipos[1:]])

    def __len__(self) -> int:
        return len(self.radii)

    def motion(self, qpos: Floats, qvel: Floats) -> Floats:
        """Positions from the root, and velocities, along the world's axes.

        They are (count, 2, points + 1, 3), with the centre of mass after the key points.
        """
        moving = np.empty((len(qpos), 2, len(self._bodies), 3))
        qpos, qvel = (np.ascontiguousarray(each, float) for each in (qpos, qvel))
        _move_points(self._tree, qpos, qvel, self._bodies, self._offsets, moving)
        moving[:, :, len(self)] = self._shares @ moving[:, :, len(self) :]
        return moving[:, :, : len(self) + 1]


def _heel_and_toe(tree: Tree, foot: int) -> list[tuple[int, Floats, float]]:
    """A round foot has only one point, and one that cannot collide has none."""
    own = tree.hull_bodies == foot
    centres, radii = tree.hull_centres[own], tree.hull_radii[own]
    heights = centres[:, 2] - radii
    sole = heights < heights.min(initial=np.inf) + _LEVEL
    ends = sorted(centres[sole, 0])
    edges = [
        sole & (np.abs(centres[:, 0] - end) < _LEVEL) for end in sorted({*ends[:1], *ends[-1:]})
    ]
    return [(foot, centres[edge].mean(axis=0), radii[edge].mean()) for edge in edges]


@compiled
def _move_points(
    tree: Tree, qpos: Floats, qvel: Floats, bodies: Ints, offsets: Floats, moving: Floats
) -> None:
    """A body's points move at `drift` + `spin` x their positions."""
    count = len(tree.parents)
    at, turn, hinges = np.empty((count, 3)), np.empty((count, 3, 3)), np.empty((len(tree.axes), 6))
    spin, drift, point = np.empty((count, 3)), np.empty((count, 3)), np.empty(3)
    for n in range(len(qpos)):
        place_one(tree, qpos[n], at, turn, hinges)
        for i in range(3):
            row = turn[0, i]
            spin[0, i] = row[0] * qvel[n, 3] + row[1] * qvel[n, 4] + row[2] * qvel[n, 5]
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            drift[0, i] = qvel[n, i] + at[0, j] * spin[0, k] - at[0, k] * spin[0, j]
            for b in range(1, count):
                spin[b, i], drift[b, i] = spin[tree.parents[b], i], drift[tree.parents[b], i]
                for h in range(tree.first_hinge[b], tree.first_hinge[b + 1]):
                    moment = hinges[h, 3 + j] * hinges[h, k] - hinges[h, 3 + k] * hinges[h, j]
                    spin[b, i] += qvel[n, 6 + h] * hinges[h, i]
                    drift[b, i] += qvel[n, 6 + h] * moment
        for p, b in enumerate(bodies):
            for i in range(3):
                point[i] = at[b, i]
                for k in range(3):
                    point[i] += turn[b, i, k] * offsets[p, k]
            for i in range(3):
                j, k = (i + 1) % 3, (i + 2) % 3
                moving[n, 0, p, i] = point[i] - at[0, i]
                moving[n, 1, p, i] = drift[b, i] + spin[b, j] * point[k] - spin[b, k] * point[j]
