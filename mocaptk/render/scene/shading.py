"""The colour of each pixel."""

import numpy as np

from mocaptk.arrays import Bytes, Complexes, Floats, Ints, compiled

SKY = (226.0, 233.0, 242.0)
_FLOOR = (208.0, 213.0, 221.0)
_TILE = 0.5  # metres
HAZE = 16.0  # metres at which the floor has half faded into the sky
_MARK = (0.25, 0.72, 0.45)  # the share of each colour that a mark leaves of the floor
_MARK_RADIUS = 0.035  # metres


@compiled
def paint_floor(
    image: Bytes,
    origin: Floats,
    ray_matrix: Floats,
    shadows: Floats,
    projections: Floats,
    haze: float,
) -> None:
    """Fill the image with a chequered floor.

    `shadows` (figures, n, n) are outlines, and `projections` (figures, 3, 4) lead into them.
    """
    width = image.shape[1]
    xs, ys, nears, lights = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    run = 1 if abs(ray_matrix[0, 2]) > 1e-9 else width  # unless rolled, a row is at one depth
    for row in range(image.shape[0]):
        start = row * ray_matrix[1] + ray_matrix[2]
        for first in range(0, width, run):
            depth = min(origin[2] / max(-start[2] - first * ray_matrix[0, 2], 1e-6), 1e4)
            near = 1 / (1 + (depth / haze) ** 4)
            step_x, step_y = depth * ray_matrix[0, 0], depth * ray_matrix[0, 1]
            # Tile edges are blurred over a pixel's footprint, or the distance would shimmer.
            sharpness = 1 / (np.hypot(step_x, step_y) * (1 + 0.5 * depth / origin[2]) / _TILE)
            left_x, left_y = origin[0] + depth * start[0], origin[1] + depth * start[1]
            for column in range(first, first + run):
                x, y = left_x + column * step_x, left_y + column * step_y
                stripes = _stripe(x / _TILE, sharpness) * _stripe(y / _TILE, sharpness)
                xs[column], ys[column], nears[column] = x, y, near
                lights[column] = 1 + 0.045 * stripes
        for n in range(len(shadows)):
            _darken(lights, xs, ys, shadows[n], projections[n])
        for column in range(width):
            near, light = nears[column], lights[column]
            for channel in range(3):
                colour = near * light * _FLOOR[channel] + (1 - near) * SKY[channel]
                image[row, column, channel] = int(colour)


@compiled
def _darken(lights: Floats, xs: Floats, ys: Floats, outline: Floats, projection: Floats) -> None:
    limit = len(outline) - 1
    (ux, uy, _, u0), (vx, vy, _, v0), (wx, wy, _, w0) = projection
    for n in range(len(lights)):
        x, y = xs[n], ys[n]
        u, v, w = ux * x + uy * y + u0, vx * x + vy * y + v0, wx * x + wy * y + w0
        if 0 <= u < limit * w and 0 <= v < limit * w:
            u, v = u / w, v / w
            i, j = max(min(int(v), limit - 1), 0), max(min(int(u), limit - 1), 0)
            u, v = u - j, v - i
            above = (1 - u) * outline[i, j] + u * outline[i, j + 1]
            below = (1 - u) * outline[i + 1, j] + u * outline[i + 1, j + 1]
            lights[n] *= 1 - 0.36 * ((1 - v) * above + v * below)


@compiled
def paint_marks(
    image: Bytes, origin: Floats, ray_matrix: Floats, projection: Floats, marks: Complexes
) -> None:
    """Stain the floor with a dot at each point, given as x + iy."""
    for mark in marks:
        u, v, depth = projection[:, 0] * mark.real + projection[:, 1] * mark.imag + projection[:, 3]
        if not 0.5 < depth < HAZE:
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
def lighting(
    lit: float, facing: float, towards: float, up: float, sunny: float
) -> tuple[float, float]:
    """What multiplies a surface's colour, and what is added to it.

    From the cosines between its normal and the sun, its normal and the eye, the sun and the eye,
    and its normal and the vertical. `sunny` is the share of the sun that reaches it.
    """
    diffuse = 0.42 + 0.1 * up + 0.42 * sunny * max(lit, 0) + 0.16 * facing
    return diffuse, 0.2 * sunny * max(2 * lit * facing - towards, 0) ** 14 + 0.16 * (
        1 - facing
    ) ** 3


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
            diffuse, gloss = lighting(lit, facing, towards, normals[ray, 2], 1.0)
            for k in range(3):
                total[k] += 255 * min(colours[geoms[ray], k] * diffuse + gloss, 1)
        for k in range(3):
            image[row, column, k] = int(total[k] / each)
