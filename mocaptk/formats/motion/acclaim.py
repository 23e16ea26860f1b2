"""Reads Acclaim motions (.amc), with the skeleton (.asf) that lies beside them."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.files import read_bytes
from mocaptk.formats.errors import FormatError, errors_naming
from mocaptk.formats.motion.checks import (
    MAX_LENGTH,
    build_motion,
    check_size,
    checked_fps,
    tree_order,
)
from mocaptk.formats.motion.conventions import RawMotion
from mocaptk.formats.text import files_in, plain_text, refuse_lookalikes
from mocaptk.motion.rotations import unit

DOFS = ("tx", "ty", "tz", "rx", "ry", "rz", "l")
_CMU_FPS = 120


@dataclass
class Bone:
    """In the file's own units, and in the world's axes at rest."""

    name: str = ""
    parent: int = -1
    direction: Floats = field(default_factory=lambda: np.zeros(3))
    length: float = 0
    axis: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    """Angles about X, Y and Z that give the axes which its degrees of freedom use."""
    axis_order: str = "xyz"
    dofs: list[str] = field(default_factory=list)
    """What its values in a frame mean, in order."""


@dataclass
class Asf:
    bones: list[Bone] = field(default_factory=lambda: [Bone("root", dofs=list(DOFS[:6]))])
    """The root first."""
    position: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    """Of the root, before a frame moves it."""
    degrees: bool = True


def read_asf(path: Path) -> Asf:
    content = read_bytes(path)
    asf, section, links = Asf(), "", []
    with errors_naming(path):
        refuse_lookalikes(path, content)
        for line, words in statements(content):
            key = words[0].lower()
            if key.startswith(":"):
                section = key
            elif section == ":units" and key == "angle":
                asf.degrees = not words[-1].lower().startswith("rad")
            elif section == ":root":
                _set_root(asf, key, words[1:], line)
            elif section == ":bonedata" and key == "begin":
                asf.bones.append(Bone())
                check_size(1, len(asf.bones))
            elif section == ":bonedata" and len(asf.bones) > 1:
                _set_bone(asf.bones[-1], key, words[1:], line)
            elif section == ":hierarchy" and key not in ("begin", "end"):
                links.append((line, words))
        _link(asf.bones, links)
    return asf


def statements(content: bytes) -> Iterator[tuple[int, list[str]]]:
    """The number and the words of each line that has any, without comments."""
    text = plain_text(content).decode(errors="replace").replace("\x1a", "").replace("\0", "")
    # A comma is a decimal mark unless points are used too, as they are in any `:version 1.10`.
    has_points = re.search(r"(?m)^[^#:\n]*\d\.\d+[\s,]+-?\d", text[:65536]) is not None
    for number, line in enumerate(text.replace(",", " " if has_points else ".").split("\n"), 1):
        if words := line.partition("#")[0].split():
            yield number, words


def values(what: str, words: list[str], count: int, line: int) -> list[float]:
    """Exactly this many usable numbers."""
    try:
        found = [float(word) for word in words]
    except ValueError:
        found = [math.nan]
    if len(found) != count or not sum(map(abs, found)) <= MAX_LENGTH:
        cause = f"{what} is {' '.join(words)[:80]!r}, not {count} usable number{'s' * (count != 1)}"
        raise FormatError(cause, line=line)
    return found


def _set_root(asf: Asf, key: str, words: list[str], line: int) -> None:
    root = asf.bones[0]
    if key == "order":
        _set_bone(root, "dof", words, line)
    elif key == "axis":
        root.axis_order = _axis_order(root, "".join(words), line)
    elif key == "orientation":
        root.axis = values("the root's orientation", words, 3, line)
    elif key == "position":
        asf.position = values("the root's position", words, 3, line)


def _set_bone(bone: Bone, key: str, words: list[str], line: int) -> None:
    what = f"the {key} of {bone.name}"
    if key == "name":
        bone.name = " ".join(words)
    elif key == "direction":
        bone.direction = unit(np.array(values(what, words, 3, line)))
    elif key == "length":
        (bone.length,) = values(what, words, 1, line)
    elif key == "axis":
        bone.axis = values(what, words[:3], 3, line)
        bone.axis_order = _axis_order(bone, "".join(words[3:]) or "xyz", line)
    elif key == "dof":
        bone.dofs = [word.lower() for word in words]
        if len(set(bone.dofs) & set(DOFS)) != len(words):
            raise FormatError(f"{what} has an unknown or repeated channel", line=line)


def _axis_order(bone: Bone, word: str, line: int) -> str:
    if sorted(word.lower()) != ["x", "y", "z"]:
        raise FormatError(f"the axis order of {bone.name} is {word[:20]!r}", line=line)
    return word.lower()


def _link(bones: list[Bone], links: list[tuple[int, list[str]]]) -> None:
    """Set each bone's parent from the hierarchy's lines: a parent, then its children."""
    places = {bone.name.lower(): index for index, bone in enumerate(bones)}
    if not links:
        raise FormatError("there is no :hierarchy section")
    if len(places) < len(bones):
        raise FormatError("two bones have the same name")
    for line, names in links:
        if unknown := [name for name in names if name.lower() not in places]:
            raise FormatError(f"the hierarchy names {unknown[0]}, which is not a bone", line=line)
        parent, *children = (places[name.lower()] for name in names)
        for child in children:
            if child == 0 or bones[child].parent != -1:
                raise FormatError(f"{bones[child].name} has more than one parent", line=line)
            bones[child].parent = parent
    if loose := [bone.name for bone in bones[1:] if bone.parent == -1]:
        raise FormatError(f"{loose[0]} is not in the hierarchy")
    tree_order([bone.name for bone in bones], np.array([bone.parent for bone in bones]))


@dataclass
class _Frames:
    """What an .amc file holds."""

    degrees: bool
    fps: float = _CMU_FPS
    frames: list[dict[int, list[float]]] = field(default_factory=list)
    """The values of each bone, by its place in the skeleton."""
    labels: list[tuple[int, int]] = field(default_factory=list)
    """Each frame's own number, and its line."""
    warnings: list[str] = field(default_factory=list)


def read_amc(path: Path, content: bytes, fps: float | None) -> RawMotion:
    skeleton_file = find_asf(path)
    asf = read_asf(skeleton_file)
    bones = asf.bones
    take = _parse(content, bones, asf.degrees, skeleton_file.name)
    _check_frames(take, bones)

    parents = np.array([bone.parent for bone in bones])
    vectors = np.array([bone.direction * bone.length for bone in bones])
    offsets = np.vstack([asf.position, vectors[parents[1:]]])
    translations = np.tile(offsets, (len(take.frames), 1, 1))
    rotations = np.tile([1.0, 0, 0, 0], (len(take.frames), len(bones), 1))
    for index in take.frames[0]:
        bone = bones[index]
        axes = _euler(np.array([bone.axis]), bone.axis_order, asf.degrees)
        columns = np.array([frame[index] for frame in take.frames])
        shift, turn = _local_transform(bone, columns, take.degrees)
        translations[:, index] += axes.apply(shift) if index else shift
        rotations[:, index] = (axes * turn * axes.inv()).as_quat(scalar_first=True)
    motion = build_motion(
        [bone.name for bone in bones],
        parents,
        offsets,
        vectors * ~np.isin(np.arange(len(bones)), parents)[:, None],
        fps=fps or checked_fps(take.fps),
        translations=translations,
        rotations=rotations,
        warnings=take.warnings,
    )
    return RawMotion(motion)


def find_asf(path: Path) -> Path:
    """The skeleton named as the clip or its subject (35.asf for 35_01.amc), or the only one."""
    found, stem = files_in(path.parent, ".asf"), path.stem.lower()

    def shared(file: Path) -> int:
        """The length of its name if that starts the clip's. 1.asf is not the subject of 13_01."""
        name = file.stem.lower()
        splits_number = name[-1:].isdigit() and stem[len(name) :][:1].isdigit()
        return len(name) if stem.startswith(name) and not splits_number else 0

    most = max(map(shared, found), default=0)
    best = [file for file in found if shared(file) == most]
    if len(best) == 1:
        return best[0]
    if not best:
        cure = f"Put it in the same folder, as {path.stem.split('_')[0]}.asf."
        raise FormatError("an .amc file needs its skeleton, and there is no .asf beside it", cure)
    names = ", ".join(file.name for file in best[:8])
    cure = f"Name the right one {path.stem}.asf, or move the others away."
    raise FormatError(f"its skeleton could be any of {names}", cure)


def _parse(content: bytes, bones: list[Bone], degrees: bool, skeleton_name: str) -> _Frames:
    take = _Frames(degrees)
    places = {bone.name.lower(): index for index, bone in enumerate(bones)}
    lines = statements(content)
    for line, (first, *rest) in lines:
        key = first.lower()
        try:
            if key in (":degrees", ":radians"):
                take.degrees = key == ":degrees"
            elif key == ":samples-per-second":
                (take.fps,) = values("the frame rate", rest, 1, line)
            elif key.isdecimal() and len(key) < 12 and not rest:
                take.frames.append({})
                take.labels.append((int(key), line))
                check_size(len(take.frames), len(bones))
            elif key in places and take.frames:
                if places[key] in take.frames[-1]:
                    raise FormatError(f"{first} comes twice in one frame", line=line)
                count = len(bones[places[key]].dofs)
                take.frames[-1][places[key]] = values(first, rest, count, line)
            elif take.frames:
                cure = "Check that the two files belong together."
                raise FormatError(f"{first[:40]!r} is not a bone of {skeleton_name}", cure, line)
            elif not key.startswith(":"):
                raise FormatError(f"{first[:40]!r} stands where a frame's number should", line=line)
        except FormatError:
            # A last line with no end is where a cut file stops. Its frame is dropped later.
            is_cut = not plain_text(content).endswith(b"\n") and next(lines, None) is None
            if not (is_cut and len(take.frames) > 1):
                raise
    return take


def _check_frames(take: _Frames, bones: list[Bone]) -> None:
    """Require the same bones in every frame, and add a warning for each repair."""
    check_size(len(take.frames), len(bones))
    moved = {index for frame in take.frames for index in frame}
    if not moved:
        raise FormatError("its frames hold no values", "Export the file again, with animation.")
    if len(take.frames[-1]) < len(moved):
        take.frames.pop()
        label, line = take.labels.pop()
        take.warnings.append(
            f"line {line}: The file stops inside frame {label}, so that frame was dropped. "
            "If the clip should be longer, copy or export it again."
        )
    for frame, (label, line) in zip(take.frames, take.labels, strict=True):
        if len(frame) < len(moved):
            name = bones[min(moved - frame.keys())].name
            raise FormatError(f"frame {label} has no values for {name}", line=line)
    if still := [bone.name for index, bone in enumerate(bones) if bone.dofs and index not in moved]:
        take.warnings.append(
            f"No frame has values for these bones, so they were left at rest: {', '.join(still)}. "
            "If they should move, check that the ASF file belongs to this take."
        )
    if len(skips := np.flatnonzero(np.diff([label for label, _ in take.labels]) != 1)):
        take.warnings.append(
            f"line {take.labels[skips[0] + 1][1]}: The frame numbers skip or repeat after frame "
            f"{take.labels[skips[0]][0]}. The frames were read as they come, so if the motion "
            "jumps there, export it again."
        )
    if any("l" in bones[index].dofs for index in moved):
        take.warnings.append(
            "The length channels were ignored, so the bones keep their lengths. "
            "If they should stretch, export BVH with position channels."
        )


def _local_transform(bone: Bone, columns: Floats, degrees: bool) -> tuple[Floats, Rotation]:
    """(frames, dofs) values to a (frames, 3) shift and a turn, in the bone's own axes."""
    full = np.zeros((len(columns), len(DOFS)))
    full[:, [DOFS.index(dof) for dof in bone.dofs]] = columns
    order = "".join(dof[1] for dof in bone.dofs if dof[0] == "r")
    return full[:, :3], _euler(full[:, 3:6], order or "x", degrees)


def _euler(angles: Floats, order: str, degrees: bool) -> Rotation:
    """(frames, 3) angles about the fixed X, Y and Z, applied in this order."""
    return Rotation.from_euler(order, angles[:, ["xyz".index(axis) for axis in order]], degrees)
