"""Reads SMPL parameters, as in AMASS, onto an average skeleton. No body model is needed."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.bodies import built_in_body
from mocaptk.formats.motion.checks import check_size, checked_fps, finite
from mocaptk.formats.motion.conventions import Y_UP, RawMotion, Take, change_axes

_ALIASES = {
    "poses": ("poses", "pose_aa", "smpl_poses", "fullpose"),
    "root_orient": ("root_orient", "global_orient"),
    "pose_body": ("pose_body", "body_pose"),
    "trans": ("trans", "transl", "trans_orig", "smpl_trans"),
    "fps": ("mocap_framerate", "mocap_frame_rate", "fps", "frame_rate", "framerate"),
}
"""The names that data sets and pose estimators give to each field."""
FIELDS = [name for names in _ALIASES.values() for name in names]

_PELVIS = {66: -0.22, 72: -0.22, 156: -0.22, 165: -0.35}
"""By pose width (the body alone, SMPL, SMPL-H, SMPL-X): about where the pelvis is on the model's
Y axis, in metres. The body turns about its pelvis, but `trans` moves the model's origin."""


def smpl_takes(fields: Mapping[str, Any], fps: float | None) -> list[Take]:
    """The clip in these fields or, if they are clips by name, each of those. Possibly none."""
    takes = []
    for name, clip in {"": fields, **fields}.items():
        if isinstance(clip, Mapping):
            found = {k: clip[n] for k, names in _ALIASES.items() for n in names[::-1] if n in clip}
            if (poses := found.get("poses", found.get("pose_body"))) is None or len(found) < 2:
                continue
            rate = fps or checked_fps(found.get("fps"))
            takes.append(Take(name, (len(poses) - 1) / rate, partial(_read_clip, found, rate)))
    return takes


def _read_clip(clip: dict[str, Any], fps: float) -> RawMotion:
    if "poses" in clip:
        poses = _axis_angles("poses", clip["poses"])
        height = _PELVIS.get(poses.shape[1])
    else:
        poses = np.hstack([_axis_angles(name, clip[name]) for name in ("root_orient", "pose_body")])
        height = {66: _PELVIS[165], 72: _PELVIS[72]}.get(poses.shape[1])  # SMPL-X's body, or SMPL's
    if height is None:
        cure = "Give 72 (SMPL), 156 (SMPL-H) or 165 (SMPL-X) values a frame, or the body's 66."
        raise FormatError(f"its poses have the shape {poses.shape}", cure)
    body = built_in_body("smpl")
    check_size(len(poses), len(body.joints))
    angles = finite("poses", poses[:, : body.width - 3], None, None)
    pelvis = finite("trans", clip["trans"], len(poses), 3)
    pelvis[:, 1] += height

    # The model is Y up, and AMASS's world is Z up. Turn the model's axes and leave the world's.
    to_model = Rotation.from_matrix(Y_UP)
    angles[:, :3] = (to_model * Rotation.from_rotvec(angles[:, :3])).as_rotvec()
    motion = body.pose(np.hstack([to_model.apply(pelvis), angles]), fps)
    warning = (
        "The body shape was not used: an average skeleton stands in, without fingers. "
        "To keep the actor's proportions, export the fitted body as FBX, glTF or BVH."
    )
    motion = change_axes(motion, Y_UP.T).warn(warning)
    return RawMotion(motion, unit=1.0, up="z", usual_ups=("z", "y", "-y"), faces_x=True)


def _axis_angles(name: str, value: Any) -> Floats:
    """(frames, 3 x joints), from axis-angle vectors or rotation matrices, flat or by joint."""
    array = value if isinstance(value, np.ndarray) else finite(name, value, None, None)
    if array.ndim > 2 and array.shape[-2:] == (3, 3):
        array = Rotation.from_matrix(finite(name, array, *array.shape)).as_rotvec()
    if array.ndim < 2:
        raise FormatError(f"{name} has the shape {array.shape}, and not a row for each frame")
    return array.reshape(len(array), np.prod(array.shape[1:]))
