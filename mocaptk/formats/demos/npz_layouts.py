"""Reads the .npz demonstrations of OpenAI baselines, stable-baselines and imitation."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocaptk.formats.demos.episodes import Columns, RawEpisode, check_rows, missing_field, split
from mocaptk.formats.errors import FormatError
from mocaptk.formats.numpy_files import UnpackLimit, load_npz
from mocaptk.motion.episode import OBSERVATION

_TIME_LIMIT = "TimeLimit.truncated"
_OBJECT_BYTES = 32

Rows = Sequence[Any] | NDArray[Any]


def _load_fields(content: bytes, needed: dict[str, str], *optional: str) -> dict[str, NDArray[Any]]:
    """`needed` maps each required field to what it holds, for the message if it is missing."""
    fields = load_npz(content, (*needed, *optional))
    for name, meaning in needed.items():
        if name not in fields:
            raise missing_field(name, meaning)
    limit = UnpackLimit(content)
    for name, array in fields.items():
        _count_size(array, limit, 0)
        if not array.ndim:
            raise FormatError(f"{name!r} is a single value, and not an array with rows")
    return fields


def _count_size(value: object, limit: UnpackLimit, depth: int) -> None:
    """Count nested data against the limit, since pickled lists can share items or form a cycle."""
    limit.spend(_OBJECT_BYTES + getattr(value, "nbytes", 0), depth)
    if isinstance(value, np.ndarray):
        value = list(value.flat) if value.dtype.hasobject else ()
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _count_size(item, limit, depth + 1)


def _numeric(name: str, rows: object) -> NDArray[Any]:
    """A field as one array of numbers, or an error that names it."""
    array = _numbers(rows)
    if array is None or not array.ndim:
        raise FormatError(f"{name!r} is not numbers of one shape at every step")
    return array


def _observations(rows: Rows) -> Columns:
    has_keys = len(rows) and isinstance(rows[0], dict)
    return _columns(rows) if has_keys else {OBSERVATION: _numbers(rows)}


def _infos(rows: Rows) -> tuple[Columns, bool | None]:
    """The infos, and whether the last one says that a time limit ended the episode, if it says."""
    last = rows[-1] if len(rows) else None
    timed_out = last.get(_TIME_LIMIT) if isinstance(last, dict) else None
    infos = {key: column for key, column in _columns(rows).items() if key != _TIME_LIMIT}
    return infos, None if timed_out is None else bool(timed_out)


def _columns(rows: Rows) -> Columns:
    """Turn one dictionary per step into one array per key."""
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


def read_baselines(content: bytes) -> Iterator[RawEpisode]:
    """Each field has a row for each episode. HER's files have `info`, and GAIL's `rews`."""
    fields = _load_fields(content, {"obs": "observations", "acs": "actions"}, "rews", "info")
    check_rows(fields, "acs", fields["acs"])
    if (obs := fields["obs"]).dtype.kind == "f" and obs.ndim < 3 and obs.size:
        raise FormatError(f"'obs' has shape {obs.shape}, and not (episodes, steps, values)")
    for number, actions in enumerate(fields["acs"]):
        infos, timed_out = _infos(fields["info"][number] if "info" in fields else ())
        yield RawEpisode(
            _observations(obs[number]),
            _numeric(f"acs[{number}]", actions),
            _numeric(f"rews[{number}]", fields["rews"][number]) if "rews" in fields else None,
            infos,
            terminated=timed_out is False,
            truncated=bool(timed_out),
        )


def read_stable_baselines(content: bytes) -> Iterator[RawEpisode]:
    """Episodes are concatenated, with a flag on the first step of each."""
    needed = {"obs": "observations", "actions": "actions", "episode_starts": "episodes"}
    fields = _load_fields(content, needed, "rewards")
    actions = _numeric("actions", fields["actions"])
    check_rows(fields, "actions", actions)
    starts = _numeric("episode_starts", fields["episode_starts"]).reshape(len(actions))
    for rows in split(np.flatnonzero(starts), len(actions)):
        rewards = _numeric("rewards", fields["rewards"][rows]) if "rewards" in fields else None
        yield RawEpisode(_observations(fields["obs"][rows]), actions[rows], rewards, {})


def read_imitation(content: bytes) -> Iterator[RawEpisode]:
    """Episodes are concatenated, and split at `indices`. Each episode has its final observation."""
    needed = {"obs": "observations", "acts": "actions", "indices": "episodes"}
    fields = _load_fields(content, needed, "rews", "infos", "terminal")
    actions, starts = _numeric("acts", fields["acts"]), _numeric("indices", fields["indices"])
    if not len(actions):
        return
    if np.any(starts % 1) or not np.all(np.diff(np.r_[0, starts, len(actions)]) > 0):
        raise FormatError(f"'indices' does not rise in whole numbers within {len(actions)} steps")
    episodes = split(starts.astype(int), len(actions))
    check_rows({name: fields.get(name) for name in ("rews", "infos")}, "acts", actions)
    check_rows({"obs": fields["obs"]}, "acts", actions, extra=len(episodes))
    check_rows({"terminal": fields.get("terminal")}, "indices", starts, extra=1)
    for number, rows in enumerate(episodes):
        infos, timed_out = _infos(fields["infos"][rows] if "infos" in fields else ())
        # `terminal` is also set at a time limit, so it says only that the episode is whole.
        is_whole = "terminal" not in fields or bool(fields["terminal"][number])
        yield RawEpisode(
            _observations(fields["obs"][rows.start + number : rows.stop + number + 1]),
            actions[rows],
            _numeric("rews", fields["rews"][rows]) if "rews" in fields else None,
            infos,
            terminated=is_whole and timed_out is False,
            truncated=not is_whole or bool(timed_out),
        )
