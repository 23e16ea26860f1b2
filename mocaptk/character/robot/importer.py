"""Turns a robot's MJCF or TOML file into a character. docs/robots.md says what is kept."""

import json
import math
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np

from mocaptk.arrays import Floats
from mocaptk.built_in import ROBOT_KEY
from mocaptk.character.character import CONTROL_KEY, Character
from mocaptk.character.importer import build_humanoid, listed, name_after
from mocaptk.character.mjcf import left_out, load_spec
from mocaptk.character.rebuild import CharacterBuilder, UnsupportedError
from mocaptk.character.robot import Robot, original
from mocaptk.character.robot.appearance import pack_meshes
from mocaptk.character.robot.gains import choose_servos
from mocaptk.character.robot.settings import (
    RobotSettings,
    lookup,
    published_settings,
    read_settings,
)
from mocaptk.character.servos import Servo
from mocaptk.errors import InputError
from mocaptk.motion.anatomy import Parts, PartsError
from mocaptk.motion.branches import NotHumanoidError
from mocaptk.motion.rotations import to_matrix

_STANDING_KEYS = ("home", "stand", "default")
"""The keyframe whose name has one of these is the default pose."""
_ON_FLOOR, _NEAR_FLOOR = 0.05, 0.2
"""Of the root's height in the default pose. A robot with three limbs on the floor is no humanoid,
and a limb of such a robot is a leg if it ends near the floor."""


@dataclass
class _RobotBuilder(CharacterBuilder):
    """Its servos are given, and its geoms keep all that decides their contacts."""

    given: dict[int, Servo] = field(default_factory=dict)
    texts: dict[str, Any] = field(default_factory=dict)
    """Custom texts, to be written as JSON."""

    def _servo(self, joint: int, axis: Floats) -> Servo:
        return self.given[joint]

    def _finish(self, document: Element) -> None:
        for geom, element in self._geoms.items():
            element.attrib |= original.contact_attributes(self.model, geom)
        super()._finish(document)
        for key, value in self.texts.items():
            SubElement(SubElement(document, "custom"), "text", name=key, data=json.dumps(value))


def import_robot(path: Path, parts: Parts | None = None) -> tuple[Character, list[str]]:
    """The character, and warnings about it. Raises InputError.

    `parts` name a humanoid's bodies, and override what is detected.
    """
    settings, file = read_settings(path)
    spec, model = load_spec(file)
    try:
        with warnings.catch_warnings(action="ignore"):  # about deprecated attributes
            return _build(spec, model, name_after(path), settings, parts or {})
    except InputError as error:  # about a setting
        raise InputError.at(path, str(error)) from None
    except (NotHumanoidError, PartsError) as error:
        raise InputError.at(file, f"{error}. Correct the body map.") from None
    except ValueError as error:  # UnsupportedError, or MuJoCo's own about the edited model
        raise InputError.at(file, f"{' '.join(str(error).split())}.") from None


def _build(
    spec: mujoco.MjSpec, model: mujoco.MjModel, name: str, settings: RobotSettings, parts: Parts
) -> tuple[Character, list[str]]:
    notes = original.isolate(spec, model)
    model = spec.compile()
    joints = {joint: model.joint(joint).name for joint in range(1, model.njnt)}
    hinges, bodies = list(joints.values()), [model.body(n).name for n in range(1, model.nbody)]
    settings.check_names(hinges, bodies)
    published = published_settings(hinges, bodies, float(model.body_mass.sum()))

    fps, timestep = settings.control_rate, model.opt.timestep
    rate = fps * math.ceil(1 / (fps * timestep) - 1e-3)
    if abs(rate * timestep - 1) > 1e-3:
        notes.append(
            f"its timestep of {timestep:g} s does not divide a control step at {fps} Hz, "
            f"so --strict uses {1 / rate:.4g} s"
        )
    servos, doubts = choose_servos(model, joints, settings, published, 1 / rate)
    pose = _default_pose(model, hinges, settings, published)
    builder = _RobotBuilder(model, given=servos)
    draft, feet, unlike = _find_limbs(builder, name, pose, list(settings.feet), parts)
    axes = builder.rotation @ to_matrix(model.qpos0[3:7])
    robot = Robot(
        original=original.with_root_axes(original.standalone(spec, model, servos, 1 / rate), axes),
        physics_rate=rate,
        floor=original.floor_attributes(model),
        root_axes=axes,
        default_pose=pose,
        anchor=settings.anchor or published.anchor or draft.body_names[draft.trunk],
        loop_seconds=settings.loop_seconds,
        meshes=pack_meshes(model, max(np.ptp(draft.rest.positions, axis=0).max(), 0.1)),
        speed_limits={
            hinge: limit
            for hinge in hinges
            if (
                limit := lookup(settings.speed_limit, hinge) or lookup(published.speed_limit, hinge)
            )
        },
    )
    builder = replace(builder) if feet else builder
    builder.texts = {CONTROL_KEY: {"fps": fps, "contact_bodies": feet}, ROBOT_KEY: robot.to_json()}
    in_training = " in training, except by `mimic`. That and --strict simulate the file itself"
    lost = [each + in_training * ("actuators" not in each) for each in left_out(model, 1)]
    return Character(name, builder.mjcf()), notes + lost + doubts + unlike


def _default_pose(
    model: mujoco.MjModel, hinges: list[str], given: RobotSettings, published: RobotSettings
) -> Floats:
    """A joint that cannot be at zero, such as a quadruped's knee, is by default in mid-range."""
    low, high = np.where(model.jnt_limited[1:, None], model.jnt_range[1:], (-np.inf, np.inf)).T
    pose = np.array(model.qpos0[7:])
    pose = np.where((low <= pose) & (pose <= high), pose, model.jnt_range[1:].mean(axis=1))
    names = [model.key(key).name.lower() for key in range(model.nkey)]
    keys = [key for word in _STANDING_KEYS for key, name in enumerate(names) if word in name]
    for n, hinge in enumerate(hinges):
        usual = model.key_qpos[keys[0], 7 + n] if keys else lookup(published.default_pose, hinge)
        asked = lookup(given.default_pose, hinge)
        if asked is not None and not low[n] - 1e-6 <= asked <= high[n] + 1e-6:
            raise InputError(
                f"default_pose puts {hinge} at {asked:g}, outside its range of {low[n]:g} to "
                f"{high[n]:g}. Give an angle within that, in radians."
            )
        pose[n] = next(angle for angle in (asked, usual, pose[n]) if angle is not None)
    return np.asarray(pose.clip(low, high))


def _find_limbs(
    builder: _RobotBuilder, name: str, pose: Floats, feet: list[str], parts: Parts
) -> tuple[Character, list[str], list[str]]:
    """A draft, the names of the feet unless it is a humanoid, and warnings."""
    draft, notes = Character(name, builder.mjcf()), []
    if not draft.solids:
        raise UnsupportedError("none of its geoms collides. Give its feet one that does")
    if parts and feet:
        raise InputError("feet is for a robot that is no humanoid. Leave out that or --body-map.")
    if bare := [
        foot for foot in feet if draft.body_names.index(foot) not in draft.tree.hull_bodies
    ]:
        raise InputError(f"{listed(bare)} has no geom that collides. Name the body that has one.")
    found = feet or _lowest_limbs(draft, pose, _NEAR_FLOOR)
    if parts or not (feet or len(_lowest_limbs(draft, pose, _ON_FLOOR)) > 2):
        try:
            return build_humanoid(builder, name, parts), [], []
        except NotHumanoidError as error:
            if parts:
                raise
            notes = (len(found) <= 2) * [
                f"it is not taken for a humanoid, because {error}. So recordings cannot be "
                "retargeted onto it. If it is one, name its bodies with --body-map"
            ]
    if not found:
        raise UnsupportedError("no leg reaches the floor. Name its feet in a TOML file")
    builder.rotation, builder.parts = np.eye(3), None
    builder.height = float(draft.rest.positions[0, 2] - draft.rest.clearance.min())
    return draft, list(dict.fromkeys(found)), notes


def _lowest_limbs(draft: Character, pose: Floats, share: float) -> list[str]:
    """The last body that collides, of each limb that the robot stands on in this pose."""
    bodies = draft.place(np.append(draft.model.qpos0[:7], pose))
    lowest, parents = bodies.clearance.min(), draft.tree.parents
    is_low = bodies.clearance - lowest < share * (bodies.positions[0, 2] - lowest)
    is_low &= draft.moved_by.any(axis=1)
    is_above = np.zeros(len(parents), bool)
    for body in reversed(range(1, len(parents))):
        is_above[parents[body]] |= is_above[body] or np.isfinite(bodies.clearance[body])
    return [draft.body_names[body] for body in np.flatnonzero(is_low & ~is_above)]


def describe_robot(character: Character) -> dict[str, Any]:
    """All that `--robot` took from the files or chose, with a row for each joint."""
    robot, model, (kp, kd) = character.robot, character.model, character.gains
    assert robot is not None
    columns = {
        "name": character.hinge_names,
        "lower": character.limits[:, 0],
        "upper": character.limits[:, 1],
        "default": robot.default_pose,
        "kp": kp,
        "kd": kd,
        "torque_limit": np.abs(character.torque_limits).max(axis=1).round(6),
        "speed_limit": [robot.speed_limits.get(name, np.inf) for name in character.hinge_names],
        "armature": model.dof_armature[6:],
        "damping": model.dof_damping[6:],
        "friction": model.dof_frictionloss[6:],
    }
    listings = [
        [None if v in (np.inf, -np.inf) else v for v in np.asarray(c).tolist()]
        for c in columns.values()
    ]
    kinds = [mujoco.mjtGeom(model.geom_type[geom]).name for geom in character.solids]
    return {
        "mass": float(model.body_mass.sum()),
        "humanoid": character.is_humanoid,
        "control_rate": character.fps,
        "timestep": 1 / robot.physics_rate,
        "anchor": robot.anchor,
        "feet": [character.body_names[foot] for foot in character.feet],
        "bodies": character.body_names,
        "collision_shapes": {kind[7:].lower(): kinds.count(kind) for kind in sorted(set(kinds))},
        "loop_seconds": robot.loop_seconds,
        "joints": [dict(zip(columns, row, strict=True)) for row in zip(*listings, strict=True)],
    }
