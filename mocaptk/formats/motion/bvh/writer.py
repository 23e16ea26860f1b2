"""Writes BVH as a source file had it, or else in centimetres, Y up, facing +Z, with ZXY angles."""

import io
import re

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.motion.bvh.header import CHANNELS, LETTERS
from mocaptk.formats.motion.checks import depth_first
from mocaptk.formats.motion.conventions import Y_UP, change_axes
from mocaptk.formats.motion.layout import FileLayout
from mocaptk.motion.motion import Motion


def write_bvh(motion: Motion, layout: FileLayout | None = None) -> bytes:
    """A joint gets the layout's channels, and any others that its motion needs.

    All need three rotations. The root, and joints that move within their parent, need positions.
    """
    travels = np.abs(motion.translations - motion.skeleton.offsets).max(axis=(0, 2)) > 1e-5
    travels[0] = True
    axes, scale = (np.array(layout.axes, float).T, 1 / layout.unit) if layout else (Y_UP, 100)
    motion, number = change_axes(motion, axes, scale), "%.6f" if layout else "%.4f"
    skeleton = motion.skeleton
    given = layout.channels.split(",") if layout and layout.channels else []

    lines = ["HIERARCHY"]
    columns: list[Floats] = []
    unclosed: list[int] = []

    def offset(vector: Floats) -> str:
        return " ".join(["OFFSET", *(number % value for value in vector)])

    def close_to(parent: int) -> None:
        while unclosed and unclosed[-1] != parent:
            joint, indent = unclosed.pop(), "\t" * min(len(unclosed), 32)
            if skeleton.tips[joint].any() or joint not in skeleton.parents:
                site = "End Site", "{", f"\t{offset(skeleton.tips[joint])}", "}"
                lines.extend(f"{indent}\t{line}" for line in site)
            lines.append(indent + "}")

    for joint in depth_first([0], lambda at: np.flatnonzero(motion.parents == at).tolist()):
        close_to(motion.parents[joint])
        indent = "\t" * min(len(unclosed), 32)
        unclosed.append(joint)
        name = skeleton.names[joint]  # one that came from a BVH file can go into one
        name = name if given else re.sub(r"[\s{}]", "_", name) or f"joint_{joint}"
        channels = _channels(motion, joint, given[joint] if given else "", travels[joint])
        lines += [f"{indent}{'JOINT' if joint else 'ROOT'} {name}", indent + "{"]
        lines.append(f"{indent}\t{offset(skeleton.offsets[joint] * bool(joint or layout))}")
        lines.append(f"{indent}\tCHANNELS {len(channels)} {' '.join(channels)}")
        columns += channels.values()
    close_to(-1)
    lines += ["MOTION", f"Frames: {motion.frames}", f"Frame Time: {1 / motion.fps:.8f}"]
    text, table = io.BytesIO(), np.column_stack(columns)
    np.savetxt(text, table, number, header="\n".join(lines), comments="", encoding="utf-8")
    return text.getvalue()


def _channels(motion: Motion, joint: int, given: str, travels: bool) -> dict[str, Floats]:
    """A joint's columns, by the names of their channels. `given` is as in `FileLayout`."""
    positions = motion.translations[:, joint] - motion.skeleton.offsets[joint] * ("+" in given)
    needed = "".join(axis for axis in "xyz" * bool(travels) if axis not in given)
    letters = dict.fromkeys(needed + given.rstrip("+") + "ZXY")
    order = "".join(filter(str.isupper, letters))
    rotations = Rotation.from_quat(motion.rotations[:, joint], scalar_first=True)
    angles = np.degrees(np.unwrap(rotations.as_euler(order, suppress_warnings=True), axis=0))
    values = dict(zip("xyz" + order, [*positions.T, *angles.T], strict=True))
    return {CHANNELS[LETTERS.index(letter)]: values[letter] for letter in letters}
