"""Points the built-in views at what matters in a scene."""

from collections.abc import Sequence

import mujoco
import numpy as np

from mocaptk.arrays import Floats, Ints
from mocaptk.motion.rotations import length
from mocaptk.render.scene.camera import Camera
from mocaptk.render.scene.scenery import Pose, Scenery
from mocaptk.render.scene.views import DEFAULT_VIEW, VIEWS, smooth
from mocaptk.render.video.frame_source import Size, digest

_SAMPLES = 500  # frames that are looked at
_STILL = 0.03  # of the largest movement
_SPREAD = 0.5  # metres seen from top to bottom, for each metre away
_MARGIN = 1.15
# From the characters' height, table tops would be seen edge on, and a maze's walls would hide it.
_LOWEST, _ELEVATION, _FLAT_ELEVATION = np.radians([14, 22, 55])


class Framing:
    """Holds in view what moves, goals, and loose objects. It follows a body that travels."""

    def __init__(
        self, model: mujoco.MjModel, scenery: Scenery, poses: Sequence[Pose], fps: float
    ) -> None:
        places = _finite(np.stack([pose.positions[scenery.rows] for pose in poses]))
        frames = np.unique(np.linspace(0, len(poses) - 1, _SAMPLES).round().astype(int))
        turns = _finite(np.stack([poses[frame].rotations[scenery.rows] for frame in frames]))
        corners = places[frames, :, None] + scenery.boxes @ turns.swapaxes(2, 3)

        roots, bodies = model.body_rootid[scenery.bodies], scenery.bodies
        is_mocap = model.body_mocapid[roots] >= 0
        is_jointed = (model.body_weldid[bodies] > 0) & ~is_mocap
        is_handle = is_mocap & np.isin(bodies, _welded(model))
        movement = np.ptp(corners, axis=0).max(axis=(1, 2)) * ~is_handle
        moves = movement > max(_STILL * movement.max(initial=0), 1e-6)
        self.goals = ~(is_jointed | is_handle) & (scenery.is_site | is_mocap & ~scenery.collides)
        """(parts,) the sites that no joint carries, and mocap geoms that touch nothing."""
        actors = is_jointed & moves
        props = self.goals | (is_jointed & ~np.isin(roots, roots[actors]))
        everything = corners[:, ~(scenery.is_wall | is_handle)]

        self._path: Floats = np.zeros((len(poses), 3))
        subject = corners[:, moves | props]
        extent = np.ptp(everything, axis=(0, 1, 2)) if everything.size else np.ones(3)
        self._is_flat = bool(extent[2] < 0.2 * extent[:2].min())
        if actors.any():
            centres = places[:, actors].mean(axis=1)
            stage = everything[0] if props.any() else corners[0, actors]
            reach = float(length(np.ptp(stage, axis=(0, 1))))
            if np.ptp(centres, axis=0).max() > reach:
                self._path = _followed(centres, reach, fps)
                subject = everything = corners[:, actors] - self._path[frames, None, None]
                self._is_flat = False
        if self._is_flat or not subject.size:
            subject = everything
        self._points = subject.reshape(-1, 3) if subject.size else np.eye(3)

        self._centre = _middle(self._points)
        around = np.vstack([self._points, everything.reshape(-1, 3)])
        near, far = (length(points - self._centre).max() for points in (self._points, around))
        self.radius = float(np.clip(1.1 * far, 1.5 * near, 4 * near))
        """Metres round the centre within which shadows matter."""

    @property
    def fingerprint(self) -> bytes:
        return digest(self.goals, self.radius, self._is_flat, self._path, self._points)

    def centre(self, frame: int) -> Floats:
        return np.asarray(self._centre + self._path[frame])

    def shift(self, frame: int) -> Floats:
        """What to add to the position of a `camera`."""
        return np.asarray(self._path[frame])

    def camera(self, name: str, size: Size) -> Camera:
        """As near as shows the whole subject at all times."""
        azimuth, elevation = VIEWS[name]
        if name == DEFAULT_VIEW:
            elevation = _FLAT_ELEVATION if self._is_flat else _ELEVATION
        elevation = max(elevation, _LOWEST)
        back = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
        axes = Camera.looking(back, np.zeros(3), _SPREAD, size).axes
        points = self._points @ axes.T
        slopes = _SPREAD / 2 / _MARGIN * np.array([size[0] / size[1], 1])
        # Each pair of opposite sides of the view closes in on the points, and meets at an apex.
        high = (points[:, :2] - slopes * points[:, 2:]).max(axis=0)
        low = (points[:, :2] + slopes * points[:, 2:]).min(axis=0)
        position = np.append((high + low) / 2, ((low - high) / (2 * slopes)).min()) @ axes
        return Camera(position, axes, size[1] / _SPREAD, *size)


def _welded(model: mujoco.MjModel) -> Ints:
    """Bodies. A mocap body among them is a handle that drags a robot, and may rest anywhere."""
    is_weld = model.eq_type == int(mujoco.mjtEq.mjEQ_WELD)
    is_weld &= model.eq_objtype == int(mujoco.mjtObj.mjOBJ_BODY)
    return np.append(model.eq_obj1id[is_weld], model.eq_obj2id[is_weld])


def _finite(values: Floats) -> Floats:
    """A diverged frame counts as the first."""
    return np.asarray(np.nan_to_num(np.where(np.isfinite(values), values, values[0])))


def _middle(points: Floats) -> Floats:
    return np.asarray((points.min(axis=0) + points.max(axis=0)) / 2)


def _followed(centres: Floats, reach: float, fps: float) -> Floats:
    """A steady path that cuts where an episode starts afresh, and is level unless it must climb."""
    steps = length(np.diff(centres, axis=0))
    cuts = np.flatnonzero(steps > max(reach / 4, 10 * float(np.median(steps)))) + 1
    path = np.vstack([smooth(take, 0.3 * fps, "extend") for take in np.split(centres, cuts)])
    if np.ptp(path[:, 2]) < reach:
        path[:, 2] = 0
    return path
