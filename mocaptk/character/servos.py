"""A position servo that is as strong as whatever drives a joint in the user's model."""

from dataclasses import dataclass

import mujoco
import numpy as np

from mocaptk.arrays import Floats

LAG = 0.08
"""Seconds: the least damping, over the gain. Less learns slowly, and far less is unstable."""
_LEAST_ARMATURE = 4e-5
"""Over the gain. It keeps light bodies from chattering at the coarse step."""
_LIMP = 1e-9
"""N m: the strength of a joint that the model leaves without an actuator."""


@dataclass(frozen=True)
class Servo:
    gain: float
    """N m / rad."""
    torques: tuple[float, float]
    """The least and the most, in N m."""
    joint: dict[str, float]
    """The joint's own attributes that go with it."""


def servo_of(model: mujoco.MjModel, joint: int, axis: Floats, usual_gain: float) -> Servo:
    """For a hinge, or for one axis of a ball joint, in its body's frame.

    A motor gets `usual_gain`, and a servo keeps its own. No limit means a radian's pull.
    """
    dof, is_ball = model.jnt_dofadr[joint], int(model.jnt_type[joint]) == mujoco.mjtJoint.mjJNT_BALL
    passive = {
        "damping": model.dof_damping[dof],
        "armature": model.dof_armature[dof],
        "frictionloss": model.dof_frictionloss[dof],
    }
    drives = np.flatnonzero((model.actuator_trntype < 2) & (model.actuator_trnid[:, 0] == joint))
    if model.nu and not len(drives):
        spring = {"stiffness": model.jnt_stiffness[joint]}
        spring["springref"] = 0 if is_ball else model.qpos_spring[model.jnt_qposadr[joint]]
        return Servo(usual_gain, (-_LIMP, _LIMP), passive | spring)

    gain, torques = usual_gain, np.array([-np.inf, np.inf])
    # Isaac Gym's models hold their PD gains in the joint's stiffness and damping.
    if model.jnt_stiffness[joint] > 0.5 * usual_gain:
        gain = model.jnt_stiffness[joint]
    if len(drives):
        gears = model.actuator_gear[drives, :3] @ (axis if is_ball else (1, 0, 0))
        if not gears.any():  # one motor for a whole ball joint
            gears = np.abs(model.actuator_gear[drives]).max(axis=1)
        drive, gear = drives[np.abs(gears).argmax()], gears[np.abs(gears).argmax()]
        _, stiffness, damping = -model.actuator_biasprm[drive, :3] * bool(
            model.actuator_biastype[drive]
        )
        if stiffness > 0:
            gain = stiffness * gear**2
            passive["damping"] += max(damping, 0) * gear**2
        elif model.actuator_ctrllimited[drive]:
            torques = np.sort(
                gear * model.actuator_gainprm[drive, 0] * model.actuator_ctrlrange[drive]
            )
        if model.actuator_forcelimited[drive]:
            torques = np.clip(torques, *np.sort(gear * model.actuator_forcerange[drive]))
    if model.jnt_actfrclimited[joint]:
        torques = np.clip(torques, *model.jnt_actfrcrange[joint])
    torques = np.where(np.isinf(torques), np.sign(torques) * gain, torques)

    passive["damping"] = max(passive["damping"], LAG * gain)
    passive["armature"] = max(passive["armature"], _LEAST_ARMATURE * gain)
    return Servo(float(gain), (float(torques[0]), float(torques[1])), passive)
