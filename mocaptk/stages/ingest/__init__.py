"""Files in, a store out."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from mocaptk import progress
from mocaptk.built_in import MYOLEGS
from mocaptk.character.character import DEFAULT, Character, default_character
from mocaptk.character.identity import is_same_import
from mocaptk.character.importer import import_character
from mocaptk.character.myolegs import myolegs
from mocaptk.character.robot.importer import import_robot
from mocaptk.errors import InputError, UsageError
from mocaptk.formats.demos.hdf5_layouts import dataset_path
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.formats.motion.rig import read_rig
from mocaptk.names import canonical, clip_names
from mocaptk.parallel.workers import editing_with, grouped, in_order
from mocaptk.retarget import VERSION
from mocaptk.runs.folder.names import StrPath
from mocaptk.stages.ingest.convert import Batch, Job, Variant, convert
from mocaptk.stages.ingest.plan import Report, Wanted, find_files, plan_jobs
from mocaptk.store.episodes import EpisodeGroup
from mocaptk.store.root import Root, commit, is_store, recover_root
from mocaptk.store.segments import Origin, Segment, Source

_SEGMENT_BYTES = 16 << 20
"""Of source files. This bounds the memory in use, and the work that a crash can undo."""
_SEGMENT_FILES = 128


def ingest(
    paths: StrPath | Sequence[StrPath],
    store: StrPath,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    unit: str | float | None = None,
    up: str | None = None,
    fps: float | None = None,
    rig: StrPath | None = None,
    mirror: bool = False,
    refresh: bool = False,
    character: StrPath | None = None,
    body_map: StrPath | None = None,
    all_takes: bool = False,
    robot: StrPath | None = None,
) -> dict[str, Any]:
    """Add motion and demonstration files, and those anywhere under folders, to a store.

    Only what is new, or is damaged in the store, is read. With `refresh`, so are the files whose
    clips an older version retargeted.
    Returns `stored` and `unchanged` (names), and `refused` and
    `warnings` (`path`, `message`).
    Of a file with several animations the longest is stored or, with `all_takes`, each one.
    `robot` is an MJCF or TOML file, whose model is taken as it is, in place of a `character`.
    With more than one worker, the calling script needs an `if __name__ == "__main__"` guard.
    `scheduler` is the address of a Dask cluster to work on instead.
    """
    location, report = Path(store), Report()
    options = ReadOptions.parse(unit, up, fps, None if rig is None else Path(rig))
    if robot is None:
        target = _character(location, character, body_map, report)
    elif character is None:
        target = _robot(location, Path(robot), body_map, report)
    else:
        raise UsageError("--robot and --character each choose a model. Give only one of them.")
    paths = [paths] if isinstance(paths, str | os.PathLike) else paths
    found = find_files(paths, report, for_robot=bool(target.robot))
    if not found:
        return asdict(report)

    with (
        editing_with(location, workers, scheduler) as (root, pool),
        progress.deferred_interrupt() as interrupted,
    ):
        models = _enrolled(root.characters, target)
        wanted = Wanted(list(models)[-1], mirror, all_takes, refresh)
        jobs = plan_jobs(found, location, root, options, wanted, report)
        if set(report.unchanged) - root.demonstrations.keys() and _adopt(root, models):
            commit(location, root)
        groups = list(grouped(jobs, lambda job: job.size, _SEGMENT_BYTES, _SEGMENT_FILES))
        work = partial(convert, location.absolute(), options, models)
        batches = in_order(work, groups, pool, lambda some: [j.absolute for j in some], interrupted)
        with progress.bar("ingest") as show:
            for done, batch in enumerate(batches, 1):
                report.refused += batch.refused
                for each in batch.skipped:
                    cause = each["message"].removeprefix(f"{each['path']}: ")
                    report.warn(Path(each["path"]), f"The file was passed over: {cause}")
                if batch.segment:
                    _adopt(root, models)
                if batch.segment or batch.demonstrations:
                    _enlist(root, location, batch, report)
                    commit(location, root)
                show(done / len(groups), f"{len(report.stored)} stored from {len(jobs)} files")
    if not (report.stored or report.unchanged or report.refused):
        cause = "none of the files here holds motion or demonstrations."
        report.refuse(Path(paths[0]), f"{cause} Check the path.")
    return asdict(report)


def _character(
    store: Path, path: StrPath | None, body_map: StrPath | None, report: Report
) -> Character:
    """From a file, or one that the store has by that name, or one of ours."""
    known = recover_root(store).characters if is_store(store) else {}
    if path is None or (str(path) in (DEFAULT, MYOLEGS, *known) and not Path(path).is_file()):
        if body_map:
            raise InputError("--body-map names the bodies of a --character file. Give that too.")
        name = str(path or DEFAULT)
        if name == DEFAULT:
            return default_character()
        return Character(name, known[name]) if name in known else myolegs()
    parts = None if body_map is None else read_rig(Path(body_map))[1]
    character, warnings = import_character(Path(path), parts)
    for message in warnings:
        report.warn(Path(path), message)
    if character.mjcf not in known.values():
        for stored in (Character(name, mjcf) for name, mjcf in reversed(known.items())):
            if not stored.robot and is_same_import(stored, character, limbs_given=bool(parts)):
                progress.say(
                    f"The store keeps {stored.name} as an older mocaptk imported it. "
                    "Ingest into a new store to import it again."
                )
                return stored
    return character


def _robot(store: Path, path: Path, body_map: StrPath | None, report: Report) -> Character:
    """From a file, or one that the store has by that name."""
    known = recover_root(store).characters if is_store(store) else {}
    if str(path) in known and not (path.is_file() or body_map):
        stored = Character(str(path), known[str(path)])
        if not stored.robot:
            raise InputError.at(store, f"its {path} is not a robot. Choose it with --character.")
        return stored
    robot, warnings = import_robot(path, None if body_map is None else read_rig(Path(body_map))[1])
    for message in warnings:
        report.warn(path, message)
    return robot


def _enrolled(known: Mapping[str, str], character: Character) -> dict[str, str]:
    """A store's characters, with this one last.

    A model that was edited is another character, since the references on the old one still stand.
    """
    name = next((name for name, mjcf in known.items() if mjcf == character.mjcf), None)
    numbered = (character.name if n == 1 else f"{character.name}_{n}" for n in count(1))
    name = name or next(name for name in numbered if name.lower() not in map(str.lower, known))
    return {key: mjcf for key, mjcf in known.items() if key != name} | {name: character.mjcf}


def _adopt(root: Root, models: dict[str, str]) -> bool:
    """Make the last of these the store's current character. Returns whether that is a change."""
    before, name = list(root.characters), list(models)[-1]
    if before and name != before[-1]:
        progress.say(f"The store now uses the character {name}; --character chooses another.")
    root.characters = models
    return before != list(models)


def _enlist(root: Root, store: Path, batch: Batch, report: Report) -> None:
    """Name what a batch wrote and list it in the root, in place of its older versions."""
    taken = set(map(canonical, root.names))

    def named(job: Job, origin: Source, characters: list[str], warnings: Sequence[str]) -> str:
        take, mirrored = variant = Variant.of(origin)
        source = Path(origin.source)
        source = source if isinstance(origin, Origin) else dataset_path(source)
        choices = clip_names(source, _take_suffix(take) + "_mirror" * mirrored)
        name = job.names.get(variant) or next(n for n in choices if canonical(n) not in taken)
        taken.add(canonical(name))
        root.origins[name] = {"origin": asdict(origin), "characters": characters}
        report.stored += [name] * (not job.only_moved)
        for message in () if mirrored or job.only_moved else warnings:
            report.warn(job.path, f"take {take!r}: {message}" if take else message)
        return name

    jobs = *batch.jobs, *batch.demonstrations.values()
    root.drop({name for job in jobs for name in job.names.values()})
    if batch.segment:
        names = root.segments[batch.segment] = []
        for job, entry in zip(batch.jobs, Segment(store, batch.segment).entries, strict=True):
            warnings = *entry.warnings, *entry.problems(list(root.characters)[-1])
            names.append(name := named(job, entry.origin, list(entry.references), warnings))
            versions = map(entry.retargeter, entry.references)
            root.origins[name]["retargeter"] = min(versions, default=VERSION)
    for part, job in batch.demonstrations.items():
        group = EpisodeGroup(store, part)
        root.demonstrations[named(job, group.origin, [], group.facts["warnings"])] = part


def _take_suffix(take: str | None) -> str:
    """A take's name in a form that is safe in file names and globs: `rig|Run 2` is `_rig_Run_2`."""
    return "" if take is None else "_" + re.sub(r"[^\w-]+", "_", take).strip("_")[:40]
