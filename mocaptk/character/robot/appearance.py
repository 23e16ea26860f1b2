"""A robot's visible meshes, made coarse enough to keep inside its character and to draw quickly."""

import base64
from collections.abc import Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from mocaptk.arrays import Floats, Ints

_MOST_FACES = 60_000
_FINEST, _COARSER = 0.004, 1.25
"""The first grid's cells as a share of the robot's size, and the step to each coarser one."""
_VERTEX, _INDEX = "<f2", "<u2"
_LAST_GROUP = 2  # MuJoCo's viewer hides the groups above


def pack_meshes(model: mujoco.MjModel, size: float) -> dict[str, list[str]]:
    """The vertices and faces as text, under the name of the character's hull of each mesh geom.

    A geom that only repeats another, as a collision shape often does, gets no faces. `size` is
    the robot's, in metres.
    """
    is_shown = model.geom_group <= _LAST_GROUP
    is_mesh = model.geom_type == int(mujoco.mjtGeom.mjGEOM_MESH)
    geoms = np.flatnonzero(is_mesh & (is_shown | ~is_shown.any())).tolist()
    places = np.column_stack(
        [model.geom_bodyid, model.geom_dataid, model.geom_pos, model.geom_quat]
    )
    firsts = {tuple(places[geom]): geom for geom in reversed(geoms)}.values()
    cell = _FINEST * size
    while True:
        coarse = {geom: _clustered(*_mesh(model, geom), cell) for geom in firsts}
        if sum(max(map(len, mesh)) for mesh in coarse.values()) <= _MOST_FACES:
            break
        cell *= _COARSER
    texts = {
        geom: [_text(vertices.astype(_VERTEX)), _text(faces.astype(_INDEX))]
        for geom, (vertices, faces) in coarse.items()
    }
    return {f"mesh_{geom}": texts.get(geom, ["", ""]) for geom in geoms}


def unpack_mesh(texts: Sequence[str]) -> tuple[Floats, Ints]:
    vertices, faces = (
        np.frombuffer(base64.b64decode(text), kind).reshape(-1, 3)
        for text, kind in zip(texts, (_VERTEX, _INDEX), strict=True)
    )
    return vertices.astype(float), faces.astype(int)


def _text(array: NDArray[np.generic]) -> str:
    return base64.b64encode(array.tobytes()).decode()


def _mesh(model: mujoco.MjModel, geom: int) -> tuple[Floats, Ints]:
    mesh = model.geom_dataid[geom]
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    return vertices, model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]


def _clustered(vertices: Floats, faces: Ints, cell: float) -> tuple[Floats, Ints]:
    """Vertex clustering: all those in one cell of a grid become their mean."""
    cells = np.floor(vertices / cell).astype(np.int64) @ (1 << 42, 1 << 21, 1)
    _, clusters, counts = np.unique(cells, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(clusters, axis) / counts for axis in vertices.T])
    faces = clusters[faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    from_least = (faces.argmin(axis=1)[:, None] + np.arange(3)) % 3
    return means, np.unique(np.take_along_axis(faces, from_least, axis=1), axis=0)
