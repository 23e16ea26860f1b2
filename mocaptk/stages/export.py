"""The `export` command: writes a clip, an episode of a policy, or the policy itself to a file."""

from pathlib import Path
from typing import Any, TypeVar

from mocaptk.character.animation import Animation
from mocaptk.character.reference import Reference
from mocaptk.errors import InputError, UsageError
from mocaptk.exports import courses
from mocaptk.exports.episodes import WHOLE_POLICY, EpisodeOptions, check_seconds, open_run, play
from mocaptk.exports.motion import MOTION_SUFFIXES, WRITERS, write_files, write_motion
from mocaptk.exports.source_episodes import write_episode_on_source
from mocaptk.exports.source_skeleton import check_skeleton, write_as_source, write_on_source
from mocaptk.exports.tables import check_table, write_table
from mocaptk.motion.motion import Motion
from mocaptk.runs.folder.names import StrPath
from mocaptk.store.store import Store

_Clip = TypeVar("_Clip", Motion, Reference)
_EPISODE_SECONDS = 10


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
    table: str | None = None,
    skeleton: str = "character",
) -> dict[str, Any]:
    """Write a store's clip, or one evaluation episode of a run, in the format of `out`'s suffix.

    That is `.bvh`, `.glb`, `.npy` (poselib, with an `.xml` beside it), `.npz`, `.csv`, or `.onnx`
    for a run's policy, with any further networks that it needs beside it. That of a robot's
    tracker is in BeyondMimic's layout, holds one `clip`, and is played once as a check.
    A `.csv` is a `table` of "angles", "forces" or, by default for a muscle run, "activations".
    A robot's angles have the layout that robot trainers read, and so has its `.pkl`, GMR's.
    A run plays `clip`, which may be from another `store`, follows `path` at `speed`, or plays a
    `script`. `push` is the impulse in N s of a push every 3 s. `seconds` limits the length.
    With `skeleton="source"`, a `.bvh` or `.glb` is on the recording's own skeleton.
    Returns `out`, and `files`: all that were written.
    """
    source, out = Path(source), Path(out)
    options = EpisodeOptions(clip, store, path, speed, script, seed, push)
    if (suffix := out.suffix.lower()) not in (known := (*MOTION_SUFFIXES, ".csv", ".pkl", ".onnx")):
        raise InputError.at(out, f"cannot export this format. Use one of: {', '.join(known)}.")
    check_seconds(seconds)
    check_table(table, out)
    check_skeleton(skeleton, out)
    if suffix == ".onnx" and (options != EpisodeOptions(clip, store, seed=seed) or seconds):
        raise UsageError(WHOLE_POLICY)
    run, metrics = open_run(source, out, options, character), dict[str, Any]()
    if suffix == ".onnx":
        if run is None:
            raise InputError.at(source, "a store has no policy. Export .onnx from a run.")
        from mocaptk.exports.policies import write_policy  # torch is slow to import

        written, metrics = write_policy(run, out, options)
    elif run:
        frame = 0 if run.method.is_gym else 1 / run.character.fps
        lengths = seconds or _EPISODE_SECONDS + frame, seconds or 2 * courses.MAX_SECONDS
        animation = play(run, options, *lengths)
        metrics = animation.metrics
        if skeleton == "source":
            written = write_episode_on_source(run, animation, store, out)
        else:
            written = _write(animation, out, table)
    elif skeleton == "source":
        written = _write_clip_on_source(Store(source, character), clip, seconds, out)
    else:
        written = _write_clip(Store(source, character), clip, seconds, out, table)
    return {"out": str(out), "files": written} | metrics


def _write_clip(
    store: Store, name: str | None, seconds: float | None, out: Path, table: str | None
) -> list[str]:
    """Write a clip on the character or, if it was not retargeted, on its own skeleton."""
    name = name or store.only_clip()
    if not store.entry(name).references and out.suffix.lower() in WRITERS:
        return write_files({out: WRITERS[out.suffix.lower()](_first(store.motion(name), seconds))})
    reference = _first(store.reference(name), seconds)
    return _write(Animation(store.character, name, reference.qpos, reference.qvel), out, table)


def _write(animation: Animation, out: Path, table: str | None) -> list[str]:
    is_table = out.suffix.lower() == ".csv"
    return write_table(animation, out, table) if is_table else write_motion(animation, out)


def _write_clip_on_source(
    store: Store, name: str | None, seconds: float | None, out: Path
) -> list[str]:
    take = next(store.takes([name or store.only_clip()]))
    if not take.references:
        return write_as_source(take, _first(take.motion, seconds), out)
    reference = _first(take.references[store.character.name], seconds)
    return write_on_source(take, store.character, reference.qpos, out)


def _first(clip: _Clip, seconds: float | None) -> _Clip:
    return clip.take(slice(max(round(seconds * clip.fps), 2))) if seconds else clip
