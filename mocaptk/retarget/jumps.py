"""Finds and mends breaks in a recording: dropouts, teleports and cuts.

Step `i` is the move from frame `i` to frame `i + 1`. The parts that are watched are the pelvis,
and then each hand and foot as seen from it.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from mocaptk.arrays import Bools, Floats
from mocaptk.character.flight import stretches
from mocaptk.motion.anatomy import Anatomy
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import length, unit
from mocaptk.retarget.quality import LEAVE_OUT

_BRIEF = 0.5  # seconds: a longer dropout must show itself by values that stop changing
_LEAST_SNAP = 0.02  # leg lengths
_MOVING = 0.05  # leg lengths a second


def without_jumps(motion: Motion, anatomy: Anatomy) -> tuple[Motion, list[str]]:
    """The mended motion, and a warning for each kind of break.

    A dropout is interpolated over, or at either end of the clip, the nearest good frame is held.
    Any other jump of the root is a teleport, and is subtracted from the rest of the clip. Any
    other jump of a hand or a foot may be a cut between two takes, and is only reported.
    """
    steps = _Steps(motion, anatomy)
    if motion.frames < 4 or not steps.jumps:
        return motion, []
    translations, rotations = motion.translations.copy(), motion.rotations.copy()
    dropouts, teleports, cuts, mended = [], [], [], -1
    for step in steps.jumps:
        if step <= mended:
            continue
        if gap := steps.dropout(step):
            before, after = gap
            if before < 0 or after == motion.frames:
                lost, good = slice(before + 1, after), after if before < 0 else before
                translations[lost], rotations[lost] = translations[good], rotations[good]
            else:
                _interpolate(translations, rotations, before, after, steps.loses_root(*gap))
            dropouts.append(_span(before + 1, after, motion.fps))
            mended = after - 1
            continue
        time = _span(step + 1, step + 1, motion.fps)
        if steps.is_jump[step, 0]:
            translations[step + 1 :, 0] -= steps.surprises[step, 0]
            teleports.append(time)
        if steps.is_jump[step, 1:].any():
            cuts.append(time)
    messages = (
        (dropouts, "Tracking drops out at {}. The gap was filled from the nearest good frames."),
        (teleports, "The root teleports at {}. The jump was taken out of its path."),
        (cuts, "The pose jumps at {}, as at a cut or a swap of markers. It was left as it is."),
    )
    cure = f"Look at the clip there, and correct it or {LEAVE_OUT}."
    warnings = [f"{text.format(_listed(times))} {cure}" for times, text in messages if times]
    return replace(motion, translations=translations, rotations=rotations), warnings


@dataclass(frozen=True)
class _Steps:
    """How the parts move from frame to frame, and where no body could move so."""

    motion: Motion
    anatomy: Anatomy

    @cached_property
    def moves(self) -> Floats:
        """(steps, parts, 3) in metres."""
        parts = [self.anatomy.pelvis, *(limb.end for limb in self.anatomy.limbs)]
        points = self.motion.positions[:, parts]
        points[:, 1:] -= points[:, :1]
        return np.diff(points, axis=0)

    @cached_property
    def surprises(self) -> Floats:
        """(steps, parts, 3) how each move differs from those around it."""
        return np.asarray(self.moves - median_filter(self.moves, (5, 1, 1), mode="mirror"))

    @cached_property
    def is_jump(self) -> Bools:
        """(steps, parts)."""
        # Real movement changes its step by an acceleration times the square of the frame time.
        limits = np.array([0.1, *[0.25] * len(self.anatomy.limbs)]) * self.anatomy.leg_length
        limits *= 1 + 1000 / self.motion.fps**2
        if (length(np.diff(self.moves, axis=0)) < limits).all():
            return np.zeros(self.moves.shape[:2], bool)  # most clips, without the slow median
        return np.asarray(length(self.surprises) > limits)

    @cached_property
    def is_frozen(self) -> Bools:
        """(steps,) whether nothing moves at all."""
        return np.asarray(~self.moves.any(axis=(1, 2)))

    @cached_property
    def is_held(self) -> Bools:
        """(steps, parts) whether the part's own values repeat exactly."""
        channels = [self.motion.translations[:, [0, self.anatomy.pelvis]]]
        channels += [self.motion.rotations[:, limb[:2]] for limb in self.anatomy.limbs]
        return np.stack([(each[1:] == each[:-1]).all(axis=(1, 2)) for each in channels], axis=1)

    @cached_property
    def sizes(self) -> Floats:
        """(steps,) the longest move of any part, in leg lengths."""
        return np.asarray(length(self.moves).max(axis=1) / self.anatomy.leg_length)

    @cached_property
    def rests(self) -> dict[int, int]:
        """Where moving limbs snap to the rest pose: the step out of it, by the step into it.

        A rest pose with hanging arms is too near a walk for that to count as a jump.
        """
        joints = [joint for limb in self.anatomy.limbs for joint in limb[:2]]
        is_rest = np.asarray(~self.motion.rotations[:, joints, 1:].any(axis=(1, 2)))
        return {
            run.start - 1: run.stop - 1
            for run in stretches(is_rest)
            if run.start > 1
            and run.stop < self.motion.frames
            and not self.is_frozen[run.start - 2]
            and self.sizes[run.start - 1] > max(_LEAST_SNAP, 3 * self.sizes[run.start - 2])
        }

    @cached_property
    def freezes(self) -> dict[int, int]:
        """Where a moving body stops dead and later catches up: the first step, by the last.

        In a slow clip the catching up is too small to count as a jump. Animation that holds every
        pose for a few frames does not move on after it.
        """
        sizes, found = self.sizes, {}
        for run in stretches(self.is_frozen, 2):
            if run.start and run.stop + 1 < len(sizes):
                before, catch_up, after = sizes[[run.start - 1, run.stop, run.stop + 1]]
                is_moving = min(before, after) * self.motion.fps > _MOVING
                if is_moving and catch_up > max(_LEAST_SNAP, 2 * after):
                    found[run.stop] = run.start
        return found

    @cached_property
    def jumps(self) -> list[int]:
        return sorted(
            {*np.flatnonzero(self.is_jump.any(axis=1)).tolist(), *self.freezes, *self.rests}
        )

    def dropout(self, step: int) -> tuple[int, int] | None:
        """The good frames on either side of the dropout that this jump begins or ends, if any.

        At an end of the clip, one of them is just outside it.
        """
        if last := self.rests.get(step) or self._undoing(step) or self._release(step):
            return step, last + 1
        if step in self.freezes:
            return self.freezes[step], step + 1
        first = step
        while first and self.is_frozen[first - 1]:
            first -= 1
        if first < step:
            is_brief = step - first <= _BRIEF * self.motion.fps
            return (-1, step + 1) if not first else (first, step + 1) if is_brief else None
        tail = self.is_frozen[step + 1 :]  # a last frame that only moves the root is a teleport
        is_ending = tail.all() and (tail.any() or self.is_jump[step, 1:].any())
        return (step, self.motion.frames) if is_ending else None

    def loses_root(self, before: int, after: int) -> bool:
        return bool((self.is_jump | self.is_held)[before:after, 0].any())

    def _undoing(self, step: int) -> int | None:
        """The jump that soon takes the part that jumped furthest back again."""
        sizes = length(self.surprises[step]) * self.is_jump[step]
        part, soon = sizes.argmax(), step + 1 + int(_BRIEF * self.motion.fps)
        left = length(self.surprises[step, part] + self.surprises[step + 1 : soon, part])
        undoes = self.is_jump[step + 1 : soon].any(axis=1) & (left < 0.7 * sizes[part])
        return step + 1 + int(undoes.argmax()) if undoes.any() else None

    def _release(self, step: int) -> int | None:
        """The step at which parts that jumped to fixed values, such as zeros, move again."""
        if not 0 < step < len(self.moves) - 1:
            return None
        stuck = self.is_jump[step] & self.is_held[step + 1] & ~self.is_held[step - 1]
        moves_again = ~self.is_held[step + 1 :, stuck].all(axis=1)
        return step + 1 + int(moves_again.argmax()) if moves_again.any() else None


def _interpolate(
    translations: Floats, rotations: Floats, first: int, last: int, with_root: bool
) -> None:
    """Between two good frames, in place, for each joint that jumps at either or never moves."""
    share = np.linspace(0, 1, last - first + 1)[:, None, None]
    ends = rotations[[first, last]], rotations[[first + 1, last - 1]]
    is_lost = (np.abs(np.vecdot(*ends)) < np.cos(0.15)).any(axis=0)
    is_lost |= (rotations[first + 1] == rotations[last - 1]).all(axis=1)
    before, after = rotations[[first, last]]
    after *= np.copysign(1, np.vecdot(before, after))[:, None]
    rotations[first : last + 1, is_lost] = unit(before + share * (after - before))[:, is_lost]
    moved = translations if with_root else translations[:, 1:]
    before, after = moved[[first, last]]
    moved[first : last + 1] = before + share * (after - before)


def _span(first: int, stop: int, fps: float) -> str:
    return f"{first / fps:.1f} s" + f" (until {stop / fps:.1f} s)" * (stop - first > _BRIEF * fps)


def _listed(times: list[str]) -> str:
    shown = list(dict.fromkeys(times))
    return ", ".join(shown[:3]) + f" and {len(shown) - 3} more times" * (len(shown) > 3)
