"""Chooses clips from a store by pattern and time range, and keeps a run's copy of them."""

import io
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from mocaptk import files
from mocaptk.arrays import Floats
from mocaptk.character.reference import FPS, Reference, loop_of
from mocaptk.envs.library import Clip
from mocaptk.errors import InputError
from mocaptk.motion.loops import Loop
from mocaptk.stages.index import current_index
from mocaptk.store.store import Store

_LEAST_FRAMES = 4
_RANGE = re.compile(r"(?P<name>.+)@(?P<start>\d*\.?\d*):(?P<stop>\d*\.?\d*)")


@dataclass(frozen=True)
class Choice:
    """A clip of a store, or some of its reference's frames."""

    name: str
    frames: slice


def trainable(store: Store) -> list[str]:
    return [name for name in store.versions if store.reference_frames(name) >= _LEAST_FRAMES]


def choose(store: Store, patterns: Sequence[str]) -> dict[str, Choice]:
    """By label: `NAME` or `NAME@START:STOP`. No patterns means every usable clip."""
    usable = dict.fromkeys(trainable(store))
    chosen = {} if patterns else {name: Choice(name, slice(None)) for name in usable}
    for pattern in patterns:
        timed = None if pattern in store.names else _RANGE.fullmatch(pattern)
        glob = timed["name"] if timed else pattern
        names = [name for name in store.matching(glob) if name in usable]
        if not (names or timed) and "@" in pattern:
            raise InputError(f"{pattern} names no clip. Write a time range as NAME@1.5:4.")
        for name in names or [glob]:
            length = store.reference_frames(name)
            frames = slice(None)
            if timed:
                start, stop = (timed[key].rstrip(".") for key in ("start", "stop"))
                end = round(float(stop) * FPS) + 1 if stop else length
                frames = slice(round(float(start or 0) * FPS), end)
            if len(range(length)[frames]) < _LEAST_FRAMES:
                raise InputError(
                    f"{pattern} holds too little motion to train on: {name} lasts "
                    f"{(length - 1) / FPS:.2f} s. Choose at least {_LEAST_FRAMES / FPS:.2f} s "
                    "of it, with the earlier time first."
                )
            chosen[name + pattern[len(glob) :]] = Choice(name, frames)
    if not chosen:
        raise InputError.at(store.path, "it has no clip to train on. Ingest a humanoid's motion.")
    return chosen


def fetch(store: Store, chosen: dict[str, Choice]) -> list[Clip]:
    index, clips = current_index(store), []
    references = store.references([choice.name for choice in chosen.values()])
    for (label, choice), whole in zip(chosen.items(), references, strict=True):
        reference = whole.take(choice.frames)
        is_whole = reference.frames == whole.frames
        loop = index.clips[choice.name].loop if is_whole else loop_of(store.character, reference)
        clips.append(Clip(label, reference, loop, index.phase(choice.name)[choice.frames]))
    return clips


def save_clips(path: Path, clips: Sequence[Clip], phase_basis: Floats) -> None:
    table = [
        {"name": c.name, "frames": c.reference.frames, "loop": c.loop and asdict(c.loop)}
        for c in clips
    ]
    rows = [(c.reference.qpos, c.reference.qvel, c.reference.contacts, c.phase) for c in clips]
    qpos, qvel, contacts, phase = (np.concatenate(column) for column in zip(*rows, strict=True))
    content = io.BytesIO()
    np.savez(
        content,
        clips=json.dumps(table),
        qpos=qpos,
        qvel=qvel,
        contacts=contacts,
        phase=phase,
        phase_basis=phase_basis,
    )
    files.write(path, content.getvalue())


def load_clips(path: Path) -> list[Clip]:
    with np.load(path) as saved:
        whole = Reference(FPS, saved["qpos"], saved["qvel"], saved["contacts"])
        table, phase = json.loads(str(saved["clips"])), saved["phase"]
    clips, start = [], 0
    for row in table:
        rows = slice(start, start := start + row["frames"])
        loop = row["loop"] and Loop(**row["loop"])
        clips.append(Clip(row["name"], whole.take(rows), loop, phase[rows]))
    return clips
