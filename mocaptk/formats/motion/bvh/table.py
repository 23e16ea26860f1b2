"""Reads a text of numbers, several times as fast as numpy can."""

import re
from dataclasses import dataclass

import numpy as np

from mocaptk.arrays import Bytes, Floats, Ints, compiled
from mocaptk.formats.motion.checks import MAX_LENGTH
from mocaptk.formats.text import line_at

_POWERS = 10.0 ** np.arange(309)
_DECIMAL_POINT = re.compile(rb"(?m)^[^#/\n]*?\.\d")
_NEWLINE, _SPACE, _HASH, _PLUS, _COMMA, _MINUS, _POINT, _SLASH, _SEMICOLON = b"\n #+,-./;"
_ZERO, _NINE, _E = b"09e"


@dataclass(frozen=True)
class Table:
    values: Floats
    """In single precision."""
    counts: Ints
    """How many values each line holds, for the lines that hold any."""
    lines: Ints
    """The numbers of those lines, from 1 at the start of the text."""
    bad_word: str | None
    """Reading stops at a word that is no number within MAX_LENGTH. It counts as the last value."""


def read_table(text: bytes, start: int) -> Table:
    """Read from an offset on. A comma is a decimal mark unless points are used too."""
    decimal_comma = text.find(b",", start) >= 0 and not _DECIMAL_POINT.search(text, start)
    characters = np.frombuffer(text if text[-1:].isspace() else text + b"\n", np.uint8)[start:]
    # Room for the worst case costs nothing: pages that are never written are never mapped.
    values = np.empty(len(characters) // 2 + 2, np.float32)
    counts = np.empty(len(characters) + 1, np.int32)
    total, lines, bad = _scan(characters, _COMMA if decimal_comma else _POINT, values, counts)
    word = text[start + bad : start + bad + 40].split()[0] if bad >= 0 else None
    used = np.flatnonzero(counts[:lines])
    return Table(
        values=values[:total],
        counts=counts[used],
        lines=used + line_at(text, start),
        bad_word=None if word is None else word.decode(errors="replace"),
    )


@compiled
def _scan(text: Bytes, mark: int, values: Floats, counts: Ints) -> tuple[int, int, int]:
    """Returns the number of values and of lines, and the offset of a bad word or -1.

    The text ends in white space, so no word can run off its end. Indices are cast to unsigned,
    which spares the test for a negative one.
    """
    size, i, total, line, line_start = len(text), 0, 0, 0, 0
    comma = _SPACE if mark == _COMMA else _COMMA
    while i < size:
        c = text[np.uintp(i)]
        if c <= _SPACE or c in (_SEMICOLON, comma):
            if c == _NEWLINE:
                counts[line] = total - line_start
                line, line_start = line + 1, total
            i += 1
            continue
        if c == _HASH or (c == _SLASH and text[i + 1] == _SLASH):
            while i < size and text[i] != _NEWLINE:
                i += 1
            continue

        word, sign = i, 1.0 - 2.0 * (c == _MINUS)
        i += (c == _MINUS) | (c == _PLUS)
        first, whole, decimals = i, 0, 0
        while _ZERO <= text[np.uintp(i)] <= _NINE:
            whole, i = whole * 10 + (text[np.uintp(i)] - _ZERO), i + 1
        digits = i - first
        if text[np.uintp(i)] == mark:
            i += 1
            while _ZERO <= text[np.uintp(i)] <= _NINE:
                whole, i, decimals = whole * 10 + (text[np.uintp(i)] - _ZERO), i + 1, decimals + 1
        value, digits, c = float(whole), digits + decimals, text[np.uintp(i)]
        if digits > 18:  # the integer has overflowed, so go through them again
            value = 0.0
            for k in range(first, i):
                value = value if text[k] == mark else value * 10 + (text[k] - _ZERO)
        value /= _POWERS[np.uintp(min(decimals, 308))]
        if c | 32 == _E and digits:
            negative = text[i + 1] == _MINUS
            i += 2 if negative or text[i + 1] == _PLUS else 1
            first, power = i, 0
            while _ZERO <= text[i] <= _NINE:
                power, i = min(power * 10 + (text[i] - _ZERO), 308), i + 1
            value = value / _POWERS[power] if negative else value * _POWERS[power]
            digits, c = i - first, text[i]
        values[np.uintp(total)] = sign * value
        total += 1
        if not (digits and value <= MAX_LENGTH and (c <= _SPACE or c in (_SEMICOLON, comma))):
            counts[line] = total - line_start
            return total, line + 1, word
        i += c == _SPACE
    counts[line] = total - line_start
    return total, line + 1, -1
