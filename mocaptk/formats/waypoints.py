"""Tables of waypoints or timed commands, as spreadsheets and scripts save them."""

import csv
import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mocaptk.arrays import Bools, Floats
from mocaptk.errors import InputError
from mocaptk.files import read_bytes
from mocaptk.formats.errors import errors_naming
from mocaptk.formats.text import read_text, refuse_lookalikes

MAX_BYTES = 10_000_000
LAYOUTS = ("time,x,y", "time,vx,vy", "time,speed,heading", "x,y,speed", "x,y")
"""A table has the first of these whose columns it has."""

_ALIASES = {"t": "time", "seconds": "time", "v": "speed"}
_LENGTHS = {"m": 1, "cm": 0.01, "mm": 0.001, "km": 1000, "in": 0.0254, "ft": 0.3048}
_SPEEDS = {f"{name}/s": size for name, size in _LENGTHS.items()} | {"km/h": 1 / 3.6, "mph": 0.44704}
# The degree sign of Windows-1252 is the same byte as U+FF70 in Shift-JIS, so it may decode as that.
_DEGREES = dict.fromkeys(["deg", "degrees", "\N{DEGREE SIGN}", "\uff70"], math.pi / 180)
_UNITS: dict[str, dict[str, float]] = {
    "time": {"s": 1, "sec": 1, "seconds": 1, "ms": 0.001, "min": 60},
    "heading": {"rad": 1, "radians": 1} | _DEGREES,
    **dict.fromkeys(["x", "y", "z"], _LENGTHS | {"metres": 1, "meters": 1}),
    **dict.fromkeys(["speed", "vx", "vy"], _SPEEDS),
}
_TITLE = re.compile(r"([a-z]*)[\s_(\[]*(.*?)[\s)\]]*")
_ERROR_VALUE = re.compile(
    r"""(\#[¡¿]?[^\W\d_a-z][^\Wa-z]*(?:(?:/[^\Wa-z]+)+[!?]?|[!?])|\#NV)
      (?=\s*([,;\t]|$)|\ +[-+.\d\#])
    | (\#[^\W\d_a-z][^\Wa-z]+|\#{3,})(?=\ *[,;\t]\ *[-+.\d\#])""",
    re.VERBOSE,
)
"""A spreadsheet's error in any language: #N/A, #DIV/0!, #WERT!, or #### from a narrow column."""
_EPOCH = 1e6  # seconds: a first time later than this is a date
_CURE = f"Its first line must name the columns, as one of: {'; '.join(reversed(LAYOUTS))}."


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_waypoints(path: Path) -> dict[str, Floats]:
    """The columns of one of the layouts, in metres, seconds and radians."""
    header, *rows = _read_rows(path)
    titles = _titles(header)
    if not (layout := _layout(titles)) or not rows:
        raise InputError.at(path, f"it is not a table of waypoints or commands. {_CURE}")
    if all(
        row.cells[0] == str(n) and len(row.cells) == len(header.cells) + 1
        for n, row in enumerate(rows, 1)
    ):
        rows = [_Row(row.line, row.cells[1:]) for row in rows]  # R numbers its rows, with no title

    def refuse(bad: Bools, message: str) -> None:
        if bad.any():
            raise InputError.at(path, message, rows[bad.argmax()].line)

    refuse(
        np.array([any(row.cells[len(header.cells) :]) for row in rows]),
        "it has more cells than there are columns. Separate decimal commas with semicolons.",
    )
    columns = {}
    for key in layout + ["z"] * ("z" in titles and "x" in layout):
        at, unit = titles[key]
        if unit and unit not in _UNITS[key]:
            known = ", ".join(_UNITS[key])
            raise InputError.at(path, f"{key} cannot be in {unit!r}. Use: {known}.", header.line)
        cells = ["".join(row.cells[at : at + 1]) for row in rows]
        if key == "speed" and "x" in layout:
            cells[-1] = "0"  # no segment starts at the last waypoint
        columns[key] = np.array(list(map(_number, cells))) * _UNITS[key].get(unit, 1)
        refuse(~(np.abs(columns[key]) < 1e15), f"{key} is not a number. Correct it.")

    if "time" in columns:
        times = columns["time"]
        times -= times[0] * (times[0] > _EPOCH)
        refuse(np.append(times[0] < 0, np.diff(times) <= 0), "times must rise from 0 or later.")
    elif "speed" in columns:
        refuse(columns["speed"][:-1] <= 0, "this speed is not above 0. To wait, use time,x,y.")
    if "heading" in columns and not titles["heading"][1]:
        message = "this is over a whole turn. Name the column `heading (deg)` or `heading (rad)`."
        refuse(np.abs(columns["heading"]) > 6.3, message)
    if "z" in columns and np.ptp(columns.pop("z")) > max(np.ptp(columns["y"]), 0.3):
        raise InputError.at(path, "it moves along z, which is up here. Name the floor's axes x, y.")
    return columns


def _titles(header: _Row) -> dict[str, tuple[int, str]]:
    """Each column's index and unit, by name. Of `x` and `x_error`, the shorter title wins."""
    titles = {}
    for at, cell in sorted(enumerate(header.cells), key=lambda pair: -len(pair[1])):
        if title := _TITLE.fullmatch(cell.lower()):
            titles[_ALIASES.get(title[1], title[1])] = at, title[2]
    return titles


def _layout(titles: dict[str, tuple[int, str]]) -> list[str]:
    layouts = (layout.split(",") for layout in LAYOUTS)
    return next((keys for keys in layouts if set(keys) <= set(titles)), [])


def _read_rows(path: Path) -> list[_Row]:
    """The header first, and without comments and empty rows."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError.at(path, f"it is over {MAX_BYTES / 1e6:g} MB. Use fewer waypoints.")
    with errors_naming(path):
        refuse_lookalikes(path, read_bytes(path))
    lines: list[tuple[int, str]] = []
    commented = []
    for number, line in enumerate(read_text(path).decode().split("\n"), 1):
        if error := _ERROR_VALUE.match(line.lstrip(' \t"')):
            cause = f"this row starts with {error[0]}, a spreadsheet's error value."
            raise InputError.at(path, f"{cause} Correct the cell, or delete the row.", number)
        if line.lstrip().startswith("#"):
            commented += [] if lines else [(number, line.strip().lstrip("# "))]
        elif line.strip(",; \t\r\x1a") and not line.startswith("sep="):
            has_comment = '"' not in line and not _ERROR_VALUE.search(line)
            lines.append((number, (line.partition("#")[0] if has_comment else line).strip(" \r")))
    if not lines:
        raise InputError.at(path, f"it has no rows. {_CURE}")
    try:
        lines = lines[_title_rows(lines) :]
        rows = [_split(*line, _delimiter(lines[0][1])) for line in lines]
        above = [_split(number, line, _delimiter(line)) for number, line in commented[-1:]]
    except csv.Error:
        raise InputError.at(path, f"it is not CSV. {_CURE}") from None
    if not all(math.isfinite(_number(cell)) for cell in rows[0].cells):
        return rows
    if above and _layout(_titles(above[0])):  # numpy writes its header as a comment
        return above + rows
    if rows[0].cells == ["0", "1"] and all("." in row.cells[-1] for row in rows[1:]):
        del rows[0]  # pandas numbers columns that have no names
    return [_Row(0, ["x", "y"] if rows and len(rows[0].cells) == 2 else []), *rows]


def _title_rows(lines: list[tuple[int, str]]) -> int:
    """How many lines of text, such as a report's title, stand above the header."""
    for count, (number, line) in enumerate(lines[:20]):
        row = _split(number, line, _delimiter(line))
        if _layout(_titles(row)):
            return count
        if math.isfinite(_number(row.cells[0])):
            break
    return 0


def _delimiter(line: str) -> str:
    return next((each for each in ";\t," if each in line), " ")


def _split(number: int, line: str, delimiter: str) -> _Row:
    line = re.sub(r" +(?=[(\[])", "", line)
    (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return _Row(number, [cell.strip() for cell in cells])


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
