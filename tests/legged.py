"""A made-up robot with any even number of legs, as a maker would write it, and a gait for it."""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

FPS, SPEED, STRIDE_SECONDS, HEIGHT = 30, 0.5, 0.6, 0.32
_BONE, _PAW, _LIFT = 0.18, 0.025, 0.07
# The shin's frame is turned, and the right knee's axis is not mirrored, as in real models.
_LEG = f"""
<body name="thigh{{0}}" pos="{{1}} {{2}} 0">
  <joint name="hip{{0}}" range="-90 90"/><geom fromto="0 0 0 0 0 -{_BONE}"/>
  <body name="shin{{0}}" pos="0 0 -{_BONE}" euler="0 0 90">
    <joint name="knee{{0}}" axis="1 0 0" range="-150 -20"/><geom fromto="0 0 0 0 0 -0.1"/>
    <geom type="sphere" pos="0 0 -{_BONE}" size="{_PAW}" priority="1" friction="0.6"/>
  </body>
</body>"""


def write_robot(folder, legs=4, *changes):
    """Its motors are listed backwards, and its trunk is a mesh in a file of its own."""
    hips = product(np.linspace(0.25, -0.25, legs // 2), (0.15, -0.15))
    joints = [f"{joint}{leg}" for leg in range(legs) for joint in ("hip", "knee")]
    text = f"""
    <mujoco>
      <asset><mesh name="shell" file="shell.obj" scale="0.25 0.1 0.05"/></asset>
      <default>
        <joint axis="0 1 0" damping="0.1" armature="0.01" frictionloss="0.1"/>
        <geom type="capsule" size="0.02"/>
        <motor gear="10" ctrlrange="-1.2 1.2"/>
      </default>
      <worldbody>
        <body name="trunk" pos="0 0 0.4"><freejoint/>
          <geom type="mesh" mesh="shell" mass="6"/>
          {"".join(_LEG.format(leg, *hip) for leg, hip in enumerate(hips))}
        </body>
      </worldbody>
      <actuator>{"".join(f'<motor joint="{joint}"/>' for joint in reversed(joints))}</actuator>
    </mujoco>"""
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    corners = [(x + 0.2 * z, y, z) for x, y, z in product((-1, 1), repeat=3)]
    sides = "1 2 4 3", "5 7 8 6", "1 5 6 2", "3 4 8 7", "1 3 7 5", "2 6 8 4"
    lines = [f"v {x} {y} {z}" for x, y, z in corners] + [f"f {side}" for side in sides]
    (folder / "shell.obj").write_text("\n".join(lines))
    (folder / "beetle.xml").write_text(text)
    return folder / "beetle.xml"


def gait(legs=4, seconds=1.2, yaw=0.0):
    """Rows of position, x y z w and angles. Feet take turns, and a planted one stays put."""
    times = np.arange(round(seconds * FPS) + 1) / FPS
    cycle = (times[:, None] / STRIDE_SECONDS + np.resize([0, 0.5, 0.5, 0], legs) + 1e-9) % 1
    swing = 2 * np.pi * (2 * cycle - 1).clip(min=0)
    ahead = SPEED * STRIDE_SECONDS * (0.25 - cycle + (swing - np.sin(swing)) / (2 * np.pi))
    below = HEIGHT - _PAW - _LIFT * np.sin(swing / 2) ** 2
    bend = np.arccos(np.hypot(ahead, below) / (2 * _BONE))
    angles = np.stack([bend - np.arctan2(ahead, below), -2 * bend], axis=2).reshape(len(times), -1)
    turn = Rotation.from_euler("z", yaw)
    positions = turn.apply(np.outer(times, (SPEED, 0, 0)) + np.array([0, 0, HEIGHT]))
    return np.hstack([positions, np.tile(turn.as_quat(), (len(times), 1)), angles])


def as_qpos(rows):
    return rows[:, [0, 1, 2, 6, 3, 4, 5, *range(7, rows.shape[1])]]
