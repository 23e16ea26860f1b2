import mujoco
import numpy as np
import pytest

from mocaptk.render.scene.camera import Camera
from mocaptk.render.scene.figures import floor_marks
from mocaptk.render.scene.mesh_renderer import MeshRenderer, Parts, Sun
from mocaptk.render.scene.meshes import primitive_mesh


def test_a_ball_and_its_shadow_are_where_geometry_puts_them():
    centre, red = np.array([0.0, 0, 1]), np.array([[[1.0, 0, 0, 1]]])
    mesh = primitive_mesh(mujoco.mjtGeom.mjGEOM_SPHERE, np.array([0.3]))
    ball = Parts([mesh], centre[None, None], np.eye(3)[None, None], red)
    camera = Camera.look_at(np.array([4.0, 0, 4]), centre, 4, (320, 240))
    renderer = MeshRenderer([ball, floor_marks(np.array([[0.25 + 1.25j]]))])
    image = renderer.render(0, Sun(np.array([0.0, 1, 1]), centre, 1, 256), [camera])[0].astype(int)

    rows, columns = np.nonzero(image[..., 0] > image[..., 2] + 60)
    radius = camera.focal * np.tan(np.arcsin(0.3 / 5))
    assert len(rows) == pytest.approx(np.pi * radius**2, rel=0.06)
    assert (columns.mean(), rows.mean()) == pytest.approx((159.5, 119.5), abs=0.5)

    def floor_at(x, y):
        column, row, depth = camera.projection @ (x, y, 0, 1)
        return image[round(row / depth), round(column / depth)].mean()

    assert floor_at(0, -1) < 0.75 * floor_at(0, 1)
    assert floor_at(0.25, 1.25) < 0.8 * floor_at(0.25, 1.4)
