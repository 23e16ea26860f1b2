"""Searches a store's index."""

from pathlib import Path
from typing import Any

import numpy as np

from mocaptk.character.reference import FPS
from mocaptk.errors import InputError
from mocaptk.matching.search import Search
from mocaptk.stages.index import current_index
from mocaptk.stages.kinds import StrPath
from mocaptk.store.store import Store


def search(
    store: StrPath, clip: str, time: float, count: int, character: str | None = None
) -> dict[str, Any]:
    """The moments most like one moment of a clip, by pose and future path."""
    opened = Store(Path(store), character)
    index, frames = current_index(opened), opened.reference(clip).frames
    if not 0 <= time * FPS < frames:
        raise InputError(f"{clip} lasts {(frames - 1) / FPS:.2f} s. Give a time within it.")
    features = index.array("pose_features") * index.array("pose_scale")
    own = index.rows(clip).start + min(round(time * FPS), frames - 1)
    names, starts = list(index.clips), [entry.start for entry in index.clips.values()]
    distances, rows = Search(features).nearest(features[own : own + 1], count + 1)
    owners = np.searchsorted(starts, rows[0], side="right") - 1
    matches = [
        {"clip": names[owner], "time": int(row - starts[owner]) / FPS, "distance": float(distance)}
        for owner, row, distance in zip(owners, rows[0], distances[0], strict=True)
        if row != own
    ]
    return {"matches": matches[:count]}
