"""A demonstration's group: its episodes end to end, with a table of their lengths."""

from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mocaptk.motion.episode import Episode
from mocaptk.store.parts import Part, write_part
from mocaptk.store.segments import Source

if TYPE_CHECKING:
    from mocaptk.formats.demos.episodes import Demonstration

_DIMENSIONS = {
    **dict.fromkeys(("steps", "terminated", "truncated"), ("episode",)),
    **dict.fromkeys(("actions", "rewards", "infos"), ("step",)),
    "observation_rows": ("episode", "key"),
}


def write_demonstration(store: Path, origin: Source, demonstration: "Demonstration") -> str:
    """Observations and infos are numbered, since a key need not be fit to name a folder."""
    episodes, first = demonstration.episodes, demonstration.episodes[0]
    arrays = {
        name: np.array([getattr(episode, name) for episode in episodes])
        for name in ("steps", "terminated", "truncated")
    }
    arrays["observation_rows"] = np.array(
        [[len(episode.observations[key]) for key in first.observations] for episode in episodes]
    )
    for name in ("actions", "rewards"):
        if getattr(first, name) is not None:
            arrays[name] = np.concatenate([getattr(episode, name) for episode in episodes])
    for name in ("observations", "infos"):
        for number, key in enumerate(getattr(first, name)):
            parts = [getattr(episode, name)[key] for episode in episodes]
            arrays[f"{name}/{number}"] = np.concatenate(parts)
    attributes = {"origin": asdict(origin), **demonstration.describe()}
    return write_part(store, "episodes", attributes, arrays, _DIMENSIONS)


class EpisodeGroup(Part):
    @cached_property
    def facts(self) -> dict[str, Any]:
        """Its `origin`, and all that `Demonstration.describe` gave."""
        return {key: value for key, value in self.attributes.items() if key != "checksums"}

    @cached_property
    def origin(self) -> Source:
        with self.reading():
            return Source(**self.facts["origin"])

    def episodes(self) -> list[Episode]:
        with self.reading():
            steps, rows = self.read_array("steps"), self.read_array("observation_rows")
            observations = {
                key: self._split(f"observations/{number}", rows[:, number])
                for number, key in enumerate(self.facts["observations"])
            }
            infos = {
                key: self._split(f"infos/{number}", steps)
                for number, key in enumerate(self.facts["infos"])
            }
            actions = self._split("actions", steps)
            rewards = None if self.facts["mean_return"] is None else self._split("rewards", steps)
            terminated, truncated = self.read_array("terminated"), self.read_array("truncated")
            return [
                Episode(
                    {key: parts[number] for key, parts in observations.items()},
                    actions[number],
                    None if rewards is None else rewards[number],
                    bool(terminated[number]),
                    bool(truncated[number]),
                    {key: parts[number] for key, parts in infos.items()},
                )
                for number in range(len(steps))
            ]

    def decode(self) -> None:
        _ = self.origin, self.episodes()

    def _split(self, key: str, lengths: NDArray[Any]) -> list[NDArray[Any]]:
        return np.split(self.read_array(key), np.cumsum(lengths)[:-1])
