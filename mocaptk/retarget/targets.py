"""Where a character's bodies must point to move like a recording."""

from dataclasses import dataclass

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.motion.anatomy import Limb
from mocaptk.motion.rotations import frame, rotate, unit
from mocaptk.retarget.source import Source


@dataclass(frozen=True)
class Targets:
    """For each frame. Orientations are of the character's own bodies."""

    root: Floats
    """(frames, 3) metres."""
    ankles: Floats
    """(frames, 2, 3) metres, left then right."""
    orientations: dict[int, Floats]
    """(frames, 3, 3) by body."""


def aim(character: Character, source: Source) -> Targets:
    """Copy the direction of every limb, and scale the travel by the length of the legs."""
    mine, rest = character.anatomy, character.rest
    at = rest.positions
    hips = at[[leg.upper for leg in mine.legs]].mean(axis=0)
    shoulders = at[[arm.upper for arm in mine.arms]].mean(axis=0)
    scale = mine.leg_length / source.anatomy.leg_length

    # One joint stands for the whole spine, so it is aimed at the shoulders.
    waist = source.hips + rotate(source.pelvis, at[mine.chest] - hips) / scale
    torso = frame(source.shoulders - waist, source.chest[..., 1])
    torso = torso @ frame(shoulders - at[mine.chest], np.array([0.0, 1.0, 0.0])).T
    turns = {mine.pelvis: source.pelvis, mine.chest: torso, mine.head: source.head}
    theirs = source.anatomy
    for limb, recorded in zip(mine.legs + mine.arms, theirs.legs + theirs.arms, strict=True):
        upper, lower = source.bones(recorded)
        axis = _bend_axis(character, limb)
        turns[limb.upper] = upper @ frame(at[limb.upper] - at[limb.middle], axis).T
        turns[limb.middle] = lower @ frame(at[limb.middle] - at[limb.end], axis).T

    centre = source.hips * scale
    ankles = []
    for leg, recorded in zip(mine.legs, theirs.legs, strict=True):
        turns[leg.end] = source.foot(recorded)
        hip = centre + rotate(source.pelvis, at[leg.upper] - hips)
        knee = hip + rotate(turns[leg.upper], at[leg.middle] - at[leg.upper])
        ankles.append(knee + rotate(turns[leg.middle], at[leg.end] - at[leg.middle]))
    return Targets(
        root=centre + rotate(source.pelvis, at[mine.pelvis] - hips),
        ankles=np.stack(ankles, axis=1),
        orientations={body: turn @ rest.orientations[body] for body, turn in turns.items()},
    )


def _bend_axis(character: Character, limb: Limb) -> Floats:
    """The axis of a knee or elbow at rest, signed so that bending is a positive turn."""
    hinge = character.tree.first_hinge[limb.middle]
    axis = character.rest.orientations[limb.middle] @ character.tree.axes[hinge]
    return unit(axis * character.limits[hinge].sum())
