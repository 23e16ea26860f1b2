"""The `build-index` command."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mocaptk import progress
from mocaptk.arrays import Floats
from mocaptk.character.reference import local_velocities, loop_of, phases_of
from mocaptk.errors import DamageError, InputError
from mocaptk.matching.features import Weights, phase_features, pose_features
from mocaptk.matching.search import Search
from mocaptk.motion.loops import Loop
from mocaptk.motion.phase import fit_basis
from mocaptk.parallel.workers import Pool, editing_with, grouped, in_order
from mocaptk.runs.folder.names import StrPath
from mocaptk.settings import updated
from mocaptk.store.index import Index, Indexed, write_index
from mocaptk.store.root import commit, recover_root
from mocaptk.store.store import Store

_JOB_FRAMES = 4096
_JOB_CLIPS = 128


def build_index(
    store: StrPath,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Find the loops, phases and matching features of a store's clips, unless they are current.

    `settings` changes the features' weights, which later builds keep. Returns `clips`, `frames`,
    `loops` (names) and `changed` (the clips and the settings that it was rebuilt for).
    `workers` and `scheduler` are as for `ingest`.
    """
    path = Path(store)
    recover_root(path)
    with editing_with(path, workers, scheduler) as (root, pool):
        for name, part in list(root.indexes.items()):
            if not (index := Index(path, part)).damage():
                continue
            progress.say(f"The index of the character {name} is damaged, and is built again.")
            with suppress(DamageError):
                root.index_settings[name] = index.settings
            del root.indexes[name]
            commit(path, root)
        views = [view for name in root.characters if (view := Store(path, name)).versions]
        if not views and root.demonstrations:
            progress.say("Demonstrations need no index, and the store has no retargeted clips.")
            return {"clips": 0, "frames": 0, "loops": [], "changed": []}
        if not views:
            raise InputError.at(path, "it has no retargeted clips. Ingest a humanoid's motion.")
        changed: dict[str, None] = {}
        for view in views:
            name = view.character.name
            kept = root.index_settings.get(name, asdict(Weights()))
            old = view.index.settings if view.has_index else kept
            weights = updated(Weights(), {**old, **(settings or {})})
            stale = view.index.changes(view.versions) if view.has_index else list(view.versions)
            stale += [key for key, value in asdict(weights).items() if value != old.get(key)]
            if stale:
                clips, arrays = _derive(view, weights, pool)
                root.index_settings[name] = asdict(weights)
                root.indexes[name] = write_index(path, clips, asdict(weights), arrays)
                commit(path, root)
            changed |= dict.fromkeys(stale)
        clips = Store(path, views[-1].character.name).index.clips
    return {
        "clips": len(clips),
        "frames": max(clip.stop for clip in clips.values()),
        "loops": [name for name, clip in clips.items() if clip.loop],
        "changed": list(changed),
    }


def _derive(
    store: Store, weights: Weights, pool: Pool
) -> tuple[dict[str, Indexed], dict[str, NDArray[Any]]]:
    """Reads the references twice, so that only the results are ever in memory together."""
    character, names = store.character, list(store.versions)
    jobs = list(grouped(names, store.reference_frames, _JOB_FRAMES, _JOB_CLIPS))
    view = store.path.absolute(), character.name

    velocities = chain.from_iterable(in_order(partial(_velocities, *view), jobs, pool))
    basis = fit_basis(velocities, left_foot=3 * character.feet[0])
    analysed = chain.from_iterable(in_order(partial(_analyse, *view, basis), jobs, pool))
    clips, rows, stop = {}, [], 0
    shown = progress.counted("index", analysed, len(names), "clips")
    for name, (loop, parts) in zip(names, shown, strict=True):
        rows.append(parts)
        start, stop = stop, stop + store.reference_frames(name)
        clips[name] = Indexed(store.versions[name], start, stop, loop)
    phase, pose, by_phase = (np.concatenate(column) for column in zip(*rows, strict=True))
    rows.clear()
    arrays: dict[str, NDArray[Any]] = {"phase": phase, "phase_basis": basis}
    for kind, features in {"pose": pose, "phase": by_phase}.items():
        scale = weights.scale(kind, features).astype(np.float32)
        search = Search.over(features * scale)._asdict()
        arrays |= {f"{kind}_features": features, f"{kind}_scale": scale}
        arrays |= {f"{kind}_search_{field}": array for field, array in search.items()}
    return clips, arrays


def _velocities(path: Path, character: str, names: Sequence[str]) -> list[Floats]:
    store = Store(path, character)
    return [local_velocities(store.character, each) for each in store.references(names)]


def _analyse(
    path: Path, character: str, basis: Floats, names: Sequence[str]
) -> list[tuple[Loop | None, list[Floats]]]:
    """Each clip's loop, with its phases, its pose features and its phase features."""
    store, results = Store(path, character), []
    for reference in store.references(names):
        loop = loop_of(store.character, reference)
        phase = phases_of(store.character, reference, loop, basis)
        parts = phase, pose_features(store.character, reference, loop), phase_features(phase, loop)
        results.append((loop, [part.astype(np.float32) for part in parts]))
    return results
