"""Writes a poselib SkeletonMotion: metres, Z up, facing +X, as Isaac Gym's AMP tasks load it."""

import io
import pickle
import pickletools
from collections import OrderedDict
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib import format as npy
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats, Ints
from mocaptk.formats.motion.poselib import EXTRAS
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import rate


def write_poselib(motion: Motion) -> bytes:
    """poselib's bones are rigid, so joints that slide in their parents stay at their mean place.

    Their true paths and the bones' tips go in one more field, for reading the file back.
    """
    offsets = motion.translations.mean(axis=0, dtype=float)
    offsets[0] = motion.skeleton.offsets[0]
    extras = {"tips": motion.skeleton.tips}
    if np.abs(motion.translations - offsets)[:, 1:].max(initial=0) > 1e-6:
        extras["translations"] = motion.translations
        motion = _rigid(motion, offsets)
    clip = OrderedDict(
        rotation=_tensor(np.roll(motion.rotations, -1, axis=-1)),
        root_translation=_tensor(motion.translations[:, 0]),
        global_velocity=_tensor(rate(motion.positions, motion.fps)),
        global_angular_velocity=_tensor(_angular_velocity(motion)),
        skeleton_tree=OrderedDict(
            node_names=[str(name) for name in motion.joint_names],
            parent_indices=_tensor(motion.parents, "int64"),
            local_translation=_tensor(offsets),
        ),
        is_local=True,
        fps=int(motion.fps) if motion.fps == int(motion.fps) else float(motion.fps),
        __name__="SkeletonMotion",
    )
    return _save(OrderedDict(clip, **{EXTRAS: extras}))


def _rigid(motion: Motion, offsets: Floats) -> Motion:
    """With fixed (joints, 3) offsets. The root takes over whatever travel most joints share."""
    translations = np.tile(offsets, (motion.frames, 1, 1))
    fixed = replace(motion, translations=translations.copy())
    translations[:, 0] += np.median(motion.positions - fixed.positions, axis=1)
    return replace(motion, translations=translations)


def _angular_velocity(motion: Motion) -> Floats:
    """(frames, joints, 3) radians a second in the world, by central differences."""
    frames = np.arange(motion.frames)
    before, after = np.maximum(frames - 1, 0), np.minimum(frames + 1, frames[-1])
    start, end = (
        Rotation.from_quat(motion.orientations[at], scalar_first=True) for at in (before, after)
    )
    seconds = np.maximum(after - before, 1) / motion.fps
    return np.asarray((end * start.inv()).as_rotvec() / seconds[:, None, None])


def _tensor(array: Floats | Ints, dtype: str = "float32") -> dict[str, Any]:
    return {"arr": np.ascontiguousarray(array, dtype), "context": {"dtype": dtype}}


def _save(clip: dict[str, Any]) -> bytes:
    """As numpy 1.x saves it. Isaac Gym needs that version, which has no `numpy._core`."""
    array = np.array(clip, object)
    file = io.BytesIO()
    npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
    # Protocol 3 spells a name as plain lines with no length, so it can be changed in place.
    pickled, start = pickle.dumps(array, protocol=3), 0
    for opcode, argument, at in pickletools.genops(pickled):
        if at and opcode.name == "GLOBAL" and str(argument).startswith("numpy._core"):
            file.write(pickled[start:at] + b"cnumpy.core")
            start = at + len(b"cnumpy._core")
    file.write(pickled[start:])
    return file.getvalue()
