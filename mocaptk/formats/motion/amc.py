"""Reads Acclaim motions (.amc), with the skeleton (.asf) that lies beside them."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.asf import DOFS, Bone, read_asf, statements, values
from mocaptk.formats.motion.checks import build_motion, check_size, checked_fps
from mocaptk.formats.motion.conventions import RawMotion
from mocaptk.formats.text import files_in, plain_text

_CMU_FPS = 120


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
        take.warnings.append(f"line {line}: the file stops inside frame {label}; it was dropped")
    for frame, (label, line) in zip(take.frames, take.labels, strict=True):
        if len(frame) < len(moved):
            name = bones[min(moved - frame.keys())].name
            raise FormatError(f"frame {label} has no values for {name}", line=line)
    if still := [bone.name for index, bone in enumerate(bones) if bone.dofs and index not in moved]:
        take.warnings.append(f"no frame has values for {', '.join(still)}; left at rest")
    if np.any(np.diff([label for label, _ in take.labels]) != 1):
        take.warnings.append("its frame numbers skip or repeat; the frames were read as they come")
    if any("l" in bones[index].dofs for index in moved):
        take.warnings.append("its length channels were ignored: bones keep their lengths")


def _local_transform(bone: Bone, columns: Floats, degrees: bool) -> tuple[Floats, Rotation]:
    """(frames, dofs) values to a (frames, 3) shift and a turn, in the bone's own axes."""
    full = np.zeros((len(columns), len(DOFS)))
    full[:, [DOFS.index(dof) for dof in bone.dofs]] = columns
    order = "".join(dof[1] for dof in bone.dofs if dof[0] == "r")
    return full[:, :3], _euler(full[:, 3:6], order or "x", degrees)


def _euler(angles: Floats, order: str, degrees: bool) -> Rotation:
    """(frames, 3) angles about the fixed X, Y and Z, applied in this order."""
    return Rotation.from_euler(order, angles[:, ["xyz".index(axis) for axis in order]], degrees)
