"""Writes a clip, an episode of a policy, or the policy itself to a file."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mocaptk import files
from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.reference import FPS
from mocaptk.errors import InputError
from mocaptk.formats.bvh_writer import write_bvh
from mocaptk.formats.glb_writer import write_glb
from mocaptk.formats.poselib_writer import write_poselib
from mocaptk.motion.motion import Motion
from mocaptk.sim.scene import FAST, scene_mjcf
from mocaptk.stages.kinds import StrPath, check_output, is_run
from mocaptk.store.store import Store

WRITERS: dict[str, Callable[[Motion], bytes]] = {
    ".bvh": write_bvh,
    ".glb": write_glb,
    ".npy": write_poselib,
}
_SUFFIXES = (*WRITERS, ".npz", ".onnx")


@dataclass(frozen=True)
class _Played:
    """Motion on a character."""

    character: Character
    qpos: Floats
    qvel: Floats
    replay: dict[str, Floats] = field(default_factory=dict)
    """What it takes to simulate it again."""


def export(
    source: StrPath,
    out: StrPath,
    *,
    clip: str | None = None,
    seed: int = 0,
    character: str | None = None,
) -> dict[str, Any]:
    """Write a store's clip, or one evaluation episode of a run, in the format of `out`'s suffix.

    That is `.bvh`, `.glb`, `.npy` (poselib, with an `.xml` beside it), `.npz`, or `.onnx` for a
    run's policy. Returns `out`, and `files`: all that were written.
    """
    path, out = Path(source), Path(out)
    suffix, from_run = out.suffix.lower(), is_run(path, character)
    if suffix not in _SUFFIXES:
        raise InputError.at(out, f"cannot export this format. Use one of: {', '.join(_SUFFIXES)}.")
    check_output(out)
    if suffix == ".onnx":
        contents = {out: _policy(path, from_run)}
    elif from_run:
        contents = _encode(_episode(path, clip, seed), out)
    else:
        contents = _clip(Store(path, character), clip, out)
    for file, content in contents.items():
        if not (file.is_file() and file.read_bytes() == content):
            files.write(file, content)
    return {"out": str(out), "files": list(map(str, contents))}


def _encode(played: _Played, out: Path) -> dict[Path, bytes]:
    character, suffix = played.character, out.suffix.lower()
    if suffix == ".npz":
        arrays: dict[str, Any] = {"qpos": played.qpos, "qvel": played.qvel, **played.replay}
        content = io.BytesIO()
        np.savez_compressed(content, mjcf=scene_mjcf(character, FAST), fps=float(FPS), **arrays)
        return {out: content.getvalue()}
    contents = {out: WRITERS[suffix](character.motion(played.qpos, FPS))}
    if suffix == ".npy":
        model = out.with_suffix(".xml")
        if model.exists() and model.read_bytes() != character.mjcf.encode():
            raise InputError.at(
                model, "the character would replace this file. Choose another --out."
            )
        contents[model] = character.mjcf.encode()
    return contents


def _clip(store: Store, name: str | None, out: Path) -> dict[Path, bytes]:
    """On the character. A clip that is no humanoid's stays on its own skeleton."""
    name = name or store.only_clip()
    if not store.entry(name).references and out.suffix.lower() in WRITERS:
        return {out: WRITERS[out.suffix.lower()](store.motion(name))}
    reference = store.reference(name)
    return _encode(_Played(store.character, reference.qpos, reference.qvel), out)


def _episode(path: Path, clip: str | None, seed: int) -> _Played:
    from mocaptk.stages.evaluate import one_episode  # torch is slow to import
    from mocaptk.stages.runs import Run

    run = Run(path)
    episode, _ = one_episode(run, clip, seed)
    model, state = run.character.model, episode.snapshots
    # The state starts with the time, the positions and the velocities, in double precision.
    qpos, qvel = np.split(state[:, 1 : 1 + model.nq + model.nv], [model.nq], axis=1)
    ctrl = np.repeat(episode.targets[0, :, None], FAST.substeps, axis=1)
    return _Played(run.character, qpos, qvel, {"state": state, "ctrl": ctrl})


def _policy(path: Path, from_run: bool) -> bytes:
    if not from_run:
        raise InputError.at(path, "a store has no policy. Export .onnx from a run.")
    from mocaptk.learn.onnx import to_onnx
    from mocaptk.stages.runs import Run

    run = Run(path)
    env = run.task(1, "evaluation", 0)
    return to_onnx(run.trained(env).ppo.policy, env.observation_layout, env.action_layout)
