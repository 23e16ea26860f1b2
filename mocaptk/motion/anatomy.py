"""Which joints of a humanoid skeleton are which. Shape decides, with some help from names."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.motion.attachment import detached_joints, rest_positions
from mocaptk.motion.branches import Branches, Limb, NotHumanoidError
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import cross, length, unit

SAMPLE_FRAMES = 16
"""How many frames are enough to judge a skeleton by."""

TRUNK = ("pelvis", "chest", "head")
LIMBS = ("left_leg", "right_leg", "left_arm", "right_arm")
Parts = Mapping[str, str | Sequence[str]]
"""Joint names: one for each of TRUNK, and three or four for each of LIMBS, or none for no arm."""

_LEFT = re.compile(r"(?i:left)|(^|[\W_])[lL]([\W_A-Z]|$)")
_STRAIGHT = np.cos(np.radians(45))
_LEVEL = np.cos(np.radians(75))
_LONG_TRUNK = 0.85
"""Hips to shoulders, in leg lengths. People have 0.4 to 0.7, and dogs over 1."""


class PartsError(ValueError):
    """Parts that were given by name do not fit the skeleton."""


@dataclass(frozen=True)
class Anatomy:
    """Joint numbers in a motion that includes its tips. Pairs are left, then right."""

    pelvis: int
    chest: int
    head: int
    legs: tuple[Limb, Limb]
    arms: tuple[Limb, ...]
    """A character may have none."""
    leg_length: float
    """Hip to knee to ankle, in the motion's unit."""

    @property
    def limbs(self) -> tuple[Limb, ...]:
        """In the order of LIMBS."""
        return self.legs + self.arms

    def with_limbs(self, limbs: Sequence[Limb]) -> "Anatomy":
        return replace(self, legs=(limbs[0], limbs[1]), arms=tuple(limbs[2:]))

    def describe(self, names: Sequence[str]) -> dict[str, str | list[str]]:
        """As `find_anatomy` takes them."""
        parts: dict[str, str | list[str]] = {part: names[getattr(self, part)] for part in TRUNK}
        for part, limb in zip(LIMBS, [*self.limbs, (), ()], strict=False):
            parts[part] = [names[joint] for joint in dict.fromkeys(limb)]
        return parts

    def mirrored(self) -> "Anatomy":
        return replace(self, legs=self.legs[::-1], arms=self.arms[::-1])

    def hips(self, positions: Floats) -> Floats:
        """Midway between the hips: (..., joints, 3) to (..., 3)."""
        return _between(positions, [leg.upper for leg in self.legs])

    def shoulders(self, positions: Floats) -> Floats:
        """Midway between the shoulders, or between the hips if there are no arms."""
        return _between(positions, [limb.upper for limb in self.arms or self.legs])

    def ankles(self, positions: Floats) -> Floats:
        return _between(positions, [leg.end for leg in self.legs])

    def upright(self, positions: Floats) -> Floats:
        """From between the ankles to between the shoulders."""
        return self.shoulders(positions) - self.ankles(positions)

    def forward(self, positions: Floats) -> Floats:
        """The unit vector along which the hips face."""
        left = positions[..., self.legs[0].upper, :] - positions[..., self.legs[1].upper, :]
        trunk = self.shoulders(positions) - self.hips(positions)
        return unit(cross(left, trunk if self.arms else self.upright(positions)))

    def straightness(self, positions: Floats) -> Floats:
        """(...) the cosine between the trunk and the thighs."""
        hips = self.hips(positions)
        thighs = hips - _between(positions, [leg.middle for leg in self.legs])
        return np.asarray(np.sum(unit(self.shoulders(positions) - hips) * unit(thighs), axis=-1))


def find_anatomy(motion: Motion, parts: Parts | None = None) -> Anatomy:
    """Find the parts from a few frames of a motion with its tips. `parts` override what is found.

    Raises NotHumanoidError, or PartsError.
    """
    tree = Branches(motion)
    if not parts:
        return _detect(motion, tree)
    given = _numbered(motion, tree, parts)
    limbs = {part: Limb.of(given[part]) for part in LIMBS if given.get(part)}
    if not given.keys() >= set(LIMBS):
        found = _detect(motion, tree)
        limbs = dict(zip(LIMBS, found.limbs, strict=True)) | limbs
    anatomy = assemble(tree, *limbs.values())
    pelvis, chest, head = (given.get(part, [getattr(anatomy, part)])[0] for part in TRUNK)
    for part, joint in zip(TRUNK, (pelvis, chest, head), strict=True):
        if any(tree.is_above(limb.upper, joint) for limb in anatomy.limbs):
            raise PartsError(f"{tree.names[joint]} is part of a limb, so it cannot be the {part}")
    return replace(anatomy, pelvis=pelvis, chest=chest, head=head)


def check_two_legged(anatomy: Anatomy, motion: Motion) -> None:
    """Raise NotHumanoidError for a quadruped, or for legs that are not side by side."""
    at = motion.positions
    if not anatomy.arms:
        width = math.dist(*at[0, [leg.upper for leg in anatomy.legs]])
        if not 0.02 < width / anatomy.leg_length < 1:
            raise NotHumanoidError("it has no arms, and its legs are not side by side")
    elif all(anatomy.straightness(pose).max() < _STRAIGHT for pose in (at, rest_positions(motion))):
        # Someone who crouches never straightens either, but has a short trunk, above the feet.
        hips = anatomy.hips(at)
        trunk, legs = anatomy.shoulders(at) - hips, hips - anatomy.ankles(at)
        is_long = length(trunk).mean() > _LONG_TRUNK * anatomy.leg_length
        if is_long or np.vecdot(unit(trunk), unit(legs)).max() < _LEVEL:
            raise NotHumanoidError("its trunk is never in line with its legs, as on four legs")


def _between(positions: Floats, joints: list[int]) -> Floats:
    return (positions[..., joints[0], :] + positions[..., joints[1], :]) / 2


def _numbered(motion: Motion, tree: Branches, parts: Parts) -> dict[str, list[int]]:
    numbered, detached = {}, detached_joints(motion)
    for part, given in parts.items():
        names = [given] if isinstance(given, str) else given
        if missing := [name for name in names if name not in tree.names]:
            raise PartsError(f"it has no {missing[0]!r}, which is given for {part}")
        numbered[part] = chain = [tree.names.index(name) for name in names]
        for above, below in pairwise(chain):
            # A game rig may hang a foot from its root, where it never follows the shin exactly.
            is_detached = below in detached and not tree.is_above(below, above)
            is_below = tree.is_above(above, below) and tree.depth[below] > tree.depth[above]
            if not (is_below or is_detached):
                raise PartsError(f"in {part}, {tree.names[below]} is not below {tree.names[above]}")
    return numbered


def assemble(tree: Branches, *limbs: Limb) -> Anatomy:
    """The anatomy around two legs, or two legs and two arms, in the order of LIMBS."""
    if len(limbs) not in (2, 4):
        raise PartsError("it needs two legs, and either two arms or none")
    if len({limb.middle for limb in limbs}) < len(limbs):
        raise PartsError("two of the limbs that are given are the same")
    legs, arms = (limbs[0], limbs[1]), limbs[2:]
    pelvis, chest = (tree.junction(a.upper, b.upper) for a, b in (legs, arms or legs))
    chains = tree.positions[0, [leg[:3] for leg in legs]].tolist()
    leg_length = sum(math.dist(*bone) for chain in chains for bone in pairwise(chain)) / 2
    return Anatomy(pelvis, chest, tree.head(chest, limbs), legs, arms, leg_length)


def _detect(motion: Motion, tree: Branches) -> Anatomy:
    legs, arms = tree.limb_pairs()
    at = motion.positions.swapaxes(0, 1)
    hips, shoulders = (at[pair[0].upper] - at[pair[1].upper] for pair in (legs, arms))
    leg_side, arm_side = (named_side(tree, pair) for pair in (legs, arms))
    is_crossed = (leg_side * arm_side or np.sum(hips * shoulders)) < 0
    anatomy = assemble(tree, *legs, *(arms[::-1] if is_crossed else arms))
    check_two_legged(anatomy, motion)

    # Knees bend and toes point forwards, which tells left from right.
    hip, knee, ankle, toe = at[np.transpose(legs)]
    lead = (knee - (hip + ankle) / 2) + (toe - ankle)
    evidence = np.sum(lead * anatomy.forward(motion.positions), axis=-1).mean()
    is_left = evidence / anatomy.leg_length + 0.08 * leg_side >= 0
    return anatomy if is_left else anatomy.mirrored()


def named_side(tree: Branches, pair: tuple[Limb, Limb]) -> int:
    """1 if names say that the first limb is the left one, -1 if the second, and else 0."""
    first, second = (bool(_LEFT.search(tree.names[limb.upper])) for limb in pair)
    return first - second
