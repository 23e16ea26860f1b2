"""Reads DeepMimic's text clips: JSON rows of a duration, the root's position and joint angles."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.files import read_bytes
from mocaptk.formats.errors import FormatError, NotMotionError, errors_naming
from mocaptk.formats.motion.bodies import Body, Joint, built_in_body
from mocaptk.formats.motion.checks import check_size, checked_fps, finite, round_fps
from mocaptk.formats.motion.conventions import RawMotion, change_axes
from mocaptk.formats.motion.keyframes import Track, fps_of_keys, frame_times
from mocaptk.formats.text import files_in, parse_json, plain_text
from mocaptk.motion.motion import Motion

_KINDS = {"spherical": "ball", "revolute": "hinge", "fixed": "fixed"}
_FACING_Z = np.array([[0, 0, -1], [0, 1, 0], [1, 0, 0]], float)
"""DeepMimic's characters face +X, where those of other Y-up files face +Z."""


def read_deepmimic(path: Path, content: bytes, fps: float | None) -> RawMotion:
    text = _uncommented(content)
    if not (text.lstrip().startswith(b"{") and re.search(rb'"Frames"\s*:|"Loop"\s*:', text)):
        if _is_character(text):
            cure = "Give a clip, and keep this file beside it."
            raise NotMotionError("this is a DeepMimic character, not a motion", cure)
        cause = "this text is not a DeepMimic clip, which is JSON with `Frames`"
        raise NotMotionError(cause, "Give a motion file.")
    rows = finite("Frames", parse_json(text)["Frames"], None, None)
    body = _find_body(path, rows.shape[1] - 1)
    check_size(len(rows), len(body.joints))
    motion = body.pose(rows[:, 1:], fps or 1)
    if fps is None:
        motion = _with_durations(motion, rows[:, 0])
    return RawMotion(change_axes(motion, _FACING_Z), unit=1.0, up="y")


def character_files(path: Path) -> list[Path]:
    """The characters that a clip may be for: the one whose name starts the clip's, or else all.

    They are looked for beside it, and in ../characters as in DeepMimic's own layout.
    """
    folders = path.parent, path.absolute().parent.parent / "characters"
    others = [file for at in folders for file in files_in(at, ".txt") if file.name != path.name]
    named = [file for file in others if path.stem.lower().startswith(file.stem.lower())]
    named = sorted(filter(_holds_character, named), key=lambda file: -len(file.stem))
    return named[:1] or list(filter(_holds_character, others))


def _uncommented(content: bytes) -> bytes:
    """As plain text. DeepMimic's own parser allows lines of comment in its JSON."""
    return re.sub(rb"(?m)^[ \t]*//.*", b"", plain_text(content))


def _is_character(text: bytes) -> bool:
    return re.match(rb'\s*\{\s*"(Skeleton|BodyDefs|DrawShapeDefs)"', text) is not None


def _holds_character(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            return _is_character(_uncommented(stream.read(256)))
    except (FormatError, OSError):
        return False


def _find_body(path: Path, width: int) -> Body:
    """The skeleton for frames of this many values, the duration left out."""
    bodies = {file.name: _read_character(file) for file in character_files(path)}
    fitting = {name: body for name, body in bodies.items() if body.width == width}
    first = next(iter(fitting.values()), built_in_body("deepmimic"))
    if any(body != first for body in fitting.values()):
        cure = "Start the clip's name with its character's, as in humanoid3d_walk.txt."
        raise FormatError(f"it fits several characters: {', '.join(fitting)}", cure)
    if first.width != width:
        raise FormatError(
            f"its frames have {width + 1} values, so it is not for DeepMimic's humanoid "
            f"({first.width + 1}), and a DeepMimic clip holds no skeleton of its own",
            "Put its character file beside it, such as dog3d.txt for dog3d_pace.txt.",
        )
    return first


def _read_character(path: Path) -> Body:
    with errors_naming(path):
        character = parse_json(_uncommented(read_bytes(path)))
        listed = character["Skeleton"]["Joints"]
        check_size(1, len(listed))
        # A last bone is taken to end as far beyond its shape's centre as it starts before it.
        ends = {part["ID"]: _vector(part, "Attach", 2) for part in character.get("BodyDefs", [])}
        parents = {joint["Parent"] for joint in listed}
        tips = {index: end for index, end in ends.items() if index not in parents}
        joints = [_joint(fields, tips.get(at, (0, 0, 0))) for at, fields in enumerate(listed)]
        if joints[0].parent != -1:
            raise FormatError("its first joint is not the root")
    standard = built_in_body("deepmimic")
    is_standard = list(map(_dimensions, joints)) == list(map(_dimensions, standard.joints))
    return standard if is_standard else Body(tuple(joints), ball_width=4)


def _joint(fields: dict[str, Any], tip: tuple[float, ...]) -> Joint:
    name, parent, rest = fields["Name"], int(fields["Parent"]), _vector(fields, "AttachTheta")
    if parent == -1:
        return Joint(name, parent, tip=tip, rest=rest)
    if fields["Type"] not in _KINDS:
        cure = f"Use only {', '.join(_KINDS)} joints, or export the motion as BVH."
        raise FormatError(f"the joint {name} is of the type {fields['Type']!r}", cure)
    return Joint(name, parent, _KINDS[fields["Type"]], _vector(fields, "Attach"), tip, rest=rest)


def _vector(fields: dict[str, Any], prefix: str, scale: float = 1) -> tuple[float, ...]:
    return tuple(scale * finite(prefix, [fields.get(prefix + axis, 0) for axis in "XYZ"], 3))


def _dimensions(joint: Joint) -> tuple[object, ...]:
    return joint.name, joint.parent, joint.kind, *joint.offset, *joint.rest


def _with_durations(motion: Motion, durations: Floats) -> Motion:
    """Time the motion by each frame's duration in seconds. The last duration is not used."""
    steps = durations[:-1]
    if not len(steps):
        return replace(motion, fps=30.0)
    if steps.min() <= 0:
        cause = f"frame {steps.argmin()} lasts {steps.min():g} s"
        raise FormatError(cause, "Correct it, or give the frame rate with --fps.")
    if np.ptp(steps) < 0.01 * steps.mean():
        return replace(motion, fps=checked_fps(round_fps(1 / steps.mean())))
    keys = np.append(0, np.cumsum(steps))
    fps = checked_fps(fps_of_keys(keys)[0])
    times = frame_times(keys, fps, len(motion.parents))
    translations, rotations = (
        Track(keys, values).at(times).astype(np.float32)
        for values in (motion.translations, motion.rotations)
    )
    motion = replace(motion, fps=fps, translations=translations, rotations=rotations)
    return motion.warn(
        f"The frames differ in duration, so they were resampled at {fps:g} frames a second. "
        "To keep every pose exactly, give all frames the same duration."
    )
