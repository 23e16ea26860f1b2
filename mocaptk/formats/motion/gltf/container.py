"""The container of a glTF 2 asset: its JSON, its buffers, and the arrays in them."""

import base64
import os
import re
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from mocaptk.arrays import Floats
from mocaptk.files import read_bytes
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.checks import finite
from mocaptk.formats.text import parse_json, plain_text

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
        data = memoryview(self.buffer(view["buffer"]))[start : start + view["byteLength"]]
        row = width * dtype.itemsize
        stride = int(view.get("byteStride") or row)
        end = offset + (int(count) - 1) * stride + row
        if min(start, offset, count - 1, stride - row) < 0 or end > len(data):
            raise FormatError(f"an accessor of {count} rows does not fit in its buffer")
        return np.ndarray((count, width), dtype, data, offset, (stride, dtype.itemsize))

    def buffer(self, index: int) -> bytes:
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
            file = file_beside(self._path, uri)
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
                files.append(file_beside(path, buffer["uri"]))
    return files


def file_beside(path: Path, uri: str) -> Path:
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
