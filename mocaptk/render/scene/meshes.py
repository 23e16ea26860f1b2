"""Triangle meshes for MuJoCo's geom types."""

from typing import NamedTuple

import mujoco
import numpy as np

from mocaptk.arrays import Floats, Ints
from mocaptk.motion.rotations import cross, unit

_SEGMENTS = 32  # round a curved primitive
_CREASE = 0.8  # a vertex normal is used only if its cosine with the face's normal exceeds this


class Mesh(NamedTuple):
    vertices: Floats
    """(vertices, 3)."""
    faces: Ints
    """(faces, 3), anticlockwise from outside."""
    normals: Floats
    """(faces, 3, 3), at each corner."""


def geom_mesh(model: mujoco.MjModel, geom: int, segments: int = _SEGMENTS) -> Mesh:
    kind, asset = int(model.geom_type[geom]), model.geom_dataid[geom]
    if kind in (mujoco.mjtGeom.mjGEOM_MESH, mujoco.mjtGeom.mjGEOM_SDF):
        faces = slice(first := model.mesh_faceadr[asset], first + model.mesh_facenum[asset])
        vertices = model.mesh_vert[model.mesh_vertadr[asset] :][: model.mesh_vertnum[asset]]
        normals = model.mesh_normal[model.mesh_normaladr[asset] + model.mesh_facenormal[faces]]
        return _creased(vertices.astype(float), model.mesh_face[faces], normals)
    if kind == mujoco.mjtGeom.mjGEOM_HFIELD:
        rows, columns = model.hfield_nrow[asset], model.hfield_ncol[asset]
        heights = model.hfield_data[model.hfield_adr[asset] :][: rows * columns]
        return _height_field(heights.reshape(rows, columns), model.hfield_size[asset])
    if kind == mujoco.mjtGeom.mjGEOM_PLANE:
        x, y, _ = (half or 100 * model.stat.extent for half in model.geom_size[geom])
        return _grid(np.array([[(-x, -y, 0), (x, -y, 0)], [(-x, y, 0), (x, y, 0)]]))
    return primitive_mesh(kind, model.geom_size[geom], segments)


def primitive_mesh(kind: int, size: Floats, segments: int = _SEGMENTS) -> Mesh:
    """A box, cylinder, capsule, ellipsoid or sphere."""
    if kind == mujoco.mjtGeom.mjGEOM_BOX:
        corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1), (1, 1)])
        rings = [(0, -1), (1, -1), (1, 1), (0, 1)]
        return _grid(size * np.array([[(*(r * xy), z) for xy in corners] for r, z in rings]))
    if kind == mujoco.mjtGeom.mjGEOM_CYLINDER:
        points = _revolve(np.array([0.0, 1, 1, 0]), np.array([-1.0, -1, 1, 1]), segments)
        return _grid(points * size[[0, 0, 1]], points * (1, 1, 0))
    quarter = np.linspace(0, np.pi / 2, segments // 4 + 1)
    latitudes = np.concatenate([quarter - np.pi / 2, quarter])
    ball = _revolve(np.cos(latitudes), np.sin(latitudes), segments)
    if kind == mujoco.mjtGeom.mjGEOM_ELLIPSOID:
        return _grid(ball * size, unit(ball / size))
    points = ball * size[0]
    if kind == mujoco.mjtGeom.mjGEOM_CAPSULE:
        points[..., 2] += np.repeat([-size[1], size[1]], len(quarter))[:, None]
    return _grid(points, ball)


def smooth_mesh(vertices: Floats, faces: Ints) -> Mesh:
    """With normals that are the means of the faces' around each vertex, weighted by area."""
    a, b, c = vertices[faces.T]
    normals = np.zeros_like(vertices)
    np.add.at(normals, faces, 1e6 * cross(b - a, c - a)[:, None])
    return _creased(vertices, faces, unit(normals)[faces])


def disc_mesh(radius: float) -> Mesh:
    return _grid(_revolve(np.array([radius, 0]), np.zeros(2), 12))


def _revolve(radii: Floats, heights: Floats, segments: int) -> Floats:
    """A profile swept round the Z axis: (rings, points, 3)."""
    ring = radii[:, None] * np.exp(1j * np.linspace(0, 2 * np.pi, segments + 1))
    return np.stack(np.broadcast_arrays(ring.real, ring.imag, heights[:, None]), axis=-1)


def _height_field(heights: Floats, size: Floats) -> Mesh:
    """A height field, with sides that reach down to its base."""
    x, y = np.meshgrid(*(np.linspace(-1, 1, count) for count in heights.shape[::-1]))
    points = size[:3] * np.stack([x, y, heights], axis=-1)
    normals = unit(cross(np.gradient(points, axis=1), np.gradient(points, axis=0)))
    points, normals = (np.pad(each, ((1, 1), (1, 1), (0, 0)), "edge") for each in (points, normals))
    points[[0, -1], :, 2] = points[:, [0, -1], 2] = -size[3]
    return _grid(points, normals)


def _grid(points: Floats, normals: Floats | None = None) -> Mesh:
    """Two triangles for each cell of (rows, columns, 3). Without normals, shading is flat."""
    at = np.arange(points.size // 3).reshape(points.shape[:2])
    a, b, c, d = at[:-1, :-1], at[:-1, 1:], at[1:, 1:], at[1:, :-1]
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    normals = np.zeros_like(points) if normals is None else normals
    return _creased(points.reshape(-1, 3), faces, normals.reshape(-1, 3)[faces])


def _creased(vertices: Floats, faces: Ints, normals: Floats) -> Mesh:
    a, b, c = vertices[faces.T]
    flat = unit(1e6 * cross(b - a, c - a))[:, None]
    is_smooth = np.vecdot(normals, flat)[..., None] > _CREASE
    return Mesh(vertices, faces, np.where(is_smooth, normals, flat))
