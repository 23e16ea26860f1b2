"""A made-up character with four feet and a control rate of 50 Hz, and a trot for it."""

import json

import numpy as np

import mocaptk
from mocaptk.character.character import CONTROL_KEY, Character
from mocaptk.character.reference import Reference
from mocaptk.store.root import commit, editing
from mocaptk.store.segments import Origin, Take, write_segment

FPS, SPEED, STRIDE_SECONDS = 50, 0.5, 0.6
_HIPS = {"front_left": "0.25 0.15", "front_right": "0.25 -0.15"}
_HIPS |= {"rear_left": "-0.25 0.15", "rear_right": "-0.25 -0.15"}
_BONE, _PAW, _HEIGHT, _LIFT = 0.18, 0.025, 0.32, 0.07
_LEG = f"""
<body name="{{0}}_thigh" pos="{{1}} 0">
  <joint name="{{0}}_hip"/><geom fromto="0 0 0 0 0 -{_BONE}"/>
  <body name="{{0}}_shin" pos="0 0 -{_BONE}">
    <joint name="{{0}}_knee"/><geom fromto="0 0 0 0 0 -0.1"/>
    <body name="{{0}}_foot" pos="0 0 -{_BONE}"><geom type="sphere" size="{_PAW}"/></body>
  </body>
</body>"""


def quadruped():
    control = {"fps": FPS, "contact_bodies": [f"{leg}_foot" for leg in _HIPS]}
    joints = [f"{leg}_{joint}" for leg in _HIPS for joint in ("hip", "knee")]
    mjcf = f"""
    <mujoco>
      <custom><text name="{CONTROL_KEY}" data='{json.dumps(control)}'/></custom>
      <default>
        <joint axis="0 1 0" damping="2" armature="0.02"/>
        <geom type="capsule" size="0.02"/>
        <position kp="40"/>
      </default>
      <worldbody>
        <body name="trunk" pos="0 0 {2 * _BONE + _PAW}">
          <freejoint/><geom type="box" size="0.25 0.12 0.05" mass="8"/>
          {"".join(_LEG.format(*each) for each in _HIPS.items())}
        </body>
      </worldbody>
      <actuator>{"".join(f'<position name="{j}" joint="{j}"/>' for j in joints)}</actuator>
    </mujoco>"""
    return Character("quadruped", mjcf)


def trot(seconds=3):
    """Diagonal pairs of feet take turns. A planted foot stays where it is."""
    times = np.arange(seconds * FPS + 1) / FPS
    cycle = (times[:, None] / STRIDE_SECONDS + (0, 0.5, 0.5, 0) + 1e-6) % 1
    planted, swing = cycle < 0.5, 2 * np.pi * (2 * cycle - 1).clip(min=0)
    ahead = SPEED * STRIDE_SECONDS * (0.25 - cycle + (swing - np.sin(swing)) / (2 * np.pi))
    below = _HEIGHT - _PAW - _LIFT * np.sin(swing / 2)
    bend = np.arccos(np.hypot(ahead, below) / (2 * _BONE))
    angles = np.stack([bend - np.arctan2(ahead, below), -2 * bend], axis=2).reshape(-1, 8)
    root = np.outer(times, SPEED * np.eye(7)[0]) + np.array([0, 0, _HEIGHT, 1, 0, 0, 0])
    reference = Reference.from_poses(FPS, np.hstack([root, angles]), planted)
    reference.quality["gravity"] = 1.0
    return reference


def write_store(path):
    """An indexed store of the trot. `ingest` could not make it, since it retargets humanoids."""
    character, reference = quadruped(), trot()
    origin, motion = Origin("trot", "", {}, 1.0, "z"), character.motion(reference.qpos, FPS)
    with editing(path) as root:
        root.characters[character.name] = character.mjcf
        segment = write_segment(path, [Take(origin, motion, {character.name: reference})])
        root.segments[segment] = ["trot"]
        commit(path, root)
    mocaptk.build_index(path)
    return path
