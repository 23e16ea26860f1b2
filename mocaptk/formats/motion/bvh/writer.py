"""Writes BVH as most programs expect it: centimetres, Y up, facing +Z, ZXY angles."""

import io
import re

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.motion.checks import depth_first
from mocaptk.formats.motion.conventions import Y_UP, change_axes
from mocaptk.motion.motion import Motion


def write_bvh(motion: Motion) -> bytes:
    """Only the root, and joints that move within their parent, get position channels."""
    motion = change_axes(motion, Y_UP, scale=100)
    skeleton = motion.skeleton
    travels = np.abs(motion.translations - skeleton.offsets).max(axis=(0, 2)) > 1e-3
    travels[0] = True
    rotations = Rotation.from_quat(motion.rotations.reshape(-1, 4), scalar_first=True)
    angles = rotations.as_euler("ZXY", suppress_warnings=True).reshape(motion.frames, -1, 3)
    angles = np.degrees(np.unwrap(angles, axis=0))

    lines, columns = ["HIERARCHY"], []
    unclosed: list[int] = []

    def close_to(parent: int) -> None:
        while unclosed and unclosed[-1] != parent:
            joint, indent = unclosed.pop(), "\t" * min(len(unclosed), 32)
            if skeleton.tips[joint].any() or joint not in skeleton.parents:
                site = "End Site", "{", f"\tOFFSET {_triple(skeleton.tips[joint])}", "}"
                lines.extend(f"{indent}\t{line}" for line in site)
            lines.append(indent + "}")

    for joint in depth_first([0], lambda at: np.flatnonzero(motion.parents == at).tolist()):
        close_to(motion.parents[joint])
        indent = "\t" * min(len(unclosed), 32)
        unclosed.append(joint)
        name = re.sub(r"[\s{}]", "_", skeleton.names[joint]) or f"joint_{joint}"
        channels = "6 Xposition Yposition Zposition" if travels[joint] else "3"
        lines += [f"{indent}{'JOINT' if joint else 'ROOT'} {name}", indent + "{"]
        lines.append(f"{indent}\tOFFSET {_triple(skeleton.offsets[joint] * bool(joint))}")
        lines.append(f"{indent}\tCHANNELS {channels} Zrotation Xrotation Yrotation")
        columns += [motion.translations[:, joint]] * int(travels[joint])
        columns.append(angles[:, joint])
    close_to(-1)
    lines += ["MOTION", f"Frames: {motion.frames}", f"Frame Time: {1 / motion.fps:.8f}"]
    text = io.BytesIO()
    np.savetxt(
        text, np.hstack(columns), "%.4f", header="\n".join(lines), comments="", encoding="utf-8"
    )
    return text.getvalue()


def _triple(offset: Floats) -> str:
    return " ".join(f"{value:.4f}" for value in offset)
