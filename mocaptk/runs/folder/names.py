"""The names of a run's files, and how to tell a run from a store without importing torch."""

import os
from contextlib import suppress
from pathlib import Path

from mocaptk.errors import InputError
from mocaptk.names import abridged
from mocaptk.store.root import has_parts, is_store

StrPath = str | os.PathLike[str]

FORMAT = "mocaptk run"
PLAN, CHARACTER, CLIPS = "settings.toml", "character.xml", "clips.npz"
LATEST, BEST, METRICS, CURVES = "checkpoint.pt", "best.pt", "metrics.csv", "curves.png"
DEMOS, SPACES, BASE, NUMBERED = "demos.npz", "spaces.json", "base", "checkpoints"
RECORDINGS, COMPARISON = "recordings.npz", "comparison.png"
SPARE = "checkpoint.spare.pt"
"""A second copy of the latest checkpoint."""
RUN_FILES = (
    *(PLAN, CHARACTER, CLIPS, RECORDINGS, DEMOS, SPACES, LATEST, SPARE, BEST, METRICS, CURVES),
    *("confusion.png", "latents.png", "activations.png", "pushes.png", COMPARISON),
)


def run_folder(path: Path) -> Path | None:
    """The run that a path names: its folder, or a checkpoint in it."""
    folders = path.absolute().parents[:2] if path.suffix == ".pt" and path.is_file() else [path]
    return next((folder for folder in folders if _holds_run(folder)), None)


def runs_in(folder: Path) -> list[Path]:
    """The runs directly inside a folder that is no run or store, such as the one `run` writes."""
    if not folder.is_dir() or run_folder(folder) or is_store(folder) or has_parts(folder):
        return []
    return sorted(each for each in folder.iterdir() if each.is_dir() and _holds_run(each))


def _holds_run(folder: Path) -> bool:
    """Its settings say so. If they are lost or damaged, weights and two more of its files do."""
    found = {name for name in RUN_FILES if os.path.isfile(folder / name)}  # noqa: PTH113
    if found & {LATEST, SPARE, BEST} and len(found - {PLAN}) > 2:
        return True
    with suppress(OSError):
        return PLAN in found and f'format = "{FORMAT}"'.encode() in (folder / PLAN).read_bytes()
    return True  # reading it will say why it cannot be read


def is_run(path: Path, character: str | None) -> bool:
    """For a path that must be a run or a store. Only a store has characters to choose from."""
    if run_folder(path):
        if character:
            raise InputError.at(path, "a run has only its own character. Leave out --character.")
        return True
    if is_store(path) or has_parts(path):
        return False
    cause = "neither a store nor a run" if path.exists() else "no such store or run"
    cure = cure_for(path) or "Make one with `mocaptk ingest` or `mocaptk train`."
    raise InputError.at(path, f"{cause}. {cure}")


def cure_for(path: Path) -> str:
    """For a path that was given in place of a run, if it is clear what it is."""
    if inside := runs_in(path):
        return f"Give a run that is inside it: {abridged(list(map(str, inside)))}."
    if is_store(path):
        return "It is a store. Make a run from it with `mocaptk train`."
    if path.is_file() and path.suffix != ".pt":
        return "A recording needs none: `mocaptk simulate` takes its file, and also makes videos."
    return ""
