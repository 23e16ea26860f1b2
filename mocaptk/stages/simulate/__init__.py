"""The `simulate` command: recordings in, physical motion out, with no store and no run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mocaptk import progress
from mocaptk.errors import InputError, UsageError
from mocaptk.formats.motion.conventions import ReadOptions
from mocaptk.parallel.workers import grouped
from mocaptk.runs.folder.names import StrPath
from mocaptk.settings import check_seed
from mocaptk.stages.ingest.plan import Report
from mocaptk.stages.simulate.outputs import (
    Output,
    find_inputs,
    is_folder,
    make_folder,
    plan_outputs,
)
from mocaptk.stages.simulate.recordings import Recording, read_all

if TYPE_CHECKING:
    from mocaptk.pretrained.playback import Trajectory

_MOST_MINUTES = 600
_GROUP_FRAMES, _GROUP_CLIPS = 30_000, 128
"""So many are simulated together, which bounds the memory in use."""


def simulate(
    paths: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    minutes: float = 1,
    skeleton: str | None = None,
    table: str | None = None,
    strict: bool = False,
    seed: int = 0,
    unit: str | float | None = None,
    up: str | None = None,
    fps: float | None = None,
    rig: StrPath | None = None,
) -> dict[str, Any]:
    """Play recordings on the simulated humanoid with the pretrained tracker, and write the result.

    For one file, the suffix of `out` chooses motion, a video or a `table`. Otherwise `out` is a
    folder. A `.bvh` or `.glb` is on the recording's own skeleton, unless `skeleton="character"`.
    A clip that fails is fine-tuned for up to `minutes`, and if it still falls, is written that far.
    Returns `clips` (`clip`, `completed`, `failed_at`, `cause`, `pose_error_mm`, `root_error_mm`,
    `samples`, `out`), and `refused` and `warnings` (`path`, `message`). With `out` a file, a
    recording that is refused raises InputError instead.
    """
    if not 0 <= minutes <= _MOST_MINUTES:
        raise UsageError(f"--minutes must be from 0 to {_MOST_MINUTES}, not {minutes}.")
    check_seed(seed)
    options, report = ReadOptions.parse(unit, up, fps, None if rig is None else Path(rig)), Report()
    paths, out = [paths] if isinstance(paths, str | os.PathLike) else paths, Path(out)
    inputs, in_folder = find_inputs(paths, out, report), is_folder(paths, out)
    outputs, rows = plan_outputs(list(inputs), out, in_folder, skeleton, table), {}
    if inputs and in_folder:
        make_folder(out, paths, inputs)
    recordings = read_all(inputs, options, report)
    for group in grouped(
        recordings, lambda each: each.reference.frames, _GROUP_FRAMES, _GROUP_CLIPS
    ):
        from mocaptk.pretrained.playback import play  # torch is slow to import

        played = dict(zip(group, play([r.reference for r in group], seed, strict), strict=True))
        # Those that need no fine-tuning come first, so that an interruption loses none of them.
        for recording in sorted(group, key=lambda each: bool(played[each].failure)):
            output = outputs[recording.path]
            trajectory, samples = _mended(played[recording], output, minutes, seed, strict)
            try:
                rows[recording.path] = _write(recording, trajectory, samples, output)
            except InputError as error:
                report.refused.append({"path": str(recording.path), "message": str(error)})
    if not (rows or report.refused):
        report.refuse(Path(paths[0]), "none of the files here holds a humanoid's motion.")
    if report.refused and not in_folder:
        raise InputError(report.refused[0]["message"])
    clips = [rows[path] for path in inputs if path in rows]
    return {"clips": clips, "refused": report.refused, "warnings": report.warnings}


def _mended(
    played: "Trajectory", output: Output, minutes: float, seed: int, strict: bool
) -> tuple["Trajectory", int]:
    if not (played.failure and minutes):
        return played, 0
    from mocaptk.envs.base import EnvConfig
    from mocaptk.pretrained.fine_tuning import fine_tune

    progress.say(
        f"{output.clip} fails at {played.failure.seconds:.2f} s, so the tracker is fine-tuned on "
        f"it for up to {60 * minutes:g} s."
    )
    with progress.bar("fine-tuning") as show:
        return fine_tune(played, 60 * minutes, EnvConfig(1, seed, strict=strict), show)


def _write(
    recording: Recording, played: "Trajectory", samples: int, output: Output
) -> dict[str, Any]:
    animation = played.animation()
    output.write(recording, animation)
    return {"clip": output.clip, **animation.metrics, "samples": samples, "out": str(output.path)}
