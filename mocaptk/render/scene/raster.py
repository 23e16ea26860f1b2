"""The rasteriser's compiled loops: projection, the depth test and deferred shading.

Depth buffers hold inverse depth, which is linear across a triangle in screen space.
"""

import numpy as np

from mocaptk.arrays import Bytes, Floats, Ints, compiled


@compiled
def project(vertices: Floats, starts: Ints, projections: Floats) -> Floats:
    """Apply each part's (3, 4) projection to its vertices."""
    projected = np.empty_like(vertices)
    for part in range(len(projections)):
        p = projections[part]
        for n in range(starts[part], starts[part + 1]):
            x, y, z = vertices[n, 0], vertices[n, 1], vertices[n, 2]
            for k in range(3):
                projected[n, k] = p[k, 0] * x + p[k, 1] * y + p[k, 2] * z + p[k, 3]
    return projected


@compiled
def rasterise(
    points: Floats, faces: Ints, chosen: Ints, inv_depth: Floats, face_ids: Ints, weights: Floats
) -> tuple[int, int, int, int]:
    """Draw the chosen faces into both buffers, and return the top, bottom, left and right drawn.

    `weights[face]` times (column, row, 1) gives barycentric coordinates times inverse depth. This
    homogeneous form also holds for vertices behind the camera, so nothing needs clipping.
    """
    height, width = inv_depth.shape
    top, bottom, left, right = height, 0, width, 0
    for face in chosen:
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for k in range(3):
            weights[face, k, 0] = points[b, 1] * points[c, 2] - points[b, 2] * points[c, 1]
            weights[face, k, 1] = points[b, 2] * points[c, 0] - points[b, 0] * points[c, 2]
            weights[face, k, 2] = points[b, 0] * points[c, 1] - points[b, 1] * points[c, 0]
            a, b, c = b, c, a
        volume = 0.0
        for k in range(3):
            volume += weights[face, 0, k] * points[a, k]
        za, zb, zc = points[a, 2], points[b, 2], points[c, 2]
        if not -np.inf < volume < -1e-18 or max(za, zb, zc) <= 0:
            continue
        first, last = 0.0, height - 1.0
        if min(za, zb, zc) > 0:
            ya, yb, yc = points[a, 1] / za, points[b, 1] / zb, points[c, 1] / zc
            first, last = max(first, np.ceil(min(ya, yb, yc))), min(last, np.floor(max(ya, yb, yc)))
        if first > last:
            continue
        across, down, base = 0.0, 0.0, 0.0
        for k in range(3):
            for axis in range(3):
                weights[face, k, axis] *= 1 / volume
            across += weights[face, k, 0]
            down += weights[face, k, 1]
            base += weights[face, k, 2]
        for row in range(int(first), int(last) + 1):
            low, high = 0.0, width - 1.0
            for k in range(3):
                slope, level = weights[face, k, 0], weights[face, k, 1] * row + weights[face, k, 2]
                if slope > 0:
                    low = max(low, -level / slope - 1e-6)
                elif slope < 0:
                    high = min(high, -level / slope + 1e-6)
                elif level < 0:
                    high = -1.0
            if not low <= high:
                continue
            start, stop = int(np.ceil(low)), int(high) + 1
            top, bottom = min(top, row), max(bottom, row + 1)
            left, right = min(left, start), max(right, stop)
            for column in range(start, stop):
                near = across * column + down * row + base
                if near > inv_depth[row, column]:
                    inv_depth[row, column], face_ids[row, column] = near, face
    return top, bottom, left, right


@compiled
def shade(
    image: Bytes,
    bounds: tuple[int, int, int, int],
    layer: tuple[Floats, Ints, Floats],
    behind: tuple[Floats, float],
    surfaces: tuple[Ints, Floats, Floats, Floats],
    eye: tuple[Floats, Floats],
    light: tuple[Floats, Floats, Floats, float],
) -> None:
    """Blend a layer, rasterised at twice the image's size, into the image.

    `layer` is what `rasterise` filled. `behind` is the opaque depth buffer, and the layer's opacity
    behind that. `surfaces` is each face's part and normals, and each part's rotation and RGBA.
    `eye` is the camera's position and ray matrix. `light` is the direction of the sun, its shadow
    map, the projection into that, and the width of a texel in metres.
    """
    (inv_depth, face_ids, weights), (opaque, hidden) = layer, behind
    (owners, normals, rotations, colours), (origin, rays) = surfaces, eye
    sun, shadow_map, projection, texel = light
    for row in range(bounds[0] // 2, (bounds[1] + 1) // 2):
        shaded, part, diffuse, specular = -1, 0, 0.0, 0.0
        for column in range(bounds[2] // 2, (bounds[3] + 1) // 2):
            red, green, blue, cover = 0.0, 0.0, 0.0, 0.0
            if column % 2 == 0:  # a pair of pixels on one smooth surface is shaded once
                shaded = -1
            for sample in range(4):
                i, j = 2 * row + sample // 2, 2 * column + sample % 2
                face = face_ids[i, j]
                if face < 0:
                    continue
                cosine = 0.0
                for k in range(3):
                    cosine += normals[face, 0, k] * normals[shaded, 0, k]
                if shaded < 0 or owners[face] != part or cosine < 0.97:
                    shaded, part = face, owners[face]
                    x, y, z = 0.0, 0.0, 0.0
                    for k in range(3):
                        w = weights[face, k, 0] * j + weights[face, k, 1] * i + weights[face, k, 2]
                        x += w * normals[face, k, 0]
                        y += w * normals[face, k, 1]
                        z += w * normals[face, k, 2]
                    r = rotations
                    nx = r[part, 0, 0] * x + r[part, 0, 1] * y + r[part, 0, 2] * z
                    ny = r[part, 1, 0] * x + r[part, 1, 1] * y + r[part, 1, 2] * z
                    nz = r[part, 2, 0] * x + r[part, 2, 1] * y + r[part, 2, 2] * z
                    nx, ny, nz = _unit(nx, ny, nz)
                    x = rays[0, 0] * j + rays[1, 0] * i + rays[2, 0]
                    y = rays[0, 1] * j + rays[1, 1] * i + rays[2, 1]
                    z = rays[0, 2] * j + rays[1, 2] * i + rays[2, 2]
                    n_dot_l, sunlit = nx * sun[0] + ny * sun[1] + nz * sun[2], 0.0
                    if n_dot_l > 0:
                        # An offset along the normal prevents shadow acne.
                        depth, lift = 1 / inv_depth[i, j], 2.5 * texel
                        sunlit = _sunlight(
                            origin[0] + depth * x + lift * nx,
                            origin[1] + depth * y + lift * ny,
                            origin[2] + depth * z + lift * nz,
                            shadow_map,
                            projection,
                        )
                    x, y, z = _unit(x, y, z)
                    n_dot_v = max(-(x * nx + y * ny + z * nz), 0.0)
                    r_dot_v = 2 * n_dot_l * n_dot_v + x * sun[0] + y * sun[1] + z * sun[2]
                    # Ambient light, sky light, the sun and a headlight; Phong and rim highlights.
                    sunlit = 0.25 + 0.75 * sunlit
                    diffuse = 0.42 + 0.1 * nz + 0.42 * sunlit * max(n_dot_l, 0.0) + 0.16 * n_dot_v
                    specular = 0.2 * sunlit * max(r_dot_v, 0.0) ** 14 + 0.16 * (1 - n_dot_v) ** 3
                share = (colours[part, 3] if inv_depth[i, j] >= opaque[i, j] else hidden) / 4
                red += share * min(colours[part, 0] * diffuse + specular, 1.0)
                green += share * min(colours[part, 1] * diffuse + specular, 1.0)
                blue += share * min(colours[part, 2] * diffuse + specular, 1.0)
                cover += share
            if cover > 0:
                image[row, column, 0] = int(255 * red + (1 - cover) * image[row, column, 0])
                image[row, column, 1] = int(255 * green + (1 - cover) * image[row, column, 1])
                image[row, column, 2] = int(255 * blue + (1 - cover) * image[row, column, 2])


@compiled
def _unit(x: float, y: float, z: float) -> tuple[float, float, float]:
    scale = 1 / np.sqrt(x * x + y * y + z * z + 1e-30)
    return x * scale, y * scale, z * scale


@compiled
def _sunlight(x: float, y: float, z: float, shadow_map: Floats, p: Floats) -> float:
    """Look up the shadow map with 3 x 3 percentage-closer filtering: 0 in shadow, 1 in the sun."""
    near = 1 / (p[2, 0] * x + p[2, 1] * y + p[2, 2] * z + p[2, 3])
    u = near * (p[0, 0] * x + p[0, 1] * y + p[0, 2] * z + p[0, 3]) + 0.5
    v = near * (p[1, 0] * x + p[1, 1] * y + p[1, 2] * z + p[1, 3]) + 0.5
    if not (1 <= u < len(shadow_map) - 1 and 1 <= v < len(shadow_map) - 1):
        return 1.0
    row, column = int(v), int(u)
    u, v = u - column, v - row
    across, down, total = (1 - u, 1.0, u), (1 - v, 1.0, v), 0.0
    for i in range(3):
        for j in range(3):
            total += down[i] * across[j] * (shadow_map[row + i - 1, column + j - 1] <= near)
    return total / 4
