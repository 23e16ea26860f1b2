"""A run's own copy of the recordings behind its clips, for exports on their skeletons."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZipFile

import numpy as np

from mocaptk.character.character import Character
from mocaptk.character.reference import Reference
from mocaptk.formats.motion.layout import split_layout
from mocaptk.motion.motion import Motion, Skeleton
from mocaptk.runs.sources.clips import Choice, choose, slowdown
from mocaptk.store.segments import Origin, Take
from mocaptk.store.store import Store


@dataclass(frozen=True)
class Excerpt:
    """A whole recording with its reference, and where in that a run's clip lies."""

    take: Take
    first: int = 0
    """The reference's frame at which the clip starts."""
    slowdown: float = 1
    """How many frames of the clip stand for each of the reference's."""


def excerpt_from(store: Store, label: str) -> Excerpt:
    choice = next(iter(choose(store, [label]).values()))
    return Excerpt(next(store.takes([choice.name])), *_place(store, choice))


def _place(store: Store, choice: Choice) -> tuple[int, float]:
    return choice.frames.start or 0, slowdown(store, choice.name)


def write_recordings(store: Store, chosen: dict[str, Choice], path: Path) -> None:
    """Each recording is kept once, however many time ranges of it were chosen."""
    with ZipFile(path, "w") as archive:  # `np.savez` would need all of them in memory at once
        for name, array in _arrays(store, chosen):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)


def _arrays(store: Store, chosen: dict[str, Choice]) -> Iterator[tuple[str, Any]]:
    names = list(dict.fromkeys(choice.name for choice in chosen.values()))
    numbers = {name: number for number, name in enumerate(names)}
    clips = {label: [numbers[each.name], *_place(store, each)] for label, each in chosen.items()}
    origins = []
    for number, take in enumerate(store.takes(names)):
        motion, reference = take.whole, take.references[store.character.name]
        travels = (motion.translations != motion.translations[0]).any(axis=(0, 2))
        about = {
            "skeleton": motion.skeleton.to_json(),
            "fps": motion.fps,
            "retargeter": reference.retargeter,
            "layout": take.layout and take.layout.to_json(),
            "travels": np.flatnonzero(travels).tolist(),
            "translations": motion.translations[0].tolist(),
        }
        yield f"{number}/about", json.dumps(about).encode()
        yield f"{number}/travel", motion.translations[:, travels]
        yield f"{number}/rotations", motion.rotations
        yield f"{number}/qpos", reference.qpos.astype("f4")
        yield f"{number}/contacts", reference.contacts
        origins.append(asdict(take.origin))
    yield "clips", json.dumps(clips)
    yield "origins", json.dumps(origins).encode()


def load_origins(file: BinaryIO) -> list[Origin]:
    with np.load(file) as saved:
        return [Origin(**row) for row in json.loads(saved["origins"].item())]


def load_excerpt(file: BinaryIO, character: Character, label: str) -> Excerpt:
    with np.load(file) as saved:
        number, *place = json.loads(saved["clips"].item())[label]
        origin = Origin(**json.loads(saved["origins"].item())[number])
        about, travel, rotations, qpos, contacts = (
            saved[f"{number}/{key}"] for key in ("about", "travel", "rotations", "qpos", "contacts")
        )
    about = json.loads(about.item())
    translations = np.tile(np.array(about["translations"], "f4"), (len(rotations), 1, 1))
    translations[:, about["travels"]] = travel
    whole = Motion(Skeleton.from_json(about["skeleton"]), about["fps"], translations, rotations)
    motion, layout = split_layout(about["layout"], whole)
    reference = Reference.from_poses(character.fps, qpos.astype(float), contacts)
    reference = replace(reference, retargeter=about["retargeter"])
    return Excerpt(Take(origin, motion, {character.name: reference}, layout), *place)
