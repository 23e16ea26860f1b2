"""Puts a character's motion back on the skeleton of the recording that it imitates.

docs/exports.md describes the method. Nothing here knows of files, stores or runs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.kinematics import Bodies
from mocaptk.character.reference import Reference
from mocaptk.formats.motion.keyframes import Track
from mocaptk.motion.anatomy import Anatomy
from mocaptk.motion.motion import Motion
from mocaptk.motion.posing import Rig
from mocaptk.motion.resample import resampler
from mocaptk.motion.rotations import (
    between,
    frame,
    length,
    rotate,
    to_matrix,
    to_quaternions,
    unit,
    unrotate,
)
from mocaptk.retarget.repair import repair, turned
from mocaptk.retarget.source import Source
from mocaptk.retarget.targets import aim

_DRIFT_SECONDS = 1.0
"""What retargeting moved the body by is undone only this slowly, so planted feet stay planted."""
_TREADMILL = 0.2
"""A reference that gains so many m/s on its recording was given the travel of a treadmill."""


@dataclass(frozen=True)
class Timing:
    """Which part of a reference some poses play. The default is all of it, from its start."""

    first: float = 0
    """The reference's frame that the first pose stands for."""
    slowdown: float = 1
    """How many poses are played for each frame of the reference."""
    cycle: tuple[float, float] | None = None
    """The reference's frames between which the poses go round and round."""
    follows: bool = True
    """False for poses that do not play the clip frame by frame. Its `first` frame is then held."""


WHOLE = Timing()


def restore(
    motion: Motion,
    anatomy: Anatomy,
    character: Character,
    reference: Reference,
    qpos: Floats,
    timing: Timing = WHOLE,
) -> Motion:
    """The poses `qpos` on the skeleton of `motion`, at its frame rate, size and place.

    `reference` is all that `retarget` made of the first three arguments. Joints that the character
    lacks keep their recorded rotations. The result ends where the poses do.
    """
    if reference.retargeter > 1:
        source, _ = repair(motion, anatomy, character.fps)
    else:  # that version repaired nothing
        source = Source(motion.with_tips(), anatomy, character.fps)
    clock = _Clock(timing, source, reference.frames, len(qpos))
    rig, referred = Rig(source.motion, anatomy), character.place(reference.qpos)
    played = character.place(clock.resampled(qpos))
    driven: dict[int, Floats] = {
        joint: played.orientations[:, body] @ to_matrix(clock.sampled(offset, source.fps))
        for joint, (body, offset) in _offsets(character, source, rig, referred).items()
    }
    shifts, turns = (clock.sampled(each, motion.fps) for each in rig.relative)
    driven |= _planted(character, anatomy, played, driven, rig.pose(shifts, turns, driven)[0])
    positions, orientations = rig.pose(shifts, turns, driven)
    travel = _travel(character, source, clock, referred, played, positions)
    positions[:, rig.carried] += travel[:, None]

    joints = len(motion.parents)  # the rest are tips
    shifts, turns = rig.local(shifts, turns, driven, positions, orientations)
    result = Motion(
        motion.skeleton, motion.fps, shifts[:, :joints].astype("f4"), turns[:, :joints].astype("f4")
    )
    return result if source.tilt is None else turned(result, source.tilt)


class _Clock:
    """For each frame of the result, the time in the recording and the time among the poses."""

    def __init__(self, timing: Timing, source: Source, reference_frames: int, poses: int) -> None:
        self.timing, self._fps, fps = timing, source.fps, source.motion.fps
        first, slowdown = timing.first, timing.slowdown
        start, last = round(first / source.fps * fps) / fps, first + (poses - 1) / slowdown
        end = last / source.fps
        if timing.follows and not timing.cycle and last == reference_frames - 1:
            end = (source.motion.frames - 1) / fps  # this may be just after the reference's end
        frames = max(int((end - start) * fps * slowdown + 0.01), 0) + 1
        self._seconds = start + np.arange(frames) / (fps * slowdown)
        self._poses = (self._seconds * source.fps - first) * slowdown

    def resampled(self, qpos: Floats) -> Floats:
        """The character's poses, one for each frame."""
        qpos = np.repeat(qpos, 1 + (len(qpos) == 1), axis=0).astype(float)
        qpos[:, 3:7] = to_quaternions(to_matrix(qpos[:, 3:7]))
        qpos = CubicSpline(np.arange(len(qpos)), qpos, bc_type="natural")(self._poses)
        qpos[:, 3:7] = unit(qpos[:, 3:7])
        return qpos

    def sampled(self, values: Floats, fps: float) -> Floats:
        """Vectors or quaternions that run along the recording at `fps`, one for each frame."""
        at, timing = Track(np.arange(len(values)) / fps, values).at, self.timing
        if not timing.follows:
            return at(np.full_like(self._seconds, self._seconds[0]))
        if not timing.cycle:
            return at(self._seconds)
        start, stop = np.divide(timing.cycle, self._fps)
        share = (self._seconds - start) / (stop - start) % 1
        now, (first, last) = at(start + share * (stop - start)), at(np.array([start, stop]))
        if is_rotation := values.shape[-1] == 4:
            last = last * np.copysign(1, np.vecdot(first, last))[..., None]
            now = now * np.copysign(1, np.vecdot(now, first + last))[..., None]
        # As in `unroll`, what differs between the cycle's two ends is spread evenly over it.
        closed: Floats = now + np.multiply.outer(share - 0.5, first - last)
        return unit(closed) if is_rotation else closed


def _offsets(
    character: Character, source: Source, rig: Rig, referred: Bodies
) -> dict[int, tuple[int, Floats]]:
    """By joint: the body that turns it, and its (frames, 4) orientation within that body."""
    mine, theirs, at = character.anatomy, source.anatomy, referred.positions
    turns = aim(character, source)[1]
    bodies = {rig.pelvis: mine.pelvis}
    for joint, body in ((rig.waist, mine.chest), (theirs.head, mine.head)):
        if body in turns and body not in bodies.values():
            bodies.setdefault(joint, body)
    for limb, recorded in zip(mine.limbs, theirs.limbs, strict=False):
        # A bone keeps its recorded twist: the reference only says where it points.
        for bone, body in enumerate((int(character.tree.parents[limb.middle]), limb.middle)):
            ours, due = (
                points[:, joints[bone + 1]] - points[:, joints[bone]]
                for points, joints in ((at, limb), (source.positions, recorded))
            )
            turns[body] = between(ours, due) @ referred.orientations[:, body]
            bodies[recorded[bone]] = body
        if limb in mine.legs:
            bodies[recorded.end] = limb.end

    def rigid(matrices: Floats) -> Floats:
        """Smoothing leaves a matrix only nearly a rotation."""
        return frame(matrices[..., 2], matrices[..., 1])

    smooth = resampler(source.motion.frames, source.motion.fps, source.fps, source.smoothing)
    offsets = {}
    for joint, body in bodies.items():
        recorded_turn = rigid(smooth(to_matrix(source.motion.orientations[:, joint])))
        offsets[joint] = body, to_quaternions(rigid(turns[body]).swapaxes(1, 2) @ recorded_turn)
    return offsets


def _planted(
    character: Character, anatomy: Anatomy, played: Bodies, driven: dict[int, Floats], at: Floats
) -> dict[int, Floats]:
    """The thighs and shins, swung about the hips so that the feet move as the character's do.

    Other widths of hips and shares of thigh and shin would make a planted foot slide. Both move the
    ankle across the leg and not along it, so the knee can keep its angle.
    """
    swung: dict[int, Floats] = {}
    mine = character.anatomy
    scale, hips = anatomy.leg_length / mine.leg_length, mine.hips(played.positions)
    for own, leg in zip(mine.legs, anatomy.legs, strict=True):
        ankle = anatomy.hips(at) + scale * (played.positions[:, own.end] - hips)
        foot = played.orientations[:, own.end]
        ankle += rotate(foot, unrotate(foot, at[:, leg.end] - ankle).mean(axis=0))
        swing = between(at[:, leg.end] - at[:, leg.upper], ankle - at[:, leg.upper])
        swung |= {joint: swing @ driven[joint] for joint in (leg.upper, leg.middle)}
    return swung


def _travel(
    character: Character,
    source: Source,
    clock: _Clock,
    referred: Bodies,
    played: Bodies,
    positions: Floats,
) -> Floats:
    """(frames, 3) the move that takes a posed skeleton to where the character is."""
    mine, theirs, fps = character.anatomy, source.anatomy, source.motion.fps
    scale, recorded = theirs.leg_length / mine.leg_length, theirs.hips(source.positions)
    drift = _slow_part(scale * mine.hips(referred.positions) - recorded, source.fps)
    hips = scale * mine.hips(played.positions)
    goal = hips - clock.sampled(drift, source.fps)
    is_treadmill = length(drift[-1, :2] - drift[0, :2]) > _TREADMILL * len(drift) / source.fps
    if clock.timing.follows and source.locked[0]:
        pelvis = source.motion.positions[0, theirs.pelvis] - positions[:, theirs.pelvis]
        goal[:, :2] = (theirs.hips(positions) + pelvis)[:, :2]
    elif clock.timing.follows and is_treadmill:  # the belt keeps up with the character
        goal[:, :2] = (hips - _slow_part(hips - clock.sampled(recorded, source.fps), fps))[:, :2]
    return goal - theirs.hips(positions)


def _slow_part(path: Floats, fps: float) -> Floats:
    """(frames, 3) smoothed. A steady velocity passes unchanged, even at the ends."""
    powers = np.vander(np.linspace(-1, 1, len(path)), 2)
    line = powers @ np.linalg.lstsq(powers, path)[0]
    return np.asarray(line + gaussian_filter1d(path - line, _DRIFT_SECONDS * fps, axis=0))
