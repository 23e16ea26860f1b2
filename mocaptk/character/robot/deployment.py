"""What a program on the robot must be told, in the frames of the maker's file."""

import mujoco
import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference
from mocaptk.character.robot import Robot
from mocaptk.character.servos import PASSIVE
from mocaptk.errors import InputError
from mocaptk.motion.rotations import cross, to_quaternions

_ACTION_TORQUE = 0.25
"""The share of its torque limit that an action of one asks of a servo, as in BeyondMimic."""


def robot_of(character: Character) -> Robot:
    assert character.robot is not None
    return character.robot


def is_driven(character: Character) -> Floats:
    """(hinges,) 1 for those that have a motor, and 0 for the passive."""
    return np.asarray(np.abs(character.torque_limits).max(axis=1) > 2 * PASSIVE, float)


def action_scale(character: Character) -> Floats:
    """(hinges,) radians of a servo's target for an action of one."""
    scale = _ACTION_TORQUE * np.abs(character.torque_limits).max(axis=1) / character.gains[0]
    return np.where(is_driven(character), scale, 1)


def _original(character: Character) -> tuple[mujoco.MjModel, mujoco.MjData]:
    model = mujoco.MjModel.from_xml_string(robot_of(character).original)
    return model, mujoco.MjData(model)


def _body_ids(character: Character, model: mujoco.MjModel) -> list[int]:
    """The character's number for each of the file's bodies. It may have added ends to limbs."""
    return [character.body_names.index(model.body(n).name) for n in range(1, model.nbody)]


def file_axes(character: Character) -> Floats:
    """(bodies, 3, 3): the columns are a body's axes in the maker's file, along the character's."""
    model, data = _original(character)
    mujoco.mj_kinematics(model, data)
    axes = np.tile(np.eye(3), (len(character.body_names), 1, 1))
    axes[_body_ids(character, model)] = data.xmat[1:].reshape(-1, 3, 3)
    axes[0] = robot_of(character).root_axes
    return axes


def clip_outputs(character: Character, reference: Reference) -> dict[str, Floats]:
    """BeyondMimic's tables of a clip, with a row for each frame. Quaternions are w x y z."""
    (model, data), frames = _original(character), []
    for data.qpos, data.qvel in zip(reference.qpos, reference.qvel, strict=True):
        for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
            stage(model, data)
        levers = data.xpos - data.subtree_com[1]
        frames.append(np.hstack([data.xpos, levers, data.cvel])[1:])
    positions, levers, spins, drifts = np.split(np.array(frames), 4, axis=2)
    turns = character.place(reference.qpos).orientations @ file_axes(character)
    quaternions = [to_quaternions(turns[:, body]) for body in _body_ids(character, model)]
    return {
        "joint_pos": reference.qpos[:, 7:],
        "joint_vel": reference.qvel[:, 6:],
        "body_pos_w": positions,
        "body_quat_w": np.stack(quaternions, axis=1),
        "body_lin_vel_w": drifts + cross(spins, levers),
        "body_ang_vel_w": spins,
    }


def metadata(character: Character, observations: list[str]) -> dict[str, str]:
    """BeyondMimic's, as comma-separated text. Raises InputError for a name that has a comma."""
    robot, model, (kp, kd) = robot_of(character), _original(character)[0], character.gains
    names = {
        "joint_names": character.hinge_names,
        "body_names": [character.body_names[body] for body in _body_ids(character, model)],
        "anchor_body_name": [robot.anchor],
        "command_names": ["motion"],
        "observation_names": observations,
    }
    if bad := [name for each in names.values() for name in each if "," in name]:
        raise InputError(
            f"The metadata of a robot's .onnx cannot hold a name with a comma, such as {bad[0]!r}. "
            "Rename it in the model, and then ingest and train again."
        )
    numbers = {
        "joint_stiffness": kp * is_driven(character),
        "joint_damping": kd,
        "default_joint_pos": robot.default_pose,
        "action_scale": action_scale(character),
        "observation_history_lengths": np.ones(len(observations)),
        "control_rate": np.array([character.fps]),
    }
    texts = {key: [f"{value:.7g}" for value in values] for key, values in numbers.items()}
    return {key: ",".join(values) for key, values in (names | texts).items()}
