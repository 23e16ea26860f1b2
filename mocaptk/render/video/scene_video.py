"""Films any MuJoCo model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import mujoco
import numpy as np

from mocaptk.arrays import Bytes
from mocaptk.render.scene.camera import Camera
from mocaptk.render.scene.framing import Framing
from mocaptk.render.scene.mesh_renderer import MeshRenderer
from mocaptk.render.scene.scenery import Pose, Scenery
from mocaptk.render.scene.views import DEFAULT_VIEW, check_cameras
from mocaptk.render.video.frame_source import Size, digest, in_parallel
from mocaptk.render.video.text import side_by_side

_ORTHOGRAPHIC = 4  # heights of its view from which a camera without perspective is imitated


class SceneVideo:
    def __init__(
        self, model: mujoco.MjModel, poses: Sequence[Pose], cameras: Sequence[str], fps: float
    ) -> None:
        """`cameras` name the model's own, or else `VIEWS`. With none, one unlabelled view."""
        self._own = own_cameras(model)
        check_cameras(cameras, self._own)
        self.fps, self._poses, self._cameras = fps, list(poses), tuple(cameras)
        self._first_camera = model.ngeom + model.nsite
        self._fields, self._projections = model.cam_fovy.copy(), model.cam_projection.copy()
        self._scenery = Scenery(model, poses[0])
        self._framing = Framing(model, self._scenery, poses, fps)

    def __len__(self) -> int:
        return len(self._poses)

    @property
    def fingerprint(self) -> bytes:
        lenses = (self._cameras, self._own, self._fields, self._projections)
        poses = (array for pose in self._poses for array in (pose.positions, pose.rotations))
        return digest(
            self.fps, self._scenery.fingerprint, self._framing.fingerprint, *lenses, *poses
        )

    def pictures(self, frames: Sequence[int], size: Size) -> Iterator[Bytes]:
        cameras = [self._camera(name, size) for name in self._cameras or [DEFAULT_VIEW]]
        framing = self._framing

        def picture(frame: int) -> Bytes:
            pose, centre = self._poses[frame], framing.centre(frame)
            lit = MeshRenderer(self._scenery, pose, framing.goals, centre, framing.radius)
            views = [lit.picture(camera(frame)) for camera in cameras]
            return side_by_side(views, self._cameras) if self._cameras else views[0]

        return in_parallel(picture, frames)

    def _camera(self, name: str, size: Size) -> Callable[[int], Camera]:
        """By frame."""
        if name in self._own:
            return lambda frame: self._own_camera(self._own[name], self._poses[frame], size)
        still = self._framing.camera(name, size)
        return lambda frame: replace(still, position=still.position + self._framing.shift(frame))

    def _own_camera(self, number: int, pose: Pose, size: Size) -> Camera:
        row, field = self._first_camera + number, self._fields[number]
        position, axes = pose.positions[row], (pose.rotations[row] * (1, -1, -1)).T
        if self._projections[number] == int(mujoco.mjtProjection.mjPROJ_ORTHOGRAPHIC):
            ahead = (self._framing.centre(0) - self._poses[0].positions[row]) @ axes[2]
            position = position + (ahead - _ORTHOGRAPHIC * field) * axes[2]
            return Camera(position, axes, size[1] * _ORTHOGRAPHIC, *size)
        return Camera(position, axes, size[1] / 2 / np.tan(np.radians(field) / 2), *size)


def own_cameras(model: mujoco.MjModel) -> dict[str, int]:
    """The numbers of those that have names."""
    return {name: n for n in range(model.ncam) if (name := model.camera(n).name)}
