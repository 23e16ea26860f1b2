"""The forces of a recorded episode, measured by simulating each of its control steps again.

Doing that afterwards keeps the measuring out of the simulators, whose every step counts.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import mujoco
import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.errors import InputError

_CONTACTS = [
    int(kind) for name, kind in mujoco.mjtConstraint.__members__.items() if "CONTACT" in name
]
_REPLAY_ERROR = 1e-5
"""Metres or radians. A step that ends further from the recorded pose is some other step."""


@dataclass(frozen=True, eq=False)
class Forces:
    """Means over the physics steps of each control step. Vectors are along the world's axes."""

    torques: Floats
    """(steps, driven hinges) N m: the net moment of each joint."""
    ground: Floats
    """(steps, feet + 1, 3) N from the floor, on each foot and then on all other bodies."""
    moments: Floats
    """(steps, feet + 1, 3) N m of those forces about the origin."""
    objects: Floats
    """(steps, 3) N on the character from the scene's objects."""
    push: Floats
    """(steps, 3) N."""

    @property
    def centres_of_pressure(self) -> Floats:
        """(steps, feet + 1, 2) metres, as a force plate finds them. With no load they are NaN."""
        load = np.where(self.ground[..., 2:] > 0, self.ground[..., 2:], np.nan)
        return np.asarray(self.moments[..., [1, 0]] * (-1, 1) / load)

    @property
    def free_moments(self) -> Floats:
        """(steps, feet + 1) N m about the vertical through each centre of pressure."""
        x, y = np.moveaxis(np.nan_to_num(self.centres_of_pressure), 2, 0)
        return np.asarray(self.moments[..., 2] - x * self.ground[..., 1] + y * self.ground[..., 0])


def replay_forces(character: Character, mjcf: str, states: Floats, controls: Floats) -> Forces:
    """`mjcf` is the scene's. `states` has its mjSTATE_INTEGRATION at each of steps + 1 frames.

    `controls` is (steps, substeps, actuators). Raises InputError if they do not give those states.
    """
    model = mujoco.MjModel.from_xml_string(mjcf)
    data, plates, steps = mujoco.MjData(model), _plates(character, model), len(controls)
    bodies = list(plates)
    torques, pushes = np.zeros((steps, len(character.driven))), np.zeros((steps, 3))
    wrenches = np.zeros((steps, len(character.feet) + 2, 2, 3))
    for step, substeps in enumerate(controls):
        mujoco.mj_setState(model, data, states[step], mujoco.mjtState.mjSTATE_INTEGRATION)
        pushes[step] = data.xfrc_applied[bodies, :3].sum(axis=0)
        for data.ctrl in substeps:
            mujoco.mj_forward(model, data)
            torques[step] += _net_moments(character, model, data) / len(substeps)
            for plate, wrench in _contacts(model, data, plates):
                wrenches[step, plate] += wrench / len(substeps)
            mujoco.mj_step(model, data)
        if not np.abs(data.qpos - states[step + 1, 1 : 1 + model.nq]).max() < _REPLAY_ERROR:
            raise InputError(
                f"the episode does not replay at {states[step, 0]:.2f} s, so its forces are "
                "unknown. If its method changes the model or the state between steps, as a "
                "method of your own may, use --table angles."
            )
    return Forces(torques, wrenches[:, :-1, 0], wrenches[:, :-1, 1], wrenches[:, -1, 0], pushes)


def _plates(character: Character, model: mujoco.MjModel) -> dict[int, int]:
    """The foot that each MuJoCo body belongs to, as toes do, or else the number of feet."""
    feet, plates = [character.body_names[foot] for foot in character.feet], dict[int, int]()
    for body in np.flatnonzero(model.body_rootid == 1).tolist():
        name, above = model.body(body).name, plates.get(model.body_parentid[body], len(feet))
        plates[body] = feet.index(name) if name in feet else above
    return plates


def _net_moments(character: Character, model: mujoco.MjModel, data: mujoco.MjData) -> Floats:
    """By inverse dynamics: what the bodies' motion takes, less what contacts and pushes supply.

    The sum of `qfrc_actuator` and `qfrc_passive` is not that. The `discrete` integrator applies
    damping and stiffness as they are at the end of the step, and part of the armature stands for
    a servo's damping. But its `qacc` is the step's true change of velocity, so this is exact.
    `cfrc_int` would not do either, since it takes a muscle's pull for an outside force.
    """
    own, (needed, supplied) = character.model, np.zeros((2, model.nv))
    mujoco.mj_rne(model, data, 1, needed)
    mujoco.mj_mulJacTVec(model, data, supplied, data.efc_force * np.isin(data.efc_type, _CONTACTS))
    for body in np.flatnonzero(data.xfrc_applied.any(axis=1)):
        force, moment = data.xfrc_applied[body].reshape(2, 3)
        mujoco.mj_applyFT(model, data, force, moment, data.xipos[body], body, supplied)
    moments = (needed - supplied)[6 : own.nv]
    moments *= character.slopes(data.qpos[None, : own.nq])[0]  # a follower works for its leader
    return np.asarray(np.bincount(character.tree.leaders, moments)[character.driven], float)


def _contacts(
    model: mujoco.MjModel, data: mujoco.MjData, plates: dict[int, int]
) -> Iterator[tuple[int, Floats]]:
    """Each outside contact's plate, or -1 for an object's, and its (2, 3) force and moment."""
    floor, local = model.geom("floor").id, np.zeros((2, 3))
    for number, contact in enumerate(data.contact):
        first, second = model.geom_bodyid[contact.geom].tolist()
        if (first in plates) == (second in plates):
            continue
        mujoco.mj_contactForce(model, data, number, local.reshape(6))
        body, sign = (second, 1) if second in plates else (first, -1)  # it acts on the second
        wrench = sign * local @ contact.frame.reshape(3, 3)
        wrench[1] += np.cross(contact.pos, wrench[0])
        yield plates[body] if floor in contact.geom else -1, wrench
