"""The commands that train, evaluate and record a policy, and that run a recipe."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mocaptk.built_in import SMALL_TASKS, recipes

from .endings import Ending, command, counted, export_after, fine_tuning, of_run
from .options import Changes, Character, Clips, Device, Env, Json, Seed, parsed
from .output import emit, evaluation, facts, is_first, reporting


def train(
    method: Annotated[str, Argument(help=f"{', '.join(SMALL_TASKS)}, or your own as MODULE:NAME.")],
    run: Annotated[Path, Option(help="The run's folder. If it exists, training resumes.")],
    store: Annotated[Path | None, Option(help="Where the clips or demonstrations are.")] = None,
    clips: Clips = None,
    env: Env = None,
    character: Character = None,
    init: Annotated[
        Path | None, Option(metavar="RUN", help="Start from this run's weights.")
    ] = None,
    samples: Annotated[int | None, Option(min=1, help="The run's total samples.")] = None,
    minutes: Annotated[float | None, Option(help="The run's total time.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Default: 0.")] = None,
    changes: Changes = None,
    checkpoint_every: Annotated[
        int | None, Option(min=1, metavar="SAMPLES", help="Keep numbered checkpoints.")
    ] = None,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Log to TensorBoard.")] = False,
    device: Device = "cpu",
    as_json: Json = False,
) -> None:
    """Train a policy, or resume training it. `train METHOD --help` lists a method's settings."""
    settings = parsed(changes)
    with reporting(as_json):
        from mocaptk.stages.train import train

        before = _checkpoint_times(run)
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
        done = "Nothing to do:" if _checkpoint_times(run) == before else "The files are saved, and"
        print(f"{done} the budget is spent. A larger one extends it.", file=sys.stderr)
    emit(result, as_json, lambda r: facts(r | {"warnings": []}), of_run(run, result))


def _checkpoint_times(run: Path) -> dict[Path, int]:
    """These change whenever `train` saves or repairs anything."""
    return {path: path.lstat().st_mtime_ns for path in run.glob("checkpoint*.pt")}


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
    store: Annotated[Path | None, Option(help="Evaluate on this store's clips instead.")] = None,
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
    verdict, onwards = of_run(run, result)
    if store or clips:
        verdict += " That is on the chosen clips."
        onwards = onwards if result["verdict"]["passed"] else fine_tuning(run, store, clips)
    ending = Ending(f"{verdict} The physics was strict." if strict else verdict, onwards)
    emit(result, as_json, lambda r: evaluation(r, result.columns), ending)


def record(
    source: Annotated[str, Argument(metavar="RUN|expert", help="A run, or the scripted expert.")],
    out: Annotated[Path, Option(help="An .hdf5 file, or a folder NAME-v0 for Minari too.")],
    env: Env = None,
    episodes: Annotated[int, Option(min=1, help="How many to play.")] = 100,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write demonstrations, by a run's policy or by the scripted expert of a Fetch task."""
    with reporting(as_json):
        from mocaptk.stages.record import record

        result = record(source, out, env=env, episodes=episodes, seed=seed)
    verdict = f"{out} holds {counted(result['episodes'], 'episode')}."
    emit(result, as_json, facts, Ending(verdict, command("ingest", out, store="demos.zarr")))


def run(
    recipe: Annotated[str, Argument(help=f"{', '.join(recipes())}, or a TOML file.")],
    out: Annotated[Path, Option(help="The folder for the store, the run and the video.")],
    paths: Annotated[list[Path] | None, Argument(help="Motion files or folders.")] = None,
    as_json: Json = False,
) -> None:
    """Run every stage, from motion files to a video."""
    with reporting(as_json):
        from mocaptk.runs.recipe import read_recipe

        read_recipe(recipe)  # a refusal need not wait seconds for torch to be imported
        from mocaptk.stages.run import run_recipe

        result = run_recipe(recipe, out, paths=paths or ())
    keys = [key for key in result if key.endswith("evaluation")]
    trained = Path(result[keys[-1].rpartition("_")[0] or "run"])
    ending = of_run(trained, result[keys[-1]], export_after(trained, Path(result["video"])))
    emit(
        result,
        as_json,
        lambda r: "\n\n".join([*(evaluation(r[k], result[k].columns) for k in keys), r["video"]]),
        Ending(f"{ending.verdict} The video is {result['video']}.", ending.next),
    )
