"""Where a character's bodies must point to move like a recording."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.motion.branches import Limb
from mocaptk.motion.rotations import frame, rotate, unit
from mocaptk.retarget.smoothing import acceleration
from mocaptk.retarget.source import Source


@dataclass(frozen=True)
class Targets:
    """For each frame."""

    pelvis: Floats
    """(frames, 3) metres."""
    ankles: Floats
    """(frames, 2, 3) metres, left then right."""
    turns: dict[int, Floats]
    """By body: (frames, 3, 3), its orientation."""
    wrists: Floats | None = None
    """As `ankles`, where the hands must be somewhere."""
    swing: Floats | None = None
    """(frames, 2) from 0 for a planted foot to 1 for one that may swerve round the other leg."""


def aim(character: Character, source: Source) -> tuple[Floats, dict[int, Floats]]:
    """`Targets.pelvis` and `turns`: each limb's direction, and the travel scaled by leg length."""
    mine, theirs, at = character.anatomy, source.anatomy, character.rest.positions
    hips, centre = mine.hips(at), theirs.hips(source.positions)
    scale = mine.leg_length / theirs.leg_length

    turns = _trunk(character, source, scale)
    for limb, recorded in zip(mine.limbs, theirs.limbs, strict=False):
        upper, lower = source.bones(recorded)
        axis = _bend_axis(character, limb)
        thigh, shin = at[limb.middle] - at[limb.upper], at[limb.end] - at[limb.middle]
        turns[character.tree.parents[limb.middle]] = upper @ frame(-thigh, axis).T
        turns[limb.middle] = lower @ frame(-shin, axis).T
        if limb in mine.legs:
            has_ankle = (character.moved_by[limb.end] & ~character.moved_by[limb.middle]).any()
            turns[limb.end] = source.foot(recorded, lower) if has_ankle else turns[limb.middle]
    pelvis = centre * scale + rotate(turns[mine.pelvis], at[mine.pelvis] - hips)
    return pelvis, turns


def recorded_accelerations(character: Character, source: Source) -> tuple[Floats, Floats]:
    """Of the root, (frames,) m/s^2, and of what each hinge moves, (frames, hinges) rad/s^2."""
    theirs, moved_by, parents = source.anatomy, character.moved_by, character.tree.parents
    turning = {
        joint: acceleration(matrices.reshape(-1, 9), source.fps) / np.sqrt(2)
        for joint, matrices in source.orientations.items()
    }
    trunk = np.max([turning[theirs.pelvis], turning[theirs.chest], turning[theirs.head]], axis=0)
    hinges = np.tile(trunk, (len(character.limits), 1))
    for limb, recorded in zip(character.anatomy.limbs, theirs.limbs, strict=False):
        bones = unit(np.diff(source.positions[:, recorded[:3]], axis=1))
        upper, lower = acceleration(bones, source.fps).T
        twisting = turning[source.motion.parents[recorded.middle]]
        own = ~moved_by[parents[limb.upper]]
        hinges[own & moved_by[limb.end]] = lower + turning.get(recorded.end, 0)
        hinges[own & moved_by[limb.middle]] = lower + upper
        hinges[own & moved_by[parents[limb.middle]]] = np.max([upper, lower, twisting], axis=0)
    return acceleration(source.positions[:, theirs.pelvis], source.fps), hinges.T


def _trunk(character: Character, source: Source, scale: float) -> dict[int, Floats]:
    mine, theirs, at = character.anatomy, source.anatomy, character.rest.positions
    hips, centre = mine.hips(at), theirs.hips(source.positions)
    if not mine.arms:  # it is one body, which faces as the hips do and leans as the chest does
        spine = at[mine.pelvis] + character.model.body_ipos[1 + mine.pelvis] - hips
        trunk = frame(theirs.shoulders(source.positions) - centre, source.pelvis[..., 1])
        return {mine.pelvis: trunk @ frame(spine, np.array([0.0, 1.0, 0.0])).T}
    # One joint may stand for the whole spine, so the chest is aimed from it at the shoulders.
    pivot = at[mine.chest] if mine.pelvis < mine.chest else (3 * hips + mine.shoulders(at)) / 4
    waist = centre + rotate(source.pelvis, pivot - hips) / scale
    chest = frame(theirs.shoulders(source.positions) - waist, source.chest[..., 1])
    chest = chest @ frame(mine.shoulders(at) - pivot, np.array([0.0, 1.0, 0.0])).T
    return {mine.head: source.head, mine.chest: chest, mine.pelvis: source.pelvis}


@lru_cache(maxsize=16)
def _bend_axis(character: Character, limb: Limb) -> Floats:
    """The axis of a knee or elbow at rest, signed so that bending is a positive turn."""
    tree, at = character.tree, character.rest.positions
    upper, lower = at[limb.middle] - at[limb.upper], at[limb.end] - at[limb.middle]
    # Knees bend backwards and elbows forwards, where neither limits nor the rest pose tell.
    usual = np.cross(upper, (-1 if limb in character.anatomy.legs else 1, 0, 0))
    hinges = np.intersect1d(range(*tree.first_hinge[limb.middle :][:2]), character.driven)
    if len(hinges) != 1:
        return np.asarray(np.cross(upper, lower) + 0.1 * usual)
    axis = tree.axes[hinges[0]]
    bent = np.arctan2(np.cross(upper, lower) @ axis, upper @ lower)
    middle = np.clip(character.limits[hinges[0]] - tree.zeros[hinges[0]], -np.pi, np.pi).mean()
    return np.asarray(axis * np.copysign(1, bent + middle + 1e-3 * np.sign(usual @ axis)))
