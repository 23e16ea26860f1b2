"""The commands. Each imports its stage when it runs, so that `--help` needs none of them."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from .options import (
    COURSE,
    Changes,
    Character,
    Clip,
    Clips,
    ClipStore,
    Device,
    Env,
    Fps,
    Json,
    Push,
    Rig,
    Scheduler,
    Script,
    Seed,
    Source,
    Speed,
    Store,
    Unit,
    Up,
    Workers,
    parsed,
)
from .output import catalogue, emit, evaluation, facts, is_first, reporting, table

app = typer.Typer(
    help="From motion capture to a physically simulated character.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command()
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
    character: Annotated[
        Path | None,
        Option(metavar="FILE|NAME", help="Your own MJCF humanoid, myolegs, or default."),
    ] = None,
    body_map: Annotated[
        Path | None, Option(metavar="FILE", help="TOML that names the character's bodies.")
    ] = None,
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
            character=character,
            body_map=body_map,
        )
    for warning in result["warnings"]:
        print(f"warning: {warning['path']}: {warning['message']}", file=sys.stderr)
    for refusal in result["refused"]:
        print(f"refused: {refusal['message']}", file=sys.stderr)
    kinds = "stored", "unchanged", "refused"
    emit(result, as_json, lambda r: ", ".join(f"{len(r[kind])} {kind}" for kind in kinds))
    if result["refused"]:
        raise typer.Exit(1)


@app.command()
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


@app.command()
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
        from mocaptk.stages.index import build_index

        result = build_index(store, workers=workers, scheduler=scheduler, settings=settings)
    state = "built" if result["changed"] else "already up to date"
    if result["clips"] or as_json:
        emit(
            result, as_json, lambda r: f"Index {state}: {r['clips']} clips, {len(r['loops'])} loop"
        )


@app.command()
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


@app.command()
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


@app.command()
def train(
    method: Annotated[
        str,
        Argument(
            help="track, muscle, carry, amp, calm, direct, matching, steer; "
            "her, bc, gail, ppo, trpo."
        ),
    ],
    run: Annotated[Path, Option(help="The run's folder. If it exists, training resumes.")],
    store: Annotated[Path | None, Option(help="Where the clips or demonstrations are.")] = None,
    clips: Clips = None,
    env: Env = None,
    character: Character = None,
    init: Annotated[Path | None, Option(metavar="RUN", help="Start from its weights.")] = None,
    samples: Annotated[int | None, Option(min=1, help="The run's total samples.")] = None,
    minutes: Annotated[float | None, Option(help="The run's total time.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Default: 0.")] = None,
    changes: Changes = None,
    checkpoint_every: Annotated[
        int | None, Option(min=1, metavar="SAMPLES", help="Keep numbered checkpoints.")
    ] = None,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Write its events.")] = False,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Train a controller, or resume training it."""
    settings = parsed(changes)
    with reporting(as_json):
        from mocaptk.stages.train import train

        result = train(
            method,
            run,
            store=store,
            clips=clips or (),
            env=env,
            character=character,
            init=init,
            samples=samples,
            minutes=minutes,
            seed=seed,
            settings=settings,
            checkpoint_every=checkpoint_every,
            tensorboard=tensorboard,
            device=device,
        )
    if not is_first():
        return
    if not result["new_samples"]:
        print("Nothing to do: the budget is spent. A larger one extends it.", file=sys.stderr)
    emit(result, as_json, lambda r: facts({k: v for k, v in r.items() if k != "warnings"}))


@app.command()
def evaluate(
    run: Annotated[Path, Argument(help="A run's folder, or one of its numbered checkpoints.")],
    episodes: Annotated[int | None, Option(min=1, help="How many to play. Default: 64.")] = None,
    seed: Seed = 0,
    strict: Annotated[
        bool, Option("--strict", help="480 Hz physics, a converged solver, self-collision.")
    ] = False,
    pushes: Annotated[
        bool, Option("--pushes", help="Also sweep the strength and direction of a push.")
    ] = False,
    store: Annotated[Path | None, Option(help="Use its clips in place of the run's.")] = None,
    clips: Annotated[list[str] | None, Option(metavar="GLOB", help="Use these clips.")] = None,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Measure a run's best policy."""
    with reporting(as_json):
        from mocaptk.stages.evaluate import evaluate

        result = evaluate(
            run,
            episodes=episodes,
            seed=seed,
            strict=strict,
            pushes=pushes,
            device=device,
            store=store,
            clips=clips or (),
        )
    emit(result, as_json, evaluation)


@app.command()
def export_video(
    source: Source,
    out: Annotated[Path, Option(help="An .mp4, a .gif, or a .png strip of frames.")],
    clip: Clip = None,
    store: ClipStore = None,
    path: Annotated[str | None, COURSE] = None,
    speed: Speed = None,
    script: Script = None,
    push: Push = None,
    seconds: Annotated[float | None, Option(help="How long to film.")] = None,
    seed: Seed = 0,
    cameras: Annotated[
        list[str] | None,
        Option("--camera", metavar="NAME", help="angle, front, side, top, or the model's own."),
    ] = None,
    plots: Annotated[
        list[str] | None,
        Option("--plot", metavar="NAME", help="A part of the observation, or action, to plot."),
    ] = None,
    reward: Annotated[
        bool | None, Option("--reward/--no-reward", help="A strip of the reward underneath.")
    ] = None,
    character: Character = None,
    as_json: Json = False,
) -> None:
    """Film a policy beside its reference, or a clip beside its recording."""
    with reporting(as_json):
        from mocaptk.stages.video import export_video

        result = export_video(
            source,
            out,
            clip=clip,
            store=store,
            path=path,
            speed=speed,
            script=script,
            push=push,
            seconds=seconds,
            seed=seed,
            cameras=cameras or (),
            plots=plots or (),
            reward=reward,
            character=character,
        )
    emit(result, as_json, lambda r: str(r["out"]))


@app.command()
def export(
    source: Source,
    out: Annotated[
        Path, Option(help=".bvh, .glb, .npy (poselib), .npz, .csv (muscles), .onnx (a policy).")
    ],
    clip: Clip = None,
    store: ClipStore = None,
    path: Annotated[str | None, COURSE] = None,
    speed: Speed = None,
    script: Script = None,
    push: Push = None,
    seed: Seed = 0,
    character: Character = None,
    as_json: Json = False,
) -> None:
    """Write a clip, an episode of a policy, or the policy itself to a file."""
    with reporting(as_json):
        from mocaptk.stages.export import export

        result = export(
            source,
            out,
            clip=clip,
            store=store,
            path=path,
            speed=speed,
            script=script,
            push=push,
            seed=seed,
            character=character,
        )
    emit(result, as_json, lambda r: "\n".join(r["files"]))


@app.command()
def record(
    source: Annotated[str, Argument(metavar="RUN|expert", help="Who plays.")],
    out: Annotated[Path, Option(help="An .hdf5 file, for `ingest` to read.")],
    env: Env = None,
    episodes: Annotated[int, Option(min=1, help="How many to play.")] = 100,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write demonstrations, by a run's policy or by the scripted expert of a Fetch task."""
    with reporting(as_json):
        from mocaptk.stages.record import record

        result = record(source, out, env=env, episodes=episodes, seed=seed)
    emit(result, as_json, facts)


@app.command()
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
        from mocaptk.formats.conventions import ReadOptions
        from mocaptk.stages.inspect import inspect

        result = inspect(path, ReadOptions.parse(unit, up, fps, rig), character)
    emit(result, as_json, catalogue if result["kind"] == "store" else facts)


@app.command()
def run(
    recipe: Annotated[
        str, Argument(help="demo, track, amp, heading, calm, direct, her, or a TOML file.")
    ],
    out: Annotated[Path, Option(help="The folder for the store, the run and the video.")],
    paths: Annotated[list[Path] | None, Argument(help="Motion files or folders.")] = None,
    as_json: Json = False,
) -> None:
    """Run every stage, from motion files to a video."""
    with reporting(as_json):
        from mocaptk.stages.recipe import run_recipe

        result = run_recipe(recipe, out, paths=paths or ())
    reports = [evaluation(value) for key, value in result.items() if key.endswith("evaluation")]
    emit(result, as_json, lambda r: "\n\n".join([*reports, r["video"]]))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="mocaptk")
