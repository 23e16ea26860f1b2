"""Recognises the motion in an .npy, .npz or .pkl file by the fields that it holds."""

from pathlib import Path

import numpy as np

from mocaptk.formats.errors import ROBOT_CURE, NotMotionError
from mocaptk.formats.motion.conventions import RawMotion, Take
from mocaptk.formats.motion.joint_positions import mdm_takes, position_takes
from mocaptk.formats.motion.mimickit import read_mimickit
from mocaptk.formats.motion.poselib import read_poselib
from mocaptk.formats.motion.smpl import FIELDS, smpl_takes
from mocaptk.formats.numpy_files import load_npy, load_npz, npz_names
from mocaptk.formats.pickles import load_pickle


def read_arrays(path: Path, content: bytes, fps: float | None) -> RawMotion | list[Take]:
    suffix, takes = path.suffix.lower(), []
    data: object
    if suffix == ".npz":
        data = load_npz(content, FIELDS)
    else:
        data = load_npy(content) if suffix == ".npy" else load_pickle(content)
    if isinstance(data, np.ndarray) and data.dtype.hasobject and data.size == 1:
        data = data.item()
    if isinstance(data, np.ndarray):
        takes = position_takes(data, fps)
    elif isinstance(data, dict):
        if "skeleton_tree" in data:
            return read_poselib(data, fps)
        if "frames" in data and data.keys() & {"fps", "loop_mode"}:
            return read_mimickit(data, fps)
        if "dof_pos" in data:
            raise NotMotionError("it holds a robot's joint angles, and no skeleton", ROBOT_CURE)
        takes = smpl_takes(data, fps) or mdm_takes(data, fps)
    if not takes and "qpos" in npz_names(content):
        cure = f"{ROBOT_CURE} Export another character's motion as BVH."
        raise NotMotionError("it holds joint angles, which are read only for a robot", cure)
    if not takes:
        raise NotMotionError(
            "this is not SMPL parameters (`poses`, `trans`), joint positions (frames x 22 x 3), "
            "a poselib or MimicKit clip, or demonstrations (`obs`)",
            "Give a motion or demonstration file.",
        )
    return takes
