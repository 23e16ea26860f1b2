"""Retargets a recording onto a character. docs/retargeting.md describes the method."""

from dataclasses import replace

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference
from mocaptk.motion.anatomy import Anatomy
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import resampler
from mocaptk.motion.rotations import frame
from mocaptk.retarget.diagnostics import diagnose
from mocaptk.retarget.edit.replant import targets_of
from mocaptk.retarget.ground import lift_clear, plant_feet
from mocaptk.retarget.quality import measure
from mocaptk.retarget.repair import repair
from mocaptk.retarget.smoothing import acceleration, acceleration_bounds, limit_accelerations
from mocaptk.retarget.solve import orient, refine
from mocaptk.retarget.source import Source
from mocaptk.retarget.targets import Targets, aim, recorded_accelerations

VERSION = 2
"""Saved with each reference. Raise it when references change enough to be worth making again."""

_PELVIS_FIRMNESS = 2.5
_LEEWAY = (1.2, 1.6)
"""How far the root and the hinges may end up over their bounds, so that feet stay planted."""


def retarget(motion: Motion, anatomy: Anatomy, character: Character) -> Reference:
    """The motion at the character's size and frame rate, with its quality metrics and warnings."""
    source, repairs = repair(motion, anatomy, character.fps)
    bounds = acceleration_bounds(*recorded_accelerations(character, source), source.fps)
    pelvis, turns = aim(character, source)
    aimed = limit_accelerations(character, orient(character, pelvis, turns), bounds)
    reference = _grounded(character, aimed, turns, bounds, source)
    quality, faults = measure(character, source, reference)
    warnings = *repairs, *diagnose(character, source, aimed, reference, quality), *faults
    return replace(reference, quality=quality, warnings=warnings, retargeter=VERSION)


def regrounded(character: Character, qpos: Floats) -> Reference:
    """The character's own poses (frames, 7 + hinges) smoothed, with their feet planted."""
    smooth = resampler(len(qpos), character.fps, character.fps)
    targets = targets_of(character, qpos)
    turns = {b: frame(smooth(m[..., 2]), smooth(m[..., 1])) for b, m in targets.turns.items()}
    aimed = orient(character, smooth(targets.pelvis), turns, qpos[0])
    root, hinges = (
        acceleration(aimed[:, :3], character.fps),
        acceleration(aimed[:, 7:, None], character.fps),
    )
    return _grounded(character, aimed, turns, acceleration_bounds(root, hinges, character.fps))


def _grounded(
    character: Character,
    aimed: Floats,
    turns: dict[int, Floats],
    bounds: Floats,
    source: Source | None = None,
) -> Reference:
    """Poses from `orient`, with planted feet, no collisions and bounded accelerations.

    Feet are planted as the joints could place and turn them, so every target is within reach.
    """
    bodies, feet = character.place(aimed), character.feet
    turns = turns | {foot: bodies.orientations[:, foot] for foot in feet}
    free = Targets(bodies.positions[:, character.anatomy.pelvis], bodies.positions[:, feet], turns)
    targets, contacts = plant_feet(character, free, source)
    start = np.hstack([aimed[:, :3] + targets.pelvis - free.pelvis, aimed[:, 3:]])
    qpos = lift_clear(character, refine(character, targets, start, _PELVIS_FIRMNESS, bounds))
    bounds = bounds * np.repeat(_LEEWAY, [1, len(character.limits)])
    return Reference.from_poses(
        character.fps, limit_accelerations(character, qpos, bounds, True), contacts
    )
