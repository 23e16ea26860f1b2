"""An ingest worker's job: read some files, and write their clips as one segment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from mocaptk.character.character import Character
from mocaptk.character.robot.clips import poses_of
from mocaptk.errors import InputError
from mocaptk.files import read_bytes
from mocaptk.formats import NotMotionError, content_hash, decode_take, list_takes, longest_take
from mocaptk.formats.demos.reader import decode_episodes, holds_episodes
from mocaptk.formats.errors import errors_naming
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.formats.motion.conventions import Take as FileTake
from mocaptk.formats.motion.joint_angles import OtherTableError, read_joint_angles
from mocaptk.retarget import retarget
from mocaptk.retarget.joint_angles import mirror_image, reference_from, repeated
from mocaptk.store.episodes import write_demonstration
from mocaptk.store.segments import Origin, Source, Take, write_segment
from mocaptk.store.store import Store


class Variant(NamedTuple):
    """Which of the clips that one file can give."""

    take: str | None = None
    """None stands for the file's longest."""
    mirrored: bool = False

    @classmethod
    def of(cls, origin: Source) -> "Variant":
        if isinstance(origin, Origin):
            return cls(origin.settings.get("take"), origin.mirrored)
        return cls()


@dataclass(frozen=True)
class Job:
    path: Path
    """As the user gave it."""
    absolute: Path
    """To read it by, since a worker may have another working directory."""
    source: str
    """Its `identity`, which on a worker's machine might differ."""
    is_named: bool
    """By the user. A file that was merely in a folder is skipped if it holds no motion."""
    only_moved: bool
    """It is written again only so that the store knows where it now is."""
    names: dict[Variant, str | None]
    """The clips to make, with the names that they have already. A demonstration is Variant()."""
    characters: list[str]
    size: int
    all_takes: bool = False
    """Whether to add each take that `names` lacks."""
    kept: Sequence[str] = ()
    """Stored clips of this file, whose references an older retargeter made and which keep them."""


@dataclass(frozen=True)
class Batch:
    segment: str | None
    """Written, and yet to be committed."""
    jobs: list[Job]
    """For each of its clips."""
    demonstrations: dict[str, Job]
    """By their groups, which are also written and yet to be committed."""
    refused: list[dict[str, str]]
    skipped: list[dict[str, str]]


_REPEATED = (
    "The clip is marked as looping, so its {:.2f} s were repeated to {:g} s. To change that, set "
    "loop_seconds in the robot's TOML file."
)
_character = lru_cache(maxsize=8)(Character)
"""So that a model with meshes is compiled once, and not for each batch."""


def identity(path: Path) -> str:
    """Where a file is. A link keeps its own name, since that names the clip."""
    return str(path.parent.resolve() / path.name)


def convert(
    store: Path, options: ReadOptions, models: Mapping[str, str], jobs: Sequence[Job]
) -> Batch:
    """`models` has the MJCF of each character."""
    characters = {name: _character(name, mjcf) for name, mjcf in models.items()}
    takes, owners, groups = [], [], {}
    refused: list[dict[str, str]] = []
    skipped: list[dict[str, str]] = []

    def refuse(job: Job, error: InputError, note: str = "") -> None:
        is_stray = isinstance(error, NotMotionError) and not job.is_named
        if is_stray and isinstance(error, OtherTableError):
            return
        message = str(error).removeprefix(str(job.absolute).removesuffix(str(job.path))) + note
        (skipped if is_stray else refused).append({"path": str(job.path), "message": message})

    for job in jobs:
        targets = [characters[name] for name in job.characters]
        try:
            content = read_bytes(path := job.absolute)
            source = Source(job.source, content_hash(path, content))
            if holds_episodes(path, content):
                groups[write_demonstration(store, source, decode_episodes(path, content))] = job
                continue
            if clips := _robot_clips(job, content, source, options, targets):
                takes += clips
                owners += [job] * len(clips)
                continue
            chosen = _choose_takes(job, list_takes(path, content, options))
        except InputError as error:
            refuse(job, error)
            continue
        made = []
        for name, take in chosen.items():
            try:
                made += list(_clips(job, name, take, source, options, targets))
            except InputError as error:
                refuse(job, error, f" This is its take {name!r}." if name else "")
        # A clip whose take was refused stays in the store as it was.
        variants = [Variant.of(clip.origin) for clip in made]
        takes += made
        owners += [replace(job, names={v: job.names.get(v) for v in variants})] * len(made)
    _keep_references(store, takes, owners)
    return Batch(write_segment(store, takes) if takes else None, owners, groups, refused, skipped)


def _keep_references(store: Path, takes: Sequence[Take], jobs: Sequence[Job]) -> None:
    """A clip is also written again when its file moves, or for a new character or mirror image."""
    opened = cache(lambda character: Store(store, character))
    for take, job in zip(takes, jobs, strict=True):
        for name in job.kept:
            entry = opened(None).entry(name)
            old, new = entry.origin, take.origin
            if (old.settings, old.mirrored) == (new.settings, new.mirrored):
                for character, saved in entry.references.items():
                    take.references[character] = replace(
                        opened(character).reference(name),
                        quality=saved["quality"],
                        warnings=tuple(entry.problems(character)),
                        retargeter=entry.retargeter(character),
                    )


def _choose_takes(job: Job, takes: list[FileTake]) -> dict[str | None, FileTake | None]:
    """The takes to read, by `Variant.take`. One that the file no longer has is None."""
    by_name = {take.name: take for take in takes}
    chosen = {v.take: by_name.get(v.take or "") for v in job.names}
    if not job.all_takes or len(takes) == 1:
        longest = longest_take(takes)
        if len(chosen) > 1:  # the others are stored too, so it needs no warning that lists them
            longest = by_name[longest.name]
        return chosen | ({None: longest} if None in chosen else {})
    chosen.pop(None, None)
    if any(name for variant, name in job.names.items() if variant.take is None):
        chosen[None] = by_name.pop(longest_take(takes).name)  # its clip keeps the name that it has
    return chosen | dict(by_name.items())


def _robot_clips(
    job: Job, content: bytes, source: Source, options: ReadOptions, characters: Sequence[Character]
) -> list[Take]:
    """There are none unless the file is in joint angles, and the characters are robots."""
    robots = {each: each.robot for each in characters if each.robot}
    if len(robots) < len(characters):
        return []
    path, last = job.absolute, characters[-1]
    if not (angles := read_joint_angles(path, content, options.fps, len(last.hinge_names))):
        return []
    settings = asdict(options) | {"joint_angles": True}
    origin = Origin(source.source, source.sha256, settings, options.unit or 1.0, "z")
    clips = []
    for is_mirrored in sorted({variant.mirrored for variant in job.names}):
        references = {}
        for character, robot in robots.items():
            with errors_naming(path):
                qpos = poses_of(angles, character, options)
                qpos = repeated(qpos, angles.fps, robot.loop_seconds * angles.loops)
                qpos = mirror_image(character, qpos) if is_mirrored else qpos
            references[character.name] = reference_from(character, qpos, angles.fps)
        motion = last.motion(qpos, angles.fps)
        if motion.frames > len(angles.qpos):
            seconds = ((frames - 1) / angles.fps for frames in (len(angles.qpos), motion.frames))
            motion = motion.warn(_REPEATED.format(*seconds))
        clips.append(Take(replace(origin, mirrored=is_mirrored), motion, references))
    return clips


def _clips(
    job: Job,
    name: str | None,
    take: FileTake | None,
    source: Source,
    options: ReadOptions,
    characters: Sequence[Character],
) -> Iterator[Take]:
    if take is None:
        raise InputError.at(job.absolute, "a stored take is gone from it. `remove` that clip.")
    recorded, found = decode_take(job.absolute, take, options)
    settings = asdict(options) | ({"take": name} if name else {})
    origin = Origin(source.source, source.sha256, settings, found.unit, found.up)
    stored = {variant.mirrored for variant in job.names if variant.take == name}
    for mirrored in sorted(stored or {variant.mirrored for variant in job.names}):
        motion, references = recorded.mirrored() if mirrored else recorded, {}
        if isinstance(found.anatomy, str):
            motion = motion.warn(
                f"The clip was stored, but not retargeted, because {found.anatomy}. "
                "If it is a humanoid, name its joints with --rig."
            )
        else:
            anatomy = found.anatomy.mirrored() if mirrored else found.anatomy
            if other := next((each for each in characters if not each.is_humanoid), None):
                raise InputError.at(
                    job.absolute,
                    f"this is a humanoid's motion, and {other.name} is not a humanoid. Give a "
                    "clip in its own joint angles, as CSV or .pkl.",
                )
            references = {each.name: retarget(motion, anatomy, each) for each in characters}
        layout = found.layout.mirrored() if mirrored else found.layout
        yield Take(replace(origin, mirrored=mirrored), motion, references, layout)
