"""An .npz of demonstrations, whose steps may be arrays, lists or dictionaries."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocaptk.formats.episodes import Columns, missing
from mocaptk.formats.numpy_files import Allowance, load_npz
from mocaptk.formats.refusals import FormatError
from mocaptk.motion.episode import OBSERVATION

_TIME_LIMIT = "TimeLimit.truncated"
_OBJECT_BYTES = 32

Rows = Sequence[Any] | NDArray[Any]


def load_fields(content: bytes, needed: dict[str, str], *optional: str) -> dict[str, NDArray[Any]]:
    """`needed` says what each field means that the archive must have."""
    fields = load_npz(content, (*needed, *optional))
    for name, meaning in needed.items():
        if name not in fields:
            raise missing(name, meaning)
    allowance = Allowance(content)
    for name, array in fields.items():
        _measure(array, allowance, 0)
        if not array.ndim:
            raise FormatError(f"{name!r} is a single value, and not an array with rows")
    return fields


def _measure(value: object, allowance: Allowance, depth: int) -> None:
    """Lists in a pickle can share their items, or hold themselves."""
    allowance.spend(_OBJECT_BYTES + getattr(value, "nbytes", 0), depth)
    if isinstance(value, np.ndarray):
        value = list(value.flat) if value.dtype.hasobject else ()
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _measure(item, allowance, depth + 1)


def stacked(name: str, rows: object) -> NDArray[Any]:
    """A field that must be numbers."""
    array = _numbers(rows)
    if array is None or not array.ndim:
        raise FormatError(f"{name!r} is not numbers of one shape at every step")
    return array


def observations_of(rows: Rows) -> Columns:
    has_keys = len(rows) and isinstance(rows[0], dict)
    return _columns(rows) if has_keys else {OBSERVATION: _numbers(rows)}


def infos_of(rows: Rows) -> tuple[Columns, bool | None]:
    """The infos, and whether the last one says that a time limit ended the episode, if it says."""
    last = rows[-1] if len(rows) else None
    timed_out = last.get(_TIME_LIMIT) if isinstance(last, dict) else None
    infos = {key: column for key, column in _columns(rows).items() if key != _TIME_LIMIT}
    return infos, None if timed_out is None else bool(timed_out)


def _columns(rows: Rows) -> Columns:
    """Of a dictionary for each step."""
    gathered: dict[str, list[Any]] = {}
    for row in rows:
        for key, value in row.items() if isinstance(row, dict) else ():
            gathered.setdefault(key, []).append(value)
    columns: dict[str, NDArray[Any] | None] = {}
    for key, values in gathered.items():
        if len(values) < len(rows):
            columns[key] = None
        elif isinstance(values[0], dict):
            columns |= {f"{key}/{inner}": array for inner, array in _columns(values).items()}
        else:
            columns[key] = _numbers(values)
    return columns


def _numbers(value: object) -> NDArray[Any] | None:
    if isinstance(value, np.ndarray) and value.dtype.hasobject:
        value = value.tolist()
    if isinstance(value, list | tuple):
        parts = [_numbers(item) for item in value]
        if any(part is None for part in parts):
            return None
        try:
            return np.array(parts)
        except ValueError:
            return None
    array = np.asarray(value)
    return array if array.dtype.kind in "biuf" else None
