"""Says when an episode failed to complete its clip, and the likely cause."""

from typing import NamedTuple

import numpy as np

from mocaptk.arrays import Bools, Complexes, Floats
from mocaptk.character.balance import imbalance
from mocaptk.character.character import Character
from mocaptk.character.flight import AIRBORNE, stretches
from mocaptk.character.kinematics import Bodies
from mocaptk.character.reference import Reference
from mocaptk.character.soles import feet
from mocaptk.evaluation.motion_metrics import shortfall
from mocaptk.motion.rotations import length

_BEFORE, _AFTER = 1.0, 0.2
"""The seconds around a failure in which its cause is sought."""
_AFTER_PUSH = 2.0
"""The seconds for which a push may be to blame."""
_JOLT, _ROOT_JOLT = 8.0, 3.5
"""m/s by which a body's velocity changes from one frame to the next. A hard landing takes less."""
_LONGEST_FLIGHT = 1.0  # seconds: a jump of 1.2 m
_GLIDE = 0.5  # m/s
_IMBALANCE, _IMBALANCE_SECONDS = 0.05, 0.5
"""Metres from the zero-moment point to the support polygon, and how long that must last."""
_AT_LIMIT = 0.01  # radians
_STRAIGHT = 0.2
"""Radians from the rest pose. A limit within this, such as a straight knee's, does no harm."""
_LONG_SHARE = 0.4
"""The share of that time for which a limit must hold, to be the cause."""


class Failure(NamedTuple):
    seconds: float
    """From the clip's start."""
    cause: str


def failure_of(
    character: Character,
    reference: Reference,
    qpos: Floats,
    pd_targets: Floats,
    survived: bool,
    pushes: Complexes | None = None,
) -> Failure | None:
    """`pd_targets` led to each of the episode's poses, and `pushes` are the forces after each."""
    wanted, fps = reference.qpos[: len(qpos)], character.fps
    frame = shortfall(character, qpos, wanted) if survived else len(qpos) - 1
    if frame is None:
        return None
    around = slice(max(frame - round(_BEFORE * fps), 0), frame + 1 + round(_AFTER * fps))
    cause = (
        (pushes is not None and _push(pushes[:frame], fps))
        or _in_recording(character, reference, around)
        or _saturation(character, qpos[around], pd_targets[around])
    )
    general = "Nothing in the recording explains it, so a larger budget should help."
    how = "It stays up, but does not rise or turn as far as the clip does. " * survived
    return Failure(frame / fps, how + (cause or general))


def _push(forces: Complexes, fps: int) -> str | None:
    pushes = stretches(np.pad(forces != 0, (0, 1)))
    if not pushes or len(forces) - pushes[-1].stop > _AFTER_PUSH * fps:
        return None
    return (
        f"It was pushed at {pushes[-1].start / fps:.2f} s. Training with --set push=N_S teaches "
        "it to recover."
    )


def _in_recording(character: Character, reference: Reference, around: slice) -> str | None:
    """What no controller could follow."""
    fps, qpos, bodies = character.fps, reference.qpos, character.place(reference.qpos)
    jolts = np.zeros(bodies.clearance.shape)
    jolts[1:-1] = length(np.diff(bodies.positions, 2, axis=0)) * fps
    excess = jolts[around] / np.where(character.tree.parents < 0, _ROOT_JOLT, _JOLT)
    if excess.max() > 1:
        frame, body = np.unravel_index(excess.argmax(), excess.shape)
        jolt = jolts[around][frame, body]
        return (
            f"The recording jumps at {(around.start + frame) / fps:.2f} s, where the velocity of "
            f"{character.body_names[body]} changes by {jolt:.0f} m/s in one frame. Mend it, or "
            "choose a time range that leaves it out."
        )
    is_airborne = bodies.clearance.min(axis=1) > AIRBORNE
    if flight := _first_near(is_airborne, _LONGEST_FLIGHT * fps, around):
        return (
            f"The feet are off the floor for {(flight.stop - flight.start) / fps:.1f} s from "
            f"{flight.start / fps:.1f} s. Stairs, a seat or slow motion? Only a flat floor is "
            "simulated."
        )
    heights, speeds = feet(character, qpos[around], reference.qvel[around])
    stillest = np.where(heights < AIRBORNE, speeds, np.inf).min(axis=1)
    if len(down := stillest[np.isfinite(stillest)]) and (glide := np.quantile(down, 0.25)) > _GLIDE:
        return (
            f"The recording's feet slide over the floor at {glide:.1f} m/s. Was it made on a "
            "treadmill, or animated in place?"
        )
    angles, limits = qpos[around, 7:], character.limits
    at_limit = np.minimum(angles - limits[:, 0], limits[:, 1] - angles) < _AT_LIMIT
    held = (at_limit & (np.abs(angles - character.tree.zeros) > _STRAIGHT)).mean(axis=0)
    held *= character.moved_by[character.feet].any(axis=0)
    if held.max() > _LONG_SHARE:
        return (
            f"The recording holds {character.hinge_names[held.argmax()]} at its limit, so the "
            "character cannot take the recorded pose."
        )
    return _off_balance(character, bodies, around)


def _off_balance(character: Character, bodies: Bodies, around: slice) -> str | None:
    distances, fps = imbalance(character, bodies, character.fps), character.fps
    if not (lean := _first_near(distances > _IMBALANCE, _IMBALANCE_SECONDS * fps, around)):
        return None
    return (
        f"The recording is off balance from {lean.start / fps:.1f} to {lean.stop / fps:.1f} s: "
        f"the floor would have to push at a point up to {100 * distances[lean].max():.0f} cm from "
        "where the body touches it. Was the actor held up, or is a foot misplaced? Choose a time "
        "range that leaves it out."
    )


def _first_near(flags: Bools, least: float, around: slice) -> slice | None:
    """The first run of at least so many true frames that overlaps `around`."""
    runs = stretches(flags, least)
    return next((run for run in runs if run.start < around.stop and run.stop > around.start), None)


def _saturation(character: Character, qpos: Floats, pd_targets: Floats) -> str | None:
    model, poses = character.model, qpos[:, 7 + character.driven]
    angles, speeds = (poses[1:] + poses[:-1]) / 2, np.diff(poses, axis=0) * character.fps
    kp, kd = model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 2]
    torques = kp * (pd_targets[1:] - angles) - kd * speeds
    least, most = model.actuator_forcerange.T
    is_driven = most - least > 1e-6
    shares = (is_driven & ((torques < least) | (torques > most))).sum(axis=0) / max(len(angles), 1)
    if shares[joint := shares.argmax()] <= _LONG_SHARE:
        return None
    name = character.hinge_names[character.driven[joint]]
    return (
        f"The torque of {name} is saturated at {most[joint]:.0f} N m for "
        f"{shares[joint]:.0%} of the time just before. Either the character is too weak for this "
        "movement, or the policy needs more training."
    )
