"""Writes a clip, an episode of a policy, or the policy itself to a file."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from mocaptk import files
from mocaptk.character.performance import Performance
from mocaptk.character.reference import FPS, Reference
from mocaptk.errors import InputError, UsageError
from mocaptk.formats.motion.bvh.writer import write_bvh
from mocaptk.formats.motion.gltf.writer import write_glb
from mocaptk.formats.motion.poselib_writer import write_poselib
from mocaptk.motion.motion import Motion
from mocaptk.sim.scene import FAST, scene_mjcf
from mocaptk.stages import courses
from mocaptk.stages.kinds import StrPath, is_run
from mocaptk.stages.overwrite import check_output
from mocaptk.stages.perform import Choices, check_seconds, open_run, perform
from mocaptk.store.store import Store

if TYPE_CHECKING:
    from mocaptk.stages.runs import Run

WRITERS: dict[str, Callable[[Motion], bytes]] = {
    ".bvh": write_bvh,
    ".glb": write_glb,
    ".npy": write_poselib,
}
MOTION_SUFFIXES = (*WRITERS, ".npz")
_Clip = TypeVar("_Clip", Motion, Reference)
_EPISODE_SECONDS = 10 + 1 / FPS


def export(
    source: StrPath,
    out: StrPath,
    *,
    clip: str | None = None,
    store: StrPath | None = None,
    path: StrPath | None = None,
    speed: float | None = None,
    script: StrPath | None = None,
    push: float | None = None,
    seconds: float | None = None,
    seed: int = 0,
    character: str | None = None,
) -> dict[str, Any]:
    """Write a store's clip, or one evaluation episode of a run, in the format of `out`'s suffix.

    That is `.bvh`, `.glb`, `.npy` (poselib, with an `.xml` beside it), `.npz`, `.csv` for muscles'
    activations, or `.onnx` for a run's policy, with any further networks that it needs beside it.
    A run plays `clip`, which may be from another `store`, follows `path` at `speed`, or plays a
    `script`. It may get a `push` of so many N s every 3 s. `seconds` is the most that is written.
    Returns `out`, and `files`: all that were written.
    """
    source, out, choices = (
        Path(source),
        Path(out),
        Choices(clip, store, path, speed, script, seed, push),
    )
    suffix, from_run = out.suffix.lower(), is_run(source, character)
    if suffix not in (known := (*MOTION_SUFFIXES, ".csv", ".onnx")):
        raise InputError.at(out, f"cannot export this format. Use one of: {', '.join(known)}.")
    check_seconds(seconds)
    if suffix == ".onnx" and (choices != Choices(seed=seed) or seconds):
        raise UsageError(
            "An .onnx holds the whole policy. Leave out the options that choose an episode."
        )
    run = open_run(source, choices) if from_run else None
    check_output(out, run=run, store=store if run else source, inputs=[path, script])
    figures = {}
    if suffix == ".onnx":
        if run is None:
            raise InputError.at(source, "a store has no policy. Export .onnx from a run.")
        written = _write_policy(run, out)
    elif run:
        lengths = seconds or _EPISODE_SECONDS, seconds or 2 * courses.MAX_SECONDS
        performance = perform(run, choices, *lengths)
        written, figures = write_motion(performance, out), performance.figures
    else:
        choices.check_for_store(source)
        written = _write_clip(Store(source, character), clip, seconds, out)
    return {"out": str(out), "files": written} | figures


def write_motion(performance: Performance, out: Path) -> list[str]:
    """Returns the files that hold it."""
    character, suffix = performance.character, out.suffix.lower()
    if suffix == ".csv":
        return _write({out: _activations(performance, out)})
    if suffix == ".npz":
        arrays: dict[str, Any] = {
            "qpos": performance.qpos,
            "qvel": performance.qvel,
            "fps": 1.0 * FPS,
        }
        arrays |= performance.replay or {"mjcf": scene_mjcf(character, FAST)}
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        return _write({out: content.getvalue()})
    contents = {out: WRITERS[suffix](character.motion(performance.qpos, FPS))}
    if suffix == ".npy":
        model = out.with_suffix(".xml")
        check_output(model)
        if model.exists() and model.read_bytes() != character.mjcf.encode():
            raise InputError.at(
                model, "the character would replace this file. Choose another --out."
            )
        contents[model] = character.mjcf.encode()
    return _write(contents)


def _activations(performance: Performance, out: Path) -> bytes:
    if (activations := performance.activations) is None:
        raise InputError.at(
            out, "a .csv holds activations, which only a run of `muscle` has. Use another format."
        )
    content, header = io.BytesIO(), ",".join(["time", *performance.character.muscle_names])
    table = np.column_stack([np.arange(len(activations)) / FPS, activations])
    np.savetxt(content, table, "%.5f", ",", header=header, comments="")
    return content.getvalue()


def _write(contents: dict[Path, bytes]) -> list[str]:
    for file, content in contents.items():
        if not (file.is_file() and file.read_bytes() == content):
            files.write(file, content)
    return list(map(str, contents))


def _write_clip(store: Store, name: str | None, seconds: float | None, out: Path) -> list[str]:
    """On the character. A clip that is no humanoid's stays on its own skeleton."""
    name = name or store.only_clip()
    if not store.entry(name).references and out.suffix.lower() in WRITERS:
        return _write({out: WRITERS[out.suffix.lower()](_first(store.motion(name), seconds))})
    reference = _first(store.reference(name), seconds)
    return write_motion(Performance(store.character, name, reference.qpos, reference.qvel), out)


def _first(clip: _Clip, seconds: float | None) -> _Clip:
    return clip.take(slice(max(round(seconds * clip.fps), 2))) if seconds else clip


def _write_policy(run: "Run", out: Path) -> list[str]:
    from mocaptk.learn.onnx import is_exported_model, to_onnx  # torch is slow to import
    from mocaptk.stages.networks import networks_of

    policy, others = networks_of(run)
    contents = {out: to_onnx(policy)}
    for name, network in others.items():
        file = out.with_suffix(f".{name}{out.suffix}")
        check_output(file)
        if file.exists() and not is_exported_model(file.read_bytes()):
            raise InputError.at(
                file, "one of the policy's networks would replace this file. Choose another --out."
            )
        contents[file] = to_onnx(network)
    return _write(contents)
