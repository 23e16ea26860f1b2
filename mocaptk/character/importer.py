"""Turns a user's MJCF humanoid into a character. docs/characters.md says what is kept."""

import re
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.rebuild import Blueprint, UnsupportedError
from mocaptk.errors import InputError
from mocaptk.files import read_bytes
from mocaptk.formats.text import plain_text
from mocaptk.motion.anatomy import LIMBS, Anatomy, Parts, PartsError, find_anatomy
from mocaptk.motion.branches import Limb, NotHumanoidError
from mocaptk.motion.rotations import frame, length

MAX_BODIES = 500

_GAINS = {"waist": 500, "neck": 50, "shoulder": 200, "elbow": 150, "hip": 250, "knee": 250}
_GAINS |= {"ankle": 200, "other": 30}
"""N m / rad: the default character's, for joints whose model has motors and no gains."""
_DEFAULT_SIZE = 58.8 * 0.84
"""Its mass times its leg length, which is how the torque of standing scales."""


def import_character(path: Path, parts: Parts | None = None) -> tuple[Character, list[str]]:
    """The character, and warnings about what it does not keep. Raises InputError."""
    name = re.sub(r"[^\w-]", "_", path.stem, flags=re.ASCII).strip("_") or "character"
    try:
        blueprint = Blueprint(_compile(path))
        draft = Character(name, blueprint.mjcf())
        anatomy = find_anatomy(draft.motion(draft.model.qpos0[None], 1).with_tips(), parts)
        anatomy = _add_missing_ends(blueprint, draft, anatomy)
        draft = Character(name, blueprint.mjcf())
        blueprint.turn = _upright(draft.rest.positions, anatomy)
        pairs = zip(LIMBS, anatomy.limbs, strict=True)
        anatomy = anatomy.with_limbs(
            [limb if part in (parts or ()) else _widen(draft, limb) for part, limb in pairs]
        )
        for leg in anatomy.legs:
            blueprint.gather(draft.body_names[leg.end])
        blueprint.parts = anatomy.describe(draft.body_names)
        draft = Character(name, blueprint.mjcf())
        if not set(draft.feet) <= set(draft.tree.hull_bodies):
            raise UnsupportedError(
                "what were taken for its feet have no geom that collides. "
                "Give them one, or name others with a body map"
            )
        blueprint.usual_gains = _usual_gains(draft)
        blueprint.height = float(draft.rest.positions[0, 2] - draft.rest.clearance.min())
        character = Character(name, blueprint.mjcf())
    except (NotHumanoidError, PartsError) as error:
        raise InputError.at(
            path, f"{error}. Name its bodies in a body map: --body-map to ingest, --rig to inspect."
        ) from None
    except ValueError as error:  # UnsupportedError, or MuJoCo's own about the rebuilt model
        raise InputError.at(path, f"{error}.") from None
    return character, blueprint.warnings


def _compile(path: Path) -> mujoco.MjModel:
    text = plain_text(read_bytes(path)).decode()
    try:
        spec = mujoco.MjSpec.from_string(text)
        spec.modelfiledir = str(path.parent)
    except ValueError:
        spec = None  # it may include files, which only a path lets MuJoCo find
    try:
        model = (spec or mujoco.MjSpec.from_file(str(path))).compile()
    except ValueError as error:
        cause = " ".join(str(error).split())
        raise InputError.at(path, f"MuJoCo cannot load it: {cause}. Correct that.") from None
    if model.nbody > MAX_BODIES:
        raise InputError.at(path, f"more than the limit of {MAX_BODIES} bodies. Simplify it.")
    if model.nu and np.sum(model.actuator_trntype < 2) < model.nu / 2:
        raise InputError.at(
            path,
            "tendons or muscles drive it. Give its joints motors instead, or use the character "
            "myolegs.",
        )
    return model


def _add_missing_ends(blueprint: Blueprint, draft: Character, anatomy: Anatomy) -> Anatomy:
    """A forearm with no hand gets an empty body at its tip. No part is left on a mere tip."""
    motion = draft.motion(draft.model.qpos0[None], 1).with_tips()
    real = len(draft.body_names)
    for limb in anatomy.limbs:
        if limb.end >= real:
            blueprint.add_end(int(motion.parents[limb.end]), motion.skeleton.offsets[limb.end])
    names = Character(draft.name, blueprint.mjcf()).body_names

    def number(joint: int, is_end: bool = False) -> int:
        owner = draft.body_names[joint if joint < real else motion.parents[joint]]
        return names.index(owner + "_end" * (is_end and joint >= real))

    def renumbered(limb: Limb) -> Limb:
        end = number(limb.end, is_end=True)
        return Limb(number(limb.upper), number(limb.middle), end, end)

    pelvis, chest, head = map(number, (anatomy.pelvis, anatomy.chest, anatomy.head))
    anatomy = replace(anatomy, pelvis=pelvis, chest=chest, head=head)
    return anatomy.with_limbs([renumbered(limb) for limb in anatomy.limbs])


def _widen(character: Character, limb: Limb) -> Limb:
    """Robots spread a hip or an ankle over several bodies, with a hinge each. Take them all in."""
    tree, moved_by = character.tree, character.moved_by
    upper, end = limb.upper, limb.end

    def hinges(above: int, below: int) -> int:
        return int(np.sum(moved_by[below] & ~moved_by[above]))

    def only_child(body: int) -> int | None:
        children = [b for b in np.flatnonzero(tree.parents == body).tolist() if hinges(body, b)]
        return int(children[0]) if len(children) == 1 else None

    thigh = tree.parents[limb.middle]
    while hinges(above := tree.parents[upper], thigh) < 3 and above and only_child(above) == upper:
        upper = int(above)
    near = 0.2 * length(tree.offsets[limb.end])
    while hinges(limb.middle, end) < 3 and (below := only_child(end)):
        if length(tree.offsets[below]) > near:
            break
        end = below
    return Limb(upper, limb.middle, end, end)


def _upright(positions: Floats, anatomy: Anatomy) -> Floats:
    """The quarter turns that stand the model up, facing +X."""
    left = positions[anatomy.legs[0].upper] - positions[anatomy.legs[1].upper]
    up, left = (
        np.sign(v) * (np.abs(v) == np.abs(v).max()) for v in (anatomy.upright(positions), left)
    )
    if up @ left:
        raise UnsupportedError("its hips are not level. Make its pose at zero a standing one")
    return frame(up, left).T


def _usual_gains(character: Character) -> Floats:
    """(hinges,) by the part that each hinge moves, in proportion to the character's size."""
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
