"""The commands that write a video or a file."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from .endings import Ending, command, export_after, unused
from .options import (
    COURSE,
    Character,
    Clip,
    ClipStore,
    Json,
    Push,
    Script,
    Seconds,
    Seed,
    Source,
    Speed,
)
from .output import emit, reporting


def export_video(
    source: Source,
    out: Annotated[Path, Option(help="An .mp4, a .gif, a .png strip, or an .html page.")],
    clip: Clip = None,
    store: ClipStore = None,
    path: Annotated[str | None, COURSE] = None,
    speed: Speed = None,
    script: Script = None,
    push: Push = None,
    seconds: Seconds = None,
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
    """Make a video of a policy beside its reference, or of a clip beside its recording."""
    episode = dict[str, Any](clip=clip, store=store, path=path, speed=speed, script=script)
    episode.update(push=push, seconds=seconds, character=character)
    with reporting(as_json):
        from mocaptk.stages.export_video import export_video

        result = export_video(
            source,
            out,
            seed=seed,
            cameras=cameras or (),
            plots=plots or (),
            reward=reward,
            **episode,
        )
    verdict = f"Open {out} to see {result['seconds']:.1f} s of motion."
    ending = Ending(verdict, export_after(source, out, **episode, seed=seed or None))
    emit(result, as_json, lambda r: str(r["out"]), ending)


def export(
    source: Source,
    out: Annotated[
        Path, Option(help=".bvh, .glb, .npy (poselib), .npz, .csv (a table), .pkl (GMR), .onnx.")
    ],
    clip: Clip = None,
    store: ClipStore = None,
    path: Annotated[str | None, COURSE] = None,
    speed: Speed = None,
    script: Script = None,
    push: Push = None,
    seconds: Seconds = None,
    seed: Seed = 0,
    table: Annotated[
        str | None, Option(metavar="NAME", help="What a .csv holds: angles, forces or activations.")
    ] = None,
    character: Character = None,
    skeleton: Annotated[
        str, Option(metavar="source|character", help="Whose joints a .bvh or .glb has.")
    ] = "character",
    as_json: Json = False,
) -> None:
    """Write a clip, an episode of a policy, or the policy itself to a file."""
    episode = dict[str, Any](clip=clip, store=store, path=path, speed=speed, script=script)
    episode.update(push=push, seconds=seconds, character=character)
    with reporting(as_json):
        from mocaptk.stages.export import export

        result = export(source, out, seed=seed, table=table, skeleton=skeleton, **episode)
    video = unused(out.with_suffix(".mp4"))
    film = command("export-video", source, out=video, **episode, seed=seed or None)
    emit(result, as_json, lambda r: "\n".join(r["files"]), Ending(f"{out} is written.", film))
