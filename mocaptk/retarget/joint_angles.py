"""Makes a reference of a clip that is already in a robot's joint angles.

Its poses are kept. It is only repeated, resampled, held to the joints' limits, and raised or
lowered onto the floor.
"""

from dataclasses import replace

import numpy as np

from mocaptk.arrays import Bools, Floats
from mocaptk.character.character import Character
from mocaptk.character.importer import listed
from mocaptk.character.reference import Reference, unroll
from mocaptk.character.robot.clips import mirror_partners
from mocaptk.character.soles import feet
from mocaptk.formats.errors import FormatError
from mocaptk.motion.loops import Loop
from mocaptk.motion.resample import interpolate_poses
from mocaptk.motion.rotations import heading, length, wrap
from mocaptk.retarget import VERSION
from mocaptk.retarget.ground import floor_and_contacts, lift_clear
from mocaptk.retarget.quality import measure

_STRAIGHT = 0.2
"""Radians a cycle. A loop that turns by less is meant to go straight."""
_NOTICEABLE = 0.01
"""Radians beyond a limit. A simulated joint goes about this far, since limits are soft."""
_MOST_SINKING, _MOST_HOVERING = 0.003, 0.01
"""Metres. A clip that is within these of the floor is left as it is."""


def repeated(qpos: Floats, fps: float, seconds: float) -> Floats:
    """A cycle, whose last pose is its first again, repeated with its travel for so long."""
    count = round(seconds * fps) + 1
    if not 2 < len(qpos) < count:
        return qpos
    turn = float(wrap(np.diff(heading(qpos[[0, -1], 3:7])))[0])
    loop = Loop(0, len(qpos) - 1, 0, 0, turn if abs(turn) > _STRAIGHT else 0)
    return unroll(_bare(qpos, fps), loop, 0, count).qpos


def mirror_image(character: Character, qpos: Floats) -> Floats:
    """The poses reflected in Y. Raises FormatError if the robot's two sides differ."""
    partners, signs, has_partner = mirror_partners(character)
    if not has_partner.all():
        raise FormatError(
            f"it cannot be mirrored, since {character.hinge_names[has_partner.argmin()]} of "
            f"{character.name} has no mirror image",
            "Leave out --mirror.",
        )
    zeros = character.tree.zeros
    angles = (qpos[:, 7:] - zeros)[:, partners] * signs + zeros
    return np.hstack([qpos[:, :3] * (1, -1, 1), qpos[:, 3:7] * (1, -1, 1, -1), angles])


def reference_from(character: Character, qpos: Floats, fps: float) -> Reference:
    """The poses at the character's frame rate, with quality metrics and warnings."""
    qpos, repairs = _within_limits(character, qpos, fps)
    qpos = interpolate_poses(qpos, fps, character.fps)
    qpos[:, 7:] = qpos[:, 7:].clip(*character.limits.T)
    grounded, contacts = _grounded(character, qpos)
    if (lifts := 1000 * (grounded[:, 2] - qpos[:, 2])).any():
        repairs.append(
            f"The clip was put on the floor, by moving its root up or down by "
            f"{lifts.min():+.0f} to {lifts.max():+.0f} mm."
        )
    reference = Reference.from_poses(character.fps, grounded, contacts)
    quality, faults = measure(character, None, reference)
    return replace(reference, quality=quality, warnings=(*repairs, *faults), retargeter=VERSION)


def _bare(qpos: Floats, fps: float) -> Reference:
    return Reference.from_poses(fps, qpos, np.zeros((len(qpos), 0), bool))


def _within_limits(character: Character, qpos: Floats, fps: float) -> tuple[Floats, list[str]]:
    held = np.hstack([qpos[:, :7], qpos[:, 7:].clip(*character.limits.T)])
    excess = np.abs(held - qpos)[:, 7:]
    if excess.max() < _NOTICEABLE:
        return held, []
    worst = np.argsort(-excess.max(axis=0))[: np.sum(excess.max(axis=0) >= _NOTICEABLE)]
    names = listed([character.hinge_names[hinge] for hinge in worst])
    return held, [
        f"The clip goes beyond the joint limits of {names}, by up to "
        f"{np.degrees(excess.max()):.1f} degrees at {excess[:, worst[0]].argmax() / fps:.1f} s. "
        "It was held to the limits."
    ]


def _grounded(character: Character, qpos: Floats) -> tuple[Floats, Bools]:
    """The poses with their root raised or lowered, and when each foot is planted."""
    qvel = _bare(qpos, character.fps).qvel
    heights, speeds = feet(character, qpos, qvel)
    lowest = character.place(qpos).clearance.min(axis=1)
    floor, contacts = floor_and_contacts(
        heights, speeds, lowest, length(qvel[:, :3]), character.fps
    )
    if lowest.min() > -_MOST_SINKING and floor.max() < _MOST_HOVERING:
        return qpos, contacts
    return lift_clear(character, qpos - np.outer(floor, np.eye(qpos.shape[1])[2])), contacts
