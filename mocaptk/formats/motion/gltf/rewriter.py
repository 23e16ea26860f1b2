"""Writes a glTF asset again as one .glb, with its meshes and skins and a new animation."""

import base64
import mimetypes
from pathlib import Path
from typing import Any

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.files import read_bytes
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.conventions import change_axes
from mocaptk.formats.motion.gltf.container import GltfFile, file_beside
from mocaptk.formats.motion.gltf.reader import AT_REST, Keyframes, animations, rest_transform
from mocaptk.formats.motion.gltf.writer import Buffer, glb_bytes, rotation_keys
from mocaptk.formats.motion.layout import FileLayout
from mocaptk.motion.motion import Motion


def rewrite_glb(
    path: Path, content: bytes, take: int, motion: Motion, layout: FileLayout, in_step: bool
) -> tuple[bytes, list[str]]:
    """The asset with `motion` in place of all its animations, and warnings.

    `motion` is on the skeleton that the file's `take`th animation of nodes was read with. If it is
    `in_step` with that one, frame for frame, then whatever else that animates is kept: morph
    targets, scales and props. Otherwise those stand still.
    """
    file = GltfFile(path, content)
    document, (old, samplers) = file.document, list(animations(file).values())[take]
    keys = Keyframes(file, samplers)
    times = keys.times[0] * in_step + np.arange(motion.frames) / motion.fps
    read_at = times if in_step else np.full(motion.frames, keys.times[0])
    raw = change_axes(motion, np.array(layout.axes, float).T, 1 / layout.unit)
    transforms = keys.armature.unbake(raw, lambda node: keys.transforms(node, read_at))

    buffer = Buffer(file.buffer(0), document["accessors"], document.setdefault("bufferViews", []))
    animation = _animation(file, transforms, times, buffer)
    for channel in old["channels"] * in_step:
        target = channel["target"]
        if target.get("node") not in transforms or target["path"] not in AT_REST:
            animation["channels"].append(channel | {"sampler": len(animation["samplers"])})
            animation["samplers"].append(old["samplers"][channel["sampler"]])
    extras = {"extras": {"mocaptk_fps": float(motion.fps)}}
    document["animations"] = [{"name": old.get("name", "motion")} | extras | animation]
    warnings = _embed(file, path)
    document["buffers"][0] = {"byteLength": len(buffer.data)}
    return glb_bytes(document, buffer), warnings


def _animation(
    file: GltfFile, transforms: dict[int, list[Floats]], times: Floats, buffer: Buffer
) -> dict[str, Any]:
    """Keys for every rotation, and for each translation and scale that leaves its rest value."""
    channels: list[dict[str, Any]] = []
    samplers: list[dict[str, int]] = []
    clock = buffer.add(times[:, None])
    for index, values in transforms.items():
        node = file.item("nodes", index)
        rest = rest_transform(node)
        if node.pop("matrix", None):  # glTF cannot animate a node that has one
            node |= {path: value.tolist() for path, value in rest.items()}
        for path, rows in zip(AT_REST, values, strict=True):
            if path == "rotation" or not np.allclose(rows, rest[path], atol=1e-6):
                output = buffer.add(rotation_keys(rows) if path == "rotation" else rows)
                channels.append({"sampler": len(samplers), "target": {"node": index, "path": path}})
                samplers.append({"input": clock, "output": output})
    return {"channels": channels, "samplers": samplers}


def _embed(file: GltfFile, path: Path) -> list[str]:
    """Put the images and further buffers that lie beside the asset into it. Returns warnings."""
    warnings = []
    for item in (*file.document["buffers"][1:], *file.document.get("images", ())):
        if (uri := item.get("uri", "data:")).startswith("data:"):
            continue
        try:
            beside = file_beside(path, uri)
        except FormatError:
            beside = None
        if beside and beside.is_file():
            kind = mimetypes.guess_type(beside)[0] or "application/octet-stream"
            item["uri"] = f"data:{kind};base64,{base64.b64encode(read_bytes(beside)).decode()}"
        else:
            warnings.append(
                f"{path} refers to {uri[:80]!r}, which is not in its folder, so the export only "
                "refers to it too. To embed it, put it there."
            )
    return warnings
