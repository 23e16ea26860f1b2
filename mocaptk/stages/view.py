"""The `view` command: serves a page that shows a file, a store or a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mocaptk.errors import InputError, require_extra
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.names import as_saved
from mocaptk.runs.folder.names import is_run, run_folder, runs_in

if TYPE_CHECKING:
    from mocaptk.stages.simulate.recordings import Recording
    from mocaptk.viewer.page import Page


@contextmanager
def view(
    path: Path,
    host: str = "127.0.0.1",
    port: int | None = None,
    options: ReadOptions | None = None,
    character: str | None = None,
) -> Iterator["Page"]:
    """A page that has its first frame. `Page.serve` plays it, and loads whatever is slow.

    Each kind imports only what it needs, since the imports take longer than the first frame.
    """
    require_extra("viewer", "viser")
    from mocaptk.viewer.page import Page
    from mocaptk.viewer.server import listening

    path, options = as_saved(path), options or ReadOptions()
    path, *others = runs_in(path) or [path]
    if others:
        raise InputError.at(path.parent, f"it holds several runs. Name one, such as {path}.")
    is_file = not (path.is_dir() or run_folder(path))
    if is_file and character:
        raise InputError.at(path, "--character is for a store. Leave it out.")
    if not is_file and options != ReadOptions():
        raise InputError.at(path, "--unit, --up, --fps and --rig are for a file. Leave them out.")
    with listening(host, port) as server:
        page = Page(server, path.absolute().name)
        if is_file:
            from mocaptk.viewer.file import FileMode

            FileMode(page, path, options, partial(_retarget, path, options))
        elif is_run(path, character):
            from mocaptk.viewer.run import RunMode

            RunMode(page, path)
        else:
            from mocaptk.store.store import Store
            from mocaptk.viewer.store import StoreMode

            StoreMode(page, Store(path, character), partial(_search, path, character))
        yield page


def _retarget(path: Path, options: ReadOptions) -> "Recording":
    from mocaptk.stages.simulate.recordings import read_recording

    return read_recording(path, options)


def _search(store: Path, character: str | None, clip: str, time: float, count: int) -> Any:
    from mocaptk.stages.search import search

    return search(store, clip, time, count, character=character)["matches"]
