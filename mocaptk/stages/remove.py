"""Takes clips out of a store."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mocaptk.stages.kinds import StrPath
from mocaptk.store.root import commit, editing, read_root
from mocaptk.store.store import Store


def remove(store: StrPath, clips: Sequence[str]) -> dict[str, Any]:
    """Take the clips that match any of these names or globs out of a store. Returns `removed`."""
    path = Path(store)
    read_root(path)
    with editing(path) as root:
        opened = Store(path)
        for pattern in clips:
            if not opened.matching(pattern):
                opened.entry(pattern)
        names = list(dict.fromkeys(name for pattern in clips for name in opened.matching(pattern)))
        root.drop(set(names))
        commit(path, root)
    return {"removed": names}
