"""Metrics of a character's motion, which evaluators share. docs/evaluation.md defines each."""

import numpy as np
from numpy.typing import ArrayLike

from mocaptk.arrays import Bools, Floats, Ints
from mocaptk.character.character import Character
from mocaptk.character.soles import feet
from mocaptk.evaluation.base import Metrics
from mocaptk.evaluation.metric import SHARE, Metric
from mocaptk.evaluation.rollouts import TARGETS_AN_EPISODE, Rollouts
from mocaptk.motion.rotations import length, turns_over

SURVIVAL = Metric("survival", SHARE, "higher", "progress")
EPISODE_LENGTH = Metric("episode_seconds", "s", "higher")
SUCCESS = Metric("success", SHARE, "higher", "progress")
POSE_ERROR = Metric("pose_error_mm", "mm", "lower", "progress")
ROOT_HEIGHT_ERROR = Metric("root_height_error_mm", "mm", "lower")
SPEED = Metric("speed", "m/s", shown="curves")
REFERENCE_SPEED = Metric("reference_speed", "m/s", shown="curves")
COMMANDED_SPEED = Metric("commanded_speed", "m/s", shown="curves")
VELOCITY_ERROR = Metric("velocity_error", "m/s", "lower", "progress")
FOOT_SLIDE = Metric("foot_slide", "m/s", "lower")
GAIT = SPEED, Metric("cadence", "steps/s"), FOOT_SLIDE
COMMANDED = SURVIVAL, EPISODE_LENGTH, SUCCESS, VELOCITY_ERROR, COMMANDED_SPEED, *GAIT

_PLANTED_HEIGHT = 0.01  # metres
_TOUCHING = 0.002  # metres
_PLANTED_SPEED = 0.7  # m/s: a foot that brushes the floor in mid-swing is much faster
_SWING_SECONDS = 0.1
_FEAT = 0.15  # metres: a lesser rise is neither a jump nor a kick
_HEIGHT_SHARE = 0.8

Samples = dict[str, ArrayLike]
"""For each metric, one episode's value or a value for each of its frames."""


def means(episodes: list[Samples]) -> Metrics:
    """A metric that has a value for each frame counts every frame alike, and else every episode."""
    pooled = {key: np.hstack([samples[key] for samples in episodes]) for key in episodes[0]}
    return {key: float(values.mean()) if len(values) else None for key, values in pooled.items()}


def survival(character: Character, rollouts: Rollouts, episode: int) -> Samples:
    seconds = rollouts.steps[episode] / character.fps
    return {"survival": rollouts.survived[episode], "episode_seconds": seconds}


def command_errors(character: Character, rollouts: Rollouts, episode: int) -> Samples:
    qpos, qvel = rollouts.motion(episode)
    command = rollouts.records["command"][episode, : len(qpos) - 1]
    samples = survival(character, rollouts, episode) | {
        "velocity_error": np.abs(np.diff(qpos[:, :2] @ (1, 1j)) * character.fps - command),
        "commanded_speed": np.abs(command),
    }
    if "reached" in rollouts.records:
        reached = rollouts.records["reached"][episode, 1:][target_ends(rollouts, episode)]
        samples["success"] = np.pad(reached, (0, TARGETS_AN_EPISODE - len(reached)))
    return samples | gait(character, qpos, qvel)


def target_ends(rollouts: Rollouts, episode: int) -> Ints:
    """The steps at which a target was reached or missed."""
    ended = rollouts.records["reached"][episode] | rollouts.records["missed"][episode]
    return np.flatnonzero(ended[1 : rollouts.steps[episode] + 1])


def tracking_errors(character: Character, qpos: Floats, wanted: Floats) -> Samples:
    own, due = (character.place(poses).positions - poses[:, None, :3] for poses in (qpos, wanted))
    return {
        "pose_error_mm": 1000 * length(own - due).mean(axis=1),
        "root_height_error_mm": 1000 * np.abs(qpos - wanted)[:, 2].max(),
    }


def shortfall(character: Character, qpos: Floats, wanted: Floats) -> int | None:
    """The frame at the peak of the first feat that the episode leaves out, if there is one.

    It must turn over if the reference does. If not, its root and feet must rise nearly as far.
    """
    if turns_over(wanted[:, 3:7]):
        return None if turns_over(qpos[:, 3:7]) else int(length(wanted[:, 4:6]).argmax())

    def rises(poses: Floats) -> Floats:
        lifts = character.place(poses).clearance[:, character.feet]
        return np.column_stack([poses[:, 2] - poses[0, 2], lifts])

    due = rises(wanted)
    peaks = due.max(axis=0)
    is_met = (rises(qpos).max(axis=0) >= _HEIGHT_SHARE * peaks) | (peaks < _FEAT)
    return min(due.argmax(axis=0)[~is_met].tolist(), default=None)


def gait(
    character: Character, qpos: Floats, qvel: Floats, contacts: Bools | bool = False
) -> Samples:
    """Samples whose means are the speed, the cadence and the foot slide.

    A reference has `contacts`, in which a foot counts as on the floor. In a robot's joint angles,
    which are kept as they came, a planted foot may hover.
    """
    heights, speeds = feet(character, qpos, qvel)
    landings = _landings(character, np.where(contacts, 0, heights), speeds)
    return {
        "speed": length(np.diff(qpos[:, :2], axis=0)) * character.fps,
        "cadence": landings.sum(axis=1) * float(character.fps),
        "foot_slide": speeds[heights <= 0],
    }


def footfalls(character: Character, qpos: Floats, qvel: Floats) -> tuple[Bools, list[Ints]]:
    """Whether each foot or its toes touch the floor, (frames, feet), and when each foot lands."""
    heights, speeds = feet(character, qpos, qvel)
    parents, clearance = character.tree.parents, character.place(qpos).clearance
    toes = [clearance[:, parents == foot].min(axis=1, initial=np.inf) for foot in character.feet]
    touching = np.minimum(heights, np.transpose(toes)) < _TOUCHING
    landings = _landings(character, heights, speeds).T
    return touching, [swing_frames(character) + np.flatnonzero(foot) for foot in landings]


def swing_frames(character: Character) -> int:
    """How long a foot must be off the floor before it can land."""
    return round(_SWING_SECONDS * character.fps)


def _landings(character: Character, heights: Floats, speeds: Floats) -> Bools:
    """Where a foot is planted after a swing. The first few frames cannot tell, and are left out."""
    planted = (heights < _PLANTED_HEIGHT) & (speeds < _PLANTED_SPEED)
    landed = planted[swing_frames(character) :].copy()
    for first in range(swing_frames(character)):
        landed &= ~planted[first:][: len(landed)]
    return landed
