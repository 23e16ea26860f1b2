"""Renders moving meshes over a floor, with a shadow map and 2 x 2 supersampling."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from mocaptk.arrays import Bools, Bytes, Floats, Ints
from mocaptk.motion.rotations import length, unit
from mocaptk.render.scene.camera import Camera
from mocaptk.render.scene.floor import SKY, floor_inverse_depth, paint_floor
from mocaptk.render.scene.meshes import Mesh
from mocaptk.render.scene.raster import project, rasterise, shade

_HIDDEN_OPACITY = 0.4  # of a goal marker behind something solid
_FOG = 32  # the least depth, in floor tiles, at which the floor has half faded


class Parts(NamedTuple):
    """Meshes and their motion. An array that never changes may have a single frame."""

    meshes: Sequence[Mesh]
    positions: Floats
    """(frames, parts, 3)."""
    rotations: Floats
    """(frames, parts, 3, 3). They may include a stretch."""
    colours: Floats
    """(frames, parts, 4) RGBA from 0 to 1. Opacity must not change."""
    is_plane: Bools | bool = False
    """Planes cast no shadow."""
    is_goal: Bools | bool = False
    """Goal markers show through whatever is in front of them."""


class Sun(NamedTuple):
    direction: Floats
    """Towards the light."""
    centre: Floats
    radius: float
    """The shadow map covers this many metres round the centre."""
    pixels: int
    """The shadow map's width and height."""


class MeshRenderer:
    def __init__(self, groups: Sequence[Parts], floor: float | None = 0, tile: float = 0.5) -> None:
        """`floor` is the height of the floor, if there is one, and `tile` the width of a tile."""
        self._groups, self._floor, self._tile = groups, floor, tile
        meshes = [mesh for group in groups for mesh in group.meshes]
        self._vertex_starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        self._face_starts = np.cumsum([0, *(len(mesh.faces) for mesh in meshes)])
        self._owners = np.repeat(np.arange(len(meshes)), np.diff(self._face_starts))
        empty = Mesh(np.empty((0, 3)), np.empty((0, 3), int), np.empty((0, 3, 3)))
        self._vertices, faces, self._normals = map(np.vstack, zip(empty, *meshes, strict=True))
        self._faces = faces + self._vertex_starts[self._owners, None]

        flags = [np.broadcast_arrays(g.colours[0, :, 3], g.is_plane, g.is_goal) for g in groups]
        opacity, is_plane, self._is_goal = map(np.concatenate, zip(*flags, strict=True))
        is_opaque = (opacity >= 1) & ~self._is_goal
        self._translucent_parts = np.flatnonzero(~is_opaque)
        self._opaque_faces = np.flatnonzero(is_opaque[self._owners])
        self._casting_faces = np.flatnonzero(((opacity > 0.5) & ~is_plane)[self._owners])

    def render(self, frame: int, sun: Sun, cameras: Sequence[Camera]) -> list[Bytes]:
        """Return an image (height, width, 3) for each camera."""
        now = [
            [a[frame % len(a)] for a in (g.positions, g.rotations, g.colours)] for g in self._groups
        ]
        positions, rotations, colours = map(np.concatenate, zip(*now, strict=True))
        transforms, weights = np.dstack([rotations, positions]), np.empty_like(self._normals)
        surfaces = (self._owners, self._normals, rotations, colours)

        direction, size = unit(sun.direction), (sun.pixels, sun.pixels)
        lamp = Camera.look_at(
            sun.centre + 20 * sun.radius * direction, sun.centre, 2 * sun.radius, size
        )
        shadow_map, unused = np.zeros(size, np.float32), np.empty(size, np.int32)
        points = self._project(transforms, lamp)
        rasterise(points, self._faces, self._casting_faces, shadow_map, unused, weights)
        light = (direction, shadow_map, lamp.projection, 2 * sun.radius / sun.pixels)
        if self._floor is not None:
            is_shaded = shadow_map > floor_inverse_depth(lamp, self._floor)
            shadow = gaussian_filter(is_shaded.astype(np.float32), 1.0, truncate=2)

        def view(camera: Camera) -> Bytes:
            """Its buffers are freed before the next view is drawn, which is much faster."""
            fine = replace(
                camera, focal=2 * camera.focal, width=2 * camera.width, height=2 * camera.height
            )
            if self._floor is not None and camera.position[2] > self._floor:
                image = self._draw_floor(camera, self._floor, sun, lamp, shadow)
                opaque = floor_inverse_depth(fine, self._floor)
            else:
                image = np.full((camera.height, camera.width, 3), SKY, np.uint8)
                opaque = np.zeros((fine.height, fine.width), np.float32)
            points, eye = self._project(transforms, fine), (fine.position, fine.ray_matrix)
            face_ids = np.full(opaque.shape, -1, np.int32)

            # All opaque parts are one layer. Each translucent part follows, from back to front.
            layers: list[tuple[Ints, Floats, float]] = [(self._opaque_faces, opaque, 0.0)]
            parts = self._translucent_parts
            scratch = np.zeros(opaque.shape if len(parts) else 0, np.float32)
            for part in parts[np.argsort(-positions[parts] @ camera.axes[2])]:
                hidden = _HIDDEN_OPACITY * colours[part, 3] * self._is_goal[part]
                layers.append((np.arange(*self._face_starts[part : part + 2]), scratch, hidden))
            for faces, inv_depth, hidden in layers:
                bounds = rasterise(points, self._faces, faces, inv_depth, face_ids, weights)
                layer = (inv_depth, face_ids, weights)
                shade(image, bounds, layer, (opaque, hidden), surfaces, eye, light)
                if len(parts):
                    drawn = slice(*bounds[:2]), slice(*bounds[2:])
                    face_ids[drawn], scratch[drawn] = -1, 0
            return image

        return [view(camera) for camera in cameras]

    def _project(self, transforms: Floats, camera: Camera) -> Floats:
        lens = camera.projection
        projections = lens[:, :3] @ transforms
        projections[..., 3] += lens[:, 3]
        return project(self._vertices, self._vertex_starts, projections)

    def _draw_floor(
        self, camera: Camera, height: float, sun: Sun, lamp: Camera, shadow: Floats
    ) -> Bytes:
        eye, lamp_position = camera.position - (0, 0, height), lamp.position - (0, 0, height)
        projection = replace(lamp, position=lamp_position).projection
        fog = max(_FOG * self._tile, 3 * float(length(camera.position - sun.centre)))
        image = np.empty((camera.height, camera.width, 3), np.uint8)
        paint_floor(image, eye, camera.ray_matrix, shadow, projection, self._tile, fog)
        return image
