"""Writes a folder that `minari.load_dataset` opens, and from which it can make the environment."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from mocaptk import files
from mocaptk.envs.gym.registry import HORIZON, Gym
from mocaptk.errors import InputError
from mocaptk.exports.overwrite import check_output
from mocaptk.formats.text import json_field
from mocaptk.motion.episode import Episode

MAIN = Path("data", "main_data.hdf5")
_METADATA = Path("data", "metadata.json")
_WRITER = "mocaptk record"


def is_dataset_name(out: Path) -> bool:
    return bool(re.fullmatch(r"[-\w]+-v\d+", out.name))


class Dataset:
    def __init__(self, folder: Path, env: Gym, name: str | None, run: Path | None) -> None:
        """`env` has the ID `name`, or is the task of a character's `run`. Any refusal comes now."""
        self._file = folder / _METADATA
        check_output(self._file)
        if self._file.exists() and json_field(files.read_bytes(self._file), "writer") != _WRITER:
            raise InputError.at(folder, f"`{_WRITER}` did not write this. Choose another --out.")
        try:
            self._metadata = {
                "dataset_id": _dataset_id(folder),
                "minari_version": "0.5.0",
                "data_format": "hdf5",
                "jpeg_encoding": False,
                "writer": _WRITER,
                "env_spec": (_registered(name) if name else _of_run(run)).to_json(),
                "observation_space": json.dumps(_described(env.observation_space)),
                "action_space": json.dumps(_described(env.action_space)),
            }
        except (TypeError, ValueError) as error:
            raise InputError.at(
                folder,
                f"this environment cannot be described to Minari: {error}. Give a FILE.hdf5.",
            ) from None

    def write_metadata(self, episodes: Sequence[Episode]) -> None:
        totals = {"total_episodes": len(episodes), "total_steps": sum(e.steps for e in episodes)}
        files.write(self._file, json.dumps(self._metadata | totals))


def _dataset_id(folder: Path) -> str:
    """Inside Minari's own folder, the folders on the way are its namespace."""
    root = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser().resolve()
    folder = folder.resolve()
    return folder.relative_to(root).as_posix() if root in folder.parents else folder.name


def _registered(name: str) -> EnvSpec:
    spec = gymnasium.spec(name.rpartition(":")[2])
    maker: Any = spec.entry_point
    entry_point = maker if isinstance(maker, str) else f"{maker.__module__}:{maker.__qualname__}"
    spec = replace(spec, max_episode_steps=spec.max_episode_steps or HORIZON)
    if entry_point.startswith("gymnasium_robotics."):
        return replace(spec, entry_point="mocaptk.gym:_robotics", kwargs={"name": spec.id})
    return replace(spec, entry_point=entry_point, vector_entry_point=None)


def _of_run(run: Path | None) -> EnvSpec:
    options = {"name": "Run", "run": str(run and run.resolve())}
    return EnvSpec("mocaptk/Run-v0", "mocaptk.gym:_single", kwargs=options)


def _described(space: spaces.Space[Any]) -> dict[str, Any]:
    match space:
        case spaces.Box():
            own = {"shape": space.shape, "low": space.low.tolist(), "high": space.high.tolist()}
            return {"type": "Box", "dtype": str(space.dtype), **own}
        case spaces.Discrete():
            return {
                "type": "Discrete",
                "dtype": "int64",
                "start": int(space.start),
                "n": int(space.n),
            }
        case spaces.Dict():
            return {"type": "Dict", "subspaces": {key: _described(space[key]) for key in space}}
    raise TypeError(f"only Box, Discrete and Dict spaces are written, and it has {space}")
