"""What stands in the scene: skeletons, MuJoCo models and characters, posed a frame at a time."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import mujoco
import numpy as np
import viser

from mocaptk.arrays import Complexes, Floats, Ints
from mocaptk.character.animation import Animation
from mocaptk.character.character import Character
from mocaptk.motion.rotations import length, unit
from mocaptk.render.scene.figures import GREEN, character_figure, height_of, muscle_rods
from mocaptk.render.scene.meshes import Mesh, geom_mesh, primitive_mesh
from mocaptk.render.scene.model import visible_colours
from mocaptk.viewer.scene import Figure, Scene

_GREY, _CARDBOARD = np.array([0.45, 0.5, 0.6]), np.array([0.78, 0.6, 0.36])
_RED = 200, 4, 8
_GAMMA = 2.2
"""Viser takes the colours of batched meshes to be linear, and those of others to be sRGB."""
_SHAPES = mujoco.mjtGeom


class Rods:
    """Copies of one shape that are each stretched between two points, in one draw call."""

    def __init__(self, figure: Figure, part: str, shape: int = _SHAPES.mjGEOM_CYLINDER) -> None:
        self._api, self._name = figure.api, figure.name(part)
        self._mesh = _indexed(primitive_mesh(shape, np.ones(3), 12))
        self._batch: Any = None  # viser casts the arrays that it is given

    def show(self, starts: Floats, ends: Floats, radii: Floats, colours: Floats) -> None:
        """There must always be as many."""
        along = ends - starts
        x, y, z = (unit(along) * np.where(along[:, 2:] < 0, -1, 1)).T
        turns, middles = unit(np.column_stack([1 + z, -y, x, 0 * z])), (starts + ends) / 2
        scales = np.column_stack([radii, radii, length(along) / 2])
        colours = colours**_GAMMA
        if batch := self._batch:
            batch.batched_wxyzs, batch.batched_positions = turns, middles
            batch.batched_scales, batch.batched_colors = scales, colours
            return
        self._batch = self._api.add_batched_meshes_simple(
            self._name,
            *self._mesh,
            turns,
            middles,
            batched_scales=scales,
            batched_colors=colours,
            lod="off",
            receive_shadow=False,
        )


class Arrows:
    def __init__(self, figure: Figure, part: str) -> None:
        self._node = figure.api.add_arrows(
            figure.name(part), np.zeros((1, 2, 3)), _RED, shaft_radius=0.015, visible=False
        )

    def show(self, starts: Floats, vectors: Floats) -> None:
        """Those that are shorter than their own heads are left out."""
        kept = length(vectors) > self._node.head_length
        self._node.visible = bool(kept.any())
        if kept.any():
            self._node.points = np.stack([starts, starts + vectors], axis=1)[kept]


class SkeletonFigure(Figure):
    def __init__(self, scene: Scene, label: str, radii: Floats, size: float, height: float) -> None:
        super().__init__(scene, label, size, height)
        self._bones, self._joints = Rods(self, "bones"), Rods(self, "joints", _SHAPES.mjGEOM_SPHERE)
        self._radii = radii

    def pose(self, ends: Floats) -> None:
        """(2, bones, 3)."""
        self._bones.show(ends[0], ends[1], 0.8 * self._radii, _GREY)
        joints, radii = np.vstack(list(ends)), np.tile(1.2 * self._radii, 2)
        up = np.outer(radii, (0, 0, 1))
        self._joints.show(joints - up, joints + up, radii, _GREY)
        self.move_label(*joints.mean(axis=0))


class Bodies:
    """A node for each body of a MuJoCo model. Its planes give way to the scene's floor."""

    def __init__(
        self,
        figure: Figure,
        model: mujoco.MjModel,
        rows: Ints,
        colours: Floats,
        meshes: Sequence[Mesh] = (),
    ) -> None:
        """`rows` and `colours` are as `visible_colours` gives them. `meshes` replace their own."""
        self._model, api = model, figure.api
        self._bodies: dict[int, viser.FrameHandle] = {}
        self._meshes: dict[int, viser.MeshHandle] = {}
        for row, colour, mesh in zip_longest(rows.tolist(), colours, meshes):
            is_site = row >= model.ngeom
            part = model.site(row - model.ngeom) if is_site else model.geom(row)
            if (kind := int(part.type[0])) == int(_SHAPES.mjGEOM_PLANE):
                continue
            if (body := int(part.bodyid[0])) not in self._bodies:
                self._bodies[body] = api.add_frame(figure.name(body), show_axes=False)
            mesh = mesh or (primitive_mesh(kind, part.size) if is_site else geom_mesh(model, row))
            self._meshes[row] = api.add_mesh_simple(
                figure.name(f"{body}/{row}"),
                *_indexed(mesh),
                color=colour[:3],
                opacity=None if colour[3] == 1 else float(colour[3]),
                position=part.pos,
                wxyz=part.quat,
                receive_shadow=not figure.label,  # its own shadow would only speckle a character
            )

    def place(self, data: mujoco.MjData) -> None:
        for body, node in self._bodies.items():
            node.position, node.wxyz = data.xpos[body], data.xquat[body]
        for row, mesh in self._meshes.items():
            if (site := row - self._model.ngeom) >= 0:  # a task moves its goal by editing the model
                mesh.position = self._model.site_pos[site]

    def set_opacity(self, opacity: float | None) -> None:
        for mesh in self._meshes.values():
            mesh.opacity = opacity


class Frame(NamedTuple):
    """One moment of a character."""

    qpos: Floats
    """Its own, and then that of any objects in its model."""
    activations: Floats | None = None
    push: complex = 0j
    marks: Complexes | None = None
    """Points on the floor, of which there must always be as many."""


class CharacterFigure(Figure):
    def __init__(
        self, scene: Scene, label: str, character: Character, mjcf: str = "", blue: bool = False
    ) -> None:
        """`mjcf` is that of its whole scene, if it has objects. Blue marks it as a reference."""
        model = character.model
        drawn = character_figure(character, model.qpos0[None], label, blue)  # as in a video
        super().__init__(scene, label, drawn.size, height_of(character))
        geoms, body = visible_colours(model, sites=False)[0], drawn.parts[0]
        self.body = Bodies(self, model, geoms, body.colours[0], body.meshes)
        self._objects = None
        if mjcf:  # the character comes first in it, and a robot there has only its hulls
            model = mujoco.MjModel.from_xml_string(mjcf)
            geoms, colours = visible_colours(model, sites=False)
            roots = model.body_rootid[model.geom_bodyid[geoms]]
            colours[:, :3] = np.where(roots[:, None] == 0, _GREY, _CARDBOARD)  # fixed or free
            self._objects = Bodies(self, model, geoms[roots != 1], colours[roots != 1])
        self.model, self._data, self._trunk = model, mujoco.MjData(model), 1 + character.trunk
        self._muscles, self._marks = Rods(self, "muscles"), Rods(self, "marks")
        self._push = Arrows(self, "push")

    @classmethod
    def of(cls, scene: Scene, animation: Animation) -> "CharacterFigure":
        mjcf = animation.replay["mjcf"] if animation.props else ""
        return cls(scene, animation.label, animation.character, mjcf)

    def pose(self, frame: Frame) -> None:
        model, data = self.model, self._data
        data.qpos[: len(frame.qpos)] = frame.qpos
        mujoco.mj_kinematics(model, data)
        for bodies in filter(None, (self.body, self._objects)):
            bodies.place(data)
        self.move_label(*frame.qpos[:3])
        way = 0.5 * self.size * unit(np.array([[frame.push.real, frame.push.imag, 0]]))
        self._push.show(data.xipos[self._trunk] - 1.2 * way, way)
        if frame.activations is not None:
            self._muscles.show(*muscle_rods(model, data, frame.activations))
        if frame.marks is not None and (count := len(frame.marks)):
            dots = np.column_stack([frame.marks.real, frame.marks.imag, np.zeros(count)])
            self._marks.show(dots, np.add(dots, (0, 0, 0.01)), np.full(count, 0.04), GREEN)


def _indexed(mesh: Mesh) -> tuple[Floats, Ints]:
    """Viser smooths over shared vertices, so corners are shared only where their normals agree."""
    corners = np.dstack([mesh.vertices[mesh.faces], mesh.normals]).reshape(-1, 6).round(5) + 0.0
    keys = corners.view(f"V{corners.strides[0]}")[:, 0]  # far quicker to sort than rows
    _, first, faces = np.unique(keys, return_index=True, return_inverse=True)
    return corners[first, :3], faces.reshape(-1, 3)
