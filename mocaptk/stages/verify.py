"""The `verify` command: reads all of a store or a run, and names what is damaged."""

from pathlib import Path
from typing import Any

from mocaptk import progress
from mocaptk.errors import DamageError
from mocaptk.runs.folder.names import is_run
from mocaptk.store.root import COPY, METADATA, read_root_file
from mocaptk.store.store import parts_of


def verify(path: Path) -> dict[str, Any]:
    """Returns `damaged` (`part`, and a `message` with the cure) and `unchecked` (no checksum)."""
    if not is_run(path, None):
        return verify_store(path)
    from mocaptk.runs.integrity import verify_run  # torch is slow to import

    return verify_run(path)


def verify_store(path: Path) -> dict[str, Any]:
    damaged, unchecked, root = [], [], None
    for file in (METADATA, COPY):
        try:
            found, is_checked = read_root_file(path, file)
        except DamageError as error:
            damaged.append({"part": file, "message": str(error)})
            if not (path / COPY).parent.exists():  # format version 1 has no copy
                break
        else:
            root = root or found
            if not is_checked:
                unchecked.append(file)
                break
    parts = list(parts_of(path, root).values()) if root else []
    for part in progress.counted("verify", parts, len(parts), "parts"):
        if message := part.damage():
            damaged.append({"part": part.name, "message": message})
        if not part.checksum:
            unchecked.append(part.name)
    return {"damaged": damaged, "unchecked": unchecked}
