"""An ingest worker's job: read some files, and write their clips as one segment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from mocaptk.character.character import Character
from mocaptk.errors import InputError
from mocaptk.files import read_bytes
from mocaptk.formats import NotMotionError, content_hash, decode
from mocaptk.formats.demos.reader import decode_episodes, holds_episodes
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.retarget import retarget
from mocaptk.store.episodes import write_demonstration
from mocaptk.store.segments import Origin, Source, Take, write_segment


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
    names: dict[bool, str | None]
    """The clips to make, by whether they are mirrored, with the names that they have already.
    A demonstration counts as not mirrored."""
    characters: list[str]
    size: int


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


def identity(path: Path) -> str:
    """Where a file is. A link keeps its own name, since that names the clip."""
    return str(path.parent.resolve() / path.name)


def convert(
    store: Path, options: ReadOptions, models: Mapping[str, str], jobs: Sequence[Job]
) -> Batch:
    """`models` has the MJCF of each character."""
    characters = {name: Character(name, mjcf) for name, mjcf in models.items()}
    takes, owners, groups = [], [], {}
    refused: list[dict[str, str]] = []
    skipped: list[dict[str, str]] = []
    for job in jobs:
        try:
            content = read_bytes(path := job.absolute)
            source = Source(job.source, content_hash(path, content))
            if holds_episodes(path, content):
                groups[write_demonstration(store, source, decode_episodes(path, content))] = job
                continue
            targets = [characters[name] for name in job.characters]
            made = list(_takes(job, content, source, options, targets))
        except InputError as error:
            is_stray = isinstance(error, NotMotionError) and not job.is_named
            message = str(error).removeprefix(str(job.absolute).removesuffix(str(job.path)))
            (skipped if is_stray else refused).append({"path": str(job.path), "message": message})
        else:
            takes += made
            owners += [job] * len(made)
    return Batch(write_segment(store, takes) if takes else None, owners, groups, refused, skipped)


def _takes(
    job: Job, content: bytes, source: Source, options: ReadOptions, characters: Sequence[Character]
) -> Iterator[Take]:
    recorded, found = decode(job.absolute, content, options)
    origin = Origin(source.source, source.sha256, asdict(options), found.unit, found.up)
    for mirrored in job.names:
        motion, references = recorded.mirrored() if mirrored else recorded, {}
        if isinstance(found.anatomy, str):
            motion = motion.warn(
                f"stored, but not retargeted, because {found.anatomy} "
                "(if it is a humanoid, name its joints with --rig)"
            )
        else:
            anatomy = found.anatomy.mirrored() if mirrored else found.anatomy
            references = {each.name: retarget(motion, anatomy, each) for each in characters}
        yield Take(replace(origin, mirrored=mirrored), motion, references)
