"""Carries a recording onto a character: aim its bodies, plant its feet, solve its hinges."""

from dataclasses import replace

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference
from mocaptk.motion.anatomy import Anatomy
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import resampler
from mocaptk.motion.rotations import frame
from mocaptk.retarget.edit.replant import targets_of
from mocaptk.retarget.ground import lift_clear, plant_feet
from mocaptk.retarget.quality import assess
from mocaptk.retarget.solve import solve
from mocaptk.retarget.source import Source
from mocaptk.retarget.targets import Targets, aim


def retarget(motion: Motion, anatomy: Anatomy, character: Character) -> Reference:
    """The motion at the character's size and control rate, with its quality figures."""
    source = Source(_settled(motion).with_tips(), anatomy, character.fps)
    targets, contacts = plant_feet(character, aim(character, source), character.fps)
    qpos = lift_clear(character, solve(character, targets))
    reference = Reference.from_poses(character.fps, qpos, contacts)
    return replace(reference, quality=assess(character, source, reference))


def regrounded(character: Character, qpos: Floats) -> Reference:
    """The character's own poses (frames, 7 + hinges) smoothed, with their feet planted."""
    smooth = resampler(len(qpos), character.fps, character.fps)
    targets = targets_of(character, qpos)
    turns = {b: frame(smooth(m[..., 2]), smooth(m[..., 1])) for b, m in targets.turns.items()}
    targets, contacts = plant_feet(
        character, Targets(smooth(targets.pelvis), smooth(targets.ankles), turns), character.fps
    )
    return Reference.from_poses(
        character.fps, lift_clear(character, solve(character, targets, qpos[0])), contacts
    )


def _settled(motion: Motion) -> Motion:
    """Capture systems often find the arms a few frames late. The first good pose stands in."""
    first = motion.leading_jump(within=1 + round(0.05 * motion.fps))
    if not first:
        return motion
    rotations = motion.rotations.copy()
    rotations[:first] = rotations[first]
    return replace(motion, rotations=rotations)
