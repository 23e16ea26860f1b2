"""Reads AMASS .npz clips onto an average skeleton, so that no licensed body model is needed."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.formats.errors import FormatError, NotMotionError
from mocaptk.formats.motion.bodies import built_in_body
from mocaptk.formats.motion.checks import check_size, checked_fps, finite
from mocaptk.formats.motion.conventions import Y_UP, RawMotion, change_axes
from mocaptk.formats.numpy_files import load_npz

_RATES = ("mocap_framerate", "mocap_frame_rate")
_PELVIS = {66: -0.22, 72: -0.22, 156: -0.22, 165: -0.35}
"""By pose width (the body alone, SMPL, SMPL-H, SMPL-X): about where the pelvis is on the model's
Y axis, in metres. The body turns about its pelvis, but `trans` moves the model's origin."""


def read_smpl(path: Path, content: bytes, fps: float | None) -> RawMotion:
    clip = load_npz(content, ("poses", "trans", *_RATES))
    if "poses" not in clip or len(clip) == 1:
        cause = "this archive is not an AMASS clip (`poses`, `trans`) or demonstrations (`obs`)"
        raise NotMotionError(cause, "Give a motion or demonstration file.")
    body, poses = built_in_body("smpl"), clip["poses"]
    if poses.ndim == 3:
        poses = poses.reshape(len(poses), poses.shape[1] * poses.shape[2])
    if poses.ndim != 2 or poses.shape[1] not in _PELVIS:
        raise FormatError(
            f"poses has the shape {clip['poses'].shape}",
            "Give 72 (SMPL), 156 (SMPL-H) or 165 (SMPL-X) values a frame.",
        )
    check_size(len(poses), len(body.joints))
    angles = finite("poses", poses[:, : body.width - 3], None, None)
    pelvis = finite("trans", clip["trans"], len(poses), 3)
    pelvis[:, 1] += _PELVIS[poses.shape[1]]
    fps = fps or checked_fps(next((clip[name] for name in _RATES if name in clip), None))

    # The model is Y up, in a world that is Z up. Turn the model's axes and leave the world's.
    to_model = Rotation.from_matrix(Y_UP)
    angles[:, :3] = (to_model * Rotation.from_rotvec(angles[:, :3])).as_rotvec()
    motion = body.pose(np.hstack([to_model.apply(pelvis), angles]), fps)
    warning = "its body shape was not used: an average skeleton stands in, without fingers"
    motion = change_axes(motion, Y_UP.T).warn(warning)
    return RawMotion(motion, unit=1.0, up="z", faces_x=True)
