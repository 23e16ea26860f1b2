"""Draws scenery from its triangles, which for meshes is far quicker than casting rays."""

import math
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter

from mocaptk.arrays import Bools, Bytes, Floats, Ints
from mocaptk.motion.rotations import length, unit
from mocaptk.render.scene.camera import Camera
from mocaptk.render.scene.raster import paint, project, rasterise
from mocaptk.render.scene.scenery import Pose, Scenery
from mocaptk.render.scene.shading import HAZE, SKY, paint_floor

_SUN = unit(np.array([0.15, -0.6, 1.0]))
_SHADOW_PIXELS = 512
_GHOST = 0.4  # the opacity of a goal behind something solid


class MeshRenderer:
    """Scenery at one moment, with shadows within `radius` metres of `centre`."""

    def __init__(
        self, scenery: Scenery, pose: Pose, goals: Bools, centre: Floats, radius: float
    ) -> None:
        """`goals` (parts,) show through whatever is in front of them."""
        self._scenery, self._goals, self._centre, self._radius = scenery, goals, centre, radius
        self._positions = pose.positions[scenery.rows]
        self._rotations = pose.rotations[scenery.rows]
        self._weights = np.empty_like(scenery.mesh.normals)
        is_solid = (scenery.colours[:, 3] >= 1) & ~goals
        self._solid_faces = np.flatnonzero(is_solid[scenery.owners])
        self._clear_parts = np.flatnonzero(~is_solid)

        size = (_SHADOW_PIXELS, _SHADOW_PIXELS)
        light = Camera.looking(centre + 20 * radius * _SUN, centre, 2 * radius, size)
        casts = (scenery.colours[:, 3] > 0.5) & ~scenery.is_wall
        nearness, seen = np.zeros(size, np.float32), np.empty(size, np.int32)
        self._enter(self._points(light), np.flatnonzero(casts[scenery.owners]), nearness, seen)
        self._light = (_SUN, nearness, light.projection, 2 * radius / _SHADOW_PIXELS)
        if scenery.floor is not None:
            is_above = nearness > _floor_nearness(light, scenery.floor)
            self._outline = gaussian_filter(is_above.astype(np.float32), 1.0, truncate=2)

    def picture(self, camera: Camera) -> Bytes:
        """(height, width, 3)."""
        scenery, floor = self._scenery, self._scenery.floor
        fine = replace(
            camera, focal=2 * camera.focal, width=2 * camera.width, height=2 * camera.height
        )
        if floor is not None and camera.position[2] > floor:
            image, solid = self._floor(camera, floor), _floor_nearness(fine, floor)
        else:
            image = np.full((camera.height, camera.width, 3), SKY, np.uint8)
            solid = np.zeros((fine.height, fine.width), np.float32)
        points, seen = self._points(fine), np.full(solid.shape, -1, np.int32)
        surfaces = (scenery.owners, scenery.mesh.normals, self._rotations, scenery.colours)
        eye = (fine.position, fine.ray_matrix)

        def add(faces: Ints, nearness: Floats, ghost: float) -> tuple[slice, slice]:
            bounds = self._enter(points, faces, nearness, seen)
            layer = (nearness, seen, self._weights)
            paint(image, bounds, layer, (solid, ghost), surfaces, eye, self._light)
            touched = slice(*bounds[:2]), slice(*bounds[2:])
            seen[touched] = -1
            return touched

        add(self._solid_faces, solid, 0.0)
        clear, parts = np.zeros(solid.shape, np.float32), self._clear_parts
        for part in parts[np.argsort(-self._positions[parts] @ camera.axes[2])]:
            faces = np.arange(*scenery.face_starts[part : part + 2])
            ghost = _GHOST * scenery.colours[part, 3] * self._goals[part]
            clear[add(faces, clear, ghost)] = 0
        return image

    def _points(self, camera: Camera) -> Floats:
        lens = camera.projection
        projections = lens[:, :3] @ np.dstack([self._rotations, self._positions])
        projections[..., 3] += lens[:, 3]
        return project(self._scenery.mesh.vertices, self._scenery.vertex_starts, projections)

    def _enter(
        self, points: Floats, faces: Ints, nearness: Floats, seen: Ints
    ) -> tuple[int, int, int, int]:
        return rasterise(points, self._scenery.mesh.faces, faces, nearness, seen, self._weights)

    def _floor(self, camera: Camera, height: float) -> Bytes:
        """The characters' floor, with its tiles and haze scaled to the scene."""
        scale = 2.0 ** round(math.log2(self._radius / 2))
        from_floor = np.diag([scale, scale, scale, 1])
        from_floor[2, 3] = height
        origin = (camera.position - (0, 0, height)) / scale
        image = np.empty((camera.height, camera.width, 3), np.uint8)
        projections = (self._light[2] @ from_floor)[None]
        haze = max(HAZE, 3 * float(length(camera.position - self._centre)) / scale)
        paint_floor(image, origin, camera.ray_matrix, self._outline[None], projections, haze)
        return image


def _floor_nearness(camera: Camera, height: float) -> Floats:
    """(height, width), and negative above the horizon."""
    across, down, base = camera.ray_matrix[:, 2] / (height - camera.position[2])
    rows = (down * np.arange(camera.height) + base).astype(np.float32)
    return np.asarray(rows[:, None] + (across * np.arange(camera.width)).astype(np.float32))
