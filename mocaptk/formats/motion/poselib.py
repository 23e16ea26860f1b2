"""Reads poselib's SkeletonMotion and SkeletonState .npy files, as AMP, ASE and CALM use them."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats, Ints
from mocaptk.formats.motion.bodies import built_in_body
from mocaptk.formats.motion.checks import build_motion, check_size, checked_fps, finite
from mocaptk.formats.motion.conventions import RawMotion

EXTRAS = "mocaptk"
"""The field in which our writer keeps end sites and sliding joints. poselib ignores it."""

_STATE_FPS = 30
"""A SkeletonState is a pose, or a few, and has no frame rate."""


def read_poselib(clip: dict[str, Any], fps: float | None) -> RawMotion:
    tree, extras = clip["skeleton_tree"], clip.get(EXTRAS, {})
    names = tree["node_names"]
    check_size(1, len(names))
    names = names.tolist() if isinstance(names, np.ndarray) else list(names)
    joints = len(names)
    parents = finite("parent_indices", tree["parent_indices"]["arr"], joints).astype(int)
    offsets = finite("local_translation", tree["local_translation"]["arr"], joints, 3)
    rotations, root = clip["rotation"]["arr"], clip["root_translation"]["arr"]
    if isinstance(rotations, np.ndarray) and rotations.ndim == 2:
        rotations, root = [rotations], [root]
    check_size(len(rotations), joints)
    rotations = finite("rotation", rotations, None, joints, 4)
    translations = finite("root_translation", root, len(rotations), 3)
    if "translations" in extras:
        translations = finite("translations", extras["translations"], len(rotations), joints, 3)
    is_state = clip.get("__name__") == "SkeletonState"
    known_tips = extras.get("tips", _standard_tips(names, offsets))
    motion = build_motion(
        names,
        parents,
        offsets,
        np.zeros_like(offsets) if known_tips is None else known_tips,
        fps=fps or checked_fps(clip.get("fps", _STATE_FPS if is_state else None)),
        translations=translations,
        rotations=rotations if clip.get("wxyz") else np.roll(rotations, 1, axis=-1),
    )
    if not clip["is_local"]:
        motion = replace(motion, rotations=_local(motion.rotations, motion.parents))
    # poselib also holds clips as they came from FBX, in any unit and with any axis up.
    if known_tips is None:
        return RawMotion(motion, faces_x=True)
    return RawMotion(motion, unit=1.0, up="z", faces_x=True)


def _standard_tips(names: list[str], offsets: Floats) -> Floats | None:
    """(joints, 3) ends of the head and feet, if this is the AMP humanoid, armed or not."""
    tips = np.zeros_like(offsets)
    for joint in built_in_body("mimickit").joints:
        if joint.name not in names:
            return None
        if any(joint.tip):
            index = names.index(joint.name)
            if not np.allclose(offsets[index], joint.offset, atol=0.02):
                return None
            tips[index] = joint.tip
    return tips


def _local(orientations: Floats, parents: Ints) -> Floats:
    """(frames, joints, 4) in the world to the same in each joint's parent."""
    world = Rotation.from_quat(orientations, scalar_first=True)
    above = Rotation.from_quat(orientations[:, parents], scalar_first=True)
    local: Floats = (above.inv() * world).as_quat(scalar_first=True).astype(np.float32)
    local[:, 0] = orientations[:, 0]
    return local
