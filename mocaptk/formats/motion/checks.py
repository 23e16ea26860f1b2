"""The limits and checks that every reader applies."""

import math
from collections.abc import Callable, Sequence
from numbers import Real

import numpy as np

from mocaptk.arrays import Floats, Ints
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.conventions import FPS_RANGE
from mocaptk.motion.motion import Motion, Skeleton
from mocaptk.motion.rotations import length

MAX_JOINTS = 2000
MAX_POSES = 50_000_000
"""Frames times joints."""
MAX_SECONDS = 2 * 3600
"""A clip's duration. Retargeting takes memory by the second, however few frames the file has."""
MAX_INTERPOLATED = 3_000_000
"""Frames times joints that may be sampled from sparse keys, which cost a file almost nothing."""
MAX_LENGTH = 1e9
"""In the file's unit. Beyond this, single precision cannot resolve the length of a bone."""


def check_size(frames: float, joints: int) -> None:
    """Call this before allocating arrays of a size that the file declares."""
    if frames < 1:
        raise FormatError("there are no frames", "Export the file again, with animation.")
    if not 1 <= joints <= MAX_JOINTS:
        raise FormatError(f"it has {joints} joints, and the limit is from 1 to {MAX_JOINTS}")
    if frames * joints > MAX_POSES:
        raise FormatError(f"frames x joints is over the limit of {MAX_POSES}", "Split it.")


def check_duration(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise FormatError(
            f"it lasts {seconds / 3600:.3g} hours, and the limit is {MAX_SECONDS // 3600} hours",
            "Split it. If it is really shorter, correct its times or its frame rate (--fps).",
        )


def round_fps(fps: float) -> float:
    """Files round their times, so 0.008333 s stands for 120 frames a second. 29.97 stays."""
    return float(round(fps)) if abs(fps - round(fps)) < 5e-4 * round(fps) else fps


def checked_fps(value: object) -> float:
    """A file's frame rate, checked. None stands for a missing one."""
    cure = "Give the frame rate with --fps."
    if value is None:
        raise FormatError("the frame rate is missing", cure)
    fps = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    if not isinstance(fps, Real) or isinstance(fps, bool):
        raise FormatError("the frame rate is not a number", cure)
    fps = float(fps)
    if not FPS_RANGE[0] <= fps <= FPS_RANGE[1]:
        raise FormatError(f"a frame rate of {fps:g} is not usable", cure)
    return fps


def float_array(what: str, value: object, *shape: int | None) -> Floats:
    """An array or nested lists as a new float array of this shape. None allows any length."""
    # Lists in a pickle can share their rows, so a small file can stand for a huge array.
    found: list[int] = []
    first = value
    while isinstance(first, list | tuple) and len(found) <= len(shape):
        found.append(len(first))
        first = first[0] if first else None
    if found and math.prod(found) * getattr(first, "size", 1) > MAX_POSES:
        raise FormatError(f"{what} holds more than the limit of {MAX_POSES} values", "Split it.")
    if found == [0] and len(shape) > 1:
        raise FormatError(f"{what} is empty", "Export the file again, with animation.")
    try:
        array = np.asarray(value if len(found) <= len(shape) else None)
    except ValueError:
        raise FormatError(f"the rows of {what} differ in length") from None
    wanted = ", ".join("any" if size is None else str(size) for size in shape)
    if array.dtype.kind not in "fiu":
        raise FormatError(f"{what} is not an array of numbers of shape ({wanted})")
    if array.ndim != len(shape) or any(
        size not in (None, actual) for size, actual in zip(shape, array.shape, strict=True)
    ):
        raise FormatError(f"{what} has the shape {array.shape}, not ({wanted})")
    return array.astype(float)


def finite(what: str, value: object, *shape: int | None) -> Floats:
    """As `float_array`, and every value must be finite and within MAX_LENGTH."""
    array = float_array(what, value, *shape)
    usable = np.abs(array) <= MAX_LENGTH
    if not usable.all():
        at = [int(index) for index in np.unravel_index(usable.argmin(), array.shape)]
        raise FormatError(f"{what}{at or ''} is {array[tuple(at)]:g}, not a usable number")
    return array


def build_motion(
    names: Sequence[str],
    parents: Sequence[int] | Ints,
    offsets: Floats,
    tips: Floats,
    *,
    fps: float,
    translations: Floats,
    rotations: Floats,
    warnings: Sequence[str] = (),
) -> Motion:
    """A checked Motion, with unit quaternions and with parents moved before their children.

    `translations` is (frames, joints, 3), or (frames, 3) if only the root travels. The other
    arrays are as in Motion and Skeleton.
    """
    frames, joints = len(rotations), len(names)
    check_size(frames, joints)
    if not all(isinstance(name, str) for name in names):
        raise FormatError("a joint's name is not text")
    parents = finite("the list of parents", parents, joints).astype(int)
    order = tree_order(names, parents)
    offsets, tips = (
        finite("offsets", offsets, joints, 3),
        finite("tips", tips, joints, 3),
    )
    if translations.ndim == 2:
        root = finite("the root's path", translations, frames, 3)
        translations = np.tile(offsets, (frames, 1, 1))
        translations[:, order[0]] = root
    translations = finite("translations", translations, frames, joints, 3)
    rotations = finite("rotations", rotations, frames, joints, 4)

    norms = length(rotations)
    if norms.min() < 1e-6:
        frame, joint = divmod(int(norms.argmin()), joints)
        raise FormatError(f"the quaternion of {names[joint]} in frame {frame} is zero")
    if np.abs(norms - 1).max() > 0.01:
        warnings = [
            *warnings,
            "Some quaternions were not of length one, so they were normalised. "
            "If the poses look wrong, check the program that wrote the file.",
        ]
    place = np.append(np.argsort(order), -1)
    skeleton = Skeleton(
        # JSON and pickles can hold half of a surrogate pair, which no other file can.
        names=tuple(names[joint].encode(errors="replace").decode() for joint in order),
        parents=place[parents[order]],
        offsets=offsets[order],
        tips=tips[order],
    )
    return Motion(
        skeleton,
        checked_fps(fps),
        np.ascontiguousarray(translations[:, order], np.float32),
        np.ascontiguousarray((rotations / norms[..., None])[:, order], np.float32),
        tuple(warnings),
    )


def tree_order(names: Sequence[str], parents: Ints) -> list[int]:
    """The joints with each parent before its children: as they are if possible, or depth first."""
    strays = np.flatnonzero((parents < -1) | (parents >= len(parents)))
    if len(strays):
        raise FormatError(f"the parent of {names[strays[0]]} does not exist")
    roots = np.flatnonzero(parents == -1).tolist()
    if len(roots) > 1:
        raise FormatError(f"a second root, {names[roots[1]]}: a file must hold one skeleton")
    if np.all(parents < np.arange(len(parents))):
        return list(range(len(parents)))
    order = depth_first(roots, lambda joint: np.flatnonzero(parents == joint).tolist())
    if lost := set(range(len(parents))) - set(order):
        raise FormatError(f"the parents of {names[min(lost)]} form a cycle")
    return order


def depth_first(roots: Sequence[int], children: Callable[[int], Sequence[int]]) -> list[int]:
    order, stack = [], list(reversed(roots))
    while stack:
        order.append(stack.pop())
        stack += reversed(children(order[-1]))
    return order
