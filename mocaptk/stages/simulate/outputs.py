"""Decides which file `simulate` writes for each recording, and writes it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mocaptk import files
from mocaptk.character.animation import Animation
from mocaptk.errors import InputError, UsageError
from mocaptk.exports.animation import SUFFIXES, check_suffix, write_animation
from mocaptk.exports.overwrite import check_output
from mocaptk.exports.source_skeleton import SOURCE_SUFFIXES, check_skeleton, write_on_source
from mocaptk.exports.tables import check_table, write_table
from mocaptk.formats import READERS
from mocaptk.formats.motion.gltf.reader import read_gltf
from mocaptk.names import canonical, clip_names
from mocaptk.retarget.restore import Timing
from mocaptk.runs.folder.names import StrPath, run_folder
from mocaptk.stages.ingest.plan import Report, find_files
from mocaptk.stages.simulate.recordings import Recording
from mocaptk.store.root import is_store

_MARK = ".simulated"


@dataclass(frozen=True)
class Output:
    clip: str
    path: Path
    is_on_source: bool
    table: str | None

    def write(self, recording: Recording, played: Animation) -> None:
        if self.is_on_source:
            timing = Timing(slowdown=recording.slowdown)
            write_on_source(recording.take, played.character, played.qpos, self.path, timing)
        elif self.path.suffix.lower() == ".csv":
            write_table(played, self.path, self.table)
        else:
            write_animation(played, self.path)


def find_inputs(paths: Sequence[StrPath], out: Path, report: Report) -> dict[Path, bool]:
    """As `find_files`, less what an earlier command wrote into a folder among the recordings."""
    if not paths:
        raise UsageError("Give at least one recording, or a folder of them.")
    for path in map(Path, paths):
        if is_store(path) or run_folder(path):
            cure = "Give the recordings' own files, or film this with `mocaptk export-video`."
            raise InputError.at(path, f"`simulate` takes no store or run. {cure}")
    found = find_files(paths, report)
    if not (out / _MARK).exists() or any(_real(path).is_relative_to(_real(out)) for path in paths):
        return found
    return {path: is_named for path, is_named in found.items() if _real(path.parent) != _real(out)}


def make_folder(out: Path, paths: Sequence[StrPath], inputs: Iterable[Path]) -> None:
    """One that lies among the recordings, and holds none of them, is marked for `find_inputs`."""
    with files.explained(out):
        out.mkdir(parents=True, exist_ok=True)
    is_among = any(_real(out).is_relative_to(_real(path)) for path in paths)
    if is_among and not any(_real(path.parent) == _real(out) for path in inputs):
        files.write(out / _MARK, "`mocaptk simulate` writes here, and reads nothing from here.\n")


def _real(path: StrPath) -> Path:
    return Path(os.path.realpath(path))


def is_folder(paths: Sequence[StrPath], out: Path) -> bool:
    """Whether `out` is a folder with a file for each recording."""
    if out.is_dir() or not (out.suffix or out.exists()):
        return True
    if len(paths) == 1 and not Path(paths[0]).is_dir():
        return False
    if out.exists() or out.suffix.lower() in (*SUFFIXES, ".csv"):
        raise UsageError(f"With several recordings, --out is a folder. Name one in place of {out}.")
    return True


def plan_outputs(
    inputs: Sequence[Path], out: Path, in_folder: bool, skeleton: str | None, table: str | None
) -> dict[Path, Output]:
    """Refuses them all, before any work is done, if one cannot or must not be written."""
    if table == "activations":
        raise UsageError("The humanoid has no muscles. Give --table angles or forces.")
    outputs: dict[Path, Output] = {}
    taken: set[str] = set()
    by_inode = {path.stat().st_ino: path for path in inputs if path.exists()}
    for source in inputs:
        clip = next(n for n in clip_names(source.absolute()) if canonical(n).lower() not in taken)
        taken.add(canonical(clip).lower())
        path = out / (clip + _suffix(source, table)) if in_folder else out
        check_suffix(path, ".csv")
        check_table(table, path)
        shown = skeleton or ("source" if path.suffix.lower() in SOURCE_SUFFIXES else "character")
        check_skeleton(shown, path)
        check_output(path, inputs=[by_inode.get(path.stat().st_ino)] if path.exists() else [])
        outputs[source] = Output(clip, path, shown == "source", table)
    return outputs


def _suffix(source: Path, table: str | None) -> str:
    return (
        ".csv" if table else ".glb" if READERS.get(source.suffix.lower()) is read_gltf else ".bvh"
    )
