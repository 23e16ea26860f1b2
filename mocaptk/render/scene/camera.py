"""A pinhole camera, the built-in views, and the smoothing of a follow camera's path."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from mocaptk.arrays import Floats
from mocaptk.errors import InputError
from mocaptk.motion.rotations import unit

Size = tuple[int, int]
"""Width and height in pixels."""

DEFAULT_VIEW = "angle"
VIEWS = {
    "angle": (np.radians(-58), np.arctan2(0.55, 2.9)),
    "front": (0.0, np.radians(8)),
    "side": (np.radians(-90), np.radians(8)),
    "top": (np.radians(-90), np.radians(89.9)),
}
"""Azimuth and elevation. The azimuth is from a character's heading, or else from the X axis."""


@dataclass(frozen=True)
class Camera:
    position: Floats
    axes: Floats
    """(3, 3) rows: right, down and forward in the image."""
    focal: float
    """The focal length in pixels."""
    width: int
    height: int

    @classmethod
    def look_at(cls, position: Floats, target: Floats, span: float, size: Size) -> "Camera":
        """An upright camera that shows `span` metres from top to bottom at the target."""
        forward = unit(target - position)
        right = unit(np.cross(forward, (0.0, 0.0, 1.0)))
        axes = np.stack([right, np.cross(forward, right), forward])
        return cls(position, axes, size[1] * float(np.linalg.norm(target - position)) / span, *size)

    @property
    def projection(self) -> Floats:
        """(3, 4) from a homogeneous world point to (column, row, 1) times its depth."""
        lens = [[self.focal, 0, (self.width - 1) / 2], [0, self.focal, (self.height - 1) / 2]]
        matrix = np.vstack([lens, (0, 0, 1)]) @ self.axes
        return np.column_stack([matrix, -matrix @ self.position])

    @property
    def ray_matrix(self) -> Floats:
        """(3, 3) such that (column, row, 1) times it is the direction of a pixel's ray."""
        return np.ascontiguousarray(np.linalg.inv(self.projection[:, :3]).T)


def check_cameras(names: Sequence[str], own: Iterable[str] = ()) -> None:
    """Refuse a name that is neither a built-in view nor one of a model's `own` cameras."""
    choices = dict.fromkeys([*VIEWS, *own])
    for name in names:
        if name not in choices:
            raise InputError(f"There is no camera {name!r}. Use one of: {', '.join(choices)}.")


def smooth(values: Floats, sigma: float, extrapolate: bool = False) -> Floats:
    """A Gaussian filter over frames. Extrapolating keeps a steady speed steady at both ends."""
    margin = int(4 * sigma) + 1 if extrapolate else 0
    widths = [(margin, margin)] + [(0, 0)] * (values.ndim - 1)
    padded = np.pad(values, widths, "reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(padded, sigma, 0, mode="reflect")[margin:][: len(values)])
