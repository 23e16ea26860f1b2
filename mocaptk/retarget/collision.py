"""Signed distances between a character's collision shapes, in code that the solver can call.

The solver is compiled, and so cannot use MuJoCo's own detection. Here every shape is the convex
hull of some points, grown by a radius, so one algorithm (GJK) serves them all.
"""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import mujoco
import numpy as np

from mocaptk.arrays import Floats, Ints, compiled
from mocaptk.character.character import Character, hull
from mocaptk.motion.rotations import length, to_matrix, unit

NEAR = 0.01
"""Metres. Shapes that are closer than this are reported as a contact."""

_SKIN = 0.002  # metres: the least radius, so that the hulls of shapes that touch are apart
_MESH_ERROR = 0.004  # metres by which a mesh may stick out of the vertices that stand for it
_DIRECTIONS = unit(np.random.default_rng(0).normal(size=(300, 3)))
_PULLED_APART = 0.02  # metres between overlapping hulls, while the way out is looked for
_TOLERANCE = 5e-4  # metres

_Vector = tuple[float, float, float]


class Shapes(NamedTuple):
    """A character's geoms that collide, and the pairs of them that MuJoCo would test."""

    bodies: Ints
    first_point: Ints
    """(shapes + 1,): shape s has points first_point[s] to first_point[s + 1]."""
    points: Floats
    """(points, 3) in the body."""
    bounds: Floats
    """(shapes, 4): the centre, in the body, and the radius of a sphere around the points."""
    pairs: Ints
    """(pairs, 2)."""
    margins: Floats
    """(pairs,) metres between the two hulls when the shapes touch."""


class Contacts(NamedTuple):
    """What `collide` found, with a row for each pair."""

    gaps: Floats
    """Metres, and negative for an overlap. Those over NEAR are only lower bounds."""
    normals: Floats
    """From the first shape to the second. Each call starts its search from the last call's."""
    points: Floats
    placed: Floats
    """(points, 3): where the hulls were, around the root."""


def no_contacts(shapes: Shapes) -> Contacts:
    count = len(shapes.pairs)
    normals = np.tile([0.0, 1.0, 0.0], (count, 1))
    return Contacts(np.zeros(count), normals, np.zeros((count, 3)), np.zeros_like(shapes.points))


@lru_cache(maxsize=4)
def shapes_of(character: Character) -> Shapes:
    """Shapes that overlap in the rest pose, as parts of one joint often do, may do so as deeply."""
    model, geoms = character.model, list(character.solids)
    hulls = [_points(model, geom) for geom in geoms]
    radii = np.array([max(radius, _SKIN) for _, radius in hulls])
    centres = [(points.min(axis=0) + points.max(axis=0)) / 2 for points, _ in hulls]
    bounds = [(*c, length(points - c).max()) for c, (points, _) in zip(centres, hulls, strict=True)]
    tested = [pair for pair in combinations(geoms, 2) if _is_tested(model, *pair)]
    pairs = np.searchsorted(geoms, tested).reshape(-1, 2)
    shapes = Shapes(
        bodies=np.array(list(character.solids.values())),
        first_point=np.cumsum([0, *(len(points) for points, _ in hulls)]),
        points=np.concatenate([points for points, _ in hulls]),
        bounds=np.array(bounds),
        pairs=pairs,
        margins=radii[pairs].sum(axis=1),
    )
    at_rest = no_contacts(shapes)
    collide(shapes, character.rest.positions, character.rest.orientations, at_rest)
    return shapes._replace(margins=shapes.margins + np.minimum(at_rest.gaps, 0))


def _is_tested(model: mujoco.MjModel, first: int, second: int) -> bool:
    """By the rules in the "Selection" part of MuJoCo's chapter on collision detection."""
    if (min(first, second), max(first, second)) in zip(
        *np.sort([model.pair_geom1, model.pair_geom2], axis=0), strict=True
    ):
        return True
    kinds, affinities = model.geom_contype, model.geom_conaffinity
    low, high = sorted(model.geom_bodyid[[first, second]].tolist())
    welds = model.body_weldid
    return bool(
        (kinds[first] & affinities[second] or kinds[second] & affinities[first])
        and welds[low] not in (welds[high], welds[model.body_parentid[welds[high]]])
        and welds[high] != welds[model.body_parentid[welds[low]]]
        and (low << 16) + high not in model.exclude_signature
    )


def _points(model: mujoco.MjModel, geom: int) -> tuple[Floats, float]:
    """A geom as points in its body and a radius. A mesh keeps only the vertices that matter."""
    if model.geom_type[geom] != int(mujoco.mjtGeom.mjGEOM_MESH):
        spheres = hull(model, geom)
        return np.array([centre for centre, _ in spheres]), spheres[0][1]
    mesh = model.geom_dataid[geom]
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    extents = vertices @ _DIRECTIONS.T
    outermost, lacking, kept = extents.argmax(axis=0), np.ptp(extents, axis=0) + 1, []
    shortfalls = extents.max(axis=0) - extents
    while lacking.max() > _MESH_ERROR:
        kept.append(outermost[lacking.argmax()])
        lacking = np.minimum(lacking, shortfalls[kept[-1]])
    return model.geom_pos[geom] + vertices[kept] @ to_matrix(model.geom_quat[geom]).T, 0.0


@compiled
def collide(shapes: Shapes, at: Floats, turn: Floats, contacts: Contacts) -> float:
    """Fill in `contacts` for bodies at `at` and `turn`. Returns the smallest gap."""
    bodies, first, local, bounds, pairs, margins = shapes
    gaps, normals, witnesses, points = contacts
    centres, moves = np.empty((len(bodies), 3)), np.zeros(len(bodies))
    for s, b in enumerate(bodies):
        origin = _plus(_row(at, b), -1.0, _row(at, 0))
        axes = _row(turn[b], 0), _row(turn[b], 1), _row(turn[b], 2)
        centres[s, 0], centres[s, 1], centres[s, 2] = _transform(origin, axes, _row(bounds, s))
        for p in range(first[s], first[s + 1]):
            point = _transform(origin, axes, _row(local, p))
            move = _plus(point, -1.0, _row(points, p))
            points[p, 0], points[p, 1], points[p, 2] = point
            moves[s] = max(moves[s], _dot(move, move))
        moves[s] = np.sqrt(moves[s])
    simplex, least = np.empty((5, 6)), NEAR
    for k in range(len(pairs)):
        a, b = pairs[k, 0], pairs[k, 1]
        gaps[k] -= moves[a] + moves[b]
        if gaps[k] > NEAR:
            continue
        between = _plus(_row(centres, b), -1.0, _row(centres, a))
        gaps[k] = np.sqrt(_dot(between, between)) - bounds[a, 3] - bounds[b, 3] - margins[k]
        if gaps[k] > NEAR:
            continue
        hulls = first[a], first[a + 1], first[b], first[b + 1]
        last = _row(normals, k)
        distance, normal = _gjk(points, hulls, last, 0.0, margins[k] + NEAR, simplex)
        if distance <= 0:
            # GJK needs hulls that are apart. Pulling them apart along the best normal so far
            # gives a better one, and a few rounds of that find the shortest way out.
            distance, normal = _separation(points, hulls, last)[0], last
            other = _separation(points, hulls, _unit(between))[0]
            if other > distance:
                distance, normal = other, _unit(between)
            for _ in range(3):
                normal = _gjk(points, hulls, normal, _PULLED_APART - distance, np.inf, simplex)[1]
                distance = _separation(points, hulls, normal)[0]
        gaps[k] = distance - margins[k]
        least = min(least, gaps[k])
        for i in range(3):
            normals[k, i], witnesses[k, i] = normal[i], at[0, i] + simplex[4, 3 + i]
    return least


@compiled
def _separation(
    points: Floats, hulls: tuple[int, int, int, int], normal: _Vector
) -> tuple[float, int, int]:
    """The gap between two hulls along a normal, and the point of each that bounds it."""
    highest, lowest, a, b = -np.inf, np.inf, hulls[0], hulls[2]
    for p in range(hulls[0], hulls[1]):
        height = _dot(_row(points, p), normal)
        if height > highest:
            highest, a = height, p
    for p in range(hulls[2], hulls[3]):
        height = _dot(_row(points, p), normal)
        if height < lowest:
            lowest, b = height, p
    return lowest - highest, a, b


@compiled
def _gjk(
    points: Floats,
    hulls: tuple[int, int, int, int],
    start: _Vector,
    shift: float,
    enough: float,
    simplex: Floats,
) -> tuple[float, _Vector]:
    """The distance and normal between hulls, with the second moved by `shift` along `start`.

    The distance is not positive if they overlap. The search stops at one that is over `enough`.
    A row of `simplex` is a difference of two points, and the first of the two. Rows 0 to 2 are a
    triangle, row 3 is the newest vertex, and row 4 is the point nearest to the origin.
    """
    normal, upper, lower = start, np.inf, 0.0
    for iteration in range(12):
        lower, a, b = _separation(points, hulls, normal)
        lower += shift * _dot(start, normal)
        if lower > enough or upper - lower < _TOLERANCE:
            break
        for row in range(3 if iteration else 0, 4):
            for i in range(3):
                simplex[row, i] = points[b, i] - points[a, i] + shift * start[i]
                simplex[row, 3 + i] = points[a, i]
        nearer = _reduce(simplex)
        if nearer >= upper or nearer < 1e-9:
            break
        normal, upper = _unit(_row(simplex, 4)), nearer
    return lower, normal


@compiled
def _reduce(simplex: Floats) -> float:
    """Keep the triangle with the newest vertex that is nearest to the origin. Returns how near."""
    new, least, best = _row(simplex, 3), np.inf, (0, 0.0, 0.0)
    for p in range(3):
        u, v = _plus(_row(simplex, p), -1.0, new), _plus(_row(simplex, (p + 1) % 3), -1.0, new)
        uu, uv, vv, nu, nv = _dot(u, u), _dot(u, v), _dot(v, v), -_dot(new, u), -_dot(new, v)
        area = uu * vv - uv * uv
        s, t = (nu * vv - nv * uv) / area, (nv * uu - nu * uv) / area
        if not (area > 1e-14 and s >= 0 and t >= 0 and s + t <= 1):
            s, t = min(max(nu / max(uu, 1e-18), 0.0), 1.0), 0.0
        point = _plus(_plus(new, s, u), t, v)
        if _dot(point, point) < least:
            least, best = _dot(point, point), (p, s, t)
    p, s, t = best
    for i in range(6):
        newest = simplex[3, i]
        simplex[4, i] = (1 - s - t) * newest + s * simplex[p, i] + t * simplex[(p + 1) % 3, i]
        simplex[(p + 2) % 3, i] = newest
    return float(np.sqrt(least))


# Vectors are tuples here, since compiled code would allocate each small array.


@compiled
def _row(array: Floats, row: int) -> _Vector:
    return array[row, 0], array[row, 1], array[row, 2]


@compiled
def _dot(a: _Vector, b: _Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def _plus(a: _Vector, times: float, b: _Vector) -> _Vector:
    return a[0] + times * b[0], a[1] + times * b[1], a[2] + times * b[2]


@compiled
def _transform(origin: _Vector, rows: tuple[_Vector, _Vector, _Vector], a: _Vector) -> _Vector:
    return _plus(origin, 1.0, (_dot(rows[0], a), _dot(rows[1], a), _dot(rows[2], a)))


@compiled
def _unit(a: _Vector) -> _Vector:
    size = np.sqrt(_dot(a, a))
    return (a[0] / size, a[1] / size, a[2] / size) if size else (0.0, 1.0, 0.0)
