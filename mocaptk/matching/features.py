"""What motion matching compares frames by. Everything is in the frame's own heading."""

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference
from mocaptk.motion.loops import Loop, extend
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import about_z, heading

LOOKAHEAD = (1 / 3, 2 / 3, 1.0)
"""Seconds."""

POSE_GROUPS = {
    "foot_positions": (6, 0.75),
    "foot_velocities": (6, 1.0),
    "root_velocity": (3, 1.0),
    "future_positions": (6, 1.0),
    "future_directions": (6, 1.5),
}
"""The parts of the pose features: each one's size and weight."""


def pose_features(character: Character, reference: Reference, loop: Loop | None) -> Floats:
    """(frames, 27) in metres and seconds."""
    qpos, fps = reference.qpos, reference.fps
    headings = np.unwrap(heading(qpos[:, 3:7]))
    facing = about_z(headings)
    feet = character.place(qpos).positions[:, character.feet]
    parts = [feet - qpos[:, None, :3] * (1, 1, 0), rate(feet, fps), reference.qvel[:, None, :3]]
    now = np.concatenate(parts, axis=1) @ facing
    return np.hstack([now.reshape(len(qpos), -1), *_future(reference, headings, loop)])


def phase_features(phase: Floats, loop: Loop | None) -> Floats:
    """(frames, 12): the phase coordinates now and one frame on."""
    coordinates = extend(phase[..., :2].reshape(len(phase), -1), loop, 0, 1)
    return np.hstack([coordinates[:-1], coordinates[1:]])


def pose_scale(features: Floats) -> Floats:
    """(27,) what to multiply by, so that each group counts by its weight whatever its unit."""
    sizes, weights = zip(*POSE_GROUPS.values(), strict=True)
    groups = np.split(features.var(axis=0), np.cumsum(sizes)[:-1])
    deviations = np.maximum([np.sqrt(group.mean()) for group in groups], 1e-3)
    return np.repeat(weights / deviations, sizes)


def _future(reference: Reference, headings: Floats, loop: Loop | None) -> tuple[Floats, Floats]:
    """Positions and directions, (frames, 6) each. Past a clip's end, it cycles or goes straight."""
    ahead = np.round(np.multiply(LOOKAHEAD, reference.fps)).astype(int)
    place = reference.qpos[:, 0] + 1j * reference.qpos[:, 1]
    facing = np.exp(1j * headings)
    moves = np.diff(place) / facing[:-1] if len(place) > 1 else np.zeros(1, complex)
    turns = np.diff(headings)
    turns = extend(turns, loop, 0, ahead[-1]) if loop else np.append(turns, np.zeros(ahead[-1]))
    moves = extend(moves, loop, 0, ahead[-1])[: len(turns)]

    facing = np.exp(1j * np.cumsum(np.append(0, turns)))
    place = np.cumsum(np.append(0, moves * facing[:-1]))
    now = np.arange(reference.frames)[:, None]
    positions = (place[now + ahead] - place[now]) / facing[now]
    return positions.view(float), (facing[now + ahead] / facing[now]).view(float)
