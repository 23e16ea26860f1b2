"""The commands that make, describe and search a store."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .endings import Ending, command, counted, of_store, unused
from .options import (
    COURSE,
    Changes,
    Character,
    Clips,
    Fps,
    Json,
    Rig,
    Scheduler,
    Source,
    Speed,
    Store,
    Unit,
    Up,
    Workers,
    parsed,
)
from .output import complain, damage, emit, facts, reporting, table, warn_of


def ingest(
    paths: Annotated[list[Path], Argument(help="Motion or demonstration files, or folders.")],
    store: Annotated[Path, Option(help="The store to make or add to.")],
    workers: Workers = None,
    scheduler: Scheduler = None,
    unit: Unit = None,
    up: Up = None,
    fps: Fps = None,
    rig: Rig = None,
    mirror: Annotated[bool, Option("--mirror", help="Also store each clip mirrored.")] = False,
    all_takes: Annotated[
        bool, Option("--all-takes", help="Store every animation of a file, not only the longest.")
    ] = False,
    character: Annotated[
        Path | None,
        Option(metavar="FILE|NAME", help="Your own MJCF humanoid, myolegs, or default."),
    ] = None,
    robot: Annotated[
        Path | None,
        Option(metavar="FILE", help="A robot's MJCF, taken as it is, or a TOML that names one."),
    ] = None,
    body_map: Annotated[
        Path | None, Option(metavar="FILE", help="TOML that names the character's bodies.")
    ] = None,
    refresh: Annotated[
        bool, Option("--refresh", help="Retarget again the clips that an older version made.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Store motion files, retargeted onto the character, and demonstrations."""
    with reporting(as_json):
        from mocaptk.stages.ingest import ingest

        result = ingest(
            paths,
            store,
            workers=workers,
            scheduler=scheduler,
            unit=unit,
            up=up,
            fps=fps,
            rig=rig,
            mirror=mirror,
            refresh=refresh,
            character=character,
            body_map=body_map,
            all_takes=all_takes,
            robot=robot,
        )
    warn_of(result["warnings"])
    for refusal in result["refused"]:
        complain("refused", refusal["message"])
    kinds = "stored", "unchanged", "refused"
    refused = f"It refused {counted(len(result['refused']), 'file')}, for the reasons above."
    if not result["refused"]:
        ending = of_store(store, f"Everything is in {store}.")
    elif result["stored"] or result["unchanged"]:
        ending = of_store(store, f"{refused} The rest are in {store}.")
    else:
        ending = Ending(f"{refused} Nothing was stored. Correct that, and run this again.")
    emit(result, as_json, lambda r: ", ".join(f"{len(r[k])} {k}" for k in kinds), ending)
    if result["refused"]:
        raise typer.Exit(1)


def remove(
    store: Store,
    clips: Annotated[list[str], Option(metavar="GLOB", help="The clips to take out.")],
    as_json: Json = False,
) -> None:
    """Take clips or demonstrations out of a store."""
    with reporting(as_json):
        from mocaptk.stages.remove import remove

        result = remove(store, clips)
    verdict = f"They are out of {store}." if result["removed"] else "They were removed already."
    emit(result, as_json, facts, of_store(store, verdict))


def build_index(
    store: Store,
    workers: Workers = None,
    scheduler: Scheduler = None,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Find a store's loops, phases and motion-matching features."""
    settings = parsed(changes)
    with reporting(as_json):
        from mocaptk.stages.build_index import build_index

        result = build_index(store, workers=workers, scheduler=scheduler, settings=settings)
    state = "built" if result["changed"] else "already up to date"
    summary = f"Index {state}: {counted(result['clips'], 'clip')}, {len(result['loops'])} looping"
    emit(result, as_json, lambda r: summary if r["clips"] else "", of_store(store))


def search(
    store: Store,
    clip: Annotated[str, Option(metavar="NAME", help="The clip to start from.")],
    time: Annotated[float, Option(help="Seconds into it.")],
    count: Annotated[int, Option(min=1, help="How many to list.")] = 10,
    features: Annotated[str, Option(help="pose or phase.")] = "pose",
    character: Character = None,
    as_json: Json = False,
) -> None:
    """List the moments that are most like one moment of a clip."""
    with reporting(as_json):
        from mocaptk.stages.search import search

        result = search(store, clip, time, count, features, character)
    ending = Ending("The store has no other moment.")
    for best in result["matches"][:1]:
        video = unused("similar.mp4")
        film = command("export-video", store, clip=best["clip"], character=character, out=video)
        ending = Ending(
            f"The most similar moment is {best['time']:.2f} s into {best['clip']}.", film
        )
    emit(result, as_json, lambda r: table(r["matches"], ["clip", "time", "distance"]), ending)


def match(
    store: Store,
    path: Annotated[str, COURSE],
    out: Annotated[Path, Option(help=".bvh, .glb, .npy, .npz, or a video: .mp4, .gif, .png.")],
    clips: Clips = None,
    speed: Speed = None,
    changes: Changes = None,
    character: Character = None,
    physics: Annotated[
        bool, Option("--physics", help="Simulate it, with the pretrained tracker.")
    ] = False,
    strict: Annotated[bool, Option("--strict", help="Use the strict physics.")] = False,
    as_json: Json = False,
) -> None:
    """Follow waypoints or timed commands by motion matching, with or without physics."""
    settings = parsed(changes)
    with reporting(as_json):
        from mocaptk.exports.animation import is_video
        from mocaptk.stages.match import match

        result = match(
            store,
            path,
            out,
            clips=clips or (),
            speed=speed,
            settings=settings,
            character=character,
            physics=physics,
            strict=strict,
        )
    other = unused(out.with_suffix(".bvh" if is_video(out) else ".mp4"))
    given = {"clips": clips, "set": changes, "character": character}
    flags = ["--physics"] * physics + ["--strict"] * strict
    again = command("match", store, *flags, path=path, speed=speed, out=other, **given)
    kind = "simulated" if physics else "matched"
    verdict = f"{out} has {result['seconds']:.1f} s of {kind} motion"
    ending = Ending(f"{verdict}.", again)
    if fell := result.get("fell"):
        complain("failed", f"it fell at {result['failed_at']:.2f} s. {result['cause']}")
        ending = Ending(f"{verdict}, up to the fall.")
    shown = {k: v for k, v in result.items() if k not in ("out", "failed_at", "cause")}
    emit(result, as_json, lambda _: facts(shown), ending)
    if fell:
        raise typer.Exit(1)


def verify(path: Source, as_json: Json = False) -> None:
    """Read all of a store or a run, and name each damaged part and its cure."""
    with reporting(as_json):
        from mocaptk.stages.verify import verify

        result = verify(path)
    ending = Ending("No damage found.", command("inspect", path))
    if count := len(result["damaged"]):
        verdict = f"It has {counted(count, 'damaged part')}. Apply the cure that is given for each."
        ending = Ending(verdict, command("verify", path))
    emit(result, as_json, damage, ending)
    if result["damaged"]:
        raise typer.Exit(1)
