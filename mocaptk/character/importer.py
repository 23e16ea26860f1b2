"""Turns a user's MJCF humanoid into a character. docs/characters.md says what is kept."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from mocaptk.arrays import Bools, Floats
from mocaptk.character.character import Character
from mocaptk.character.limbs import find_limbs, rest_pose, widened
from mocaptk.character.mjcf import left_out, load_model
from mocaptk.character.rebuild import CharacterBuilder, UnsupportedError
from mocaptk.character.servos import LAG, MIN_LAG
from mocaptk.errors import InputError
from mocaptk.motion.anatomy import LIMBS, Anatomy, Parts, PartsError, find_anatomy
from mocaptk.motion.branches import Limb, NotHumanoidError
from mocaptk.motion.rotations import frame

_GAINS = {"waist": 500, "neck": 50, "shoulder": 200, "elbow": 150, "hip": 250, "knee": 250}
_GAINS |= {"ankle": 200, "other": 30}
"""N m / rad: the default character's kp, for joints whose model has motors and no gains."""
_DEFAULT_SIZE = 58.8 * 0.84
"""Its mass times its leg length. The torque of standing scales with that."""
_LEVER = 0.03
"""In leg lengths: a leg joint must hold the body's weight at this lever arm for it to stand."""


def import_character(path: Path, parts: Parts | None = None) -> tuple[Character, list[str]]:
    """The character, and warnings about how it differs from the file. Raises InputError.

    `parts` name bodies, and override what is detected.
    """
    model = load_model(path)
    try:
        builder = CharacterBuilder(model)
        character = build_humanoid(builder, name_after(path), parts or {})
    except (NotHumanoidError, PartsError) as error:
        raise InputError.at(
            path, f"{error}. Name its bodies in a body map: --body-map to ingest, --rig to inspect."
        ) from None
    except ValueError as error:  # UnsupportedError, or MuJoCo's own about the rebuilt model
        raise InputError.at(path, f"{error}.") from None
    warnings = left_out(model, builder.bodies[0]) + _weak_legs(character)
    if raised := [hinge for hinge, servo in builder.servos.items() if servo.damping_raised]:
        warnings.append(
            f"the servos of {listed(raised)} have kd under {MIN_LAG} s x kp, which rings at the "
            f"simulation's timestep; their damping was raised to {LAG} s x kp"
        )
    return character, warnings


def name_after(path: Path) -> str:
    return re.sub(r"[^\w-]", "_", path.stem, flags=re.ASCII).strip("_") or "character"


def build_humanoid(builder: CharacterBuilder, name: str, parts: Parts) -> Character:
    """Each step reads what it needs off a draft that the steps before it have completed."""
    draft = Character(name, builder.mjcf())
    found = {} if parts.keys() >= set(LIMBS) else find_limbs(draft)
    anatomy = find_anatomy(rest_pose(draft), {**found, **parts})
    anatomy = _add_missing_ends(builder, draft, anatomy)
    draft = Character(name, builder.mjcf())
    builder.rotation = _upright(draft.rest.positions, anatomy)
    anatomy = anatomy.with_limbs(
        [
            limb if part in parts else widened(draft, limb, is_leg=limb in anatomy.legs)
            for part, limb in zip(LIMBS, anatomy.limbs, strict=False)
        ]
    )
    for leg in anatomy.legs:
        builder.merge_fixed_children(draft.body_names[leg.end])
    builder.parts = anatomy.describe(draft.body_names)
    draft = Character(name, builder.mjcf())
    if not {leg.end for leg in anatomy.legs} <= set(draft.tree.hull_bodies):
        raise UnsupportedError(
            "the bodies that were taken for its feet have no geom that collides. "
            "Give them one, or name others with a body map"
        )
    builder.default_gains = _default_gains(draft)
    builder.height = float(draft.rest.positions[0, 2] - draft.rest.clearance.min())
    return Character(name, builder.mjcf())


def _add_missing_ends(builder: CharacterBuilder, draft: Character, anatomy: Anatomy) -> Anatomy:
    """Add an empty body where a limb ends at a tip, as a forearm with no hand does.

    Returns the anatomy in the new body numbers, with no part left on a tip.
    """
    pose, real = rest_pose(draft), len(draft.body_names)
    for limb in anatomy.limbs:
        if limb.end >= real:
            builder.add_end(int(pose.parents[limb.end]), pose.skeleton.offsets[limb.end])
    names = Character(draft.name, builder.mjcf()).body_names

    def number(joint: int, is_end: bool = False) -> int:
        owner = draft.body_names[joint if joint < real else pose.parents[joint]]
        return names.index(owner + "_end" * (is_end and joint >= real))

    def renumbered(limb: Limb) -> Limb:
        end = number(limb.end, is_end=True)
        return Limb(number(limb.upper), number(limb.middle), end, end)

    pelvis, chest, head = map(number, (anatomy.pelvis, anatomy.chest, anatomy.head))
    anatomy = replace(anatomy, pelvis=pelvis, chest=chest, head=head)
    return anatomy.with_limbs([renumbered(limb) for limb in anatomy.limbs])


def _upright(positions: Floats, anatomy: Anatomy) -> Floats:
    """The rotation, in quarter turns, that stands the model up facing +X."""
    left = positions[anatomy.legs[0].upper] - positions[anatomy.legs[1].upper]
    up, left = (
        np.sign(v) * (np.abs(v) == np.abs(v).max()) for v in (anatomy.upright(positions), left)
    )
    if up @ left:
        raise UnsupportedError("its hips are not level. Make its pose at zero a standing one")
    return frame(up, left).T


def _hinges_of(character: Character, limb: Limb) -> tuple[Bools, Bools, Bools]:
    """(hinges,) masks of a limb's three joints, such as the hip, the knee and the ankle."""
    parents = character.tree.parents
    trunk, upper, middle, end = character.moved_by[
        [parents[limb.upper], parents[limb.middle], limb.middle, limb.end]
    ]
    return upper & ~trunk, middle & ~upper, end & ~middle


def _default_gains(character: Character) -> Floats:
    """(hinges,) kp by the part that each hinge moves, in proportion to the character's size."""
    anatomy, moved_by = character.anatomy, character.moved_by
    gains = np.full(moved_by.shape[1], float(_GAINS["other"]))
    gains[moved_by[anatomy.head]] = _GAINS["neck"]
    for pair, names in (
        (anatomy.legs, ("ankle", "knee", "hip")),
        (anatomy.arms, ("other", "elbow", "shoulder")),
    ):
        for limb in pair:
            bodies = limb.end, limb.middle, character.tree.parents[limb.middle]
            for body, name in zip(bodies, names, strict=True):
                gains[moved_by[body]] = _GAINS[name]
    gains[moved_by[anatomy.chest] | moved_by[anatomy.pelvis]] = _GAINS["waist"]
    return np.asarray(gains * character.model.body_mass.sum() * anatomy.leg_length / _DEFAULT_SIZE)


def _weak_legs(character: Character) -> list[str]:
    """A warning if even the strongest hinge of a hip, knee or ankle cannot hold the body up."""
    model, anatomy = character.model, character.anatomy
    weight = 9.81 * model.body_mass @ (1 - model.body_gravcomp)
    needed = _LEVER * anatomy.leg_length * weight
    torques = np.abs(model.actuator_forcerange).max(axis=1)
    joints = [hinges for leg in anatomy.legs for hinges in _hinges_of(character, leg)]
    weak = [h for h in joints if h.any() and torques[h].max() < needed]
    if not weak:
        return []
    hinges = np.flatnonzero(np.any(weak, axis=0))
    return [
        f"its legs are too weak to stand on: the torque limit of "
        f"{listed([character.hinge_names[n] for n in hinges])} is at most "
        f"{torques[hinges].max():.1f} N m, and standing takes about {needed:.1f}. Give them "
        "actuators with a larger gear, ctrlrange or forcerange"
    ]


def listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
