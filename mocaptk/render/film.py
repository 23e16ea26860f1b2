"""Stages figures side by side, and follows them with a camera."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.ndimage import gaussian_filter1d

from mocaptk.arrays import Bytes, Complexes, Floats
from mocaptk.motion.rotations import about_z, rotate
from mocaptk.render.camera import Camera
from mocaptk.render.figures import Figure
from mocaptk.render.raycast import Posed, draw

# Lengths are in heights of the figure, and directions are from its heading.
_AZIMUTH = np.radians(-58)
_EYE = np.array([2.9, 0.0, 0.55])
_SUN = np.array([0.45, -0.55, 1.0])
_SPAN = 1.42
_APART = 0.72

_THREADS = 2
_BURST = 16
"""Pictures drawn ahead of the writer."""


class Film:
    def __init__(
        self, lead: Figure, other: Figure | None, fps: float, marks: Complexes | None = None
    ) -> None:
        """`other` keeps beside `lead` and faces its way, however far the two drift apart.

        `marks` (frames or 1, points) are drawn on the floor.
        """
        self.marks = np.zeros((1, 0), complex) if marks is None else marks
        self.size = max(lead.size, min(other.size, 1.5 * lead.size) if other else 0)
        self._turns = about_z(_smooth(lead.headings, 3 * fps, "nearest") + _AZIMUTH)
        path = _smooth(lead.centres, 0.5 * fps, "extend")
        self.figures, self._targets = [lead], path.copy()
        heights = _smooth(lead.centres[:, 2], 0.2 * fps, "nearest")
        # The floor stays in view, and so does a jump.
        self._targets[:, 2] = np.maximum(heights - 0.1 * self.size, 0.5 * self.size)
        if other:
            aside = -_APART * self.size * self._turns[:, :, 1]
            # After a cartwheel, two headings that agree may be a whole turn apart.
            gap = lead.headings - other.headings
            turn = np.arctan2(*(_smooth(f(gap), 2 * fps, "nearest") for f in (np.sin, np.cos)))
            own_path = _smooth(other.centres, 0.5 * fps, "extend")
            self.figures.append(_carried(other, own_path, turn, path + aside))
            self._targets += aside / 2

    def __len__(self) -> int:
        return len(self._targets)

    def pictures(self, frames: Sequence[int], size: tuple[int, int]) -> Iterator[Bytes]:
        """(height, width, 3) for each frame asked for."""
        legend = self._legend(size)
        draw_one = partial(self._picture, size=size, legend=legend)
        with ThreadPoolExecutor(_THREADS) as pool:
            for first in range(0, len(frames), _BURST):
                yield from pool.map(draw_one, frames[first : first + _BURST])

    def _picture(self, frame: int, size: tuple[int, int], legend: Bytes) -> Bytes:
        target, turn = self._targets[frame], self._turns[frame]
        camera = Camera.looking(target + turn @ _EYE * self.size, target, _SPAN * self.size, size)
        posed = [Posed(figure, frame) for figure in self.figures]
        picture = draw(posed, camera, turn @ _SUN, self.marks[frame % len(self.marks)])
        corner, ink = picture[: legend.shape[0], : legend.shape[1]], legend[..., 3:] / 255
        corner[:] = corner * (1 - ink) + legend[..., :3] * ink
        return picture

    def _legend(self, size: tuple[int, int]) -> Bytes:
        """RGBA, for the top left corner."""
        line = max(size[1] // 32, 11)
        image = Image.new("RGBA", (min(8 * line, size[0]), min(4 * line, size[1])))
        pen, font = ImageDraw.Draw(image), ImageFont.load_default(line)
        for number, figure in enumerate(self.figures):
            top = line * (0.8 + 1.4 * number)
            colour = tuple(int(255 * part) for part in figure.colour)
            pen.rectangle((0.8 * line, top + 0.25 * line, 1.5 * line, top + 0.95 * line), colour)
            pen.text((2 * line, top), figure.label, (52, 58, 70), font)
        return np.asarray(image)


def _smooth(values: Floats, frames: float, ends: str) -> Floats:
    """With `ends` "extend", steady travel stays steady right up to the first and last frame."""
    margin = int(4 * frames) + 1 if ends == "extend" else 0
    widths = [(margin, margin)] + [(0, 0)] * (values.ndim - 1)
    padded = np.pad(values, widths, "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(padded, frames, 0, mode="reflect")[margin:][: len(values)])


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
