"""Reads the animations of a skin, or of plain nodes, from glTF 2 (.gltf, .glb and .vrma)."""

from collections.abc import Iterable
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.checks import checked_fps, finite
from mocaptk.formats.motion.conventions import RawMotion, Take
from mocaptk.formats.motion.gltf.container import GltfFile, entry
from mocaptk.formats.motion.keyframes import Track, fps_of_keys, frame_times
from mocaptk.formats.motion.scene import Armature, Node
from mocaptk.motion.rotations import length

AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}

_Samplers = dict[tuple[int, str], dict[str, Any]]
"""An animation's samplers, by the node and the property that each moves."""


def read_gltf(path: Path, content: bytes, fps: float | None) -> list[Take]:
    """Keys carry their own times, so `fps` sets how often they are sampled, not their speed."""
    file, takes = GltfFile(path, content), []
    for index, (animation, samplers) in animations(file).items():
        ends = [file.array(sampler["input"], 1)[[0, -1]] for sampler in samplers.values()]
        name = str(animation.get("name") or f"animation {index}")
        read = partial(_read_animation, file, samplers, animation.get("extras"), fps)
        takes.append(Take(name, float(np.ptp(ends)), read))
    return takes


def animations(file: GltfFile) -> dict[int, tuple[dict[str, Any], _Samplers]]:
    """Those that move nodes, by their indices in the file."""
    found = {}
    for index, animation in enumerate(file.document.get("animations", ())):
        samplers: _Samplers = {}
        for channel in animation["channels"]:
            target = channel["target"]
            if "node" in target and target["path"] in AT_REST:
                file.item("nodes", target["node"])
                sampler = entry(animation["samplers"], "samplers", channel["sampler"])
                samplers[target["node"], target["path"]] = sampler
        if samplers:
            found[index] = animation, samplers
    return found


class Keyframes:
    """The skeleton that an animation moves, and the keys that move it."""

    def __init__(self, file: GltfFile, samplers: _Samplers) -> None:
        self._file = file
        self._nodes = nodes = [
            Node(
                str(node.get("name") or f"node_{index}"),
                node.get("children", ()),
                is_empty=not node.keys() & {"mesh", "camera"},
            )
            for index, node in enumerate(file.document["nodes"])
        ]
        skins = [set(skin["joints"]) for skin in file.document.get("skins", ())]
        for index in chain(*skins, *(node.children for node in nodes)):
            file.item("nodes", index)
        self.armature = Armature(nodes, skins, {node for node, _ in samplers})
        used = set(self.armature.chain)
        self._tracks = {
            key: _track(file, key[1], samplers[key]) for key in samplers if key[0] in used
        }
        self.times = np.unique(np.concatenate([track.times for track in self._tracks.values()]))

    def transforms(self, node: int, times: Floats) -> list[Floats]:
        """A node's translation, rotation and scale at these times."""
        tracks = {path: self._tracks.get((node, path)) for path in AT_REST}
        still = [path for path, track in tracks.items() if not track]
        rest = rest_transform(self._file.item("nodes", node), self._nodes[node].name, still)
        return [
            track.at(times) if track else np.tile(rest[path], (len(times), 1))
            for path, track in tracks.items()
        ]


def rest_transform(
    node: dict[str, Any], name: str = "a node", paths: Iterable[str] = AT_REST
) -> dict[str, Floats]:
    """A node's own translation, rotation and scale, or some of those."""
    fields = _decompose(name, node["matrix"]) if "matrix" in node else node
    return {
        path: finite(f"the {path} of {name}", fields.get(path, AT_REST[path]), len(AT_REST[path]))
        for path in paths
    }


def _read_animation(
    file: GltfFile, samplers: _Samplers, extras: object, fps: float | None
) -> RawMotion:
    keys = Keyframes(file, samplers)
    if fps is None and isinstance(extras, dict) and "mocaptk_fps" in extras:
        fps = checked_fps(extras["mocaptk_fps"])
    fps, warnings = (fps, []) if fps else fps_of_keys(keys.times)
    times = frame_times(keys.times, fps, len(keys.armature.chain))
    motion = keys.armature.bake(lambda node: keys.transforms(node, times), fps, warnings)
    return RawMotion(motion, unit=1.0, up="y", usual_ups=("y",))


def _track(file: GltfFile, path: str, sampler: dict[str, Any]) -> Track:
    times = file.array(sampler["input"], 1)[:, 0]
    values = file.array(sampler["output"], len(AT_REST[path]))
    curve = sampler.get("interpolation", "LINEAR")
    if curve not in ("LINEAR", "STEP", "CUBICSPLINE"):
        raise FormatError(f"it uses the unknown interpolation {str(curve)[:20]!r}")
    if np.any(np.diff(times) < 0):
        raise FormatError(f"the times in accessor {sampler['input']} run backwards")
    if len(values) != len(times) * (3 if curve == "CUBICSPLINE" else 1):
        raise FormatError(f"a {curve} {path} has {len(values)} values for {len(times)} times")
    if curve == "CUBICSPLINE":
        return Track(times, values[1::3], tangents=(values[::3], values[2::3]))
    return Track(times, values, is_stepped=curve == "STEP")


def _decompose(name: str, listed: object) -> dict[str, Floats]:
    columns = finite(f"the matrix of {name}", listed, 16).reshape(4, 4)[:, :3]
    determinant = np.linalg.det(columns[:3])
    if determinant == 0:
        raise FormatError(f"the matrix of {name} flattens it")
    scale = length(columns[:3]) * np.sign(determinant)
    rotation = Rotation.from_matrix(columns[:3].T / scale).as_quat()
    return {"translation": columns[3], "rotation": rotation, "scale": scale}
