"""Converts whatever drives a joint of a user's model into one PD servo of the same strength."""

from dataclasses import dataclass
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from mocaptk.arrays import Bools, Floats

LAG = 0.08
"""Seconds: kd / kp where the model gives no usable kd. Less learns slowly."""
MIN_LAG = 0.03
"""Seconds: the least kd / kp that a servo keeps. With less, it rings at a 60 Hz step."""
PASSIVE = 1e-9
"""N m: the torque limit of a joint that the model leaves without an actuator."""
_PD_BIASES = int(mujoco.mjtBias.mjBIAS_AFFINE), int(mujoco.mjtBias.mjBIAS_SO3)


@dataclass(frozen=True)
class Servo:
    """Its torque is kp (target - angle) - kd x speed, clipped as a whole to the limits."""

    kp: float
    kd: float
    limits: tuple[float, float]
    """N m."""
    joint: dict[str, float | Floats]
    """The joint's passive MJCF attributes."""
    from_spring: bool = False
    """Whether its gains were the joint's stiffness and damping, as in Isaac Gym's models."""
    damping_raised: bool = False
    """Whether the model's own servo had too little."""


def joint_actuators(model: mujoco.MjModel) -> Bools:
    """(actuators,): which of them act directly on a joint."""
    kinds, names = model.actuator_trntype, mujoco.mjtTrn
    on_ball = (kinds == int(names.mjTRN_SO3)) & (model.actuator_trnid[:, 1] < 0)
    return np.asarray((kinds <= int(names.mjTRN_JOINTINPARENT)) | on_ball)


@dataclass(frozen=True)
class Drive:
    """What a model itself says of a joint, with all of its actuators added up."""

    kp: float
    """Zero for a motor."""
    kd: float
    limits: Floats
    """(2,) N m, which may be infinite."""
    is_passive: bool
    """Whether the model has actuators, but none here."""
    armature: float
    damping: Floats
    """The passive one, as a polynomial with the linear term first."""
    spring: Floats


def drive_of(model: mujoco.MjModel, data: mujoco.MjData, joint: int, axis: Floats) -> Drive:
    """For a hinge, or for one world axis of a ball joint in the pose of `data`."""
    dof = model.jnt_dofadr[joint]
    damping = np.append(model.dof_damping[dof], model.dof_dampingpoly[dof])
    armature = model.dof_armature[dof]
    spring = np.append(model.jnt_stiffness[joint], model.jnt_stiffnesspoly[joint])
    kp, kd, ranges = 0.0, 0.0, []
    for actuator, gear in _gears(model, data, joint, axis).items():
        own = np.append(model.actuator_damping[actuator], model.actuator_dampingpoly[actuator])
        damping += own * gear**2
        armature += model.actuator_armature[actuator] * gear**2
        if model.opt.disableactuator >> int(model.actuator_group[actuator].clip(0, 31)) & 1:
            continue
        is_pd = model.actuator_biastype[actuator] in _PD_BIASES
        _, position, velocity = np.maximum(-model.actuator_biasprm[actuator, :3], 0) * is_pd
        kp, kd = kp + position * gear**2, kd + velocity * gear**2
        ranges.append(np.sort(gear * _force_range(model, actuator, is_servo=position > 0)))
    limits = np.sum(ranges, axis=0) if ranges else np.array([-np.inf, np.inf])
    if model.jnt_actfrclimited[joint]:
        limits = np.clip(limits, *model.jnt_actfrcrange[joint])
    return Drive(kp, kd, limits, bool(model.nactuator and not ranges), armature, damping, spring)


def servo_of(
    model: mujoco.MjModel, data: mujoco.MjData, joint: int, axis: Floats, default_kp: float
) -> Servo:
    """A servo keeps its own gains and a motor gets `default_kp`."""
    drive = drive_of(model, data, joint, axis)
    kp, kd, spring, damping = drive.kp, drive.kd, drive.spring, drive.damping
    from_spring = damping_raised = False
    if drive.is_passive:
        kp, kd, limits = default_kp, 0.0, np.array([-PASSIVE, PASSIVE])
    else:
        if from_spring := not kp and spring[0] > 0.5 * default_kp:
            kp, kd, spring[0], damping[0] = spring[0], damping[0], 0, 0
        if not kp or kd + damping[0] < MIN_LAG * kp:
            damping_raised, kp = bool(kp), kp or default_kp
            kd = max(LAG * kp - damping[0], 0)
        # A joint with no torque limit gets the torque at one radian of error.
        limits = np.where(np.isinf(drive.limits), np.sign(drive.limits) * kp, drive.limits)
    passive = passive_attributes(model, joint, drive)
    return Servo(kp, kd, (limits[0], limits[1]), passive, from_spring, damping_raised)


def passive_attributes(
    model: mujoco.MjModel, joint: int, drive: Drive
) -> dict[str, float | Floats]:
    """The joint's MJCF attributes that are not zero."""
    passive: dict[str, float | Floats] = {"damping": drive.damping, "armature": drive.armature}
    passive["stiffness"] = drive.spring
    passive["frictionloss"] = model.dof_frictionloss[model.jnt_dofadr[joint]]
    if not _is_ball(model, joint):
        passive["springref"] = model.qpos_spring[model.jnt_qposadr[joint]]
    return {
        key: values for key in passive if len(values := np.trim_zeros(np.ravel(passive[key]), "b"))
    }


def integrate_damping_implicitly(document: Element, timestep: float) -> None:
    """Prepare a character's MJCF to be simulated with this timestep.

    MuJoCo integrates a servo's kd explicitly under the PGS solver, and under any solver while the
    servo is saturated. At a coarse step that diverges. An implicit step is an explicit one with
    timestep x kd more inertia, so that is added to the armature. It vanishes with the timestep.
    """
    joints = {joint.get("name"): joint for joint in document.findall("worldbody//joint")}
    for servo in document.findall("actuator/position[@kv]"):
        joint = joints[servo.get("joint")]
        armature = float(joint.get("armature", 0)) + timestep * float(servo.attrib["kv"])
        joint.set("armature", repr(armature))


def _is_ball(model: mujoco.MjModel, joint: int) -> bool:
    return bool(model.jnt_type[joint] == int(mujoco.mjtJoint.mjJNT_BALL))


def _gears(
    model: mujoco.MjModel, data: mujoco.MjData, joint: int, axis: Floats
) -> dict[int, float]:
    """The gear ratio of each actuator that turns a joint about this axis."""
    actuators = np.flatnonzero(joint_actuators(model) & (model.actuator_trnid[:, 0] == joint))
    vectors = model.actuator_gear[model.actuator_outadr[actuators], :3]
    gears = vectors[:, 0]
    if _is_ball(model, joint):
        body, kinds = model.jnt_bodyid[joint], model.actuator_trntype[actuators]
        in_parent = kinds == int(mujoco.mjtTrn.mjTRN_JOINTINPARENT)
        frames = data.xmat[np.where(in_parent, model.body_parentid[body], body)].reshape(-1, 3, 3)
        gears = np.vecdot(vectors, axis @ frames).round(9)
        if len(actuators) == 1 or not gears.any():  # one actuator stands for the whole joint
            gears = np.abs(vectors).max(axis=1, initial=0)
    return {int(n): float(gear) for n, gear in zip(actuators, gears, strict=True) if gear}


def _force_range(model: mujoco.MjModel, actuator: int, is_servo: bool) -> Floats:
    """(2,) the least and the most force of an actuator, before its gear."""
    forces, control = np.array([-np.inf, np.inf]), model.actuator_ctrladr[actuator]
    kind, kinds = model.actuator_gaintype[actuator], mujoco.mjtGain
    if not is_servo and kind <= int(kinds.mjGAIN_AFFINE) and model.actuator_ctrllimited[control]:
        forces = model.actuator_gainprm[actuator, 0] * model.actuator_ctrlrange[control]
    if model.actuator_forcelimited[actuator]:
        least, most = model.actuator_forcerange[actuator]
        forces = np.clip(forces, -most if kind == int(kinds.mjGAIN_SO3) else least, most)
    return forces
