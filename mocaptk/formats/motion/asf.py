"""Acclaim skeleton files (.asf), which the motions in .amc files refer to."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.files import read_bytes
from mocaptk.formats.errors import FormatError, errors_naming
from mocaptk.formats.motion.checks import MAX_LENGTH, check_size, tree_order
from mocaptk.formats.text import plain_text, refuse_lookalikes
from mocaptk.motion.rotations import unit

DOFS = ("tx", "ty", "tz", "rx", "ry", "rz", "l")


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
    refuse_lookalikes(path, content)
    asf, section, links = Asf(), "", []
    with errors_naming(path):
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
