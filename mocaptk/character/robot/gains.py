"""Chooses the PD servo of each of a robot's joints."""

from collections import defaultdict
from dataclasses import replace

import mujoco
import numpy as np

from mocaptk.character.flight import GRAVITY
from mocaptk.character.importer import listed
from mocaptk.character.robot.settings import RobotSettings, lookup
from mocaptk.character.servos import PASSIVE, Servo, drive_of, passive_attributes

_FREQUENCY = 20 * np.pi
"""Rad/s. BeyondMimic's kp is the armature times its square, and kd / kp is 4 over it."""
_LEAST_KP = 0.5
"""Per radian, of the torque limit. With less, a motor whose armature is understated sags."""
_LEVER = 0.3
"""Of the robot's size. A motor of unknown strength can hold its weight at this lever arm."""

_WARNINGS = {
    "guessed": "nothing says how strong the motors of {} are, so that was guessed from the "
    "robot's weight. Set torque_limit, kp and kd in a TOML file",
    "limited": "the model's own torque limit is kept for {}, since it is lower than torque_limit. "
    "To raise it, edit the model",
    "unstable": "the gains of {} are too high for the model's timestep, so --strict may diverge. "
    "Lower kp and kd, or give the model more armature or a shorter timestep",
}


def choose_servos(
    model: mujoco.MjModel,
    joints: dict[int, str],
    given: RobotSettings,
    published: RobotSettings,
    timestep: float,
) -> tuple[dict[int, Servo], list[str]]:
    """A servo for each joint, and warnings.

    What the user has `given` comes first, then the model's own, and then what was `published`.
    """
    data, servos, noted = mujoco.MjData(model), {}, defaultdict(list)
    mujoco.mj_kinematics(model, data)
    root = model.body_rootid[model.jnt_bodyid[next(iter(joints))]]
    size = np.linalg.norm(data.xanchor[list(joints)] - data.xpos[root], axis=1).max()
    guess = _LEVER * max(size, 0.1) * GRAVITY * model.body_subtreemass[root]
    for joint, name in joints.items():
        drive, dof = drive_of(model, data, joint, data.xaxis[joint]), model.jnt_dofadr[joint]
        armature = _first(
            lookup(given.armature, name), drive.armature or lookup(published.armature, name), 0
        )
        inertia = 1 / model.dof_invweight0[dof] + armature - drive.armature
        drive = replace(drive, armature=armature)
        if drive.is_passive:
            servos[joint] = Servo(
                1, 0, (-PASSIVE, PASSIVE), passive_attributes(model, joint, drive)
            )
            continue

        asked = lookup(given.torque_limit, name)
        most = _first(asked, lookup(published.torque_limit, name), np.inf)
        limits = drive.limits.clip(-most, most)
        if asked and np.abs(limits).max() < asked:
            noted["limited"].append(name)
        if np.isinf(limits).any():
            noted["guessed"].append(name)
            limits = np.where(np.isinf(limits), np.sign(limits) * guess, limits)

        # A motor's torque is held for a whole step, which bounds the gains that are stable.
        kp = max(armature * _FREQUENCY**2, _LEAST_KP * np.abs(limits).max())
        kp = min(kp, inertia / timestep * _FREQUENCY / 4) or 1
        if drive.kp:
            kp, kd = drive.kp, drive.kd
        elif drive.spring[0] > kp / 2:  # Isaac Gym's models write kp as the joint's stiffness
            kp, kd, drive.spring[0] = drive.spring[0], 0, 0
        else:
            kp = _first(lookup(published.kp, name), kp)
            kd = _first(lookup(published.kd, name), 4 * kp / _FREQUENCY)
        asked = _first(lookup(given.kp, name), kp)
        kp, kd = asked, _first(lookup(given.kd, name), kd * np.sqrt(asked / kp))

        is_explicit = model.opt.integrator == int(mujoco.mjtIntegrator.mjINT_EULER)
        if is_explicit and timestep * (kd + kp * timestep / 2 - drive.damping[0]) > 2 * inertia:
            noted["unstable"].append(name)
        passive = passive_attributes(model, joint, drive)
        servos[joint] = Servo(kp, kd, (limits[0], limits[1]), passive)
    return servos, [_WARNINGS[kind].format(listed(names)) for kind, names in noted.items()]


def _first(*values: float | None) -> float:
    return next(float(value) for value in values if value is not None)
