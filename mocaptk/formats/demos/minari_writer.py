"""Writes episodes as one file, in the layout of Minari's main_data.hdf5."""

import io
import json
from collections.abc import Sequence

import numpy as np

from mocaptk.motion.episode import OBSERVATION, Episode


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
