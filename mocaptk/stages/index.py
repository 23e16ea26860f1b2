"""Builds a store's index."""

from pathlib import Path
from typing import Any

import numpy as np

from mocaptk.arrays import Floats
from mocaptk.character.reference import Reference, local_velocities, loop_of
from mocaptk.errors import InputError
from mocaptk.matching.features import phase_features, pose_features, pose_scale
from mocaptk.motion.phase import fit_basis, phases
from mocaptk.stages import progress
from mocaptk.stages.kinds import StrPath
from mocaptk.store.index import Index, Indexed, write_index
from mocaptk.store.root import commit, editing, read_root
from mocaptk.store.store import Store


def build_index(store: StrPath) -> dict[str, Any]:
    """Find the loops, phases and matching features of a store's clips, unless they are current.

    Returns `clips`, `frames`, `loops` (names) and `changed` (the names that it was rebuilt for).
    """
    path = Path(store)
    read_root(path)
    with editing(path) as root:
        views = [view for name in root.characters if (view := Store(path, name)).versions]
        if not views:
            raise InputError.at(path, "it has no retargeted clips. Ingest a humanoid's motion.")
        changed: dict[str, None] = {}
        for view in views:
            stale = view.index.changes(view.versions) if view.has_index else list(view.versions)
            if stale:
                root.indexes[view.character.name] = write_index(path, *_derive(view))
                commit(path, root)
            changed |= dict.fromkeys(stale)
        clips = Store(path, views[-1].character.name).index.clips
    return {
        "clips": len(clips),
        "frames": max(clip.stop for clip in clips.values()),
        "loops": [name for name, clip in clips.items() if clip.loop],
        "changed": list(changed),
    }


def current_index(store: Store) -> Index:
    """The index, if it is up to date."""
    if changed := store.index.changes(store.versions):
        named = ", ".join(changed[:5]) + (f" and {len(changed) - 5} more" * (len(changed) > 5))
        raise InputError.at(
            store.path, f"its index is stale: {named} changed since. Run: {store.index_command}"
        )
    return store.index


def _derive(store: Store) -> tuple[dict[str, Indexed], dict[str, Floats]]:
    """Reads the references twice, so that only the results are ever in memory together."""
    character, names = store.character, list(store.versions)

    def velocities(reference: Reference) -> Floats:
        return local_velocities(character, reference).reshape(reference.frames, -1)

    basis = fit_basis(map(velocities, store.references(names)))
    clips, rows, start = {}, [], 0
    with progress.bar("index") as show:
        for name, reference in zip(names, store.references(names), strict=True):
            loop = loop_of(character, reference)
            phase = phases(velocities(reference), basis, loop, reference.fps)
            parts = phase, pose_features(character, reference, loop), phase_features(phase, loop)
            rows.append([part.astype(np.float32) for part in parts])
            clips[name] = Indexed(store.versions[name], start, start + reference.frames, loop)
            start += reference.frames
            show(len(clips) / len(names), f"{len(clips)} of {len(names)} clips")
    phase, pose, by_phase = (np.concatenate(column) for column in zip(*rows, strict=True))
    arrays = {"phase": phase, "pose_features": pose, "phase_features": by_phase}
    return clips, arrays | {"phase_basis": basis, "pose_scale": pose_scale(pose)}
