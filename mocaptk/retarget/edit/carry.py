"""Builds one reference from clips of picking a box up, carrying it and putting it down.

The clips record no box, so it is inferred from the hands. They stay a fixed distance apart while
they hold it, and they lift it and release it where they are lowest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from mocaptk.arrays import Floats, Ints
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.character.reference import Reference
from mocaptk.errors import InputError
from mocaptk.motion.rotations import length, rotate
from mocaptk.retarget.edit.splice import aligned, spliced, transition_costs

_STOOP = 0.35  # leg lengths by which the hands come down to a box
_STEADY = 0.02  # leg lengths by which the gap between them varies while they hold it
_STEP = 0.35  # metres: about the least travel that holds a step
_APPROACH = 0.8  # metres that are walked up to the box
_LEAVING = 16  # frames that are kept after the box is let go: the clip may walk on through it


@dataclass(frozen=True, eq=False)
class CarryReference:
    reference: Reference
    taken: int
    """The frame at which the box is lifted."""
    released: int


def palms(character: Character, positions: Floats, orientations: Floats) -> Floats:
    """Return the centre of each hand, (..., 2, 3), given the poses of all bodies."""
    tree, hands = character.tree, character.hands
    centres = np.array([tree.hull_centres[tree.hull_bodies == hand].mean(0) for hand in hands])
    return positions[..., hands, :] + rotate(orientations[..., hands, :, :], centres)


def carry_reference(character: Character, clips: Sequence[Clip], distance: float) -> CarryReference:
    """The reference starts at the origin, and moves the box by at least `distance` metres."""
    if not set(character.hands) <= set(character.tree.hull_bodies):
        raise InputError(
            f"The hands of {character.name} have no geom that collides. Give them one."
        )
    (pick, taken), walk, (put, released) = _assign_clips(character, clips)
    ground = pick.qpos[:, :2]
    away = length(ground - ground[taken]) * np.sign(np.arange(pick.frames) - taken)
    start = int(np.abs(away + _APPROACH).argmin())
    halt = int(np.flatnonzero(~pick.contacts[:taken].all(axis=1)).max(initial=0)) + 3

    # No clip comes to a halt with the box, so the steps that stop in front of it are used again.
    cycle = walk.play(0, walk.frames)
    costs = transition_costs(character, pick, cycle)
    leave, enter = _cheapest(costs, np.flatnonzero((away > 2 * _STEP) & (away < 4 * _STEP)))
    brake, phase = _cheapest(costs, np.flatnonzero((away < -_STEP) & (away > -3 * _STEP)))
    stoop = int(transition_costs(character, pick, put)[halt, : released - 8].argmin())
    ending = put.take(slice(stoop, released + _LEAVING))
    stopping = pick.take(slice(brake, halt + 1))
    arms = 7 + np.flatnonzero(character.on_arms[character.model.jnt_bodyid[1:] - 1])
    held = stopping.qpos.copy()
    held[:, arms] = cycle.qpos[phase, arms]
    stopping = Reference.from_poses(character.fps, held, stopping.contacts)

    frames = (phase - enter) % walk.frames + 1
    while True:
        parts = [pick.take(slice(start, leave + 1)), walk.play(enter, frames), stopping, ending]
        whole = reduce(spliced, parts)
        qpos = aligned(whole.qpos, 0, np.zeros(2), 0.0)
        ends = taken - start, whole.frames - ending.frames + released - stoop
        first, last = _hands(character, qpos[list(ends)]).mean(axis=1)
        if length(last - first) >= distance:
            return CarryReference(Reference.from_poses(character.fps, qpos, whole.contacts), *ends)
        frames += walk.frames


def _hands(character: Character, qpos: Floats) -> Floats:
    bodies = character.place(qpos)
    return palms(character, bodies.positions, bodies.orientations)


def _cheapest(costs: Floats, rows: Ints) -> tuple[int, int]:
    row, column = np.unravel_index(costs[rows].argmin(), costs[rows].shape)
    return int(rows[row]), int(column)


def _assign_clips(
    character: Character, clips: Sequence[Clip]
) -> tuple[tuple[Reference, int], Clip, tuple[Reference, int]]:
    """Find the pick-up, walk and put-down clips, and the frames at which the hands are lowest."""
    picks, walks, puts, size = [], [], [], character.anatomy.leg_length
    rise = character.fps  # frames after taking or leaving the box, before the hands are compared
    for clip in clips:
        reference = clip.reference
        hands, ground = _hands(character, reference.qpos), reference.qpos[:, :2]
        gaps, heights = length(hands[:, 0] - hands[:, 1]) / size, hands[..., 2].mean(axis=1) / size
        low = int(heights.argmin())
        if np.median(heights) - heights[low] < _STOOP:
            if clip.loop and not clip.loop.turn and clip.speed > 0.5 and gaps.std() < _STEADY / 2:
                walks.append(clip)
        elif rise < low < reference.frames - rise:
            before, after = (g.std() < _STEADY for g in (gaps[: low - 5], gaps[low + rise :]))
            walked = length(ground[[0, -1]] - ground[low]).min()
            if after and not before and walked > 3 * _STEP:
                picks.append((reference, low))
            elif before and not after:
                puts.append((reference, low))
    found = {
        "walks up to a box, picks it up and walks on": picks,
        "walks straight with a box": walks,
        "puts a box down": puts,
    }
    if missing := [what for what, each in found.items() if not each]:
        raise InputError(
            f"`carry` found no clip that {'; nor one that '.join(missing)}. Both hands must hold "
            "the box, and a second must pass before and after they are lowest. Give such clips "
            "with --clips, as are ACCAD's B19, B20 and B21 when whole."
        )
    return picks[0], walks[0], puts[0]
