"""Reads the HDF5 demonstrations of D4RL, robomimic (which Isaac Lab also writes) and Minari."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocaptk.files import read_bytes
from mocaptk.formats.demos.episodes import RawEpisode, append_final, check_rows, split, take_rows
from mocaptk.formats.demos.hdf5_files import Group
from mocaptk.formats.errors import FormatError
from mocaptk.formats.text import json_field

_NO_OBSERVATIONS = (
    "If it is a robosuite recording of states, add them with robomimic's "
    "convert_robosuite.py and dataset_states_to_obs.py."
)

_MAIN = "main_data"
_JPEG = b"\xff\xd8\xff\xe0\x00\x10JFIF"


def read_d4rl(file: Group) -> Iterator[RawEpisode]:
    file.require("observations", "observations")
    actions, terminals = file.array("actions", "actions"), file.array("terminals", "episodes")
    timeouts, rewards = file.optional("timeouts"), file.optional("rewards")
    timeouts = np.zeros(len(actions), bool) if timeouts is None else timeouts
    observations, following = map(file.observations, ("observations", "next_observations"))
    flags = {"terminals": terminals, "timeouts": timeouts}
    for fields in (observations, following, flags, {"rewards": rewards}):
        check_rows(fields, "actions", actions)
    for name, flag in flags.items():
        if flag.size != len(actions) or not np.isin(flag, (0, 1)).all():
            raise FormatError(f"{name!r} is not one 0 or 1 for each step")
    infos = {
        key: array if array is not None and array.shape[:1] == (len(actions),) else None
        for key, array in file.below("infos").items()
    }

    terminals, timeouts = terminals.ravel() != 0, timeouts.ravel() != 0
    ends = (terminals | timeouts)[:-1]
    for key, now in observations.items():
        after = following.get(key)
        if now is not None and after is not None and after.shape == now.shape:
            ends |= np.any(after[:-1] != now[1:], axis=tuple(range(1, now.ndim)))
    for rows in split(np.flatnonzero(ends) + 1, len(actions)):
        yield RawEpisode(
            append_final(take_rows(observations, rows), take_rows(following, rows)),
            actions[rows],
            None if rewards is None else rewards[rows],
            take_rows(infos, rows),
            terminated=bool(terminals[rows][-1]),
            truncated=bool(timeouts[rows][-1]),
        )


def read_robomimic(file: Group) -> Iterator[RawEpisode]:
    for demo in file.group("data").numbered("demo"):
        demo.require("obs", "observations", _NO_OBSERVATIONS)
        actions, dones = demo.array("actions", "actions"), demo.optional("dones")
        check_rows({"dones": dones}, "actions", actions)
        yield RawEpisode(
            append_final(demo.observations("obs"), demo.observations("next_obs")),
            actions,
            demo.optional("rewards"),
            {f"states/{key}".rstrip("/"): rows for key, rows in demo.below("states").items()},
            terminated=dones is not None and bool(dones[-1:].any()),
        )


def robomimic_env(file: Group) -> str | None:
    return json_field(file.group("data").attribute("env_args"), "env_name")


def read_minari(file: Group) -> Iterator[RawEpisode]:
    for episode in file.numbered("episode"):
        episode.require("observations", "observations")
        actions = episode.array("actions", "actions")
        flags = {name: episode.optional(name) for name in ("terminations", "truncations")}
        check_rows(flags, "actions", actions)
        observations, infos = episode.observations("observations"), episode.below("infos")
        yield RawEpisode(
            {key: None if _is_jpeg(rows) else rows for key, rows in observations.items()},
            actions,
            episode.optional("rewards"),
            {key: _without_reset(rows, len(actions)) for key, rows in infos.items()},
            *(flag is not None and bool(flag[-1:].any()) for flag in flags.values()),
        )


def minari_env(path: Path, file: Group) -> str | None:
    """Minari kept the environment's spec in the file, before it moved it to metadata.json."""
    spec = file.attribute("env_spec")
    for metadata in metadata_files(path):
        spec = spec or json_field(read_bytes(metadata), "env_spec")
    return json_field(spec, "id")


def metadata_files(path: Path) -> list[Path]:
    metadata = path.with_name("metadata.json")
    return [metadata] if path.stem == _MAIN and metadata.is_file() else []


def dataset_path(path: Path) -> Path:
    """The path that names a dataset: its folder, since every Minari file is main_data.hdf5."""
    folder = path.parent.parent if path.parent.name == "data" else path.parent
    is_named = path.stem == _MAIN and folder.name
    return folder.with_name(folder.name + path.suffix) if is_named else path


def _without_reset(info: NDArray[Any] | None, steps: int) -> NDArray[Any] | None:
    """Drop the first row if it is the info that `reset` returned."""
    return info[1:] if info is not None and info.shape[:1] == (steps + 1,) else info


def _is_jpeg(rows: NDArray[Any] | None) -> bool:
    return rows is not None and rows.ndim == 2 and rows[:1, : len(_JPEG)].tobytes() == _JPEG
