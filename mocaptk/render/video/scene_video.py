"""A video of any MuJoCo model, through its own cameras or the built-in views."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import mujoco
import numpy as np

from mocaptk.arrays import Bytes
from mocaptk.render.scene.camera import DEFAULT_VIEW, Camera, Size, check_cameras
from mocaptk.render.scene.framing import Framing
from mocaptk.render.scene.mesh_renderer import MeshRenderer, Sun
from mocaptk.render.scene.model import ModelScene, Pose
from mocaptk.render.video.frame_source import digest, in_parallel
from mocaptk.render.video.text import side_by_side

_SUN = np.array([0.15, -0.6, 1.0])
_SHADOW_PIXELS = 512
_ORTHOGRAPHIC = 4  # an orthographic camera becomes a pinhole this many view heights away


class SceneVideo:
    def __init__(
        self, model: mujoco.MjModel, poses: Sequence[Pose], cameras: Sequence[str], fps: float
    ) -> None:
        """`cameras` name the model's own, or else `VIEWS`. With none, the default view is used."""
        self._own = own_cameras(model)
        check_cameras(cameras, self._own)
        self.fps, self._poses, self._cameras = fps, poses, tuple(cameras)
        self._first_camera = model.ngeom + model.nsite
        self._fovy, self._projections = model.cam_fovy.copy(), model.cam_projection.copy()
        scene = ModelScene(model, poses)
        self._framing = Framing(scene, fps)
        tile = 2.0 ** round(np.log2(self._framing.radius / 4))
        self._renderer = MeshRenderer([scene.parts], scene.floor, tile)
        lenses = (self._cameras, self._own, self._fovy, self._projections)
        self.fingerprint = digest(fps, lenses, poses, *vars(scene).values())

    def __len__(self) -> int:
        return len(self._poses)

    def pictures(self, frames: Sequence[int], size: Size) -> Iterator[Bytes]:
        cameras = [self._camera(name, size) for name in self._cameras or [DEFAULT_VIEW]]
        framing = self._framing

        def picture(frame: int) -> Bytes:
            sun = Sun(_SUN, framing.centre + framing.path[frame], framing.radius, _SHADOW_PIXELS)
            views = self._renderer.render(frame, sun, [camera(frame) for camera in cameras])
            return side_by_side(views, self._cameras)

        return in_parallel(picture, frames)

    def _camera(self, name: str, size: Size) -> Callable[[int], Camera]:
        """Return the camera as a function of the frame."""
        if name in self._own:
            return lambda frame: self._own_camera(self._own[name], self._poses[frame], size)
        still = self._framing.camera(name, size)
        return lambda frame: replace(still, position=still.position + self._framing.path[frame])

    def _own_camera(self, number: int, pose: Pose, size: Size) -> Camera:
        row, fovy = self._first_camera + number, self._fovy[number]
        position, axes = pose.positions[row], (pose.rotations[row] * (1, -1, -1)).T
        if self._projections[number] == int(mujoco.mjtProjection.mjPROJ_ORTHOGRAPHIC):
            subject = self._framing.centre + self._framing.path[0]
            ahead = (subject - self._poses[0].positions[row]) @ axes[2]
            position = position + (ahead - _ORTHOGRAPHIC * fovy) * axes[2]
            return Camera(position, axes, size[1] * _ORTHOGRAPHIC, *size)
        return Camera(position, axes, size[1] / 2 / np.tan(np.radians(fovy) / 2), *size)


def own_cameras(model: mujoco.MjModel) -> dict[str, int]:
    """Map the name of each named camera to its index."""
    return {name: n for n in range(model.ncam) if (name := model.camera(n).name)}
