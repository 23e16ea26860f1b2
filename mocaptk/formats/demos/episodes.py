"""Turns the arrays that a reader of demonstrations finds into checked episodes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocaptk.arrays import Ints
from mocaptk.formats.errors import FormatError
from mocaptk.motion.episode import Episode

MAX_EPISODES = 100_000

Columns = Mapping[str, NDArray[Any] | None]
"""By key, with `/` joining nested ones. None stands for a field that is not an array of numbers."""


@dataclass(frozen=True)
class RawEpisode:
    """An episode as a file has it, not yet checked."""

    observations: Columns
    actions: NDArray[Any]
    rewards: NDArray[Any] | None
    infos: Columns
    terminated: bool = False
    truncated: bool = False


@dataclass(frozen=True)
class Demonstration:
    """One file's episodes, which all have the same fields."""

    layout: str
    episodes: list[Episode]
    env: str | None
    warnings: list[str]

    def describe(self) -> dict[str, Any]:
        """Each field is given as its type and the shape of one row."""
        episodes, first = self.episodes, self.episodes[0]
        steps = [each.steps for each in episodes]
        returns = [each.rewards.sum(dtype=float) for each in episodes if each.rewards is not None]
        return {
            "layout": self.layout,
            "env": self.env,
            "episodes": len(episodes),
            "steps": sum(steps),
            "shortest": min(steps),
            "longest": max(steps),
            "terminated": sum(each.terminated for each in episodes),
            "truncated": sum(each.truncated for each in episodes),
            "mean_return": float(np.mean(returns)) if returns else None,
            "final_observations": all(
                len(rows) > each.steps for each in episodes for rows in each.observations.values()
            ),
            "actions": _form(first.actions),
            "observations": {key: _form(rows) for key, rows in first.observations.items()},
            "infos": {key: _form(rows) for key, rows in first.infos.items()},
            "warnings": self.warnings,
        }


def assemble(layout: str, raw_episodes: Iterable[RawEpisode], env: str | None) -> Demonstration:
    """Check each episode, and that they agree. Infos that do not are left out, with a warning."""
    episodes: list[Episode] = []
    named: dict[str, None] = {}
    for number, raw in enumerate(raw_episodes):
        _check_count(number + 1)
        try:
            episodes.append(_episode(raw))
            _check_alike(episodes[-1], episodes[0])
        except ValueError as error:
            raise FormatError(f"in episode {number}, {error}") from None
        named |= dict.fromkeys([*raw.observations, *(f"infos/{key}" for key in raw.infos)])
    if not episodes:
        raise FormatError("there are no episodes", "Record some, and save the file again.")
    shared = [
        key
        for key, rows in episodes[0].infos.items()
        if all(key in e.infos and e.infos[key].shape[1:] == rows.shape[1:] for e in episodes)
    ]
    episodes = [replace(each, infos={key: each.infos[key] for key in shared}) for each in episodes]
    kept = {*episodes[0].observations, *(f"infos/{key}" for key in shared)}
    lost = [key for key in named if key not in kept]
    some = ", ".join(map(repr, lost[:10])) + ", ..." * (len(lost) > 10)
    warning = (
        f"These fields were left out, as they are not numbers of one shape at every step: {some}. "
        "If you need one, save it as an array with a row for each step."
    )
    return Demonstration(layout, episodes, env, [warning] * bool(lost))


def missing_field(
    field: str, meaning: str, cure: str = "Save the file again, with it."
) -> FormatError:
    return FormatError(f"it has no {meaning}: the field {field!r} is missing", cure)


def check_rows(arrays: Columns, like: str, actions: NDArray[Any], extra: int = 0) -> None:
    """Require `extra` more rows in each array than in the actions, whose field is `like`."""
    for name, array in arrays.items():
        if array is not None and array.shape[:1] != (len(actions) + extra,):
            raise FormatError(
                f"{name!r} has shape {array.shape} and {like!r} {actions.shape}, "
                f"so it needs {len(actions) + extra} rows"
            )


def split(starts: Ints, steps: int) -> list[slice]:
    """The rows of each concatenated episode. The first starts at 0, listed or not."""
    _check_count(len(starts))
    bounds = np.unique(np.r_[0, starts, steps]).tolist()
    return [slice(*pair) for pair in pairwise(bounds)]


def take_rows(columns: Columns, rows: slice) -> Columns:
    return {key: None if array is None else array[rows] for key, array in columns.items()}


def append_final(observations: Columns, following: Columns) -> Columns:
    """Append the last of the next observations, where the file has them."""
    joined = dict(observations)
    for key, rows in observations.items():
        if rows is not None and (after := following.get(key)) is not None:
            if after.shape != rows.shape:
                raise FormatError(f"{key!r} has shape {rows.shape} and the next {after.shape}")
            joined[key] = np.concatenate([rows, after[-1:]])
    return joined


def _episode(raw: RawEpisode) -> Episode:
    actions, rewards = _plain(raw.actions), raw.rewards
    if actions.dtype.kind == "f":
        actions = actions[:, None] if actions.ndim == 1 else actions
    elif actions.shape[1:] in ((), (1,)):
        actions = actions.reshape(-1).astype(int if actions.dtype == bool else actions.dtype)
    else:
        actions = actions.astype(float)
    if rewards is not None:
        rewards = _plain(rewards[:, 0] if rewards.shape[1:] == (1,) else rewards)
    observations = _usable(raw.observations)
    if raw.observations and not observations and actions.size:
        raise ValueError(f"{next(iter(raw.observations))!r} is not numbers of one shape")
    infos = {key: v for key, v in _usable(raw.infos).items() if v.shape[:1] == actions.shape[:1]}
    return Episode(observations, actions, rewards, raw.terminated, raw.truncated, infos)


def _usable(columns: Columns) -> dict[str, NDArray[Any]]:
    return {key: _plain(rows) for key, rows in columns.items() if rows is not None and rows.size}


def _plain(array: NDArray[Any]) -> NDArray[Any]:
    """In this machine's byte order, and in at most double precision."""
    return array.astype(float if array.itemsize > 8 else array.dtype.newbyteorder("="), copy=False)


def _check_count(episodes: int) -> None:
    if episodes > MAX_EPISODES:
        raise FormatError(f"it has more than the limit of {MAX_EPISODES} episodes", "Split it.")


def _check_alike(episode: Episode, first: Episode) -> None:
    found, wanted = _row_shapes(episode), _row_shapes(first)
    for key in found | wanted:
        if found.get(key) != wanted.get(key):
            here, there = (shapes.get(key, "missing") for shapes in (found, wanted))
            raise ValueError(f"a row of {key!r} is {here}, but in episode 0 it is {there}")


def _row_shapes(episode: Episode) -> dict[str, tuple[int, ...]]:
    arrays = {f"observations/{key}": rows for key, rows in episode.observations.items()}
    fields = arrays | {"actions": episode.actions, "rewards": episode.rewards}
    return {key: rows.shape[1:] for key, rows in fields.items() if rows is not None}


def _form(rows: NDArray[Any]) -> str:
    return f"{rows.dtype} {rows.shape[1:]}"
