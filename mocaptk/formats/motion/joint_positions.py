"""Reads joint positions with no rotations, as HumanML3D, MDM and other generators save them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.errors import NotMotionError
from mocaptk.formats.motion.bodies import built_in_body
from mocaptk.formats.motion.checks import build_motion, check_size, finite
from mocaptk.formats.motion.conventions import RawMotion, Take
from mocaptk.motion.rotations import length, unit, unrotate

_FPS = 20
"""HumanML3D's frame rate, and so that of the models which are trained on it."""
_JOINTS = (22, 24, 52, 55)
"""In HumanML3D, SMPL, SMPL-H and SMPL-X. The first 22 are the same in each."""
_FURTHER = {"pelvis": ["spine2"], "spine3": ["left_shoulder", "right_shoulder"]}
"""Joints beyond its children that also tell how a joint is turned."""
_HINGES = {"left_hip": (1, 0, 0), "right_hip": (1, 0, 0)}
_HINGES |= {"left_shoulder": (0, -1, 0), "right_shoulder": (0, 1, 0)}
"""The axis about which the knee or elbow below a joint bends, at rest."""


def position_takes(array: NDArray[Any], fps: float | None) -> list[Take]:
    """From (frames, joints, 3), or a batch of those. An array of another kind has no takes."""
    if array.ndim in (2, 3) and array.shape[-1] == 263:
        cure = "Save the joint positions that its `recover_from_ric` gives, as in `new_joints`."
        raise NotMotionError(f"an array of {array.shape} looks like HumanML3D's features", cure)
    if array.ndim not in (3, 4) or array.shape[-1] != 3 or array.dtype.kind != "f":
        return []
    if array.shape[-2] not in _JOINTS:
        cause = f"an array of {array.shape} looks like joint positions, but not of SMPL's joints"
        raise NotMotionError(cause, "Save SMPL's first 22 joints, or export it as BVH.")
    clips = array if array.ndim == 4 else array[None]
    return [_take(str(index), clip, fps) for index, clip in enumerate(clips[: array.size])]


def mdm_takes(results: Mapping[str, Any], fps: float | None) -> list[Take]:
    """MDM's results.npy has (samples, joints, 3, frames), with each sample's length and prompt."""
    motions = results.get("motion")
    if not (isinstance(motions, np.ndarray) and motions.ndim == 4):
        return []
    lengths, prompts = results.get("lengths"), results.get("text", ())
    takes = []
    for index, clip in enumerate(np.moveaxis(motions, 3, 1)[: motions.size]):
        name = f"{index} {prompts[index]}" if index < len(prompts) else str(index)
        clip = clip if lengths is None else clip[: lengths[index]]
        takes += [take._replace(name=name.strip()) for take in position_takes(clip, fps)]
    return takes


def _take(name: str, positions: Floats, fps: float | None) -> Take:
    return Take(name, (len(positions) - 1) / (fps or _FPS), partial(_read_clip, positions, fps))


def _read_clip(positions: Floats, fps: float | None) -> RawMotion:
    """The positions are kept exactly, so bones change length if they do in the file."""
    joints = built_in_body("smpl").joints
    check_size(len(positions), len(joints))
    positions = finite("positions", positions[:, : len(joints)], None, len(joints), 3)
    parents = np.array([joint.parent for joint in joints])
    orientations = _orientations(positions)
    above = orientations[:, parents]
    above[:, 0] = np.eye(3)
    translations = unrotate(above, positions - positions[:, parents])
    translations[:, 0] = positions[:, 0]
    offsets = translations.mean(axis=0)
    offsets[0] = 0
    size = length(offsets).sum() / length(np.array([joint.offset for joint in joints])).sum()
    warnings = [
        "The file has only joint positions, so the twist of the limbs and head was estimated. "
        "If twist matters, export joint rotations, as SMPL or BVH."
    ]
    if fps is None:
        warnings.append(
            f"The file has no frame rate, so HumanML3D's {_FPS} frames a second was assumed. "
            "If that is wrong, give --fps."
        )
    motion = build_motion(
        [joint.name for joint in joints],
        parents,
        offsets,
        size * np.array([joint.tip for joint in joints]),
        fps=fps or _FPS,
        translations=translations,
        rotations=Rotation.from_matrix(above.mT @ orientations).as_quat(scalar_first=True),
        warnings=warnings,
    )
    return RawMotion(motion, unit=1.0, up="y", usual_ups=("y", "z", "-y"))


def _orientations(positions: Floats) -> Floats:
    """(frames, joints, 3, 3) rotations that best fit the rest pose's bones to these (Kabsch).

    A weak pull towards the parent's orientation settles whatever the bones leave free.
    """
    joints = built_in_body("smpl").joints
    names, rest = [joint.name for joint in joints], np.zeros((len(joints), 3))
    for index, joint in enumerate(joints):
        rest[index] = rest[joint.parent] + joint.offset
    orientations = np.tile(np.eye(3), (len(positions), len(joints), 1, 1))
    for index, joint in enumerate(joints):
        ends = [child for child, each in enumerate(joints) if each.parent == index]
        ends += map(names.index, _FURTHER.get(joint.name, ()))
        bones = positions[:, ends] - positions[:, [index]]
        fit = bones.mT @ (rest[ends] - rest[index])
        size = np.linalg.norm(fit, axis=(1, 2), keepdims=True) + 1e-12
        fit = fit / size + 1e-3 * orientations[:, joint.parent]
        if joint.name in _HINGES:
            end = next(child for child, each in enumerate(joints) if each.parent == ends[0])
            upper, lower = bones[:, 0], positions[:, end] - positions[:, ends[0]]
            # The axis of a nearly straight limb is noise, so it counts by the cube of the bend.
            axis = np.cross(unit(upper), unit(lower))
            fit += 0.02 * (axis * length(axis)[:, None] ** 2)[..., None] * _HINGES[joint.name]
        u, _, vt = np.linalg.svd(fit)
        u[..., 2] *= np.linalg.det(u @ vt)[:, None]
        orientations[:, index] = u @ vt
    return orientations
