"""The HIERARCHY section of a BVH file."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mocaptk.errors import InputError
from mocaptk.formats.checks import MAX_JOINTS, MAX_LENGTH
from mocaptk.motion.motion import Skeleton

CHANNELS = [axis + kind for kind in ("position", "rotation", "scale") for axis in "XYZ"]
_CODES = {name.lower(): code for code, name in enumerate(CHANNELS)}

_STATEMENT = re.compile(
    rb"""\s*+(?:
      (?P<open>\{) | (?P<close>\})
    | OFFSET\b(?P<offset>(?:\s++(?:[-+.,\d][^\s{}\#]*+|nan|inf)){0,3}+)
    | CHANNELS\b(?P<channels>(?:\s++(?!OFFSET|JOINT|END|MOTION|ROOT)[^\s{}\#]++){0,16}+)
    | (?:ROOT|JOINT)\b(?P<joint>[^\n{]*)
    | END[\s_]*SITE(?P<site>[^\n{]*)
    | (?P<motion>MOTION\b)
    | (?P<skip>HIERARCHY\b | (?:\#|//)[^\n]*)
    | (?P<unknown>\S{1,40})
    )""",
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True)
class Header:
    skeleton: Skeleton
    channels: list[tuple[int, int]]
    """For each column of the table: its joint, and its place in CHANNELS."""
    end: int
    """Offset of the text after the word MOTION."""

    def describe(self, column: int) -> str:
        joint, code = self.channels[column]
        return f"{self.skeleton.names[joint]} {CHANNELS[code]}"


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    tip: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])


def read_header(path: Path, text: bytes) -> Header:
    """Parse up to the word MOTION."""
    parser = _Parser()
    for match in _STATEMENT.finditer(text):
        kind = match.lastgroup or "skip"
        try:
            if kind == "motion":
                return Header(parser.finish(), parser.channels, match.end())
            parser.take(kind, match[kind])
        except ValueError as error:
            line = text.count(b"\n", 0, match.start(kind)) + 1
            raise InputError.at(path, f"{error} Correct it, or export it again.", line) from None
    raise InputError.at(path, "there is no MOTION section. Export the file again, with animation.")


class _Parser:
    """Takes one statement at a time, and raises ValueError at one that cannot be right."""

    def __init__(self) -> None:
        self.joints: list[_Joint] = []
        self.channels: list[tuple[int, int]] = []
        self.open: list[tuple[int, bool]] = []  # blocks: their joint, and whether an End Site
        self.pending: tuple[int, bool] | None = None  # named, but its brace is yet to come

    def take(self, kind: str, content: bytes) -> None:
        if kind == "skip":
            return
        if kind == "open" and self.pending:
            self.open.append(self.pending)
            self.pending = None
        elif self.pending:
            raise ValueError(f"{self.joints[self.pending[0]].name} lacks an opening brace.")
        elif kind == "joint":
            self._add_joint(content.decode().strip())
        elif kind in ("open", "unknown") or not self.open:
            word = content.decode(errors="replace").strip()
            if not self.joints:
                raise ValueError(f"this is not BVH: {word!r} stands where HIERARCHY should.")
            raise ValueError(f"unexpected {word!r}: are the braces unbalanced?")
        elif kind == "close":
            self.open.pop()
        elif kind == "site":
            self.pending = (self.open[-1][0], True)
        elif kind == "offset":
            self._set_offset(content.decode().split())
        else:
            self._add_channels(content.decode().split())

    def _add_joint(self, name: str) -> None:
        if self.joints and not self.open:
            raise ValueError(f"a second ROOT, {name}: a file must hold one skeleton.")
        if len(self.joints) == MAX_JOINTS:
            raise ValueError(f"more than the limit of {MAX_JOINTS} joints.")
        self.pending = (len(self.joints), False)
        self.joints.append(_Joint(name, self.open[-1][0] if self.open else -1))

    def _set_offset(self, words: list[str]) -> None:
        index, is_site = self.open[-1]
        joint = self.joints[index]
        try:
            x, y, z = (float(word.rstrip(",;").replace(",", ".")) for word in words)
        except ValueError:
            x = y = z = math.nan
        if not abs(x) + abs(y) + abs(z) < MAX_LENGTH:
            found = " ".join(words)
            raise ValueError(f"the OFFSET of {joint.name} is {found!r}, not three usable numbers.")
        (joint.tip if is_site else joint.offset)[:] = x, y, z

    def _add_channels(self, words: list[str]) -> None:
        index = self.open[-1][0]
        name = self.joints[index].name
        count, *listed = words or ["no"]
        for word in listed:
            if word.lower() not in _CODES:
                raise ValueError(f"{name} has the unknown channel {word}.")
            self.channels.append((index, _CODES[word.lower()]))
        if count != str(len(listed)):
            raise ValueError(f"{name} declares {count} channels but lists {len(listed)}.")

    def finish(self) -> Skeleton:
        if self.open:
            name = self.joints[self.open[-1][0]].name
            raise ValueError(f"unbalanced braces: {name} is never closed.")
        if not self.channels:
            raise ValueError("no joint has any CHANNELS.")
        return Skeleton(
            names=tuple(joint.name for joint in self.joints),
            parents=np.array([joint.parent for joint in self.joints]),
            offsets=np.array([joint.offset for joint in self.joints]),
            tips=np.array([joint.tip for joint in self.joints]),
        )
