"""The `remove` command: takes clips and demonstrations out of a store."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mocaptk.names import canonical, matching
from mocaptk.runs.folder.names import StrPath
from mocaptk.store.root import commit, editing, recover_root
from mocaptk.store.store import Store


def remove(store: StrPath, clips: Sequence[str]) -> dict[str, Any]:
    """Take out the clips and demonstrations that match any name or glob. Returns `removed`."""
    path = Path(store)
    recover_root(path)
    with editing(path) as root:
        opened, known = Store(path), root.names
        names: dict[str, None] = {}
        for pattern in clips:
            if not (found := opened.matching(pattern, known)):
                kind = "clip or demonstration" if root.demonstrations else "clip"
                raise opened.unknown(kind, pattern, known)
            names |= dict.fromkeys(found)
        root.drop(names)
        left = root.homes
        ambiguous = (name for name in names if not name.isascii() or set(name) & set("*?["))
        root.removed += [canonical(name) for name in ambiguous if matching(name, left)]
        commit(path, root)
    return {"removed": list(names)}
