"""Writes episodes as one file, in the layout of Minari's main_data.hdf5."""

import io
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mocaptk.motion.episode import OBSERVATION, Episode

_FIELDS = {"observations", "actions", "rewards", "infos", "terminations", "truncations"}


def write_episodes(episodes: Sequence[Episode], env_id: str | None) -> bytes:
    """The content of an .hdf5 file. What an episode lacks, such as rewards, is not made up."""
    import h5py

    stream = io.BytesIO()
    with h5py.File(stream, "w", track_order=True) as file:
        file.attrs["total_episodes"] = len(episodes)
        file.attrs["total_steps"] = sum(episode.steps for episode in episodes)
        if env_id is not None:
            file.attrs["env_spec"] = json.dumps({"id": env_id})
        for number, episode in enumerate(episodes):
            group = file.create_group(f"episode_{number}")
            group.attrs.update(id=number, total_steps=episode.steps)
            nested = {"infos": episode.infos, "observations": episode.observations}
            if list(episode.observations) == [OBSERVATION]:
                group["observations"] = nested.pop("observations")[OBSERVATION]
            for name, arrays in nested.items():
                group.create_group(name, track_order=True).update(arrays)
            group["actions"] = episode.actions
            if episode.rewards is not None:
                group["rewards"] = episode.rewards
            is_last = np.arange(episode.steps) == episode.steps - 1
            group["terminations"] = is_last & episode.terminated
            group["truncations"] = is_last & episode.truncated
    return stream.getvalue()


def is_recorded_file(path: Path) -> bool:
    """Whether a file has just what `write_episodes` writes, and so holds nobody else's data.

    Minari's own files have other attributes, and do not track the order of their groups.
    """
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return (
                set(file.attrs) - {"env_spec"} == {"total_episodes", "total_steps"}
                and set(json.loads(file.attrs.get("env_spec", "{}"))) <= {"id"}
                and bool(file["/"].id.get_create_plist().get_link_creation_order())
                and list(file) == [f"episode_{number}" for number in range(len(file))]
                and all(
                    set(episode.attrs) == {"id", "total_steps"} and set(episode) <= _FIELDS
                    for episode in file.values()
                )
            )
    except (OSError, KeyError, ValueError, TypeError, AttributeError, RuntimeError):
        return False
