"""Writes binary glTF: metres, Y up, facing +Z, with a skinned mesh of bones to look at."""

import json
import struct
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocaptk.arrays import Floats, Ints
from mocaptk.formats.motion.conventions import Y_UP, change_axes
from mocaptk.formats.motion.gltf.container import COMPONENTS, WIDTHS
from mocaptk.formats.motion.scene import TIP_SUFFIX
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import length, unit

_VERTICES, _INDICES = 34962, 34963
_FACES = np.array(
    [face for a, b in ((2, 3), (3, 4), (4, 5), (5, 2)) for face in ((0, b, a), (1, a, b))]
)
"""The triangles of a bone's octahedron. Its corners are the start, the end, and a ring of four."""


def write_glb(motion: Motion) -> bytes:
    """One node for each joint, in order, then one for each tip and one for the mesh."""
    motion = change_axes(motion, Y_UP)
    joints = len(motion.parents)
    first = motion.take(slice(1))
    rest = replace(first, rotations=np.tile([1.0, 0, 0, 0], (1, joints, 1))).with_tips()
    nodes: list[dict[str, Any]] = []
    for index, parent in enumerate(rest.parents.tolist()):
        name = rest.joint_names[index] if index < joints else nodes[parent]["name"] + TIP_SUFFIX
        nodes.append({"name": name, "translation": rest.translations[0, index].tolist()})
        if index:
            nodes[parent].setdefault("children", []).append(index)

    buffer = Buffer(b"", [], [])
    unbind = np.tile(np.eye(4), (joints, 1, 1))
    unbind[:, 3, :3] = -rest.positions[0, :joints]  # glTF lists a matrix by columns
    skin = {"joints": list(range(joints)), "skeleton": 0}
    document = {
        "asset": {"version": "2.0", "generator": "mocaptk"},
        "scene": 0,
        "scenes": [{"nodes": [0, len(nodes)]}],
        "nodes": [*nodes, {"name": "bones", "mesh": 0, "skin": 0}],
        "skins": [skin | {"inverseBindMatrices": buffer.add(unbind.reshape(joints, 16))}],
        "meshes": [{"primitives": [_mesh(rest, buffer)]}],
        "materials": [{"pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 0.7}}],
        "animations": [_animation(motion, buffer)],
        "accessors": buffer.accessors,
        "bufferViews": buffer.views,
        "buffers": [{"byteLength": len(buffer.data)}],
    }
    return glb_bytes(document, buffer)


def glb_bytes(document: dict[str, Any], buffer: "Buffer") -> bytes:
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text
    chunks += struct.pack("<I4s", len(buffer.data), b"BIN\0") + buffer.data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


class Buffer:
    """The binary chunk, and the accessors and views that describe it."""

    def __init__(
        self, data: bytes, accessors: list[dict[str, Any]], views: list[dict[str, int]]
    ) -> None:
        """It starts with these, and appends to the two lists."""
        self.data = bytearray(data + bytes(-len(data) % 4))
        self.accessors, self.views = accessors, views

    def add(self, rows: NDArray[Any], dtype: str = "<f4", target: int | None = None) -> int:
        """Append a (rows, width) array, and return its accessor's number."""
        rows = np.ascontiguousarray(rows, dtype)
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": rows.nbytes}
        self.accessors.append(
            {
                "bufferView": len(self.views),
                "componentType": next(code for code in COMPONENTS if COMPONENTS[code] == dtype),
                "type": next(name for name in WIDTHS if WIDTHS[name] == rows.shape[1]),
                "count": len(rows),
                "min": rows.min(axis=0).tolist(),
                "max": rows.max(axis=0).tolist(),
            }
        )
        self.views.append(view | ({"target": target} if target else {}))
        self.data += rows.tobytes() + bytes(-rows.nbytes % 4)
        return len(self.accessors) - 1


def rotation_keys(quaternions: Floats) -> Floats:
    """Some programs blend the four numbers one by one, so a quaternion must not change sign."""
    keys = unit(quaternions)
    flips = np.sum(keys[1:] * keys[:-1], axis=-1) < 0
    keys[1:][np.cumsum(flips, axis=0) % 2 == 1] *= -1
    return keys


def _animation(motion: Motion, buffer: Buffer) -> dict[str, Any]:
    """Rotation keys for every joint, and translation keys for the root and sliding joints."""
    times = buffer.add(np.arange(motion.frames)[:, None] / motion.fps)
    rotations = rotation_keys(np.roll(motion.rotations, -1, axis=-1))
    travels = np.ptp(motion.translations, axis=0).max(axis=1) > 1e-6
    travels[0] = True
    tracks = [(joint, "rotation", rotations) for joint in range(len(travels))]
    tracks += [(int(at), "translation", motion.translations) for at in np.flatnonzero(travels)]
    return {
        "name": "motion",
        "extras": {"mocaptk_fps": float(motion.fps)},
        "samplers": [
            {"input": times, "output": buffer.add(values[:, joint])} for joint, _, values in tracks
        ],
        "channels": [
            {"sampler": index, "target": {"node": joint, "path": path}}
            for index, (joint, path, _) in enumerate(tracks)
        ],
    }


def _mesh(rest: Motion, buffer: Buffer) -> dict[str, Any]:
    """A primitive in which each bone follows the joint that it starts at."""
    corners, owners = _bones(rest)
    count = 6 * len(owners)
    joints, weights = np.zeros((2, count, 4))
    joints[:, 0], weights[:, 0] = np.repeat(owners, 6), 1
    faces = _FACES + np.arange(0, count, 6)[:, None, None]
    return {
        "attributes": {
            "POSITION": buffer.add(corners.reshape(count, 3), target=_VERTICES),
            "JOINTS_0": buffer.add(joints, "<u2", _VERTICES),
            "WEIGHTS_0": buffer.add(weights, target=_VERTICES),
        },
        "indices": buffer.add(faces.reshape(-1, 1), "<u2", _INDICES),
        "material": 0,
    }


def _bones(rest: Motion) -> tuple[Floats, Ints]:
    """The (bones, 6, 3) corners of each octahedron, and its joint. A small one marks the root."""
    bones, owners = rest.translations[0].astype(float), np.maximum(rest.parents, 0)
    bones[0] = 0, 0.03, 0
    visible = length(bones) > 1e-4
    bones, owners = bones[visible], owners[visible]
    radius = np.minimum(0.15 * length(bones), 0.035)[:, None]
    side = radius * unit(np.cross(bones, np.eye(3)[np.abs(bones).argmin(axis=1)]))
    other = np.cross(unit(bones), side)
    ring = [0.2 * bones + spoke for spoke in (side, other, -side, -other)]
    return rest.positions[0, owners, None] + np.stack([0 * bones, bones, *ring], axis=1), owners
