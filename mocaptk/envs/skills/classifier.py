"""Names the style of a motion by its nearest window of reference. Nothing here is learned."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from mocaptk.arrays import Floats, Ints
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.character.labels import first_frame, recording_of
from mocaptk.character.reference import local_positions
from mocaptk.motion.resample import rate
from mocaptk.motion.rotations import about_z, heading, unrotate

_POSES, _GAP_SECONDS = 4, 0.2  # in a window, and between them
_LEAD = 0.1  # seconds: turns the root's velocity into a length
_BLOCK = 512


class StyleClassifier:
    def __init__(self, character: Character, clips: Sequence[Clip], styles: Sequence[int]) -> None:
        """`styles` has a number for each clip. All of a clip's frames count, loop or no loop."""
        self._character, gap = character, round(_GAP_SECONDS * character.fps)
        self._poses, self.span = gap * np.arange(_POSES), gap * (_POSES - 1)
        """The frames of a window's poses, and from its first to its last."""
        windows = [self._windows(clip.reference.qpos) for clip in clips]
        sizes = [len(each) for each in windows]
        self._known, self._styles = np.concatenate(windows), np.repeat(styles, sizes)
        self._frames = np.concatenate(
            [
                first_frame(clip.name, character.fps) + np.arange(size)
                for clip, size in zip(clips, sizes, strict=True)
            ]
        )
        recordings = np.unique([recording_of(clip.name) for clip in clips], return_inverse=True)[1]
        self._recordings = np.repeat(recordings, sizes)

    def __call__(self, qpos: Floats, every: int = 1) -> Ints:
        """The style of the window that starts at every so many frames."""
        windows = self._windows(qpos)[::every]
        squares = np.square(self._known).sum(axis=1) - 2 * windows @ self._known.T
        return np.asarray(self._styles[squares.argmin(axis=1)])

    def accuracy(self) -> float | None:
        """On its own references, each window matched only to other recordings and other times.

        It is the mean of the styles that are long enough to be tried so, if there are any.
        """
        tried, right = np.zeros((2, self._styles.max() + 1))
        for rows in np.array_split(np.arange(len(self._known)), len(self._known) // _BLOCK + 1):
            overlaps = self._recordings[rows, None] == self._recordings
            overlaps &= np.abs(self._frames[rows, None] - self._frames) <= self.span
            styles = self._styles[rows]
            possible = ((styles[:, None] == self._styles) & ~overlaps).any(axis=1)
            nearest = np.where(overlaps, np.inf, cdist(self._known[rows], self._known)).argmin(1)
            np.add.at(tried, styles, possible)
            np.add.at(right, styles, self._styles[nearest] == styles)
        return float(np.mean(right[tried > 0] / tried[tried > 0])) if tried.any() else None

    def _windows(self, qpos: Floats) -> Floats:
        """Bodies around the root, and its height and velocity, with heading removed."""
        bodies = local_positions(self._character, qpos)
        velocity = unrotate(about_z(heading(qpos[:, 3:7])), rate(qpos[:, :3], self._character.fps))
        around = bodies.reshape(len(qpos), -1) / np.sqrt(bodies.shape[1])
        frames = np.hstack([around, qpos[:, 2:3], _LEAD * velocity])
        starts = np.arange(max(len(qpos) - self.span, 1))
        poses = frames[np.minimum(starts[:, None] + self._poses, len(qpos) - 1)]
        return np.reshape(poses, (len(starts), -1))
