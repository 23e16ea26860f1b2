"""What there is to see in a MuJoCo model, and where it is at one moment."""

from dataclasses import dataclass

import mujoco
import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import colour_of
from mocaptk.motion.rotations import rotate
from mocaptk.render.scene.meshes import Mesh, geom_mesh, solid_mesh
from mocaptk.render.video.frame_source import digest

_LAST_GROUP = 2  # MuJoCo's viewer hides the groups above
_FAINT = 0.1  # an opacity that is not worth drawing


@dataclass(frozen=True)
class Pose:
    """Every geom, then every site, then every camera of a model, in the world."""

    positions: Floats
    """(n, 3)."""
    rotations: Floats
    """(n, 3, 3)."""

    @classmethod
    def of(cls, model: mujoco.MjModel, data: mujoco.MjData) -> "Pose":
        """A copy, as of the last step or `mj_forward`, but with sites at `model.site_pos` now."""
        bodies = model.site_bodyid
        sites = data.xpos[bodies] + rotate(data.xmat[bodies].reshape(-1, 3, 3), model.site_pos)
        rotations = np.vstack([data.geom_xmat, data.site_xmat, data.cam_xmat])
        return cls(np.vstack([data.geom_xpos, sites, data.cam_xpos]), rotations.reshape(-1, 3, 3))


class Scenery:
    """A model's visible geoms and sites, called parts, as one mesh."""

    def __init__(self, model: mujoco.MjModel, first: Pose) -> None:
        colours = _colours(model)
        groups = np.concatenate([model.geom_group, model.site_group])
        is_shown = (groups <= _LAST_GROUP) & (colours[:, 3].round(3) > _FAINT)
        planes = np.flatnonzero(model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE))
        level = planes[is_shown[planes] & (first.rotations[planes, 2, 2] > 1 - 1e-6)]
        heights = first.positions[level, 2]
        self.floor = float(heights.min()) if len(level) else None
        """The height of the lowest level plane. That is not a part."""
        is_shown[level[heights == self.floor]] = False

        self.rows = np.flatnonzero(is_shown)
        """(parts,) in a pose."""
        self.colours = colours[self.rows]
        """(parts, 4) RGBA from 0 to 1."""
        self.bodies = np.concatenate([model.geom_bodyid, model.site_bodyid])[self.rows]
        self.is_site = self.rows >= model.ngeom
        contacts = np.flatnonzero(model.geom_contype | model.geom_conaffinity)
        self.collides = np.isin(self.rows, contacts)
        self.is_wall = np.isin(self.rows, planes)

        meshes = [_mesh(model, row) for row in self.rows.tolist()]
        self.boxes = np.reshape([_corners(mesh.vertices) for mesh in meshes], (-1, 8, 3))
        """(parts, 8, 3) in each part's own frame."""
        self.vertex_starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        self.face_starts = np.cumsum([0, *(len(mesh.faces) for mesh in meshes)])
        self.owners = np.repeat(np.arange(len(meshes)), np.diff(self.face_starts))
        """(faces,) the part of each."""
        self.mesh = Mesh(
            np.vstack([np.empty((0, 3)), *(mesh.vertices for mesh in meshes)]),
            np.vstack([np.empty((0, 3), int), *(mesh.faces for mesh in meshes)])
            + self.vertex_starts[self.owners, None],
            np.vstack([np.empty((0, 3, 3)), *(mesh.normals for mesh in meshes)]),
        )

    @property
    def fingerprint(self) -> bytes:
        return digest(self.floor, self.rows, self.colours, *self.mesh)


def _colours(model: mujoco.MjModel) -> Floats:
    """RGBA of geoms and sites. A texture counts as its mean colour."""
    colours = np.vstack([*(colour_of(model, g) for g in range(model.ngeom)), model.site_rgba])
    for row, material in enumerate([*model.geom_matid, *model.site_matid]):
        if material < 0:
            continue
        if np.array_equal(colours[row], (0.5, 0.5, 0.5, 1)):
            colours[row] = model.mat_rgba[material]
        texture = model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB]
        if texture >= 0:
            count = model.tex_width[texture] * model.tex_height[texture]
            texels = model.tex_data[model.tex_adr[texture] :][: count * model.tex_nchannel[texture]]
            colours[row, :3] *= texels.reshape(count, -1)[::7, :3].mean(axis=0) / 255
    return np.asarray(colours, float)


def _mesh(model: mujoco.MjModel, row: int) -> Mesh:
    if row < model.ngeom:
        return geom_mesh(model, row)
    return solid_mesh(int(model.site_type[row - model.ngeom]), model.site_size[row - model.ngeom])


def _corners(points: Floats) -> Floats:
    is_high = np.indices((2, 2, 2)).reshape(3, 8).T
    return np.asarray(np.where(is_high, points.max(axis=0), points.min(axis=0)))
