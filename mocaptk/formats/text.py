"""Text files as they are really saved: any encoding, line ending and spelling of numbers."""

import codecs
import json
import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mocaptk.arrays import Bytes, Floats, Ints, compiled
from mocaptk.errors import InputError
from mocaptk.formats.refusals import FormatError, NotMotionError

MAX_BYTES = 2**30

_FOREIGN = {
    rb"Kaydara FBX|; FBX": "this is an FBX file. Export it as BVH or glTF, as Blender can.",
    rb"version https://git-lfs": "this is a Git LFS pointer, not the data. Run `git lfs pull`.",
    rb"(?i:<!doctype html|<html)": "this is an HTML web page. Download the raw file instead.",
    rb"PK\x03\x04|\x1f\x8b": "this is a compressed archive. Unpack it first.",
}
_WIDE = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_TYPESET = {"\N{MINUS SIGN}": "-", "\N{NO-BREAK SPACE}": " ", "\N{BYTE ORDER MARK}": ""}
_POWERS = 10.0 ** np.arange(309)


def read_bytes(path: Path) -> bytes:
    """A file's content, or an InputError that says why it cannot be had."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError.at(path, "this is not a file. Give the path of a file.")
        if status.st_size > MAX_BYTES:
            raise InputError.at(path, f"larger than the limit of {MAX_BYTES >> 30} GiB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError.at(path, f"{error.strerror}. Check the path and its rights.") from None


def files_in(folder: Path, suffix: str) -> list[Path]:
    """A folder's visible files with this suffix in any letter case, if it can be listed."""
    try:
        with os.scandir(folder) as entries:
            names = [e.name for e in entries if e.name.lower().endswith(suffix) and e.is_file()]
    except OSError:
        return []
    return [folder / name for name in sorted(names) if not name.startswith(".")]


def refuse_foreign(path: Path, content: bytes) -> None:
    """Refuse, by name, what often turns up in place of a motion file."""
    if not content or content.isspace():
        error = NotMotionError if path.suffix.lower() == ".txt" else InputError
        raise error.at(path, "the file is empty. Export or download it again.")
    if path.suffix.lower() == ".npz" and content.startswith(b"PK"):
        return
    start = content[:256].removeprefix(codecs.BOM_UTF8).lstrip()
    for pattern, message in _FOREIGN.items():
        if re.match(pattern, start):
            raise InputError.at(path, message)


def plain_text(content: bytes) -> bytes:
    """As UTF-8, with a line feed ending each line and plain spaces and minus signs."""
    encoding = next((name for mark, name in _WIDE.items() if content.startswith(mark)), None)
    if encoding is None and content[:8].count(0) == 4:
        encoding = "utf-16-le" if content[0] else "utf-16-be"
    if encoding or not content.isascii():
        try:
            text = content.decode(encoding or "utf-8", "replace" if encoding else "strict")
        except UnicodeDecodeError:
            text = content.decode("cp1252", "replace")
        for fancy, plain in _TYPESET.items():
            text = text.replace(fancy, plain)
        content = text.encode()
    if re.search(rb"\r[^\r\n]", content[:4096]):
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return content


def parse_json(text: bytes) -> Any:
    """Parse plain text, less the padding that some programs leave at a file's end."""
    try:
        return json.loads(text.rstrip(b"\0\x1a \t\r\n").decode(errors="replace"))
    except json.JSONDecodeError as error:
        cause = f"its JSON is damaged or cut short ({error.msg.removesuffix(' at').lower()})"
        raise FormatError(cause, line=error.lineno) from None
    except RecursionError:
        raise FormatError("its JSON is nested too deeply") from None


@dataclass(frozen=True)
class Table:
    """The numbers in a stretch of text."""

    values: Floats
    counts: Ints
    """How many values each line holds, for the lines that hold any."""
    lines: Ints
    """The numbers of those lines, from 1 at the start of the text."""
    bad_word: str | None
    """Reading stops at a word that is no finite number. It counts as the last value."""


def read_table(text: bytes, start: int) -> Table:
    """Read numbers from an offset on. A comma is a decimal mark unless points are used too."""
    characters = np.frombuffer(text, np.uint8)[start:]
    decimal_comma = text.find(b",", start) >= 0 and not re.compile(rb"\.\d").search(text, start)
    # Room for the worst case costs nothing: pages that are never written are never mapped.
    room = len(characters) // 2 + 2
    values, counts = np.empty(room), np.empty(len(characters) + 1, np.int32)
    mark = ord("," if decimal_comma else ".")
    total, line_count, bad = _scan(characters, mark, _POWERS, values, counts)
    word = text[start + bad : start + bad + 40].split()[0] if bad >= 0 else None
    used = np.flatnonzero(counts[:line_count])
    return Table(
        values=values[:total],
        counts=counts[used],
        lines=used + text.count(b"\n", 0, start) + 1,
        bad_word=None if word is None else word.decode(errors="replace"),
    )


@compiled
def _scan(
    text: Bytes, mark: int, powers: Floats, values: Floats, counts: Ints
) -> tuple[int, int, int]:
    """Returns the number of values and of lines, and the offset of a bad word or -1."""
    size, i, total, line, line_start = len(text), 0, 0, 0, 0
    while i < size:
        c = text[np.uintp(i)]
        if c == 10:  # line feed
            counts[line] = total - line_start
            i, line, line_start = i + 1, line + 1, total
            continue
        if c <= 32 or c == 59 or (c == 44 and mark != 44):  # control, space, semicolon, comma
            i += 1
            continue
        if c == 35:  # a comment
            while i < size and text[i] != 10:
                i += 1
            continue

        word = i
        sign = 1.0 - 2.0 * (c == 45)
        i += (c == 45) | (c == 43)
        mantissa, first = 0.0, i
        while i < size and 48 <= text[np.uintp(i)] <= 57:
            mantissa = mantissa * 10 + (text[np.uintp(i)] - 48)
            i += 1
        digits, exponent, c = i - first, 0, text[np.uintp(i)] if i < size else 32
        if c == mark:
            i += 1
            first, fraction = i, 0
            while i < size and i - first < 18 and 48 <= text[np.uintp(i)] <= 57:
                fraction = fraction * 10 + (text[np.uintp(i)] - 48)
                i += 1
            mantissa, exponent = mantissa * powers[np.uintp(i - first)] + fraction, first - i
            while i < size and 48 <= text[np.uintp(i)] <= 57:  # beyond any use
                i += 1
            digits, c = digits + i - first, text[np.uintp(i)] if i < size else 32
        if digits and i + 1 < size and (c | 32) == 101:  # e or E
            direction = -1 if text[i + 1] == 45 else 1
            i += 2 if text[i + 1] == 45 or text[i + 1] == 43 else 1
            power, digits = 0, 0
            while i < size and 48 <= text[i] <= 57:
                power = min(power * 10 + (text[i] - 48), 999)
                i, digits = i + 1, digits + 1
            exponent += direction * power
        scale = powers[min(abs(exponent), 308)]
        value = mantissa / scale if exponent < 0 else mantissa * scale
        values[total] = sign * value
        total += 1
        c = text[np.uintp(i)] if i < size else 32
        if not digits or value > 1e30 or not (c <= 32 or c == 59 or (c == 44 and mark != 44)):
            counts[line] = total - line_start
            return total, line + 1, word
    counts[line] = total - line_start
    return total, line + 1, -1
