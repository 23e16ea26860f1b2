"""Reads recordings and retargets them onto the default humanoid, without a store."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from mocaptk import progress
from mocaptk.character.character import default_character
from mocaptk.character.flight import slowdown_for, slowed
from mocaptk.character.reference import Reference
from mocaptk.errors import InputError
from mocaptk.files import read_bytes
from mocaptk.formats import NotMotionError, content_hash, decode
from mocaptk.formats.demos.reader import holds_episodes
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.retarget import retarget
from mocaptk.runs.sources.clips import LEAST_FRAMES
from mocaptk.stages.ingest.plan import Report
from mocaptk.store.segments import Origin, Take


@dataclass(frozen=True, eq=False)
class Recording:
    path: Path
    take: Take
    reference: Reference
    """What is played: the take's reference, over `slowdown` times as long."""
    slowdown: float

    @property
    def warnings(self) -> list[str]:
        notes = [
            *self.take.motion.warnings,
            *self.take.references[default_character().name].warnings,
        ]
        if self.slowdown > 1:
            notes.append(
                f"Its jumps fall at {self.slowdown**2:.1f} g, so it is played at "
                f"1/{self.slowdown:.1f} of its speed, and the result keeps that timing. If its "
                "frame rate is wrong, give --fps."
            )
        return notes


def read_recording(path: Path, options: ReadOptions) -> Recording:
    content, character = read_bytes(path), default_character()
    if holds_episodes(path, content):
        raise InputError.at(path, "this is a file of demonstrations. Read it with `ingest`.")
    motion, found = decode(path, content, options)
    if isinstance(found.anatomy, str):
        raise InputError.at(
            path,
            f"it cannot be retargeted, because {found.anatomy}. If it is a humanoid, name its "
            "joints with --rig.",
        )
    reference = retarget(motion, found.anatomy, character)
    if reference.frames < LEAST_FRAMES:
        raise InputError.at(
            path,
            f"it lasts {(motion.frames - 1) / motion.fps:.2f} s, which is too short to simulate. "
            f"Give at least {LEAST_FRAMES / character.fps:.2f} s of motion.",
        )
    origin = Origin(str(path), content_hash(path, content), asdict(options), found.unit, found.up)
    take = Take(origin, motion, {character.name: reference}, found.layout)
    factor = slowdown_for(reference.quality["gravity"])
    return Recording(path, take, slowed(reference, factor) if factor > 1 else reference, factor)


def read_all(
    paths: Mapping[Path, bool], options: ReadOptions, report: Report
) -> Iterator[Recording]:
    """Those that can be read. A file that was not named, and holds no motion, is passed over."""
    for path, is_named in progress.counted("reading", paths.items(), len(paths), "files"):
        try:
            recording = read_recording(path, options)
        except InputError as error:
            if isinstance(error, NotMotionError) and not is_named:
                cause = str(error).removeprefix(f"{path}: ")
                report.warn(path, f"The file was passed over: {cause}")
            else:
                report.refused.append({"path": str(path), "message": str(error)})
            continue
        for message in recording.warnings:
            report.warn(path, message)
        yield recording
