"""Motion matching's pose, phase and trajectory features, all in the root's heading frame."""

from dataclasses import dataclass

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference
from mocaptk.motion.loops import Loop, extend
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import about_z, steady_heading
from mocaptk.settings import within

LOOKAHEAD = (1 / 3, 2 / 3, 1.0)
"""The times of the future trajectory's samples, in seconds."""

KINDS = ("pose", "phase")
PATH = 12
"""The number of trajectory features: future positions, then directions. They come last."""

_MIN_DEVIATION = 0.1
"""Without this floor, a degree of wobble among straight walks would count as a sharp turn."""


@dataclass(frozen=True)
class Weights:
    """The weight of each group of features, after division by its standard deviation."""

    foot_positions: float = within(0.75, 0, 100)
    foot_velocities: float = within(1.0, 0, 100)
    root_velocity: float = within(1.0, 0, 100)
    future_positions: float = within(1.0, 0, 100)
    future_directions: float = within(1.5, 0, 100)
    phase_now: float = within(1.0, 0, 100)
    phase_next: float = within(1.0, 0, 100)

    def scale(self, kind: str, features: Floats) -> Floats:
        """(columns,) factors that normalise and weight a database's features."""
        names, sizes = zip(*_groups(kind, features).items(), strict=True)
        parts = np.split(features.var(axis=0, dtype=float), np.cumsum(sizes)[:-1])
        deviations = np.maximum([np.sqrt(group.mean()) for group in parts], _MIN_DEVIATION)
        return np.repeat([getattr(self, name) for name in names] / deviations, sizes)


def _groups(kind: str, features: Floats) -> dict[str, int]:
    """The name and width of each group of features, in order."""
    if kind == "phase":
        return {"phase_now": 6, "phase_next": 6}
    feet = (features.shape[1] - 3 - PATH) // 2
    path = {"future_positions": PATH // 2, "future_directions": PATH // 2}
    return {"foot_positions": feet, "foot_velocities": feet, "root_velocity": 3} | path


def pose_features(character: Character, reference: Reference, loop: Loop | None) -> Floats:
    """(frames, 15 + 6 x feet) in metres and seconds."""
    qpos, fps = reference.qpos, reference.fps
    headings = steady_heading(qpos[:, 3:7])
    facing = about_z(headings)
    feet = character.place(qpos).positions[:, character.feet]
    parts = [feet - qpos[:, None, :3] * (1, 1, 0), rate(feet, fps), reference.qvel[:, None, :3]]
    now = np.concatenate(parts, axis=1) @ facing
    return np.hstack([now.reshape(len(qpos), -1), *_trajectory(reference, headings, loop)])


def phase_features(phase: Floats, loop: Loop | None) -> Floats:
    """(frames, 12): the phase coordinates now and one frame on."""
    coordinates = extend(phase[..., :2].reshape(len(phase), -1), loop, 0, 1)
    return np.hstack([coordinates[:-1], coordinates[1:]])


def _trajectory(reference: Reference, headings: Floats, loop: Loop | None) -> tuple[Floats, Floats]:
    """Positions and directions, (frames, 6) each. Past its end, a clip loops or goes straight."""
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
