"""Writes BVH as most programs expect it: centimetres, Y up, facing +Z, ZXY angles."""

import io
import re
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.motion.axes import Y_UP, change_axes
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
    for joint, depth, opening in _walk(motion):
        indent = "\t" * min(depth, 32)
        if not opening:
            if skeleton.tips[joint].any() or joint not in skeleton.parents:
                site = "End Site", "{", f"\tOFFSET {_triple(skeleton.tips[joint])}", "}"
                lines += [f"{indent}\t{line}" for line in site]
            lines.append(indent + "}")
            continue
        name = re.sub(r"[\s{}]", "_", skeleton.names[joint]) or f"joint_{joint}"
        channels = "6 Xposition Yposition Zposition" if travels[joint] else "3"
        lines += [f"{indent}{'JOINT' if joint else 'ROOT'} {name}", indent + "{"]
        lines.append(f"{indent}\tOFFSET {_triple(skeleton.offsets[joint] * bool(joint))}")
        lines.append(f"{indent}\tCHANNELS {channels} Zrotation Xrotation Yrotation")
        columns += [motion.translations[:, joint]] * int(travels[joint])
        columns.append(angles[:, joint])
    lines += ["MOTION", f"Frames: {motion.frames}", f"Frame Time: {1 / motion.fps:.8f}"]
    text = io.BytesIO()
    np.savetxt(
        text, np.hstack(columns), "%.4f", header="\n".join(lines), comments="", encoding="utf-8"
    )
    return text.getvalue()


def _walk(motion: Motion) -> Iterator[tuple[int, int, bool]]:
    """Depth first: each joint with its depth, once on the way in and once on the way out."""
    stack = [(0, 0, True)]
    while stack:
        joint, depth, opening = stack.pop()
        yield joint, depth, opening
        if opening:
            stack.append((joint, depth, False))
            stack += [
                (int(c), depth + 1, True) for c in np.flatnonzero(motion.parents == joint)[::-1]
            ]


def _triple(offset: Floats) -> str:
    return " ".join(f"{value:.4f}" for value in offset)
