"""The `search` command: finds similar frames in a store's index."""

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
    """The frames that are most like one frame of a clip, by pose and future path or by phase."""
    refuse_unknown([features], KINDS, "kind of features", UsageError)
    opened = Store(Path(store), character)
    index, frames, fps = current_index(opened), opened.reference_frames(clip), opened.character.fps
    if not 0 <= time * fps < frames:
        raise InputError(f"{clip} lasts {(frames - 1) / fps:.2f} s. Give a time within it.")
    own = index.rows(clip).start + min(round(time * fps), frames - 1)
    names, starts = list(index.clips), [entry.start for entry in index.clips.values()]
    query = index.array(f"{features}_features")[own] * index.array(f"{features}_scale")
    tree = Search(*(index.array(f"{features}_search_{field}") for field in Search._fields))
    distances, rows = tree.nearest(query[None], count + 1)
    owners = np.searchsorted(starts, rows[0], side="right") - 1
    matches = [
        {"clip": names[owner], "time": int(row - starts[owner]) / fps, "distance": float(distance)}
        for owner, row, distance in zip(owners, rows[0], distances[0], strict=True)
        if row != own
    ]
    return {"matches": matches[:count]}
