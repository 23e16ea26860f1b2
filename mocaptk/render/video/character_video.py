"""A video of one or two figures side by side, with cameras that follow them."""

from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw

from mocaptk.arrays import Bytes, Complexes, Floats
from mocaptk.motion.rotations import about_z, rotate
from mocaptk.render.scene.camera import DEFAULT_VIEW, VIEWS, Camera, Size, check_cameras, smooth
from mocaptk.render.scene.figures import Figure, floor_marks
from mocaptk.render.scene.mesh_renderer import MeshRenderer, Parts, Sun
from mocaptk.render.video.frame_source import digest, in_parallel
from mocaptk.render.video.text import INK, alert, font, side_by_side, stamp, text_height

# Lengths are in units of the figure's height, and directions are relative to the camera's azimuth.
_DISTANCE = np.hypot(2.9, 0.55)
_SUN = np.array([0.45, -0.55, 1.0])
_SPAN = 1.42  # from the top of the image to the bottom
_APART = 0.72
_ALERT = 0.4  # seconds
_SHADOW_RADIUS, _SHADOW_PIXELS = 1.2, 256


class CharacterVideo:
    def __init__(
        self,
        lead: Figure,
        other: Figure | None,
        fps: float,
        marks: Complexes | None = None,
        cameras: Sequence[str] = (),
        failed_at: float | None = None,
    ) -> None:
        """`other` is kept beside `lead`, facing the same way, however far the two drift apart.

        `marks` (frames or 1, points) are drawn on the floor. `cameras` are names in `VIEWS`.
        The frames around `failed_at` seconds get a red border and a caption.
        """
        check_cameras(cameras)
        self.fps, self._cameras, self._failed_at = fps, tuple(cameras), failed_at
        self._figures = [lead, other] if other else [lead]
        self.fingerprint = digest(fps, self._cameras, marks, self._figures, failed_at)
        dots = [] if marks is None else [floor_marks(marks)]
        self._shots = [_Shot(lead, other, dots, fps, name) for name in cameras or [DEFAULT_VIEW]]

    def __len__(self) -> int:
        return len(self._figures[0].centres)

    def pictures(self, frames: Sequence[int], size: Size) -> Iterator[Bytes]:
        legend = self._legend(text_height(size[1]))

        def picture(frame: int) -> Bytes:
            views = [shot.picture(frame, size) for shot in self._shots]
            stamp(views[0], legend)
            if self._failed_at is not None and abs(frame / self.fps - self._failed_at) <= _ALERT:
                alert(views[0], f"fails at {self._failed_at:.2f} s")
            return side_by_side(views, self._cameras)

        return in_parallel(picture, frames)

    def _legend(self, line: int) -> Bytes:
        """An RGBA image of each figure's label beside its main colour."""
        image = Image.new("RGBA", (8 * line, 4 * line))
        pen = ImageDraw.Draw(image)
        for number, figure in enumerate(self._figures):
            top = line * (0.8 + 1.4 * number)
            colours, counts = np.unique(
                figure.parts[0].colours[0, :, :3], axis=0, return_counts=True
            )
            main = colours[np.argmax(counts * (0.1 + colours.max(axis=1)))]  # common and bright
            colour = tuple(int(255 * channel) for channel in main)
            pen.rectangle((0.8 * line, top + 0.25 * line, 1.5 * line, top + 0.95 * line), colour)
            pen.text((2 * line, top), figure.label, INK, font(line))
        return np.asarray(image)


class _Shot:
    """One follow camera, with the figures placed so that neither hides the other from it."""

    def __init__(
        self, lead: Figure, other: Figure | None, marks: list[Parts], fps: float, view: str
    ) -> None:
        azimuth, elevation = VIEWS[view]
        self._size = max(lead.size, min(other.size, 1.5 * lead.size) if other else 0)
        self._eye = _DISTANCE * np.array([np.cos(elevation), 0, np.sin(elevation)])
        self._turns = about_z(smooth(lead.headings, 3 * fps) + azimuth)
        path = smooth(lead.centres, 0.5 * fps, extrapolate=True)
        groups, self._targets = [*lead.parts, *marks], path.copy()
        heights = smooth(lead.centres[:, 2], 0.2 * fps)
        # The floor stays in view, and so does a jump.
        self._targets[:, 2] = np.maximum(heights - 0.1 * self._size, 0.5 * self._size)
        if other:
            aside = -_APART * self._size * self._turns[:, :, 1]
            # After a cartwheel, two headings that agree may differ by a whole turn.
            gap = lead.headings - other.headings
            turn = about_z(np.arctan2(smooth(np.sin(gap), 2 * fps), smooth(np.cos(gap), 2 * fps)))
            own_path = smooth(other.centres, 0.5 * fps, extrapolate=True)
            shift = (path + aside - rotate(turn, own_path)) * (1, 1, 0)
            groups += [_moved(parts, turn[:, None], shift[:, None]) for parts in other.parts]
            self._targets += aside / 2
        self._renderer = MeshRenderer(groups)

    def picture(self, frame: int, size: Size) -> Bytes:
        target, turn = self._targets[frame], self._turns[frame]
        eye = target + turn @ self._eye * self._size
        camera = Camera.look_at(eye, target, _SPAN * self._size, size)
        sun = Sun(turn @ _SUN, target, _SHADOW_RADIUS * self._size, _SHADOW_PIXELS)
        return self._renderer.render(frame, sun, [camera])[0]


def _moved(parts: Parts, turn: Floats, shift: Floats) -> Parts:
    positions = rotate(turn, parts.positions) + shift
    return parts._replace(positions=positions, rotations=turn @ parts.rotations)
