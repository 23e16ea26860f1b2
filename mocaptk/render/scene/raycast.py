"""Draws figures on a floor by casting rays at their geoms. No GL library is involved."""

from collections.abc import Sequence

import mujoco
import numpy as np
from scipy.ndimage import gaussian_filter

from mocaptk.arrays import Bytes, Complexes, Floats, Ints
from mocaptk.motion.rotations import length, unit
from mocaptk.render.scene.camera import Camera
from mocaptk.render.scene.figures import Figure
from mocaptk.render.scene.shading import HAZE, paint_floor, paint_marks, shade

_SHADOW_PIXELS = 128
_SUBPIXELS = np.array([(-1, -3), (3, -1), (1, 3), (-3, 1)]) / 8
_VISIBLE_GROUPS = np.array([1, 1, 1, 0, 0, 0], np.uint8)


class Posed:
    """A figure at one moment."""

    def __init__(self, figure: Figure, frame: int) -> None:
        self.figure, self.centre = figure, figure.centres[frame]
        self._model, self.colours = figure.at(frame)
        self._data = mujoco.MjData(self._model)
        self._data.qpos = figure.qpos[frame]
        mujoco.mj_kinematics(self._model, self._data)
        mujoco.mj_comPos(self._model, self._data)

    def pixels(self, camera: Camera) -> tuple[Ints, Ints]:
        """The columns and rows where it might show."""
        # A long geom is covered far more tightly by a row of small spheres than by one large one.
        model, data = self._model, self._data
        halves, centres = model.geom_aabb[:, 3:], model.geom_aabb[:, :3]
        along = np.eye(3)[halves.argmax(axis=1)] * halves
        offsets = centres[:, None] + along[:, None] * np.array([-0.75, -0.25, 0.25, 0.75])[:, None]
        points = data.geom_xpos[:, None] + offsets @ data.geom_xmat.reshape(-1, 3, 3).swapaxes(1, 2)
        return camera.covered(points.reshape(-1, 3), length(halves - 0.75 * along).repeat(4))

    def cast(self, camera: Camera, pixels: Floats | Ints) -> tuple[Ints, Floats, Floats]:
        """For columns and rows (n, 2): the geom hit or -1, its normal, and the ray."""
        rays, count = camera.rays(pixels), len(pixels)
        geoms, distances, normals = np.empty(count, np.int32), np.empty(count), np.empty(3 * count)
        if count:
            mujoco.mj_multiRay(
                self._model,
                self._data,
                camera.position,
                rays.ravel(),
                _VISIBLE_GROUPS,
                True,
                -1,
                geoms,
                distances,
                normals,
                count,
                mujoco.mjMAXVAL,
            )
        return geoms, normals.reshape(count, 3), rays


def draw(figures: Sequence[Posed], camera: Camera, sun: Floats, marks: Complexes) -> Bytes:
    """(height, width, 3). `sun` is the direction towards the light; `marks` lie on the floor."""
    sun = unit(sun)
    shadows, projections = zip(*(_shadow(posed, sun) for posed in figures), strict=True)
    image = np.empty((camera.height, camera.width, 3), np.uint8)
    paint_floor(
        image, camera.position, camera.ray_matrix, np.stack(shadows), np.stack(projections), HAZE
    )
    paint_marks(image, camera.position, camera.ray_matrix, camera.projection, marks.astype(complex))
    for posed in sorted(figures, key=lambda posed: -posed.centre @ camera.axes[2]):
        _paint(image, posed, camera, sun)
    return image


def _shadow(posed: Posed, sun: Floats) -> tuple[Floats, Floats]:
    """The figure's softened outline as the light sees it, and the light's projection."""
    size = (_SHADOW_PIXELS, _SHADOW_PIXELS)
    light = Camera.looking(posed.centre + 30 * sun, posed.centre, 1.6 * posed.figure.size, size)
    columns, rows = posed.pixels(light)
    outline = np.zeros(size)
    outline[rows, columns] = posed.cast(light, np.column_stack([columns, rows]))[0] >= 0
    return gaussian_filter(outline, 0.9), light.projection


def _paint(image: Bytes, posed: Posed, camera: Camera, sun: Floats) -> None:
    """One ray a pixel, then four more wherever neighbours met different geoms."""
    columns, rows = posed.pixels(camera)
    pixels = np.column_stack([columns, rows])
    geoms, normals, rays = posed.cast(camera, pixels)
    seen = np.full((camera.height + 2, camera.width + 2), -1, np.int16)
    places = (rows + 1) * seen.shape[1] + columns + 1
    seen.flat[places] = geoms
    edge = np.zeros(len(geoms), bool)
    for step in (1, -1, seen.shape[1], -seen.shape[1]):
        edge |= seen.take(places + step) != geoms

    colours = posed.colours
    shade(image, pixels, np.where(edge, -1, geoms), normals, rays, colours, sun)
    finer = (pixels[edge, None] + _SUBPIXELS).reshape(-1, 2)
    shade(image, pixels[edge], *posed.cast(camera, finer), colours, sun)
