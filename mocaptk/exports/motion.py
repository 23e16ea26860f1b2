"""Writes an animation as a motion file."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mocaptk import files
from mocaptk.character.animation import Animation
from mocaptk.character.isaac import for_poselib
from mocaptk.errors import InputError
from mocaptk.exports.overwrite import check_output
from mocaptk.formats.motion.bvh.writer import write_bvh
from mocaptk.formats.motion.gltf.writer import write_glb
from mocaptk.formats.motion.joint_angles import write_gmr
from mocaptk.formats.motion.poselib_writer import write_poselib
from mocaptk.motion.motion import Motion
from mocaptk.sim.scene import Scene

WRITERS: dict[str, Callable[[Motion], bytes]] = {
    ".bvh": write_bvh,
    ".glb": write_glb,
    ".npy": write_poselib,
}
MOTION_SUFFIXES = (*WRITERS, ".npz")


def write_motion(animation: Animation, out: Path) -> list[str]:
    """Returns the files that hold it."""
    character, suffix = animation.character, out.suffix.lower()
    if suffix == ".npz":
        arrays: dict[str, Any] = {"qpos": animation.qpos, "qvel": animation.qvel}
        arrays["fps"] = float(character.fps)
        arrays |= animation.replay or {"mjcf": Scene(character).mjcf}
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        return write_files({out: content.getvalue()})
    if suffix == ".pkl":
        if not character.robot:
            raise InputError.at(
                out,
                f"a .pkl holds a robot's joint angles, and {character.name} is not a robot. "
                "Ingest with --robot, or export .npz.",
            )
        qpos = character.robot.to_file_axes(animation.qpos[: animation.real_frames])
        return write_files({out: write_gmr(qpos, character.fps)})
    motion = character.motion(animation.qpos, character.fps)
    if suffix != ".npy":
        return write_files({out: WRITERS[suffix](motion)})
    (motion, mjcf), model = for_poselib(character, motion), out.with_suffix(".xml")
    check_output(model)
    if model.exists() and model.read_bytes() != mjcf.encode():
        raise InputError.at(model, "the character would replace this file. Choose another --out.")
    return write_files({out: write_poselib(motion), model: mjcf.encode()})


def write_files(contents: dict[Path, bytes]) -> list[str]:
    """Write those that have changed, and return the paths of all."""
    for file, content in contents.items():
        if not (file.is_file() and file.read_bytes() == content):
            files.write(file, content)
    return list(map(str, contents))
