"""Writes a clip's or a policy's motion to a file."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from mocaptk import files
from mocaptk.character.reference import FPS
from mocaptk.errors import InputError
from mocaptk.sim.scene import FAST, scene_mjcf
from mocaptk.stages.kinds import StrPath, is_run
from mocaptk.store.store import Store


def export(
    source: StrPath, out: StrPath, *, clip: str | None = None, seed: int = 0
) -> dict[str, Any]:
    """Write a store's clip, or one evaluation episode of a run, as `.npz`. Returns `out`, `frames`."""
    path, out = Path(source), Path(out)
    if out.suffix.lower() != ".npz":
        raise InputError.at(out, "cannot export this format. End the name with .npz.")
    arrays = _from_run(path, clip, seed) if is_run(path) else _from_store(Store(path), clip)
    content = io.BytesIO()
    np.savez_compressed(content, fps=float(FPS), **arrays)
    if not (out.is_file() and out.read_bytes() == content.getvalue()):
        files.write(out, content.getvalue())
    return {"out": str(out), "frames": len(arrays["qpos"])}


def _from_store(store: Store, clip: str | None) -> dict[str, Any]:
    reference = store.reference(clip or store.only_clip())
    return {
        "mjcf": scene_mjcf(store.character, FAST),
        "qpos": reference.qpos,
        "qvel": reference.qvel,
    }


def _from_run(path: Path, clip: str | None, seed: int) -> dict[str, Any]:
    from mocaptk.stages.evaluate import one_episode  # torch is slow to import
    from mocaptk.stages.runs import Run

    run = Run(path)
    episode, _ = one_episode(run, clip, seed)
    model, state = run.character.model, episode.snapshots
    # The state starts with the time, the positions and the velocities, in double precision.
    qpos, qvel = np.split(state[:, 1 : 1 + model.nq + model.nv], [model.nq], axis=1)
    ctrl = np.repeat(episode.targets[0, :, None], FAST.substeps, axis=1)
    mjcf = scene_mjcf(run.character, FAST)
    return {"mjcf": mjcf, "qpos": qpos, "qvel": qvel, "state": state, "ctrl": ctrl}
