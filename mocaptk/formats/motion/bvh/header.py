"""The HIERARCHY section of a BVH file."""

import math
import re
from functools import lru_cache

import numpy as np

from mocaptk.arrays import Bools
from mocaptk.formats.errors import FormatError
from mocaptk.formats.motion.checks import MAX_JOINTS, MAX_LENGTH
from mocaptk.formats.text import line_at
from mocaptk.motion.motion import Skeleton

CHANNELS = [axis + kind for kind in ("position", "rotation", "scale") for axis in "XYZ"]
LETTERS = "xyzXYZ"
"""The short names of the positions and rotations in CHANNELS."""
_CODES = {name.lower(): code for code, name in enumerate(CHANNELS)}

_STATEMENT = re.compile(
    rb"""\s*+(?:
      (?P<close>\})
    | OFFSET\b(?P<offset>(?:\s++(?:[-+.,\d][^\s{}\#]*+|nan|inf)){0,3}+)
    | CHANNELS\b(?P<channels>(?:\s++(?!OFFSET|JOINT|END|MOTION|ROOT)[^\s{}\#]++){0,16}+)
    | (?:ROOT|JOINT)\b(?P<joint>[^\n{]*+) (?:\s|(?:\#|//)[^\n]*)*+ \{
    | END[\s_]*SITE(?P<site>[^\n{]*+) (?:\s|(?:\#|//)[^\n]*)*+ \{
    | (?P<motion>MOTION\b)
    | (?P<skip>HIERARCHY\b | (?:\#|//)[^\n]*)
    | (?P<unknown>\S{1,40})
    )""",
    re.IGNORECASE | re.VERBOSE,
)


class Header:
    """Parses up to the word MOTION. Its methods raise ValueError at a statement that is wrong."""

    def __init__(self, text: bytes) -> None:
        self.names: list[str] = []
        self.parents: list[int] = []
        self.offsets: list[tuple[float, ...]] = []
        self.tips: list[tuple[float, ...]] = []
        self.channels: list[tuple[int, int]] = []  # by column: its joint, and index in CHANNELS
        self.spans: list[tuple[int, int]] = []  # by joint: its first column, and its end
        self.starts: list[int] = []  # by joint: the offset of its name in the text
        self.open: list[tuple[int, bool]] = []  # blocks: their joint, and whether an End Site
        for match in _STATEMENT.finditer(text):
            kind = match.lastgroup or "skip"
            try:
                if kind == "motion":
                    self.skeleton, self.end = self._finish(), match.end()
                    return
                if kind != "skip":
                    self._take(kind, match[kind], match.start(kind))
            except ValueError as error:
                raise FormatError(str(error), line=line_at(text, match.start(kind))) from None
        raise FormatError("there is no MOTION section", "Export the file again, with animation.")

    def describe(self, column: int) -> str:
        joint, code = self.channels[column]
        return f"{self.names[joint]} {CHANNELS[code]}"

    def channel_letters(self, is_relative: Bools) -> str:
        """As `FileLayout.channels`, given by joint whether it has the +. Scales are left out."""
        letters = "".join(LETTERS[code : code + 1] or " " for _, code in self.channels)
        own = (letters[slice(*span)].replace(" ", "") for span in self.spans)
        return ",".join(each + "+" * int(plus) for each, plus in zip(own, is_relative, strict=True))

    def _take(self, kind: str, content: bytes, offset: int) -> None:
        if kind == "joint":
            self._add_joint(content.decode().strip())
            self.starts.append(offset)
        elif kind == "unknown" or not self.open:
            word = content.decode(errors="replace").strip()
            if not self.names:
                raise ValueError(f"this is not BVH: {word!r} stands where a ROOT block should")
            raise ValueError(f"unexpected {word!r}: the braces may be unbalanced")
        elif kind == "close":
            self.open.pop()
        elif kind == "offset":
            self._set_offset(content)
        elif kind == "site":
            self.open.append((self.open[-1][0], True))
        else:
            self._add_channels(self.open[-1][0], content)

    def _add_channels(self, joint: int, text: bytes) -> None:
        first = len(self.channels)
        try:
            if self.spans[joint][1]:
                raise ValueError("has CHANNELS twice")
            self.channels += [(joint, code) for code in _codes(text)]
        except ValueError as error:
            raise ValueError(f"{self.names[joint]} {error}") from None
        self.spans[joint] = first, len(self.channels)

    def _add_joint(self, name: str) -> None:
        if self.names and not self.open:
            raise ValueError(f"a second ROOT, {name}: a file must hold one skeleton")
        if len(self.names) == MAX_JOINTS:
            raise ValueError(f"more than the limit of {MAX_JOINTS} joints")
        self.parents.append(self.open[-1][0] if self.open else -1)
        self.open.append((len(self.names), False))
        self.names.append(name)
        self.offsets.append((0.0, 0.0, 0.0))
        self.tips.append((0.0, 0.0, 0.0))
        self.spans.append((0, 0))

    def _set_offset(self, text: bytes) -> None:
        joint, is_site = self.open[-1]
        try:
            x, y, z = map(float, text.replace(b",", b" " if b"." in text else b".").split())
        except ValueError:
            x = y = z = math.nan
        if not abs(x) + abs(y) + abs(z) < MAX_LENGTH:
            found, name = " ".join(text.decode(errors="replace").split()), self.names[joint]
            raise ValueError(f"the OFFSET of {name} is {found!r}, not three usable numbers")
        (self.tips if is_site else self.offsets)[joint] = x, y, z

    def _finish(self) -> Skeleton:
        if self.open:
            raise ValueError(f"unbalanced braces: {self.names[self.open[-1][0]]} is never closed")
        if not self.channels:
            raise ValueError("no joint has any CHANNELS")
        return Skeleton(tuple(self.names), *map(np.array, (self.parents, self.offsets, self.tips)))


@lru_cache(maxsize=64)
def _codes(text: bytes) -> list[int]:
    """Parse the text after the word CHANNELS. It is cached, as most joints have the same text."""
    count, *listed = text.decode(errors="replace").split() or ["no"]
    for word in listed:
        if word.lower() not in _CODES:
            raise ValueError(f"has the unknown channel {word}")
    if count != str(len(listed)):
        raise ValueError(f"declares {count} channels but lists {len(listed)}")
    return [_CODES[word.lower()] for word in listed]
