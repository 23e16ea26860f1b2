"""The `remove` command: takes clips and demonstrations out of a store."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from mocaptk.errors import DamageError
from mocaptk.names import matching
from mocaptk.runs.folder.names import StrPath
from mocaptk.store.root import commit, editing, recover_root
from mocaptk.store.segments import Source
from mocaptk.store.store import Store


def remove(store: StrPath, clips: Sequence[str]) -> dict[str, Any]:
    """Take out the clips and demonstrations that match any name or glob. Returns `removed`."""
    path = Path(store)
    recover_root(path)
    with editing(path) as root:
        opened, known = Store(path), root.names
        names: dict[str, None] = {}
        for pattern in clips:
            found = opened.matching(pattern, known)
            if not (found or matching(pattern, [name for name, _ in opened.removed])):
                kind = "clip or demonstration" if root.demonstrations else "clip"
                raise opened.unknown(kind, pattern, known)
            names |= dict.fromkeys(found)
        for name in names:
            source = Source("", "")
            with suppress(DamageError):  # a damaged part of format version 1 no longer tells
                source = opened.source(name)
            record = {"name": name, "source": source.source, "sha256": source.sha256}
            if record not in root.removed:
                root.removed.append(record)
        if names:
            root.drop(names)
            commit(path, root)
    return {"removed": list(names)}
