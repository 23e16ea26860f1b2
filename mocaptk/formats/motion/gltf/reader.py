"""Reads the animation of a skin, or of plain nodes, from glTF 2 (.gltf and .glb)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.checks import build_motion, check_size, checked_fps, finite
from mocaptk.formats.motion.conventions import RawMotion
from mocaptk.formats.motion.gltf.container import Armature, GltfFile, entry, find_armature
from mocaptk.formats.motion.keyframes import Track, fps_of_keys, frame_times
from mocaptk.motion.motion import Motion
from mocaptk.motion.rotations import length, rotate

_AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}

_Samplers = dict[tuple[int, str], dict[str, Any]]
"""An animation's samplers, by the node and the property that each moves."""


def read_gltf(path: Path, content: bytes, fps: float | None) -> RawMotion:
    """Keys carry their own times, so `fps` sets how often they are sampled, not their speed."""
    file = GltfFile(path, content)
    animation, samplers, warnings = _longest_animation(file)
    armature = find_armature(file, {node for node, _ in samplers})
    used = {*armature.above, *armature.joints}
    check_size(1, len(used))
    tracks = {key: _track(file, key[1], samplers[key]) for key in samplers if key[0] in used}
    if others := {node for node, _ in samplers} - used:
        warnings.append(f"animated nodes outside its skeleton were left out: {len(others)}")

    keys = np.unique(np.concatenate([track.times for track in tracks.values()]))
    extras = animation.get("extras")
    if fps is None and isinstance(extras, dict) and "mocaptk_fps" in extras:
        fps = checked_fps(extras["mocaptk_fps"])
    if fps is None:
        fps, uneven = fps_of_keys(keys)
        warnings += uneven
    scene = _Scene(file, tracks, frame_times(keys, fps, len(used)))
    return RawMotion(_bake(scene, armature, fps, warnings), unit=1.0, up="y")


def _longest_animation(file: GltfFile) -> tuple[dict[str, Any], _Samplers, list[str]]:
    found = []
    for index, animation in enumerate(file.document.get("animations", ())):
        samplers: _Samplers = {}
        for channel in animation["channels"]:
            target = channel["target"]
            if "node" in target and target["path"] in _AT_REST:
                file.item("nodes", target["node"])
                sampler = entry(animation["samplers"], "samplers", channel["sampler"])
                samplers[target["node"], target["path"]] = sampler
        if samplers:
            ends = [file.array(sampler["input"], 1)[[0, -1]] for sampler in samplers.values()]
            name = repr(animation.get("name", f"animation {index}"))
            found.append((np.ptp(ends), name, animation, samplers))
    if not found:
        raise FormatError("no animation moves its nodes", "Export it again, with animation.")
    _, name, animation, samplers = max(found, key=lambda item: item[0])
    listed = ", ".join(f"{item[1]} ({item[0]:.2f} s)" for item in found)
    warning = f"of its animations {listed}, only the longest was read: {name}"
    return animation, samplers, [warning] * (len(found) > 1)


def _track(file: GltfFile, path: str, sampler: dict[str, Any]) -> Track:
    times = file.array(sampler["input"], 1)[:, 0]
    values = file.array(sampler["output"], len(_AT_REST[path]))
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


@dataclass(frozen=True)
class _Scene:
    file: GltfFile
    tracks: dict[tuple[int, str], Track]
    times: Floats
    """(frames,) seconds."""

    def name(self, node: int) -> str:
        return str(self.file.item("nodes", node).get("name") or f"node_{node}")

    def local(self, node: int) -> tuple[Floats, Rotation, Floats]:
        """A node's translation (frames, 3), rotation (frames) and scale (frames, 3)."""
        fields = self.file.item("nodes", node)
        if "matrix" in fields:
            fields = _decompose(self.name(node), fields["matrix"])
        parts = []
        for path, default in _AT_REST.items():
            if track := self.tracks.get((node, path)):
                parts.append(track.at(self.times))
            else:
                what = f"the {path} of {self.name(node)}"
                still = finite(what, fields.get(path, default), len(default))
                parts.append(np.tile(still, (len(self.times), 1)))
        if length(parts[1]).min() < 1e-6:
            raise FormatError(f"the rotation of {self.name(node)} is zero")
        return parts[0], Rotation.from_quat(parts[1]), parts[2]


def _decompose(name: str, listed: object) -> dict[str, Floats]:
    columns = finite(f"the matrix of {name}", listed, 16).reshape(4, 4)[:, :3]
    determinant = np.linalg.det(columns[:3])
    if determinant == 0:
        raise FormatError(f"the matrix of {name} flattens it")
    scale = length(columns[:3]) * np.sign(determinant)
    rotation = Rotation.from_matrix(columns[:3].T / scale).as_quat()
    return {"translation": columns[3], "rotation": rotation, "scale": scale}


def _bake(scene: _Scene, armature: Armature, fps: float, warnings: list[str]) -> Motion:
    """A Motion has no scale, so each node's goes into the translations of the nodes below it."""
    frames, joints = len(scene.times), armature.joints
    # By node, (frames, 3, 3): what its own and its ancestors' scales do, in its own axes.
    stretch = {-1: np.broadcast_to(np.eye(3), (frames, 3, 3))}
    shifts, turns = {}, {}
    for node in (*armature.above, *joints):
        shift, turns[node], scale = scene.local(node)
        inherited, matrix = stretch[armature.parents[node]], turns[node].as_matrix()
        shifts[node] = rotate(inherited, shift)
        stretch[node] = matrix.swapaxes(1, 2) @ inherited @ matrix * scale[:, None]
    root = joints[0]
    for node in reversed(armature.above):
        shifts[root] = shifts[node] + turns[node].apply(shifts[root])
        turns[root] = turns[node] * turns[root]
    if not all(_is_uniform(stretch[node]) for node in joints):
        warnings.append("its uneven or mirrored scale moves the joints, but not their rotations")

    translations = np.stack([shifts[node] for node in joints], axis=1)
    offsets, tips = translations[0].copy(), np.zeros((len(joints), 3))
    offsets[0] = 0
    places = {node: place for place, node in enumerate(joints)}
    for joint, tip in armature.tips.items():
        tips[places[joint]] = stretch[joint][0] @ scene.local(tip)[0][0]
    return build_motion(
        [scene.name(node) for node in joints],
        [places.get(armature.parents[node], -1) for node in joints],
        offsets,
        tips,
        fps=fps,
        translations=translations,
        rotations=np.stack([turns[node].as_quat(scalar_first=True) for node in joints], axis=1),
        warnings=warnings,
    )


def _is_uniform(stretch: Floats) -> bool:
    """Whether (frames, 3, 3) matrices only change size."""
    size = np.abs(stretch[:, :1, :1])
    return bool(np.all(np.abs(stretch - size * np.eye(3)) <= 0.01 * size))
