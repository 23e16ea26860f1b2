"""Scripts: TOML that tells a character, step by step, what to do and in which style."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mocaptk.errors import InputError
from mocaptk.formats.text import read_text
from mocaptk.settings import parse_toml, refuse_unknown

MAX_SECONDS = 600
MAX_METRES = 1000
_KEYS = ("style", "to", "heading", "seconds")


@dataclass(frozen=True)
class Step:
    style: str
    seconds: float | None = None
    """How long the step lasts. With `to`, this is a time limit."""
    to: complex | None = None
    """Metres on the floor, from where the script starts."""
    heading: float | None = None
    """Radians from +X: the direction to travel in."""


def read_script(path: Path) -> list[Step]:
    document = parse_toml(path, read_text(path))
    tables = document.pop("step", None)
    if document or not (isinstance(tables, list) and tables):
        raise InputError.at(path, "a script is a list of steps. Start each with a line [[step]].")
    steps = []
    for number, table in enumerate(tables, 1):
        try:
            steps.append(_step(table))
        except InputError as error:
            raise InputError.at(path, f"step {number}: {error}") from None
    return steps


def _step(table: Any) -> Step:
    if isinstance(table, dict):
        refuse_unknown(table, _KEYS, "key of a step")
    if not isinstance(table, dict) or not isinstance(table.get("style"), str):
        raise InputError('it needs a style. Write one in quotes, as style = "walk".')
    seconds, to, heading = map(table.get, ("seconds", "to", "heading"))
    if to is not None and heading is not None:
        raise InputError("it has both a place and a heading. Leave out one.")
    if to is None and seconds is None:
        raise InputError("it would never end. Give it seconds, or a place as to = [x, y].")
    if seconds is not None and not (_is_within(seconds, MAX_SECONDS) and seconds > 0):
        raise InputError(f"seconds must be above 0 and at most {MAX_SECONDS}, not {seconds!r}.")
    if heading is not None and not _is_within(heading, 2 * math.pi + 0.01):
        raise InputError(f"heading must be in radians, from -6.28 to 6.28, not {heading!r}.")
    if to is not None:
        if not (isinstance(to, list) and len(to) == 2 and all(map(_is_within, to))):
            raise InputError(f"to must be [x, y] in metres, each within {MAX_METRES}, not {to!r}.")
        to = complex(*to)
    return Step(table["style"], seconds, to, heading)


def _is_within(value: Any, most: float = MAX_METRES) -> bool:
    return type(value) in (int, float) and abs(value) <= most
