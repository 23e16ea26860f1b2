"""The commands that make, describe and search a store."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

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
from .output import catalogue, complain, emit, facts, reporting, table, verdict, warn_of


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
        )
    warn_of(result["warnings"])
    for refusal in result["refused"]:
        complain("refused", refusal["message"])
    kinds = "stored", "unchanged", "refused"
    emit(result, as_json, lambda r: ", ".join(f"{len(r[kind])} {kind}" for kind in kinds))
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
    emit(result, as_json, facts)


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
    if result["clips"] or as_json:
        emit(
            result, as_json, lambda r: f"Index {state}: {r['clips']} clips, {len(r['loops'])} loop"
        )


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
    emit(result, as_json, lambda r: table(r["matches"], ["clip", "time", "distance"]))


def match(
    store: Store,
    path: Annotated[str, COURSE],
    out: Annotated[Path, Option(help=".bvh, .glb, .npy, .npz, or a video: .mp4, .gif, .png.")],
    clips: Clips = None,
    speed: Speed = None,
    changes: Changes = None,
    character: Character = None,
    as_json: Json = False,
) -> None:
    """Follow waypoints or timed commands by motion matching, with no physics."""
    settings = parsed(changes)
    with reporting(as_json):
        from mocaptk.stages.match import match

        result = match(
            store, path, out, clips=clips or (), speed=speed, settings=settings, character=character
        )
    emit(result, as_json, lambda r: facts({k: v for k, v in r.items() if k != "out"}))


def verify(path: Source, as_json: Json = False) -> None:
    """Read all of a store or a run, and name each damaged part and its cure."""
    with reporting(as_json):
        from mocaptk.stages.verify import verify

        result = verify(path)
    emit(result, as_json, verdict)
    if result["damaged"]:
        raise typer.Exit(1)


def inspect(
    path: Annotated[Path, Argument(metavar="FILE|STORE|RUN", help="What to describe.")],
    unit: Unit = None,
    up: Up = None,
    fps: Fps = None,
    rig: Rig = None,
    character: Character = None,
    as_json: Json = False,
) -> None:
    """Describe a motion or demonstration file, an MJCF character, a store or a run."""
    with reporting(as_json):
        from mocaptk.formats.motion.conventions import ReadOptions
        from mocaptk.stages.inspect import inspect

        result = inspect(path, ReadOptions.parse(unit, up, fps, rig), character)
    emit(result, as_json, catalogue if result["kind"] == "store" else facts)
