"""The motion matching database: poses and features, with a row for each frame of every clip."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Complexes, Floats, Ints
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.errors import InputError
from mocaptk.matching.courses import Course
from mocaptk.matching.features import LOOKAHEAD, PATH, Weights, phase_features, pose_features
from mocaptk.matching.search import Search
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import length, steady_heading

FORWARD, LEFTWARD, TURN, HEIGHT = range(4)
TILT, HINGES = slice(4, 6), slice(6, None)
"""The columns of a pose. The first three are the root's move since the frame before, in that
frame's heading. The tilt is a rotation vector in the floor's plane, applied before the heading."""

_MIN_LEFT = 8
"""A search returns only frames after which at least this many can be played."""
STANDING = 0.4
"""Below this speed in m/s, a character counts as standing."""

_MAX_TILT = np.radians(75)
_MIN_TRAVEL = 15  # frames


class Database:
    def __init__(
        self, character: Character, clips: Sequence[Clip], weights: Weights, kind: str
    ) -> None:
        """With the `kind` "phase", phase features replace the foot and root velocity features."""
        self.character = character
        poses = [_poses(clip.reference.qpos) for clip in clips]
        self.poses = np.concatenate(poses)
        self.rates = np.concatenate([rate(each, character.fps) for each in poses])
        self.rates[:, :HEIGHT] = 0

        features = np.concatenate([pose_features(character, c.reference, c.loop) for c in clips])
        scale = weights.scale("pose", features)
        root, future = features[:, -PATH - 3 : -PATH], features[:, -PATH:].copy().view(complex)
        self.velocities: Complexes = root @ (1, 1j, 0)
        """The root's velocity in its heading frame."""
        self.future_velocities: Complexes = future[:, 1] / LOOKAHEAD[1]
        """The root's mean velocity over the next step or so."""
        self.speeds = np.abs(self.future_velocities)
        if kind == "phase":
            phases = np.concatenate([phase_features(clip.phase, clip.loop) for clip in clips])
            scale = np.append(weights.scale("phase", phases), scale[-PATH:])
            features = np.hstack([phases, features[:, -PATH:]])
        self.features, self.path_scale = features * scale, scale[-PATH:]

        stops = length(self.poses[:, TILT]) > _MAX_TILT
        stops[np.cumsum([len(each) for each in poses]) - 1] = True
        rows = np.arange(len(stops))
        self.left = np.minimum.accumulate(np.where(stops, rows, len(rows))[::-1])[::-1] - rows
        """How many frames can be played after each: up to its clip's end, or a somersault."""
        self.entries = np.flatnonzero(self.left >= _MIN_LEFT)
        """The rows that `search` covers."""
        self.entry_speeds = self.speeds[self.entries]
        """The speed at each of those rows."""
        moving = self.entry_speeds[self.entry_speeds > STANDING]
        if len(moving) < _MIN_TRAVEL:
            raise InputError(
                f"Motion matching needs a clip that travels, at over {STANDING} m/s and for at "
                f"least {(_MIN_LEFT + _MIN_TRAVEL) / character.fps:.1f} s. "
                "Choose walks or runs with --clips."
            )
        self.pace = float(np.median(moving))
        """The median travelling speed in m/s."""
        searched = self.features[self.entries]
        self.search = Search.over(searched)
        self.path_limits = searched[:, -PATH:].min(axis=0), searched[:, -PATH:].max(axis=0)

    def departure(self, course: Course) -> tuple[Ints, complex, float]:
        """Return the row, position and heading that best match a course's first command."""
        path = np.append(abs(course.departure) * np.array(LOOKAHEAD) + 0j, np.ones(3)).view(float)
        errors = length(self.features[self.entries, -PATH:] - path * self.path_scale)
        return self.entries[[errors.argmin()]], course.start, float(np.angle(course.departure))


def _poses(qpos: Floats) -> Floats:
    headings = steady_heading(qpos[:, 3:7])
    moves = np.diff(qpos[:, 0] + 1j * qpos[:, 1]) * np.exp(-1j * headings[:-1])
    moves = np.column_stack([moves.real, moves.imag, np.diff(headings)])
    root = Rotation.from_quat(qpos[:, 3:7], scalar_first=True)
    tilt = (Rotation.from_rotvec(np.outer(-headings, (0, 0, 1))) * root).as_rotvec()[:, :2]
    return np.hstack([np.vstack([moves[:1], moves]), qpos[:, 2:3], tilt, qpos[:, 7:]])
