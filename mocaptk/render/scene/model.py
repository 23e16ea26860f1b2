"""The visible geoms and sites of any MuJoCo model, as parts for the renderer."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from mocaptk.arrays import Floats, Ints
from mocaptk.motion.rotations import rotate
from mocaptk.render.scene.mesh_renderer import Parts
from mocaptk.render.scene.meshes import geom_mesh, primitive_mesh

_LAST_GROUP = 2  # MuJoCo's viewer hides the groups above
_FAINT = 0.1  # an opacity that is not worth drawing


class Pose(NamedTuple):
    """The world poses of a model's geoms, then its sites, then its cameras."""

    positions: Floats
    """(n, 3)."""
    rotations: Floats
    """(n, 3, 3)."""

    @classmethod
    def of(cls, model: mujoco.MjModel, data: mujoco.MjData) -> "Pose":
        """Copy the poses. Sites are placed afresh, since tasks move goals by `model.site_pos`."""
        bodies = model.site_bodyid
        sites = data.xpos[bodies] + rotate(data.xmat[bodies].reshape(-1, 3, 3), model.site_pos)
        rotations = np.vstack([data.geom_xmat, data.site_xmat, data.cam_xmat])
        return cls(np.vstack([data.geom_xpos, sites, data.cam_xpos]), rotations.reshape(-1, 3, 3))


class ModelScene:
    """A model over the frames of an episode. Its arrays have an entry for each part."""

    def __init__(self, model: mujoco.MjModel, poses: Sequence[Pose]) -> None:
        positions, rotations = map(np.stack, zip(*poses, strict=True))
        rows, colours = visible_colours(model, sites=True)
        is_plane = np.isin(
            rows, np.flatnonzero(model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE))
        )
        is_level, heights = is_plane & (rotations[0, rows, 2, 2] > 1 - 1e-6), positions[0, rows, 2]
        self.floor = float(heights[is_level].min()) if is_level.any() else None
        """The height of the lowest level plane, which is drawn as the floor and is not a part."""
        kept = ~(is_level & (heights == self.floor))
        rows, colours, is_plane = rows[kept], colours[kept], is_plane[kept]

        bodies = np.concatenate([model.geom_bodyid, model.site_bodyid])[rows]
        self.roots = model.body_rootid[bodies]
        is_mocap = model.body_mocapid[self.roots] >= 0
        self.is_jointed = (model.body_weldid[bodies] > 0) & ~is_mocap
        self.is_handle = is_mocap & np.isin(bodies, _welded_bodies(model))
        """A welded mocap body only drags a robot about, and may rest far from the action."""
        collides = np.isin(rows, np.flatnonzero(model.geom_contype | model.geom_conaffinity))
        is_marker = (rows >= model.ngeom) | (is_mocap & ~collides)
        is_goal = is_marker & ~self.is_jointed & ~self.is_handle

        meshes = [geom_mesh(model, geom) for geom in rows[rows < model.ngeom].tolist()]
        for site in rows[rows >= model.ngeom] - model.ngeom:
            meshes.append(primitive_mesh(int(model.site_type[site]), model.site_size[site]))
        self.parts = Parts(
            meshes, positions[:, rows], rotations[:, rows], colours[None], is_plane, is_goal
        )


def visible_colours(model: mujoco.MjModel, sites: bool) -> tuple[Ints, Floats]:
    """Return the visible rows of a `Pose` and their RGBA. A texture counts as its mean colour."""
    colours = np.vstack([model.geom_rgba, model.site_rgba]).astype(float)
    for row, material in enumerate([*model.geom_matid, *model.site_matid]):
        if material < 0:
            continue
        if np.array_equal(colours[row], (0.5, 0.5, 0.5, 1)):  # MuJoCo's default, so it is unset
            colours[row] = model.mat_rgba[material]
        texture = model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB]
        if texture >= 0:
            count = model.tex_width[texture] * model.tex_height[texture]
            texels = model.tex_data[model.tex_adr[texture] :][: count * model.tex_nchannel[texture]]
            colours[row, :3] *= texels.reshape(count, -1)[::7, :3].mean(axis=0) / 255
    groups = np.concatenate([model.geom_group, model.site_group])
    if not (model.geom_group <= _LAST_GROUP).any():  # as in a robot with only collision shapes
        groups[: model.ngeom], colours[: model.ngeom, 3] = 0, 1
    rows = np.flatnonzero((groups <= _LAST_GROUP) & (colours[:, 3].round(3) > _FAINT))
    rows = rows if sites else rows[rows < model.ngeom]
    return rows, colours[rows]


def _welded_bodies(model: mujoco.MjModel) -> Ints:
    is_weld = model.eq_type == int(mujoco.mjtEq.mjEQ_WELD)
    is_weld &= model.eq_objtype == int(mujoco.mjtObj.mjOBJ_BODY)
    return np.append(model.eq_obj1id[is_weld], model.eq_obj2id[is_weld])
