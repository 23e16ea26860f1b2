"""Forward kinematics of a free root and hinges, for many poses at once.

MuJoCo offers a batch's body positions only together with collision detection and a factorised mass
matrix, which cost several times as much as this does.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mocaptk.arrays import Bools, Floats, Ints, compiled


class Tree(NamedTuple):
    """A character's bodies, numbered from its root, in the form that compiled code takes."""

    parents: Ints
    offsets: Floats
    """(bodies, 3) in the parent."""
    first_hinge: Ints
    """(bodies + 1,): body b has hinges first_hinge[b] to first_hinge[b + 1]."""
    axes: Floats
    """(hinges, 3) in the body."""
    anchors: Floats
    """(hinges, 3) in the body."""
    zeros: Floats
    """(hinges,) the angles of the rest pose."""
    slides: Bools
    """(hinges,) which of them move along their axis, in metres, as in an anatomical knee."""
    leaders: Ints
    """(hinges,) the one that each follows: usually itself."""
    laws: Floats
    """(hinges, 5) its angle as a polynomial in its leader's, lowest power first."""
    hull_bodies: Ints
    """(spheres,): the hull is the spheres and corners with which bodies can touch the floor."""
    hull_centres: Floats
    """(spheres, 3) in the body."""
    hull_radii: Floats


@dataclass(frozen=True)
class Bodies:
    """Where a character's bodies are."""

    positions: Floats
    """(..., bodies, 3) metres."""
    orientations: Floats
    """(..., bodies, 3, 3)."""
    clearance: Floats
    """(..., bodies) metres from the floor up to each body's lowest point."""


def place(tree: Tree, qpos: Floats) -> Bodies:
    """The bodies for poses (..., 7 + hinges)."""
    flat = np.ascontiguousarray(qpos.reshape(-1, qpos.shape[-1]), np.float64)
    shape = (len(flat), len(tree.parents))
    arrays = np.empty((*shape, 3)), np.empty((*shape, 3, 3)), np.empty(shape)
    _place_all(tree, flat, *arrays)
    return Bodies(*(array.reshape(qpos.shape[:-1] + array.shape[1:]) for array in arrays))


@compiled
def follow(tree: Tree, pose: Floats, hinge: int) -> float:
    """Put a hinge of a pose where its leader says. Returns how far it moves for each radian."""
    x, law = pose[7 + tree.leaders[hinge]], tree.laws[hinge]
    pose[7 + hinge] = law[0] + x * (law[1] + x * (law[2] + x * (law[3] + x * law[4])))
    return float(law[1] + x * (2 * law[2] + x * (3 * law[3] + x * 4 * law[4])))


@compiled
def couple(tree: Tree, qpos: Floats) -> Floats:
    """`follow` for every hinge of poses (count, 7 + hinges)."""
    slopes = np.empty((len(qpos), len(tree.leaders)))
    for n in range(len(qpos)):
        for hinge in range(len(tree.leaders)):
            slopes[n, hinge] = follow(tree, qpos[n], hinge)
    return slopes


@compiled
def _place_all(
    tree: Tree, qpos: Floats, positions: Floats, orientations: Floats, clearance: Floats
) -> None:
    hinges = np.empty((len(tree.axes), 6))
    for n in range(len(qpos)):
        place_one(tree, qpos[n], positions[n], orientations[n], hinges)
        for b in range(len(tree.parents)):
            clearance[n, b] = np.inf
        for s in range(len(tree.hull_bodies)):
            b = tree.hull_bodies[s]
            height = positions[n, b, 2] - tree.hull_radii[s]
            for k in range(3):
                height += orientations[n, b, 2, k] * tree.hull_centres[s, k]
            clearance[n, b] = min(clearance[n, b], height)


@compiled
def place_one(tree: Tree, qpos: Floats, at: Floats, turn: Floats, hinges: Floats) -> None:
    """Fill in positions `at`, orientations `turn`, and each hinge's world axis and anchor."""
    w, x, y, z = qpos[3], qpos[4], qpos[5], qpos[6]
    s = 2 / (w * w + x * x + y * y + z * z)
    turn[0, 0, 0], turn[0, 1, 0] = 1 - s * (y * y + z * z), s * (x * y + w * z)
    turn[0, 1, 1], turn[0, 2, 1] = 1 - s * (x * x + z * z), s * (y * z + w * x)
    turn[0, 2, 2], turn[0, 0, 2] = 1 - s * (x * x + y * y), s * (x * z + w * y)
    turn[0, 0, 1], turn[0, 1, 2] = s * (x * y - w * z), s * (y * z - w * x)
    turn[0, 2, 0] = s * (x * z - w * y)
    at[0, 0], at[0, 1], at[0, 2] = qpos[0], qpos[1], qpos[2]
    offsets, axes, anchors = tree.offsets, tree.axes, tree.anchors
    for b in range(1, len(tree.parents)):
        p = tree.parents[b]
        for i in range(3):
            u, v, w = turn[p, i, 0], turn[p, i, 1], turn[p, i, 2]
            at[b, i] = at[p, i] + u * offsets[b, 0] + v * offsets[b, 1] + w * offsets[b, 2]
            turn[b, i, 0], turn[b, i, 1], turn[b, i, 2] = u, v, w
        for h in range(tree.first_hinge[b], tree.first_hinge[b + 1]):
            angle = qpos[7 + h] - tree.zeros[h]
            x, y, z = axes[h, 0], axes[h, 1], axes[h, 2]
            if tree.slides[h]:
                for i in range(3):
                    at[b, i] += angle * (turn[b, i, 0] * x + turn[b, i, 1] * y + turn[b, i, 2] * z)
                    hinges[h, i] = hinges[h, 3 + i] = 0
                continue
            s, c = np.sin(angle), np.cos(angle)
            px, py, pz = anchors[h, 0], anchors[h, 1], anchors[h, 2]
            for i in range(3):  # Rodrigues' formula, on each row
                u, v, w = turn[b, i, 0], turn[b, i, 1], turn[b, i, 2]
                hinges[h, i] = along = u * x + v * y + w * z
                hinges[h, 3 + i] = anchor = at[b, i] + u * px + v * py + w * pz
                along *= 1 - c
                u, v, w = (
                    u * c + (v * z - w * y) * s + x * along,
                    v * c + (w * x - u * z) * s + y * along,
                    w * c + (u * y - v * x) * s + z * along,
                )
                turn[b, i, 0], turn[b, i, 1], turn[b, i, 2] = u, v, w
                at[b, i] = anchor - (u * px + v * py + w * pz)
