"""Recognises a character that another version of the importer made from the same file.

Stores and runs keep the MJCF that they were made with, and the importer's output changes.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from mocaptk.character.character import Character
from mocaptk.character.rebuild import PAIRS_ONLY, VERSION_KEY, custom_numbers
from mocaptk.character.servos import LAG

_FIRST_ARMATURE = 4e-5
"""The first importer raised armature to this times kp, and all damping to LAG times kp."""


def shares_poses(one: Character, other: Character) -> bool:
    """Whether a reference that was made for one character serves the other.

    Servos and detected limbs may differ between importer versions, but the mechanism may not.
    """
    if _version(one) == _version(other):
        return one.mjcf == other.mjcf
    return one.hinge_names == other.hinge_names and _agree(_mechanism(one), _mechanism(other))


def is_same_import(one: Character, other: Character, limbs_given: bool) -> bool:
    """Whether their shapes and strengths agree too, so that a store needs only one of them.

    Limbs that were detected may differ, and with them the gains that motors were given.
    """
    if not (shares_poses(one, other) and _agree(_shapes(one), _shapes(other))):
        return False
    if one.anatomy.describe(one.body_names) == other.anatomy.describe(other.body_names):
        return _agree(_servos(one), _servos(other))
    return not limbs_given and np.allclose(_stated_limits(one), _stated_limits(other))


def _version(character: Character) -> float:
    numbers = custom_numbers(character.model, VERSION_KEY)
    return 1.0 if numbers is None else float(numbers[0])


def _mechanism(character: Character) -> Iterator[ArrayLike]:
    model, tree = character.model, character.tree
    yield character.rest.positions[model.jnt_bodyid[1:] - 1] + tree.anchors
    yield from (tree.axes, character.limits, model.qpos0, model.body_mass[model.body_mass > 0])


def _shapes(character: Character) -> Iterator[ArrayLike]:
    model = character.model
    has_mass = model.body_mass > 0
    yield from (model.body_ipos[has_mass], model.body_inertia[has_mass], model.nexclude)
    yield model.dof_frictionloss
    yield np.where(model.geom_contype == PAIRS_ONLY, 1, model.geom_contype)
    for name in ("type", "size", "pos", "quat", "conaffinity", "friction", "rgba"):
        yield getattr(model, f"geom_{name}")


def _servos(character: Character) -> Iterator[ArrayLike]:
    """As the first importer would have written them."""
    model = character.model
    kp, kd = model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 2]
    yield from (kp, model.actuator_forcerange)
    yield np.maximum(model.dof_damping[6:] + kd, LAG * kp)
    yield np.maximum(model.dof_armature[6:], _FIRST_ARMATURE * kp)


def _stated_limits(character: Character) -> ArrayLike:
    """Torque limits, with zero for those that the model left open and that were set to kp."""
    limits, kp = character.model.actuator_forcerange, character.model.actuator_gainprm[:, :1]
    return np.where(np.abs(limits) == kp, 0, limits)


def _agree(ours: Iterator[ArrayLike], theirs: Iterator[ArrayLike]) -> bool:
    return all(
        np.shape(a) == np.shape(b) and np.allclose(a, b, rtol=1e-6, atol=1e-6)
        for a, b in zip(ours, theirs, strict=True)
    )
