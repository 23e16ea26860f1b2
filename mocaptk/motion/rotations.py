"""Rotations of whole arrays. Quaternions are w, x, y, z; a matrix's columns are its body's axes."""

import numpy as np

from mocaptk.arrays import Floats, compiled

_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def to_matrix(quaternion: Floats) -> Floats:
    """(..., 4) to (..., 3, 3). They need not have unit length."""
    flat = _matrices(np.array(quaternion.reshape(-1, 4), float, order="C"))
    return flat.reshape(*quaternion.shape[:-1], 3, 3)


def to_quaternions(matrices: Floats) -> Floats:
    """(frames, 3, 3) to (frames, 4), with no change of sign from one frame to the next."""
    return _quaternions(np.array(matrices, float, order="C"))


@compiled
def _matrices(quaternions: Floats) -> Floats:
    """These two are several times as quick as scipy's, which the tests hold them to."""
    matrices = np.empty((len(quaternions), 3, 3))
    for n in range(len(quaternions)):
        q, m = quaternions[n], matrices[n]
        scale = 2 / (q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
        for i in range(3):
            j, k = (i + 1) % 3, (i + 2) % 3
            m[i, i] = 1 - scale * (q[1 + j] * q[1 + j] + q[1 + k] * q[1 + k])
            m[j, k] = scale * (q[1 + j] * q[1 + k] - q[0] * q[1 + i])
            m[k, j] = scale * (q[1 + j] * q[1 + k] + q[0] * q[1 + i])
    return matrices


@compiled
def _quaternions(matrices: Floats) -> Floats:
    """Each is worked out from its largest component, which is the stable way."""
    quaternions = np.empty((len(matrices), 4))
    for n in range(len(matrices)):
        m, q = matrices[n], quaternions[n]
        trace, i = m[0, 0] + m[1, 1] + m[2, 2], 0
        for axis in range(1, 3):
            i = axis if m[axis, axis] > m[i, i] else i
        j, k = (i + 1) % 3, (i + 2) % 3
        if m[i, i] < trace:
            q[0], q[1 + i] = 1 + trace, m[k, j] - m[j, k]
            q[1 + j], q[1 + k] = m[i, k] - m[k, i], m[j, i] - m[i, j]
        else:
            q[0], q[1 + i] = m[k, j] - m[j, k], 1 - trace + 2 * m[i, i]
            q[1 + j], q[1 + k] = m[j, i] + m[i, j], m[k, i] + m[i, k]
        square = agreement = 0.0
        for c in range(4):
            square += q[c] * q[c]
            agreement += q[c] * quaternions[n - 1, c] if n else 0.0
        for c in range(4):
            q[c] /= -np.sqrt(square) if agreement < 0 else np.sqrt(square)
    return quaternions


def about_z(angle: Floats | float) -> Floats:
    """Rotations about the vertical: (...) radians to (..., 3, 3)."""
    matrix = np.zeros((*np.shape(angle), 3, 3))
    matrix[..., 0, 0] = matrix[..., 1, 1] = np.cos(angle)
    matrix[..., 1, 0] = np.sin(angle)
    matrix[..., 0, 1] = -np.sin(angle)
    matrix[..., 2, 2] = 1
    return matrix


def heading(quaternion: Floats) -> Floats:
    """The twist about the vertical, (..., 4) to (...) radians in [-pi, pi].

    Unlike the direction of the forward axis, this stays defined when a body lies face down.
    """
    return wrap(2 * np.arctan2(quaternion[..., 3], quaternion[..., 0]))


def steady_heading(quaternions: Floats) -> Floats:
    """A clip's heading, (frames, 4) to (frames,) radians, unwrapped.

    No twist is defined upside down, so the heading is interpolated across the frames in which
    the body is inverted.
    """
    frames = np.arange(len(quaternions))
    upright = quaternions[:, 0] ** 2 + quaternions[:, 3] ** 2 > 0.4
    if not upright.any():
        return np.zeros(len(frames))
    return np.interp(frames, frames[upright], np.unwrap(heading(quaternions[upright])))


def turns_over(quaternions: Floats) -> bool:
    """Whether a body (frames, 4) ever tilts by more than 120 degrees."""
    return bool((quaternions[:, 0] ** 2 + quaternions[:, 3] ** 2 < 0.25).any())


def wrap(angle: Floats) -> Floats:
    """Wrap an angle into [-pi, pi]."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def rotate(matrix: Floats, vector: Floats) -> Floats:
    """Apply (..., 3, 3) to (..., 3)."""
    return np.asarray(np.einsum("...ij,...j->...i", matrix, vector))


def unrotate(matrix: Floats, vector: Floats) -> Floats:
    """Apply the inverse of (..., 3, 3) to (..., 3)."""
    return np.asarray(np.einsum("...ji,...j->...i", matrix, vector))


def length(vector: Floats) -> Floats:
    """(..., n) to (...)."""
    return np.asarray(np.sqrt(np.vecdot(vector, vector)))


def unit(vector: Floats) -> Floats:
    """Scale (..., n) to length one. Zero stays zero."""
    return vector / np.maximum(length(vector), 1e-12)[..., None]


def cross(a: Floats, b: Floats) -> Floats:
    """As `np.cross`, in a third of its time on a clip's worth of vectors."""
    return a.take(_NEXT, -1) * b.take(_LAST, -1) - a.take(_LAST, -1) * b.take(_NEXT, -1)


def frame(up: Floats, left: Floats) -> Floats:
    """The orientation (..., 3, 3) whose Z axis is `up` and whose Y axis is nearest to `left`."""
    axes = np.empty((*np.broadcast_shapes(up.shape, left.shape), 3))
    axes[..., 2] = z = unit(up)
    axes[..., 0] = x = unit(cross(left, z))
    axes[..., 1] = cross(z, x)
    return axes


def between(start: Floats, end: Floats) -> Floats:
    """The least rotation (..., 3, 3) that turns one direction (..., 3) into another."""
    start, end = unit(start), unit(end)
    scalar = np.maximum(1 + np.vecdot(start, end), 1e-9)[..., None]
    return to_matrix(np.concatenate([scalar, cross(start, end)], axis=-1))
