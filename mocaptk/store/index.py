"""The index: all that is derived from one character's references as a whole."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from mocaptk.arrays import Floats
from mocaptk.errors import InputError
from mocaptk.motion.loops import Loop
from mocaptk.store.root import read_array, read_attributes, reading, write_part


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
    return write_part(store, "index", {"clips": table, "settings": dict(settings)}, arrays)


class Index:
    def __init__(self, store: Path, name: str) -> None:
        self._store, self._name = store, name
        self._arrays: dict[str, NDArray[Any]] = {}

    def phase(self, clip: str) -> Floats:
        """(reference frames, channels, 3): A cos t, A sin t, and the frequency in Hz."""
        return self.array("phase")[self.rows(clip)].copy()

    def rows(self, clip: str) -> slice:
        if clip not in self.clips:
            raise InputError.at(
                self._store,
                f"{clip!r} is not in the index. Check the name, or run `mocaptk build-index`.",
            )
        return slice(self.clips[clip].start, self.clips[clip].stop)

    def array(self, key: str) -> NDArray[Any]:
        if key not in self._arrays:
            self._arrays[key] = read_array(self._store, self._name, key)
        return self._arrays[key]

    @cached_property
    def clips(self) -> dict[str, Indexed]:
        with reading(self._store):
            table: dict[str, Any] = read_attributes(self._store, self._name)["clips"]
            return {
                name: Indexed(**row | {"loop": row["loop"] and Loop(**row["loop"])})
                for name, row in table.items()
            }

    @cached_property
    def settings(self) -> dict[str, Any]:
        """What it was built with."""
        with reading(self._store):
            return dict(read_attributes(self._store, self._name)["settings"])

    def changes(self, versions: Mapping[str, str]) -> list[str]:
        """The clips that were added, replaced or removed, given the store's versions now."""
        indexed = {name: clip.version for name, clip in self.clips.items()}
        return sorted({name for name, _ in indexed.items() ^ versions.items()})
