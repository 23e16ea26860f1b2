"""Decides which files an ingest must read: finds them, and compares them with the store."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from mocaptk.errors import InputError
from mocaptk.files import read_bytes
from mocaptk.formats import SUFFIXES, UNREAD, content_hash, list_takes
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.names import as_saved, canonical
from mocaptk.retarget import VERSION
from mocaptk.runs.folder.names import StrPath
from mocaptk.stages.ingest.convert import Job, Variant, identity
from mocaptk.store.root import Root
from mocaptk.store.segments import Origin, Source
from mocaptk.store.store import Store, parts_of


@dataclass(frozen=True)
class Wanted:
    """What an ingest asks the store to have of each file."""

    character: str
    mirror: bool
    all_takes: bool
    refresh: bool


@dataclass
class Report:
    stored: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    refused: list[dict[str, str]] = field(default_factory=list)
    warnings: list[dict[str, str]] = field(default_factory=list)

    def refuse(self, path: Path, message: str) -> None:
        self.refused.append({"path": str(path), "message": f"{path}: {message}"})

    def warn(self, path: Path, message: str) -> None:
        self.warnings.append({"path": str(path), "message": message})


def find_files(
    paths: Iterable[StrPath], report: Report, for_robot: bool = False
) -> dict[Path, bool]:
    """Each file once, with whether it was named itself. Hidden files in folders are passed over."""
    suffixes = (*SUFFIXES, ".csv") if for_robot else SUFFIXES
    found: dict[str, tuple[Path, bool]] = {}
    for path in (as_saved(Path(each)) for each in paths):
        if not os.path.lexists(path):
            report.refuse(path, "no such file or folder. Check the path.")
        elif not path.is_dir():
            found[identity(path)] = path, True
        elif members := sorted(_members(path, suffixes, report)):
            for member in members:
                found.setdefault(identity(member), (member, False))
        else:
            cause = f"no motion files or demonstrations ({', '.join(suffixes)}) here."
            cure = "Check the path" + ", or give --robot for a robot's .csv" * (not for_robot)
            report.refuse(path, f"{cause} {cure}.")
    return dict(found.values())


def _members(folder: Path, suffixes: Collection[str], report: Report) -> Iterable[Path]:
    def complain(error: OSError) -> None:
        report.refuse(Path(error.filename), f"{error.strerror}. Check the folder's rights.")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=complain, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = [] if real in seen else sorted(n for n in folders if not n.startswith("."))
        for name in () if real in seen else names:
            suffix = "" if name.startswith(".") else Path(name).suffix.lower()
            if suffix in suffixes:
                yield Path(parent, name)
            elif suffix in UNREAD:
                report.warn(Path(parent, name), UNREAD[suffix])
            elif Path(parent).name == "0" and name in ("part-0.arrow", "part-0.parquet"):
                cure = 'Save the dataset with data_format="hdf5".'
                report.warn(Path(parent).parent, f"Minari's {suffix} files are not read. {cure}")
        seen.add(real)


def plan_jobs(
    paths: Mapping[Path, bool],
    store: Path,
    root: Root,
    options: ReadOptions,
    wanted: Wanted,
    report: Report,
) -> list[Job]:
    """A job for each file that is new, changed, moved or damaged in the store, or that lacks a
    wanted character, mirror image or take."""
    origins, retargeted = _origins(store, root)
    homes, parts = root.homes, parts_of(store, root)
    is_damaged = cache(lambda part: bool(parts[part].damage()))
    stored: dict[str, dict[Variant, str]] = {}
    for name, origin in origins.items():
        stored.setdefault(origin.source, {})[Variant.of(origin)] = name
    moved = {
        (canonical(Path(origin.source).name), origin.sha256): origin.source
        for origin in origins.values()
        if not os.path.lexists(origin.source)
    }

    jobs, outdated = [], []
    for path, is_named in paths.items():
        source = identity(path)
        known, digest = stored.get(source, {}), None
        if known or moved:
            try:
                digest = content_hash(path, read_bytes(path))
            except InputError as error:
                report.refused.append({"path": str(path), "message": str(error)})
                continue
            known = known or stored.get(moved.pop((canonical(path.name), digest), ""), {})
        takes = dict.fromkeys(variant.take for variant in known or [Variant()])
        names: dict[Variant, str | None] = {
            Variant(take, mirrored): None
            for take in takes
            for mirrored in (False, True)[: 1 + wanted.mirror]
        }
        old = [retargeted[name] for name in known.values() if name in retargeted]
        characters = dict.fromkeys([*(c for each in old for c in each), wanted.character])
        changes = _changes(origins[min(known.values())], options, digest) if known else []
        if changes:
            report.warn(
                path,
                f"The file was read again, because of what has changed since {min(known.values())} "
                f"was stored: {', '.join(changes)}.",
            )
        if damaged := [name for name in known.values() if is_damaged(homes[name])]:
            report.warn(
                path, f"The file was read again, since the store's {damaged[0]} is damaged."
            )
        lacks_character = any(each and wanted.character not in each for each in old)
        lacks_mirror = bool(old) and not names.keys() <= known.keys()
        is_current = bool(known) and not (changes or damaged or lacks_character or lacks_mirror)
        if is_current and old and wanted.all_takes:
            is_current = len(takes) >= _count_takes(path, options)
        older = [name for name in known.values() if name in retargeted and _is_older(root, name)]
        kept = [] if wanted.refresh or changes or damaged else older
        outdated += kept
        is_current &= older == kept
        if is_current:
            report.unchanged += known.values()
        if not is_current or source not in stored:
            work = names | known, list(characters), _size(path), wanted.all_takes, kept
            jobs.append(Job(path, path.absolute(), source, is_named, is_current, *work))
    if outdated:
        listed = ", ".join(outdated[:3]) + f" and {len(outdated) - 3} more" * (len(outdated) > 3)
        report.warn(
            store,
            f"An older retargeter made {listed}. Newer references are smoother and do not pass "
            "through themselves. To make those, run this command again with --refresh.",
        )
    return jobs


def _is_older(root: Root, name: str) -> bool:
    return bool(root.origins.get(name, {}).get("retargeter", 1) < VERSION)


def _origins(path: Path, root: Root) -> tuple[dict[str, Source], dict[str, list[str]]]:
    """Where each clip and demonstration came from, and the characters that each clip is on.

    The root has these, so that they outlast a lost part. Format version 1 had them in the parts.
    """
    store = Store(path)
    origins: dict[str, Source] = {}
    characters = {}
    for name in root.demonstrations:
        saved = root.origins.get(name)
        origins[name] = Source(**saved["origin"]) if saved else store.episode_group(name).origin
    for name in store.names:
        if saved := root.origins.get(name):
            origins[name], characters[name] = Origin(**saved["origin"]), saved["characters"]
        else:
            entry = store.entry(name)
            origins[name], characters[name] = entry.origin, list(entry.references)
    return origins, characters


def _changes(origin: Source, options: ReadOptions, digest: str | None) -> list[str]:
    before = origin.settings if isinstance(origin, Origin) else asdict(options)
    changes = [
        f"{key} was {before[key] or 'detected'} and is now {value or 'detected'}"
        for key, value in asdict(options).items()
        if before[key] != value
    ]
    return changes + ["the file's content"] * (origin.sha256 != digest)


def _count_takes(path: Path, options: ReadOptions) -> int:
    try:
        return len(list_takes(path, read_bytes(path), options))
    except InputError:  # its clips were read from this same content, and can stay
        return 0


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
