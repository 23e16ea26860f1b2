"""Figures with motion that is known in advance, so that any moment of it can be shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mocaptk.arrays import Complexes, Floats
from mocaptk.character.animation import Animation
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import steady_heading, to_matrix, to_quaternions
from mocaptk.render.scene.camera import smooth
from mocaptk.render.scene.figures import bones_of
from mocaptk.viewer.figures import CharacterFigure, Frame, SkeletonFigure
from mocaptk.viewer.scene import Figure, Scene

_SKELETON_FPS = 60
_STEADY_SECONDS = 0.5


@dataclass(frozen=True)
class Track:
    figure: Figure
    pose: Callable[[float], None]
    """Takes a frame's number, which may lie between two, or beyond the last."""
    fps: float
    path: Complexes
    """The figure's place at each frame, without the sway of its steps."""
    heading: float
    """The way that it mostly faces."""

    @property
    def seconds(self) -> float:
        return (len(self.path) - 1) / self.fps

    def slowed(self, factor: float) -> "Track":
        return replace(self, fps=self.fps / factor)


def show(scene: Scene, tracks: Sequence[Track], seconds: float) -> None:
    scene.arrange([(each.figure, complex(_at(each.path, seconds * each.fps))) for each in tracks])
    for track in tracks:
        if track.figure.node.visible:
            track.pose(seconds * track.fps)


def skeleton_track(scene: Scene, motion: Motion) -> Track:
    fps = min(motion.fps, _SKELETON_FPS)
    ends, radii, size = bones_of(motion, fps)
    height = min(size, float(np.median(ends[..., 2].max(axis=(0, 2)))))
    figure, ends = SkeletonFigure(scene, "recorded", radii, size, height), ends.swapaxes(0, 1)
    path = _steady(ends.mean(axis=(1, 2)), fps)
    travel = float(np.angle(path[-1] - path[0]))
    return Track(figure, lambda frame: figure.pose(_at(ends, frame)), fps, path, travel)


def character_track(figure: CharacterFigure, qpos: Floats, fps: float) -> Track:
    qpos = qpos.copy()
    qpos[:, 3:7] = to_quaternions(to_matrix(qpos[:, 3:7]))  # with no change of sign, to blend them
    heading = float(np.angle(np.exp(1j * steady_heading(qpos[:, 3:7])).sum()))
    path = _steady(qpos, fps)
    return Track(figure, lambda frame: figure.pose(Frame(_at(qpos, frame))), fps, path, heading)


def animation_track(scene: Scene, animation: Animation) -> Track:
    """With its objects, muscles, pushes and marks."""
    figure = CharacterFigure.of(scene, animation)
    qpos = (animation.replay["qpos"] if animation.props else animation.qpos)[
        : animation.real_frames
    ]
    activations, pushes = animation.activations, animation.pushes

    def pose(frame: float) -> None:
        active = None if activations is None else _at(activations, frame)
        push = 0j if pushes is None else complex(_at(pushes, round(frame)))
        figure.pose(Frame(_at(qpos, frame), active, push, _at(animation.marks, round(frame))))

    return replace(character_track(figure, qpos, animation.character.fps), pose=pose)


def _steady(points: Floats, fps: float) -> Complexes:
    return np.asarray(smooth(points[:, :2], _STEADY_SECONDS * fps, extrapolate=True) @ (1, 1j))


def _at(rows: Floats | Complexes, frame: float) -> Any:
    """Between two frames, so that slow motion is smooth."""
    first, last = (min(int(frame) + n, len(rows) - 1) for n in (0, 1))
    return rows[first] + frame % 1 * (rows[last] - rows[first])
