"""Reading a store. Its catalogue is plain JSON, so libraries are imported only to read arrays."""

import difflib
import hashlib
import json
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mocaptk.built_in import ROBOT_KEY
from mocaptk.errors import InputError
from mocaptk.names import abridged, canonical, matching, spelled, valid_unicode
from mocaptk.store.episodes import EpisodeGroup
from mocaptk.store.index import Index
from mocaptk.store.parts import Part
from mocaptk.store.root import Root, index_command, read_root
from mocaptk.store.segments import Entry, Segment, Source, Take

if TYPE_CHECKING:
    import pandas as pd

    from mocaptk.character.character import Character
    from mocaptk.character.reference import Reference
    from mocaptk.motion.episode import Episode
    from mocaptk.motion.motion import Motion

_QUALITY = (
    *("limb_error_deg", "foot_slide", "penetration_mm", "time_at_limits", "peak_acceleration"),
    *("longest_flight", "gravity"),
)
_COLUMNS = (
    *("name", "source", "frames", "fps", "seconds", "joints", "unit", "up", "mirrored"),
    *("retargeted", *_QUALITY, "sha256"),
)
_NO_CLIPS = "it holds no clips. Add some with `mocaptk ingest`."


def open_store(path: str | PathLike[str], *, character: str | None = None) -> "Store":
    """Open a store that `ingest` wrote, as it is at this moment. Raises InputError.

    References and the index are those of `character`: by default, the last one ingested with.
    """
    return Store(Path(path), character)


def parts_of(path: Path, root: Root) -> dict[str, Part]:
    """All that a root lists, by name."""
    return {
        **{name: Segment(path, name) for name in root.segments},
        **{name: EpisodeGroup(path, name) for name in root.demonstrations.values()},
        **{name: Index(path, name) for name in root.indexes.values()},
    }


class Store:
    def __init__(self, path: Path, character: str | None = None) -> None:
        self.path, self._character = path, character
        self._root = read_root(path)
        self._places: dict[str, tuple[Segment, int]] = {}
        for name, clips in self._root.segments.items():
            segment = Segment(path, name)
            self._places |= {clip: (segment, row) for row, clip in enumerate(clips) if clip}
        parts = self._root.demonstrations
        self._groups = {name: EpisodeGroup(path, part) for name, part in parts.items()}

    @cached_property
    def clips(self) -> "pd.DataFrame":
        """The catalogue, with a row per clip."""
        import pandas as pd

        rows = pd.DataFrame(map(self.describe, self.names), columns=_COLUMNS)
        return rows.astype(dict.fromkeys(_QUALITY, float))

    def motion(self, name: str) -> "Motion":
        """The clip as recorded, as `read_motion` gave it."""
        return self._place(name)[0].takes([self.entry(name)])[0].motion

    def reference(self, name: str) -> "Reference":
        """The clip on the character: `fps`, `qpos`, `qvel` and `contacts`."""
        return next(self.references([name]))

    @cached_property
    def demonstrations(self) -> "pd.DataFrame":
        """The catalogue of demonstrations, with a row per file."""
        import pandas as pd

        columns = ["name", "source", "layout", "env", "episodes", "steps", "shortest", "longest"]
        columns += ["terminated", "truncated", "mean_return", "final_observations", "sha256"]
        return pd.DataFrame(map(self.demonstration, self._groups), columns=columns)

    def episodes(self, name: str) -> list["Episode"]:
        """A demonstration's episodes, in its file's order."""
        return self.episode_group(name).episodes()

    @cached_property
    def index(self) -> Index:
        """What `build-index` made."""
        if not self.has_index:
            raise InputError.at(self.path, f"it has no index yet. Run: {self.index_command}")
        return Index(self.path, self._root.indexes[self.character_name])

    @property
    def has_index(self) -> bool:
        return bool(self._root.indexes) and self.character_name in self._root.indexes

    @property
    def index_command(self) -> str:
        return index_command(self.path)

    @property
    def names(self) -> list[str]:
        return list(self._places)

    @cached_property
    def character(self) -> "Character":
        from mocaptk.character.character import Character  # MuJoCo is slow to import

        return Character(self.character_name, self._root.characters[self.character_name])

    @cached_property
    def character_name(self) -> str:
        known = self._root.characters
        if not known:
            raise InputError.at(self.path, _NO_CLIPS)
        name = spelled(self._character or list(known)[-1], known)
        if name not in known:
            raise InputError.at(
                self.path, f"it has no character {name!r}. Choose from: {', '.join(known)}."
            )
        return name

    @property
    def is_on_robot(self) -> bool:
        """Whether the character is a robot. This does not need MuJoCo."""
        return f'<text name="{ROBOT_KEY}"' in self._root.characters[self.character_name]

    @property
    def characters(self) -> list[str]:
        return list(self._root.characters)

    @cached_property
    def versions(self) -> dict[str, str]:
        """For each retargeted clip, a hash that changes with its reference. The index uses it."""
        versions = {}
        for name, recording in self.recording_versions.items():
            retargeter = self.entry(name).retargeter(self.character_name)
            versions[name] = recording if retargeter == 1 else version_hash([recording, retargeter])
        return versions

    @cached_property
    def recording_versions(self) -> dict[str, str]:
        """For each retargeted clip, a hash that changes with its file or its settings.

        Runs use it. They have their own references, so a newer retargeter is no change to them.
        """
        entries = {name: self.entry(name) for name in self.names}
        return {
            name: version_hash([entry.origin.sha256, entry.origin.settings, entry.origin.mirrored])
            for name, entry in entries.items()
            if self.character_name in entry.references
        }

    @cached_property
    def demonstration_versions(self) -> dict[str, str]:
        """For each demonstration, a hash that changes with its file."""
        return {name: version_hash(group.origin.sha256) for name, group in self._groups.items()}

    def demonstration(self, name: str) -> dict[str, Any]:
        """Its row of the catalogue, with the forms of its fields and its warnings."""
        group = self.episode_group(name)
        facts = {key: value for key, value in group.facts.items() if key != "origin"}
        source = valid_unicode(group.origin.source)
        return {"name": name, **vars(group.origin), "source": source, **facts}

    def episode_group(self, name: str) -> EpisodeGroup:
        name = spelled(name, self._groups)
        if name not in self._groups:
            raise self.unknown("demonstration", name, self._groups)
        return self._groups[name]

    def unknown(self, kind: str, name: str, known: Collection[str]) -> InputError:
        close = difflib.get_close_matches(name, known, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "`mocaptk inspect` lists what it holds."
        return InputError.at(self.path, f"it has no {kind} named {name!r}. {hint}")

    def entry(self, name: str) -> Entry:
        segment, row = self._place(name)
        with segment.reading():
            return segment.entries[row]

    def _place(self, name: str) -> tuple[Segment, int]:
        name = spelled(name, self._places)
        if name not in self._places:
            raise self.unknown("clip", name, self._places)
        return self._places[name]

    def matching(self, pattern: str, among: Collection[str] | None = None) -> list[str]:
        """This name, or else all that match it as a glob. By default, among the clips.

        The name of a clip that was removed is still a name, and does not become a glob.
        """
        names = self._places if among is None else among
        gone = {canonical(each["name"]) for each in self._root.removed}
        is_removed = canonical(pattern) in gone and spelled(pattern, names) not in names
        return [] if is_removed else matching(pattern, names)

    @property
    def removed(self) -> list[tuple[str, Source]]:
        """The name and the file of each clip or demonstration that was taken out."""
        return [(e["name"], Source(e["source"], e["sha256"])) for e in self._root.removed]

    def source(self, name: str) -> Source:
        """The file that a clip or demonstration came from."""
        if saved := self._root.origins.get(name):
            return Source(saved["origin"]["source"], saved["origin"]["sha256"])
        return (self._groups[name] if name in self._groups else self.entry(name)).origin

    def only_clip(self) -> str:
        """The clip that is meant when none is named."""
        if not self.names:
            raise InputError.at(self.path, _NO_CLIPS)
        if len(self.names) > 1:
            cause = f"it has {len(self.names)} clips. Choose with --clip: {abridged(self.names)}"
            raise InputError.at(self.path, cause)
        return self.names[0]

    def reference_frames(self, name: str) -> int:
        entry = self.entry(name)
        if not entry.references:
            reason = entry.warnings[-1].rstrip(".")
            raise InputError.at(self.path, f"{name} is on no character. Ingest warned: {reason}.")
        if self.character_name not in entry.references:
            raise InputError.at(
                self.path,
                f"{name} is not on the character {self.character_name}. Ingest it with that one, "
                f"or give --character {next(iter(entry.references))}.",
            )
        start, stop = entry.references[self.character_name]["rows"]
        return int(stop - start)

    def references(self, names: Sequence[str]) -> Iterator["Reference"]:
        """In the order given. Neighbours in the store are read together."""
        for name in names:
            self.reference_frames(name)
        for segment, group in groupby(names, key=lambda name: self._place(name)[0]):
            yield from segment.references(
                [self.entry(name) for name in group], self.character_name, self.character.fps
            )

    def takes(self, names: Sequence[str]) -> Iterator[Take]:
        """Recordings in the order given, each with its reference on the character if it has any."""
        for segment, group in groupby(names, key=lambda name: self._place(name)[0]):
            entries = {name: self.entry(name) for name in group}
            references = self.references([name for name in entries if entries[name].references])
            takes = segment.takes(list(entries.values()))
            for take, entry in zip(takes, entries.values(), strict=True):
                if entry.references:
                    reference, own = next(references), self.character_name
                    take.references[own] = replace(reference, retargeter=entry.retargeter(own))
                yield take

    def describe(self, name: str) -> dict[str, Any]:
        """A clip's row of the catalogue."""
        entry = self.entry(name)
        quality = entry.references.get(self.character_name, {}).get("quality", {})
        facts = vars(entry.origin) | {
            "name": name,
            "source": valid_unicode(entry.origin.source),
            "frames": entry.frames,
            "fps": entry.fps,
            "seconds": (entry.frames - 1) / entry.fps,
            "joints": self._place(name)[0].joints(entry),
            "retargeted": self.character_name in entry.references,
            **{key: value for key, value in quality.items() if math.isfinite(value)},
        }
        return {key: facts.get(key) for key in _COLUMNS}


def version_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
