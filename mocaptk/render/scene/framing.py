"""Aims the built-in views at the action in any MuJoCo scene."""

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.motion.rotations import length
from mocaptk.render.scene.camera import DEFAULT_VIEW, VIEWS, Camera, Size, smooth
from mocaptk.render.scene.model import ModelScene

_SAMPLES = 500  # the most frames that are examined
_STILL = 0.03  # a part is static if it moves by less than this share of the largest movement
_SPREAD = 0.5  # the view's height in metres, at a depth of one metre
_MARGIN = 1.15
# From the characters' height, table tops would be seen edge on, and a maze's walls would hide it.
_LOWEST, _ELEVATION, _FLAT_ELEVATION = np.radians([14, 22, 55])


class Framing:
    """Keeps moving parts, goals and loose objects in view, and follows a body that travels."""

    def __init__(self, scene: ModelScene, fps: float) -> None:
        parts, roots, is_jointed, is_handle = (
            scene.parts,
            scene.roots,
            scene.is_jointed,
            scene.is_handle,
        )
        positions = _finite(parts.positions)
        frames = np.unique(np.linspace(0, len(positions) - 1, _SAMPLES).round().astype(int))
        boxes = np.reshape([_bounding_box(mesh.vertices) for mesh in parts.meshes], (-1, 8, 3))
        corners = positions[frames, :, None] + boxes @ _finite(parts.rotations[frames]).swapaxes(
            2, 3
        )

        movement = np.ptp(corners, axis=0).max(axis=(1, 2)) * ~is_handle
        moves = movement > max(_STILL * movement.max(initial=0), 1e-6)
        actors = is_jointed & moves
        props = parts.is_goal | (is_jointed & ~np.isin(roots, roots[actors]))
        everything = corners[:, ~(parts.is_plane | is_handle)]

        self.path: Floats = np.zeros((len(positions), 3))
        """(frames, 3) offsets of `centre` and of each `camera`."""
        subject = corners[:, moves | props]
        extent = np.ptp(everything, axis=(0, 1, 2)) if everything.size else np.ones(3)
        self._is_flat = bool(extent[2] < 0.2 * extent[:2].min())
        if actors.any():
            centres = positions[:, actors].mean(axis=1)
            stage = everything[0] if props.any() else corners[0, actors]
            reach = float(length(np.ptp(stage, axis=(0, 1))))
            if np.ptp(centres, axis=0).max() > reach:
                self.path = _follow_path(centres, reach, fps)
                subject = everything = corners[:, actors] - self.path[frames, None, None]
                self._is_flat = False
        if self._is_flat or not subject.size:
            subject = everything
        self._points = subject.reshape(-1, 3) if subject.size else np.eye(3)

        self.centre = (self._points.min(axis=0) + self._points.max(axis=0)) / 2
        around = np.vstack([self._points, everything.reshape(-1, 3)])
        near, far = (length(points - self.centre).max() for points in (self._points, around))
        self.radius = float(np.clip(1.1 * far, 1.5 * near, 4 * near))
        """Metres round the centre within which shadows matter."""

    def camera(self, name: str, size: Size) -> Camera:
        """Place a view as close as it can be while it shows the whole subject in every frame."""
        azimuth, elevation = VIEWS[name]
        if name == DEFAULT_VIEW:
            elevation = _FLAT_ELEVATION if self._is_flat else _ELEVATION
        elevation = max(elevation, _LOWEST)
        back = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
        axes = Camera.look_at(back, np.zeros(3), _SPREAD, size).axes
        points = self._points @ axes.T
        slopes = _SPREAD / 2 / _MARGIN * np.array([size[0] / size[1], 1])
        # Move each side of the frustum in until it touches a point. The sides meet at the eye.
        high = (points[:, :2] - slopes * points[:, 2:]).max(axis=0)
        low = (points[:, :2] + slopes * points[:, 2:]).min(axis=0)
        position = np.append((high + low) / 2, ((low - high) / (2 * slopes)).min()) @ axes
        return Camera(position, axes, size[1] / _SPREAD, *size)


def _bounding_box(points: Floats) -> Floats:
    is_high = np.indices((2, 2, 2)).reshape(3, 8).T
    return np.asarray(np.where(is_high, points.max(axis=0), points.min(axis=0)))


def _finite(values: Floats) -> Floats:
    """Replace the values of a diverged simulation with those of the first frame."""
    return np.asarray(np.nan_to_num(np.where(np.isfinite(values), values, values[0])))


def _follow_path(centres: Floats, reach: float, fps: float) -> Floats:
    """A smooth camera path. It cuts at each reset, and stays level unless the subject climbs."""
    steps = length(np.diff(centres, axis=0))
    cuts = np.flatnonzero(steps > max(reach / 4, 10 * float(np.median(steps)))) + 1
    path = np.vstack(
        [smooth(take, 0.3 * fps, extrapolate=True) for take in np.split(centres, cuts)]
    )
    if np.ptp(path[:, 2]) < reach:
        path[:, 2] = 0
    return path
