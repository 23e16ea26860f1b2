"""The colour of each pixel."""

import numpy as np

from mocaptk.arrays import Bytes, Complexes, Floats, Ints, compiled

_SKY = (226.0, 233.0, 242.0)
_FLOOR = (208.0, 213.0, 221.0)
_TILE = 0.5  # metres
_HAZE = 16.0  # metres at which the floor has half faded into the sky
_MARK = (0.25, 0.72, 0.45)  # the share of each colour that a mark leaves of the floor
_MARK_RADIUS = 0.035  # metres


@compiled
def paint_floor(
    image: Bytes, origin: Floats, ray_matrix: Floats, shadows: Floats, projections: Floats
) -> None:
    """Fill the image with a chequered floor, for a camera that is not rolled.

    `shadows` (figures, n, n) are outlines, and `projections` (figures, 3, 4) lead into them.
    """
    limit, p = shadows.shape[1] - 1, projections
    for row in range(image.shape[0]):
        start = row * ray_matrix[1] + ray_matrix[2]
        depth = min(origin[2] / max(-start[2], 1e-6), 1e4)
        near = 1 / (1 + (depth / _HAZE) ** 4)
        step_x, step_y = depth * ray_matrix[0, 0], depth * ray_matrix[0, 1]
        # Tile edges are blurred over a pixel's footprint, or the distance would shimmer.
        sharpness = 1 / (np.hypot(step_x, step_y) * (1 + 0.5 * depth / origin[2]) / _TILE)
        for column in range(image.shape[1]):
            x = origin[0] + depth * start[0] + column * step_x
            y = origin[1] + depth * start[1] + column * step_y
            light = 1 + 0.045 * _stripe(x / _TILE, sharpness) * _stripe(y / _TILE, sharpness)
            for n in range(len(shadows)):
                w = p[n, 2, 0] * x + p[n, 2, 1] * y + p[n, 2, 3]
                u = p[n, 0, 0] * x + p[n, 0, 1] * y + p[n, 0, 3]
                v = p[n, 1, 0] * x + p[n, 1, 1] * y + p[n, 1, 3]
                if 0 <= u < limit * w and 0 <= v < limit * w:
                    u, v = u / w, v / w
                    i, j = min(int(v), limit - 1), min(int(u), limit - 1)
                    u, v = u - j, v - i
                    above = (1 - u) * shadows[n, i, j] + u * shadows[n, i, j + 1]
                    below = (1 - u) * shadows[n, i + 1, j] + u * shadows[n, i + 1, j + 1]
                    light *= 1 - 0.36 * ((1 - v) * above + v * below)
            for channel in range(3):
                colour = near * light * _FLOOR[channel] + (1 - near) * _SKY[channel]
                image[row, column, channel] = int(colour)


@compiled
def paint_marks(
    image: Bytes, origin: Floats, ray_matrix: Floats, projection: Floats, marks: Complexes
) -> None:
    """Stain the floor with a dot at each point, given as x + iy."""
    for mark in marks:
        u, v, depth = projection[:, 0] * mark.real + projection[:, 1] * mark.imag + projection[:, 3]
        if not 0.5 < depth < _HAZE:
            continue
        pixel = depth * np.hypot(ray_matrix[0, 0], ray_matrix[0, 1])  # metres
        reach = _MARK_RADIUS / pixel + 2
        u, v = u / depth, v / depth
        for row in range(max(int(v - reach), 0), min(int(v + reach), image.shape[0])):
            for column in range(max(int(u - reach), 0), min(int(u + reach), image.shape[1])):
                ray = column * ray_matrix[0] + row * ray_matrix[1] + ray_matrix[2]
                x, y, _ = origin + ray * origin[2] / max(-ray[2], 1e-6)
                inside = (_MARK_RADIUS - np.hypot(x - mark.real, y - mark.imag)) / (3 * pixel)
                cover = min(max(inside + 0.5, 0.0), 1.0)
                for k in range(3):
                    image[row, column, k] = int(
                        image[row, column, k] * (1 - cover * (1 - _MARK[k]))
                    )


@compiled
def _stripe(x: float, sharpness: float) -> float:
    """A square wave between -1 and 1, of period 2, with sloping edges."""
    triangle = abs(x - 2 * np.floor(x / 2) - 1) - 0.5
    return float(min(max(2 * triangle * sharpness, -1.0), 1.0))


@compiled
def shade(
    image: Bytes,
    pixels: Ints,
    geoms: Ints,
    normals: Floats,
    rays: Floats,
    colours: Floats,
    sun: Floats,
) -> None:
    """Paint pixels (n, 2), each from the same number of rays. A miss keeps what was there."""
    each = len(geoms) // max(len(pixels), 1)
    total = np.empty(3)
    for n in range(len(pixels)):
        column, row = pixels[n, 0], pixels[n, 1]
        total[:] = 0
        for ray in range(n * each, (n + 1) * each):
            if geoms[ray] < 0:
                for k in range(3):
                    total[k] += image[row, column, k]
                continue
            lit, facing, towards, square = 0.0, 0.0, 0.0, 0.0
            for k in range(3):
                lit += normals[ray, k] * sun[k]
                facing -= normals[ray, k] * rays[ray, k]
                towards -= sun[k] * rays[ray, k]
                square += rays[ray, k] ** 2
            facing, towards = facing / np.sqrt(square), towards / np.sqrt(square)
            diffuse = 0.42 + 0.1 * normals[ray, 2] + 0.42 * max(lit, 0) + 0.16 * facing
            gloss = 0.2 * max(2 * lit * facing - towards, 0) ** 14 + 0.16 * (1 - facing) ** 3
            for k in range(3):
                total[k] += 255 * min(colours[geoms[ray], k] * diffuse + gloss, 1)
        for k in range(3):
            image[row, column, k] = int(total[k] / each)
