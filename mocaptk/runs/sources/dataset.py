"""Gathers a run's clips from a store, and keeps its own copy of them."""

import io
import json
from dataclasses import asdict, replace
from typing import BinaryIO

import numpy as np

from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.character.reference import Reference
from mocaptk.envs.dataset import MotionDataset
from mocaptk.matching.features import Weights
from mocaptk.motion.loops import Loop
from mocaptk.runs.sources.clips import Choice, current_index, fetch, weights_of
from mocaptk.store.store import Store


def gather(store: Store, chosen: dict[str, Choice], loop: bool = True) -> MotionDataset:
    index = current_index(store)
    clips = [clip if loop else replace(clip, loop=None) for clip in fetch(store, chosen)]
    return MotionDataset(store.character, clips, index.array("phase_basis"), weights_of(index))


def dataset_bytes(dataset: MotionDataset) -> bytes:
    clips = dataset.clips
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
        phase_basis=dataset.phase_basis,
        weights=json.dumps(asdict(dataset.weights)),
    )
    return content.getvalue()


def load_dataset(file: BinaryIO, character: Character) -> MotionDataset:
    with np.load(file) as saved:
        whole = Reference(character.fps, saved["qpos"], saved["qvel"], saved["contacts"])
        table, phase = json.loads(str(saved["clips"])), saved["phase"]
        basis, weights = saved["phase_basis"], Weights(**json.loads(str(saved["weights"])))
    clips, start = [], 0
    for row in table:
        rows = slice(start, start := start + row["frames"])
        loop = row["loop"] and Loop(**row["loop"])
        clips.append(Clip(row["name"], whole.take(rows), loop, phase[rows]))
    return MotionDataset(character, clips, basis, weights)
