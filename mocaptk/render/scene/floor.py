"""The chequered floor, which fades into the sky and is drawn without triangles."""

import numpy as np

from mocaptk.arrays import Bytes, Floats, compiled
from mocaptk.render.scene.camera import Camera

SKY = (226.0, 233.0, 242.0)
_FLOOR = (208.0, 213.0, 221.0)


def floor_inverse_depth(camera: Camera, height: float) -> Floats:
    """(rows, columns), which is negative above the horizon."""
    across, down, base = camera.ray_matrix[:, 2] / (height - camera.position[2])
    rows = (down * np.arange(camera.height) + base).astype(np.float32)
    return np.asarray(rows[:, None] + (across * np.arange(camera.width)).astype(np.float32))


@compiled
def paint_floor(
    image: Bytes, eye: Floats, rays: Floats, shadow: Floats, p: Floats, tile: float, fog: float
) -> None:
    """Fill the image with the plane z = 0, as seen from `eye` through the ray matrix `rays`.

    `shadow` is a square mask, and `p` (3, 4) projects the world into it. The floor has half faded
    at a depth of `fog` metres.
    """
    width, limit = image.shape[1], len(shadow) - 1
    run = 1 if abs(rays[0, 2]) > 1e-9 else width  # without camera roll, a row is at one depth
    for row in range(image.shape[0]):
        for first in range(0, width, run):
            down = -(first * rays[0, 2] + row * rays[1, 2] + rays[2, 2])
            depth = min(eye[2] / max(down, 1e-6), 1e4)
            clear = 1 / (1 + (depth / fog) ** 4)
            step_x, step_y = depth * rays[0, 0], depth * rays[0, 1]
            # Tile edges are blurred over a pixel's footprint, or distant tiles would shimmer.
            sharpness = tile / (np.hypot(step_x, step_y) * (1 + 0.5 * depth / eye[2]))
            left_x = eye[0] + depth * (row * rays[1, 0] + rays[2, 0])
            left_y = eye[1] + depth * (row * rays[1, 1] + rays[2, 1])
            for column in range(first, first + run):
                x, y = left_x + column * step_x, left_y + column * step_y
                light = 1 + 0.045 * _stripe(x / tile, sharpness) * _stripe(y / tile, sharpness)
                u = p[0, 0] * x + p[0, 1] * y + p[0, 3]
                v = p[1, 0] * x + p[1, 1] * y + p[1, 3]
                w = p[2, 0] * x + p[2, 1] * y + p[2, 3]
                if 0 <= u < limit * w and 0 <= v < limit * w:
                    u, v = u / w, v / w
                    i, j = min(int(v), limit - 1), min(int(u), limit - 1)
                    u, v = u - j, v - i
                    above = (1 - u) * shadow[i, j] + u * shadow[i, j + 1]
                    below = (1 - u) * shadow[i + 1, j] + u * shadow[i + 1, j + 1]
                    light *= 1 - 0.36 * ((1 - v) * above + v * below)
                for k in range(3):
                    image[row, column, k] = int(clear * light * _FLOOR[k] + (1 - clear) * SKY[k])


@compiled
def _stripe(x: float, sharpness: float) -> float:
    """A square wave between -1 and 1, of period 2, with sloping edges."""
    triangle = abs(x - 2 * np.floor(x / 2) - 1) - 0.5
    return float(min(max(2 * triangle * sharpness, -1.0), 1.0))
