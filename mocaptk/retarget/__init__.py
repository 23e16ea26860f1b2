"""Carries a recording onto a character: aim its bodies, plant its feet, solve its hinges."""

from mocaptk.character.character import Character
from mocaptk.character.reference import FPS, Reference
from mocaptk.motion.motion import Motion
from mocaptk.retarget.ground import lift_clear, plant_feet
from mocaptk.retarget.solve import solve
from mocaptk.retarget.source import Source
from mocaptk.retarget.targets import aim


def retarget(motion: Motion, character: Character) -> Reference:
    """The motion at the character's size and FPS. Raises NotHumanoidError."""
    targets, contacts = plant_feet(character, aim(character, Source.of(motion, FPS)), FPS)
    return Reference.from_poses(FPS, lift_clear(character, solve(character, targets)), contacts)
