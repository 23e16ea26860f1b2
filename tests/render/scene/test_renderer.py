import mujoco
import numpy as np
import pytest

from mocaptk.render.scene.camera import Camera
from mocaptk.render.scene.figures import Figure
from mocaptk.render.scene.raycast import Posed, draw


def test_a_ball_and_its_shadow_are_where_geometry_puts_them():
    xml = '<mujoco><worldbody><body><freejoint/><geom size="0.3"/></body></worldbody></mujoco>'
    centre, sun = np.array([0.0, 0, 1]), np.array([0.0, 1, 1])
    qpos, red = np.array([[*centre, 1, 0, 0, 0]]), np.array([[1.0, 0, 0]])
    ball = Figure(
        "ball", mujoco.MjModel.from_xml_string(xml), red, qpos, centre[None], np.zeros(1), 1
    )
    camera = Camera.looking(np.array([4.0, 0, 4]), centre, 4, (320, 240))
    image = draw([Posed(ball, 0)], camera, sun, np.array([0.25 + 1.25j])).astype(int)

    rows, columns = np.nonzero(image[..., 0] > image[..., 2] + 60)
    radius = camera.focal * np.tan(np.arcsin(0.3 / 5))
    assert len(rows) == pytest.approx(np.pi * radius**2, rel=0.06)
    assert (columns.mean(), rows.mean()) == pytest.approx((159.5, 119.5), abs=0.5)

    def floor_at(x, y):
        column, row, depth = camera.projection @ (x, y, 0, 1)
        return image[round(row / depth), round(column / depth)].mean()

    assert floor_at(0, -1) < 0.75 * floor_at(0, 1)
    assert floor_at(0.25, 1.25) < 0.8 * floor_at(0.25, 1.4)
