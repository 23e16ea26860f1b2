"""Stages figures side by side, and follows them with cameras."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from mocaptk.arrays import Bytes, Complexes, Floats
from mocaptk.motion.rotations import about_z, rotate
from mocaptk.render.scene.camera import Camera
from mocaptk.render.scene.figures import Figure
from mocaptk.render.scene.raycast import Posed, draw
from mocaptk.render.scene.views import DEFAULT_VIEW, VIEWS, View, check_cameras, smooth
from mocaptk.render.video.frame_source import Size, digest, in_parallel
from mocaptk.render.video.text import INK, font, side_by_side, stamp, text_height

# Lengths are in heights of the figure, and directions are from its heading.
_DISTANCE = np.hypot(2.9, 0.55)
_SUN = np.array([0.45, -0.55, 1.0])
_SPAN = 1.42
_APART = 0.72


class CharacterVideo:
    def __init__(
        self,
        lead: Figure,
        other: Figure | None,
        fps: float,
        marks: Complexes | None = None,
        cameras: Sequence[str] = (),
    ) -> None:
        """`other` keeps beside `lead` and faces its way, however far the two drift apart.

        `marks` (frames or 1, points) are drawn on the floor. `cameras` are names in `VIEWS`.
        """
        check_cameras(cameras)
        self.fps, self._cameras = fps, tuple(cameras)
        self._figures = [lead, other] if other else [lead]
        self._marks = np.zeros((1, 0), complex) if marks is None else marks
        self._shots = [_Shot(lead, other, fps, VIEWS[name]) for name in cameras or [DEFAULT_VIEW]]

    def __len__(self) -> int:
        return len(self._figures[0].qpos)

    @property
    def fingerprint(self) -> bytes:
        figures = [figure.fingerprint for figure in self._figures]
        return digest(self.fps, self._cameras, self._marks, figures)

    def pictures(self, frames: Sequence[int], size: Size) -> Iterator[Bytes]:
        legend = self._legend(size)

        def picture(frame: int) -> Bytes:
            marks = self._marks[frame % len(self._marks)]
            views = [shot.picture(frame, size, marks) for shot in self._shots]
            stamp(views[0], legend)
            return side_by_side(views, self._cameras) if self._cameras else views[0]

        return in_parallel(picture, frames)

    def _legend(self, size: Size) -> Bytes:
        """RGBA, for the top left corner."""
        line = text_height(size[1])
        image = Image.new("RGBA", (8 * line, 4 * line))
        pen = ImageDraw.Draw(image)
        for number, figure in enumerate(self._figures):
            top = line * (0.8 + 1.4 * number)
            colour = tuple(int(255 * part) for part in figure.colour)
            pen.rectangle((0.8 * line, top + 0.25 * line, 1.5 * line, top + 0.95 * line), colour)
            pen.text((2 * line, top), figure.label, INK, font(line))
        return np.asarray(image)


class _Shot:
    """One camera, and the figures as they are placed for it, so that neither hides the other."""

    def __init__(self, lead: Figure, other: Figure | None, fps: float, view: View) -> None:
        self._size = max(lead.size, min(other.size, 1.5 * lead.size) if other else 0)
        self._eye = _DISTANCE * np.array([np.cos(view.elevation), 0, np.sin(view.elevation)])
        self._turns = about_z(smooth(lead.headings, 3 * fps, "nearest") + view.azimuth)
        path = smooth(lead.centres, 0.5 * fps, "extend")
        self._figures, self._targets = [lead], path.copy()
        heights = smooth(lead.centres[:, 2], 0.2 * fps, "nearest")
        # The floor stays in view, and so does a jump.
        self._targets[:, 2] = np.maximum(heights - 0.1 * self._size, 0.5 * self._size)
        if other:
            aside = -_APART * self._size * self._turns[:, :, 1]
            # After a cartwheel, two headings that agree may be a whole turn apart.
            gap = lead.headings - other.headings
            turn = np.arctan2(*(smooth(f(gap), 2 * fps, "nearest") for f in (np.sin, np.cos)))
            own_path = smooth(other.centres, 0.5 * fps, "extend")
            self._figures.append(_carried(other, own_path, turn, path + aside))
            self._targets += aside / 2

    def picture(self, frame: int, size: Size, marks: Complexes) -> Bytes:
        target, turn = self._targets[frame], self._turns[frame]
        eye = target + turn @ self._eye * self._size
        camera = Camera.looking(eye, target, _SPAN * self._size, size)
        return draw([Posed(figure, frame) for figure in self._figures], camera, turn @ _SUN, marks)


def _carried(figure: Figure, start: Floats, turn: Floats, end: Floats) -> Figure:
    """Each frame turned about the vertical through `start`, which is then moved to `end`."""
    flat, matrices = np.array([1.0, 1.0, 0.0]), about_z(turn)

    def moved(points: Floats) -> Floats:
        return np.asarray(rotate(matrices, points - start * flat) + end * flat)

    qpos, model = figure.qpos.copy(), figure.model
    cos, sin = np.cos(turn / 2), np.sin(turn / 2)
    for at in model.jnt_qposadr[model.jnt_type == 0]:  # free joints
        qpos[:, at : at + 3] = moved(qpos[:, at : at + 3])
        w, x, y, z = figure.qpos[:, at + 3 : at + 7].T
        turned = cos * w - sin * z, cos * x - sin * y, cos * y + sin * x, cos * z + sin * w
        qpos[:, at + 3 : at + 7] = np.column_stack(turned)
    return replace(figure, qpos=qpos, centres=moved(figure.centres))
