"""A pinhole camera, and the rays that it casts."""

from dataclasses import dataclass

import numpy as np

from mocaptk.arrays import Floats, Ints
from mocaptk.motion.rotations import unit


@dataclass(frozen=True)
class Camera:
    position: Floats
    axes: Floats
    """(3, 3) rows: right, down and forward in the picture."""
    focal: float
    """Pixels."""
    width: int
    height: int

    @classmethod
    def looking(
        cls, position: Floats, target: Floats, span: float, size: tuple[int, int]
    ) -> "Camera":
        """Upright, and showing `span` metres from top to bottom at the target."""
        forward = unit(target - position)
        right = unit(np.cross(forward, (0.0, 0.0, 1.0)))
        axes = np.stack([right, np.cross(forward, right), forward])
        return cls(position, axes, size[1] * float(np.linalg.norm(target - position)) / span, *size)

    @property
    def projection(self) -> Floats:
        """(3, 4) from a homogeneous point to a pixel's column and row times its depth, and that."""
        lens = [[self.focal, 0, (self.width - 1) / 2], [0, self.focal, (self.height - 1) / 2]]
        matrix = np.vstack([lens, (0, 0, 1)]) @ self.axes
        return np.column_stack([matrix, -matrix @ self.position])

    @property
    def ray_matrix(self) -> Floats:
        """(3, 3) such that (column, row, 1) times it is the direction of a pixel's ray."""
        return np.linalg.inv(self.projection[:, :3]).T

    def rays(self, pixels: Floats | Ints) -> Floats:
        """Columns and rows (n, 2) to directions (n, 3), whose length along the view is one."""
        columns, rows = pixels.T.astype(float)
        return np.stack([a * columns + b * rows + c for a, b, c in self.ray_matrix.T], axis=1)

    def covered(self, centres: Floats, radii: Floats) -> tuple[Ints, Ints]:
        """The columns and the rows of the pixels where any of these spheres might show."""
        projected = centres @ self.projection[:, :3].T + self.projection[:, 3]
        depth = np.maximum(projected[:, 2:], 1e-3)
        reach = 1.1 * self.focal * radii[:, None] / depth + 2
        corners = projected[:, :2] / depth + np.stack([-reach, reach + 1])
        mask = np.zeros((self.height, self.width), bool)
        for (left, top), (right, bottom) in zip(
            *np.clip(corners, 0, 1e5).astype(int).tolist(), strict=True
        ):
            mask[top:bottom, left:right] = True
        rows, columns = np.divmod(np.flatnonzero(mask), self.width)
        return columns, rows
