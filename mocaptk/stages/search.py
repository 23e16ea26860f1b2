"""Searches a store's index."""

from pathlib import Path
from typing import Any

import numpy as np

from mocaptk.errors import InputError, UsageError
from mocaptk.matching.features import KINDS
from mocaptk.matching.search import Search
from mocaptk.runs.folder.names import StrPath
from mocaptk.runs.sources.clips import current_index
from mocaptk.settings import refuse_unknown
from mocaptk.store.store import Store


def search(
    store: StrPath,
    clip: str,
    time: float,
    count: int,
    features: str = "pose",
    character: str | None = None,
) -> dict[str, Any]:
    """The moments most like one moment of a clip, by pose and future path or by phase."""
    refuse_unknown([features], KINDS, "kind of features", UsageError)
    opened = Store(Path(store), character)
    index, frames = current_index(opened), opened.reference(clip).frames
    if not 0 <= time * opened.character.fps < frames:
        raise InputError(
            f"{clip} lasts {(frames - 1) / opened.character.fps:.2f} s. Give a time within it."
        )
    own = index.rows(clip).start + min(round(time * opened.character.fps), frames - 1)
    names, starts = list(index.clips), [entry.start for entry in index.clips.values()]
    query = index.array(f"{features}_features")[own] * index.array(f"{features}_scale")
    distances, rows = Search(
        *(index.array(f"{features}_search_{field}") for field in Search._fields)
    ).nearest(query[None], count + 1)
    owners = np.searchsorted(starts, rows[0], side="right") - 1
    matches = [
        {
            "clip": names[owner],
            "time": int(row - starts[owner]) / opened.character.fps,
            "distance": float(distance),
        }
        for owner, row, distance in zip(owners, rows[0], distances[0], strict=True)
        if row != own
    ]
    return {"matches": matches[:count]}
