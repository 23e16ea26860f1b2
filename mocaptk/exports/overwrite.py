"""The one check of where a command may write its output. docs/exports.md gives the rules."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile, ZipFile

from mocaptk import files
from mocaptk.errors import DamageError, InputError
from mocaptk.formats import READERS, content_hash, read_motion
from mocaptk.formats.demos import hdf5_files
from mocaptk.formats.demos.minari_writer import is_recorded_file
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.runs.folder.names import RECORDINGS, RUN_FILES, StrPath, run_folder
from mocaptk.store.root import store_around
from mocaptk.store.segments import Source
from mocaptk.store.store import Store, version_hash

if TYPE_CHECKING:
    from mocaptk.runs.run import Run

_TRAINED_ON = "this is a recording that the run was trained on"


def check_output(
    out: Path,
    *,
    run: "Run | None" = None,
    store: StrPath | None = None,
    inputs: Iterable[StrPath | None] = (),
) -> None:
    """Raise InputError if writing `out` would destroy something that is not an export.

    `run`, `store` and the files in `inputs` are what the command reads.
    """
    target = Path(os.path.realpath(out))
    with files.explained(out):
        # If `out` is a link, then both the place of the link and that of its target count.
        cause = _reserved(Path(os.path.realpath(out.parent), out.name)) or _reserved(target)
        if not cause and target.exists():
            cause = _irreplaceable(target, inputs) or _recording(target, run, store)
    if cause:
        raise InputError.at(out, f"{cause}. Choose another --out.")


def _reserved(path: Path) -> str | None:
    if store := store_around(path):
        return f"this is inside the store {store}"
    if run_folder(path.parent) and any(_same(path, path.with_name(own)) for own in RUN_FILES):
        return "this file is part of a run"
    return None


def _irreplaceable(file: Path, inputs: Iterable[StrPath | None]) -> str | None:
    if not file.is_file():
        return "this is a folder or a device, not a file"
    if any(each is not None and _same(file, each) for each in inputs):
        return "this file is an input of the command"
    with file.open("rb") as stream:
        head = stream.read(4096)
    is_hdf5 = hdf5_files.is_hdf5(head) or file.suffix.lower() in hdf5_files.SUFFIXES
    if head and is_hdf5 and not is_recorded_file(file):
        return "this is an HDF5 file that `mocaptk record` did not write"
    return None


def _recording(file: Path, run: "Run | None", store: StrPath | None) -> str | None:
    """Why an existing file is, or may be, one that was ingested."""
    sources = [] if store is None else _sources(Store(Path(store)))
    lost = set(run.plan.clips.values()) if run else set()
    if run and run.plan.store:
        with suppress(InputError):  # a run outlives its store
            own = Store(Path(run.plan.store), run.plan.character or None)
            sources += _sources(own)
            lost -= {*(own.recording_versions if own.names else {}).values()}
            lost -= {*own.demonstration_versions.values()}
    size = file.stat().st_size
    digest = content_hash(file, file.read_bytes()) if size <= files.MAX_BYTES else ""
    for name, source in sources:
        if source.sha256 == digest or _same(file, source.source):
            return f"this is the recording that {name} was ingested from"
    if not (run and lost):
        return None
    if RECORDINGS in run.inputs:
        with suppress(DamageError):
            if any(o.sha256 == digest or _same(file, o.source) for o in run.origins()):
                return _TRAINED_ON
            return None

    # Any other run keeps only a hash of each recording together with the options that it was read
    # with, so the hash identifies just those that were read with the default options.
    options = asdict(ReadOptions())
    if lost & {
        version_hash(digest),
        *(version_hash([digest, options, mirrored]) for mirrored in (False, True)),
    }:
        return _TRAINED_ON
    if size and file.suffix.lower() in READERS and not _is_export(file, run):
        return (
            "this may be a recording that the run was trained on: it is not an export of the "
            f"run's character, and {run.plan.store} no longer lists the run's recordings"
        )
    return None


def _sources(store: Store) -> list[tuple[str, Source]]:
    """The file that each clip and demonstration came from, even one that was removed."""
    names = *store.demonstration_versions, *store.names
    return [(name, store.source(name)) for name in names] + store.removed


def _is_export(file: Path, run: "Run") -> bool:
    """Whether a motion file has the form in which the run's character is exported."""
    try:
        if file.suffix.lower() == ".npz":
            with ZipFile(file) as archive:
                return {"qpos.npy", "qvel.npy", "mjcf.npy"} <= set(archive.namelist())
        exported = run.character.motion(run.character.model.qpos0[None].repeat(2, 0), 1)
        ours, found = (  # BVH replaces some characters of a name
            {re.sub(r"\W", "_", name) for name in motion.joint_names}
            for motion in (exported, read_motion(file))
        )
        return ours <= found
    except (InputError, BadZipFile):
        return False


def _same(file: Path, other: StrPath) -> bool:
    """Whether two paths name one file, through any links or difference of case."""
    try:
        return file == Path(other) or file.samefile(other)
    except (OSError, ValueError):
        return False
