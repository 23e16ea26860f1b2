"""The index: all that is derived from one character's references as a whole."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from mocaptk.arrays import Floats
from mocaptk.errors import InputError
from mocaptk.motion.cycle import Loop
from mocaptk.names import spelled
from mocaptk.store.parts import Part, write_part

_DIMENSIONS = {
    "phase": ("frame", "channel", "cos_sin_hz"),
    "phase_basis": ("body_velocity", "channel"),
    "pose_features": ("frame", "pose_feature"),
    "pose_scale": ("pose_feature",),
    "phase_features": ("frame", "phase_feature"),
    "phase_scale": ("phase_feature",),
}


@dataclass(frozen=True)
class Indexed:
    """A clip's row in the index's table."""

    version: str
    """Of the clip, when it was indexed."""
    start: int
    """Its first row in the arrays that have one per reference frame."""
    stop: int
    loop: Loop | None


def write_index(
    store: Path,
    clips: Mapping[str, Indexed],
    settings: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any]],
) -> str:
    table = {name: asdict(clip) for name, clip in clips.items()}
    attributes = {"clips": table, "settings": dict(settings)}
    return write_part(store, "index", attributes, arrays, _DIMENSIONS)


class Index(Part):
    @cached_property
    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {}

    def phase(self, clip: str) -> Floats:
        """(reference frames, channels, 3): A cos t, A sin t, and the frequency in Hz."""
        return self.array("phase")[self.rows(clip)].copy()

    def rows(self, clip: str) -> slice:
        clip = spelled(clip, self.clips)
        if clip not in self.clips:
            raise InputError.at(
                self.store,
                f"{clip!r} is not in the index. Check the name, or run `mocaptk build-index`.",
            )
        return slice(self.clips[clip].start, self.clips[clip].stop)

    def array(self, key: str) -> NDArray[Any]:
        if key not in self._arrays:
            self._arrays[key] = self.read_array(key)
        return self._arrays[key]

    @cached_property
    def clips(self) -> dict[str, Indexed]:
        with self.reading():
            table: dict[str, Any] = self.attributes["clips"]
            return {
                name: Indexed(**row | {"loop": row["loop"] and Loop(**row["loop"])})
                for name, row in table.items()
            }

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What it was built with."""
        with self.reading():
            return dict(self.attributes["settings"])

    def decode(self) -> None:
        _ = self.clips, self.settings
        folders = (folder.name for folder in (self.store / self.name).glob("*_search_*"))
        for key in (*_DIMENSIONS, *folders):
            self.read_array(key)

    def changes(self, versions: Mapping[str, str]) -> list[str]:
        """The clips that were added, replaced or removed, given the store's versions now."""
        indexed = {name: clip.version for name, clip in self.clips.items()}
        return sorted({name for name, _ in indexed.items() ^ versions.items()})
