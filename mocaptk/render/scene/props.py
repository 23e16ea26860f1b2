"""What is filmed with a character: a box, its muscles, a push."""

from dataclasses import replace

import mujoco
import numpy as np

from mocaptk.arrays import Complexes, Floats
from mocaptk.character.animation import Animation, Props
from mocaptk.character.character import Character
from mocaptk.motion.rotations import frame, length, to_quaternions
from mocaptk.render.scene.figures import Figure, character_figure

_SLACK, _TENSE = np.array([0.5, 0.56, 0.72]), np.array([1.0, 0.05, 0.03])
_FULL = 0.5
"""The activation that is drawn reddest. Walking seldom takes more."""
_ARROW = 0.8
"""Metres."""
_HIDDEN = np.array([0.0, 0.0, -50.0])


def with_props(animation: Animation) -> Figure:
    character, qpos = animation.character, animation.qpos
    figure = character_figure(character, qpos, animation.label)
    props = [animation.props] if animation.props else []
    if animation.activations is not None:
        props.append(_muscles(character, qpos, animation.activations))
    if animation.pushes is not None:
        props.append(_arrow(character, qpos, animation.pushes))
    if not props:
        return figure
    spec = mujoco.MjSpec.from_string(character.mjcf)
    for each in props:
        for size in each.sizes.max(axis=0):  # so that its bounds hold at every frame
            body = spec.worldbody.add_body()
            body.add_freejoint()
            body.add_geom(type=getattr(mujoco.mjtGeom, f"mjGEOM_{each.shape.upper()}"), size=size)
    poses = np.hstack([qpos, *(each.poses.reshape(len(qpos), -1) for each in props)])
    return replace(figure, model=spec.compile(), qpos=poses, props=props)


def _rods(starts: Floats, ends: Floats, radii: Floats, colours: Floats) -> Props:
    """From (frames, rods, 3) each."""
    along = ends - starts + 1e-6
    turns = frame(along, np.eye(3)[np.abs(along).argmin(axis=2)]).reshape(-1, 3, 3)
    poses = np.dstack([(starts + ends) / 2, to_quaternions(turns).reshape(len(along), -1, 4)])
    sizes = np.dstack(np.broadcast_arrays(radii, length(along) / 2 + 1e-4, 0))
    return Props("capsule", poses, sizes, colours)


def _muscles(character: Character, qpos: Floats, activations: Floats) -> Props:
    """Each in three straight pieces along its path, as thick as it is strong."""
    model, paths = character.model, []
    data = mujoco.MjData(model)
    for pose in qpos:
        data.qpos = pose
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_tendon(model, data)
        picks = np.linspace(0, data.ten_wrapnum - 1, 4, axis=1).round().astype(int)
        paths.append(data.wrap_xpos.reshape(-1, 3)[data.ten_wrapadr[:, None] + picks])
    points, frames = np.array(paths), len(qpos)
    starts, ends = (each.reshape(frames, -1, 3) for each in (points[:, :, :-1], points[:, :, 1:]))
    radii = 2.4e-4 * np.sqrt(model.actuator_gainprm[:, 2]).repeat(3)
    tension = np.sqrt((activations / _FULL).clip(0, 1)).repeat(3, axis=1)[..., None]
    return _rods(starts, ends, radii, _SLACK + tension * (_TENSE - _SLACK))


def _arrow(character: Character, qpos: Floats, pushes: Complexes) -> Props:
    bodies, trunk = character.place(qpos), character.trunk
    centre = character.model.body_ipos[1 + trunk]
    tip = bodies.positions[:, trunk] + bodies.orientations[:, trunk] @ centre
    ways = np.exp(1j * (np.angle(pushes)[:, None] + (0, 0.5, -0.5))) * (_ARROW, 0.2, 0.2)
    back = np.dstack([ways.real, ways.imag, 0 * ways.real])
    tip = np.where(pushes[:, None] == 0, _HIDDEN, tip - 0.2 * back[:, 0])[:, None]
    return _rods(tip - back, tip + 0 * back, np.full(3, 0.018), np.tile(_TENSE, (1, 3, 1)))
