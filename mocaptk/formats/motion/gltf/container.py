"""The structure of a glTF 2 asset: its JSON, its buffers and accessors, and its tree of nodes."""

import base64
import os
import re
import struct
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from mocaptk.arrays import Floats
from mocaptk.files import read_bytes
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.checks import depth_first, finite
from mocaptk.formats.text import parse_json, plain_text

TIP_SUFFIX = "_end"
COMPONENTS = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}

_MAX_IMPLIED = 1_000_000
"""The most rows that an accessor with no data may declare."""


class GltfFile:
    """A .gltf or .glb file. Buffers are read when first needed, and meshes and images never."""

    def __init__(self, path: Path, content: bytes) -> None:
        self._path = path
        text, self._chunk = _split(content) if content[:4] == b"glTF" else (content, None)
        self.document: dict[str, Any] = parse_json(plain_text(text))
        if not str(self.document["asset"]["version"]).startswith("2"):
            raise FormatError("it is not of glTF's version 2", "Export it as glTF 2.0.")
        self._buffers: dict[int, bytes] = {}
        self._arrays: dict[int, Floats] = {}

    def item(self, kind: str, index: Any) -> dict[str, Any]:
        """An entry of one of the document's lists, such as "nodes"."""
        return entry(self.document.get(kind, []), kind, index)

    def array(self, index: int, width: int) -> Floats:
        """An accessor's values, (rows, width)."""
        accessor = self.item("accessors", index)
        if WIDTHS.get(accessor["type"]) != width:
            raise FormatError(f"accessor {index} does not have {width} values a row")
        if index not in self._arrays:
            self._arrays[index] = finite(f"accessor {index}", self._decode(accessor), None, width)
        return self._arrays[index]

    def _decode(self, accessor: dict[str, Any]) -> NDArray[Any]:
        count, width, kind = accessor["count"], WIDTHS[accessor["type"]], accessor["componentType"]
        if "bufferView" in accessor:
            array = self._rows(accessor, kind, count, width)
        elif 0 < count <= _MAX_IMPLIED:
            array = np.zeros((count, width), COMPONENTS[kind])
        else:
            raise FormatError(f"an accessor declares {count} rows and has no data")
        if sparse := accessor.get("sparse"):
            places = sparse["indices"]
            rows = self._rows(places, places["componentType"], sparse["count"], 1)[:, 0]
            array = array.copy()
            array[rows] = self._rows(sparse["values"], kind, sparse["count"], width)
        if accessor.get("normalized") and array.dtype.kind != "f":
            return np.asarray(np.maximum(array / np.iinfo(array.dtype).max, -1))
        return array

    def _rows(self, source: dict[str, Any], kind: int, count: int, width: int) -> NDArray[Any]:
        view = self.item("bufferViews", source["bufferView"])
        if any("meshopt" in name for name in view.get("extensions", ())):
            raise FormatError("its animation is packed with meshopt", "Export it uncompressed.")
        if kind not in COMPONENTS:
            raise FormatError(f"an accessor has the unknown component type {kind}")
        dtype = np.dtype(COMPONENTS[kind])
        start, offset = view.get("byteOffset", 0), source.get("byteOffset", 0)
        data = memoryview(self._buffer(view["buffer"]))[start : start + view["byteLength"]]
        row = width * dtype.itemsize
        stride = int(view.get("byteStride") or row)
        end = offset + (int(count) - 1) * stride + row
        if min(start, offset, count - 1, stride - row) < 0 or end > len(data):
            raise FormatError(f"an accessor of {count} rows does not fit in its buffer")
        return np.ndarray((count, width), dtype, data, offset, (stride, dtype.itemsize))

    def _buffer(self, index: int) -> bytes:
        uri = self.item("buffers", index).get("uri")
        if index in self._buffers:
            return self._buffers[index]
        if uri is None:
            if self._chunk is None:
                raise FormatError(f"buffer {index} has no data")
            data = self._chunk
        elif uri.startswith("data:"):
            data = base64.b64decode(uri.partition(",")[2])
        else:
            file = _buffer_path(self._path, uri)
            if not file.is_file():
                raise FormatError(f"its buffer {uri!r} is missing", "Put that file beside it.")
            data = read_bytes(file)
        return self._buffers.setdefault(index, data)


def entry(entries: list[dict[str, Any]], kind: str, index: Any) -> dict[str, Any]:
    """An item of a list, refusing the negative indices that Python would accept."""
    if type(index) is not int or not 0 <= index < len(entries):
        raise FormatError(f"it refers to {kind}[{str(index)[:20]}], which does not exist")
    return entries[index]


def buffer_files(path: Path) -> list[Path]:
    """The files beside an asset that hold its buffers, less any that it may not refer to."""
    files = []
    for buffer in GltfFile(path, read_bytes(path)).document.get("buffers", []):
        with suppress(FormatError):
            if not buffer.get("uri", "data:").startswith("data:"):
                files.append(_buffer_path(path, buffer["uri"]))
    return files


def _buffer_path(path: Path, uri: str) -> Path:
    """Resolve a buffer's URI, refusing one that leads outside the asset's folder."""
    file = path.parent / unquote(uri).replace("\\", "/")
    is_inside = Path(os.path.realpath(file)).is_relative_to(os.path.realpath(path.parent))
    if re.match(r"[A-Za-z][\w+.-]*:", uri) or not is_inside:
        cure = "Put the buffer beside it and correct the uri, or export it as one .glb."
        raise FormatError(f"its buffer {uri[:80]!r} is outside its folder, and was not read", cure)
    return file


def _split(content: bytes) -> tuple[bytes, bytes | None]:
    """A GLB's JSON and its binary chunk."""
    chunks: list[tuple[bytes, bytes]] = []
    at = 12
    while len(chunks) < 2 and at + 8 <= len(content):
        size, kind = struct.unpack_from("<I4s", content, at)
        chunks.append((kind, content[at + 8 : at + 8 + size]))
        at += 8 + size
    if at > len(content) or not chunks or int.from_bytes(content[8:12], "little") > len(content):
        raise FormatError("the file is cut short", "Export or download it again.")
    if chunks[0][0] != b"JSON":
        raise FormatError("it is not of glTF's version 2", "Export it as glTF 2.0.")
    return chunks[0][1], dict(chunks).get(b"BIN\0")


@dataclass(frozen=True)
class Armature:
    """Nodes by their numbers in the file."""

    above: list[int]
    """The root's ancestors, from the top down. They move it but are no joints."""
    joints: list[int]
    """Parents before their children."""
    parents: dict[int, int]
    """Of every node, -1 at the top of the scene."""
    tips: dict[int, int]
    """The node that marks the end of a joint's bone, by joint."""


def find_armature(file: GltfFile, animated: set[int]) -> Armature:
    """The most animated skin's joints or, without one, the animated nodes and all below them.

    Nodes that lie between these become joints too, so that the result is one tree.
    """
    parents = _parents(file)
    tops: dict[int, int] = {}
    moving = set()
    for node, parent in parents.items():
        tops[node] = tops.get(parent, node)
        if node in animated or parent in moving:
            moving.add(node)
    wanted = _skinned(file, moving) or moving
    top = Counter(tops[node] for node in sorted(wanted & moving)).most_common(1)[0][0]
    wanted = {node for node in wanted if tops[node] == top}

    below = Counter(wanted)
    for node in reversed(parents):
        below[parents[node]] += below[node]
    *above, root = (node for node in parents if below[node] == len(wanted))
    joints = [root, *(node for node in parents if 0 < below[node] < len(wanted))]
    if all(parents[node] < node for node in joints[1:]):
        joints.sort()
    return Armature(above, joints, parents, _tips(file, joints))


def _parents(file: GltfFile) -> dict[int, int]:
    """Each node's parent, depth first."""
    nodes = file.document["nodes"]
    listed: dict[int, int] = {}
    for index, node in enumerate(nodes):
        for child in node.get("children", ()):
            file.item("nodes", child)
            if child in listed:
                raise FormatError(f"node {child} has two parents")
            listed[child] = index
    tops = [index for index in range(len(nodes)) if index not in listed]
    order = depth_first(tops, lambda index: nodes[index].get("children", ()))
    parents = {index: listed.get(index, -1) for index in order}
    if len(parents) < len(nodes):
        raise FormatError(f"the parents of node {min(listed.keys() - parents)} form a cycle")
    return parents


def _skinned(file: GltfFile, moving: set[int]) -> set[int]:
    """The joints of the skin that moves most, and of those that share some, as its clothes do."""
    skins = [set(skin["joints"]) for skin in file.document.get("skins", ())]
    best = max(skins, key=lambda joints: len(joints & moving), default=set())
    if not best & moving:
        return set()
    joints: set[int] = set().union(*(skin for skin in skins if skin & best))
    for joint in joints:
        file.item("nodes", joint)
    return joints


def _tips(file: GltfFile, joints: list[int]) -> dict[int, int]:
    """An empty node with no children is a tip if it is an only child, or is named as one."""
    tips, taken = {}, set(joints)
    for joint in joints:
        children = file.item("nodes", joint).get("children", ())
        for child in set(children) - taken:
            node = file.item("nodes", child)
            is_empty = not any(key in node for key in ("children", "mesh", "camera"))
            if is_empty and (len(children) == 1 or node.get("name", "").endswith(TIP_SUFFIX)):
                tips[joint] = child
    return tips
