"""The command that turns recordings into physical motion with the pretrained tracker."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .endings import Ending, command, counted, unused
from .options import Fps, Json, Rig, Seed, Unit, Up
from .output import Result, complain, emit, reporting, warn_of
from .output import table as table_of


def simulate(
    paths: Annotated[list[Path], Argument(metavar="FILE...", help="Recordings, or folders.")],
    out: Annotated[
        Path, Option(help="A motion file, a video or a .csv. For several recordings, a folder.")
    ],
    minutes: Annotated[
        float, Option(help="The most fine-tuning for a clip that falls. 0 means none.")
    ] = 1,
    skeleton: Annotated[
        str | None,
        Option(
            metavar="source|character", help="Whose joints a .bvh or .glb has. Default: source."
        ),
    ] = None,
    table: Annotated[
        str | None, Option(metavar="NAME", help="What a .csv holds: angles or forces.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Use the strict physics.")] = False,
    seed: Seed = 0,
    unit: Unit = None,
    up: Up = None,
    fps: Fps = None,
    rig: Rig = None,
    as_json: Json = False,
) -> None:
    """Turn recordings into physical motion in seconds, with the pretrained tracker."""
    with reporting(as_json):
        from mocaptk.exports.animation import is_video
        from mocaptk.stages.simulate import simulate

        result = simulate(
            paths,
            out,
            minutes=minutes,
            skeleton=skeleton,
            table=table,
            strict=strict,
            seed=seed,
            unit=unit,
            up=up,
            fps=fps,
            rig=rig,
        )
    warn_of(result["warnings"])
    for refusal in result["refused"]:
        complain("refused", refusal["message"])
    failed = [row for row in result["clips"] if row["cause"]]
    for row in failed:
        complain("failed", f"{row['clip']} at {row['failed_at']:.2f} s. {row['cause']}")
    given = {"seed": seed or None, "unit": unit, "up": up, "fps": fps, "rig": rig}
    again = partial(command, "simulate", *paths, *["--strict"] * strict, **given)
    if failed:
        longer = f"{max(3 * minutes, 1):g}"
        onwards = again(minutes=longer, skeleton=skeleton, table=table, out=out)
    elif out.is_dir():
        onwards = _look_at(result, table)
    else:
        other = unused(out.with_suffix(".bvh" if is_video(out) else ".mp4"))
        onwards = again(minutes=None if minutes == 1 else f"{minutes:g}", out=other)
    emit(result, as_json, _listing, Ending(_verdict(result), onwards))
    if failed or result["refused"]:
        raise typer.Exit(1)


def _listing(result: Result) -> str:
    if not (rows := result["clips"]):
        return "Nothing was written."
    return table_of(rows, [key for key in rows[0] if key not in ("failed_at", "cause")])


def _verdict(result: Result) -> str:
    rows, refused = result["clips"], len(result["refused"])
    done = sum(not row["cause"] for row in rows)
    verdict = f"It completed {done} of {counted(len(rows), 'clip')}"
    verdict += f", and refused {counted(refused, 'file')}." if refused else "."
    if done == len(rows):
        return verdict
    return (
        f"{verdict} Mend what is named above, or fine-tune for longer. To learn only a time "
        "range, use `ingest` and `train --clips NAME@START:STOP`."
    )


def _look_at(result: Result, table: str | None) -> str:
    """The command that plays the first motion file that was written."""
    return command("view", Path(result["clips"][0]["out"])) if result["clips"] and not table else ""
