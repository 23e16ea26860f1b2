"""The `inspect` command, and its verdict on each kind of thing."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from mocaptk.built_in import FOR_CLIPS

from .endings import Ending, command, counted, of_run, of_store, unused
from .options import Character, Fps, Json, Rig, Unit, Up
from .output import Result, catalogue, comparison, complain, emit, facts, reporting


def inspect(
    paths: Annotated[
        list[Path],
        Argument(metavar="FILE|STORE|RUN", help="What to describe, or runs to compare."),
    ],
    unit: Unit = None,
    up: Up = None,
    fps: Fps = None,
    rig: Rig = None,
    character: Character = None,
    as_json: Json = False,
) -> None:
    """Describe a motion or demonstration file, a character or robot, a store or a run."""
    given = {"unit": unit, "up": up, "fps": fps, "rig": rig}
    given, options = {key: value for key, value in given.items() if value is not None}, None
    with reporting(as_json):
        from mocaptk.stages.inspect import inspect

        if given:
            from mocaptk.formats.motion.conventions import ReadOptions

            options = ReadOptions.parse(unit, up, fps, rig)
        result = inspect(paths[0], options, character, paths[1:])
    match result["kind"]:
        case "store":
            doubtful = sum(bool(clip["problems"]) for clip in result["clips"])
            check = f"Check the {counted(doubtful, 'clip')} named above." if doubtful else ""
            emit(result, as_json, catalogue, of_store(paths[0], check, character))
        case "run":
            emit(result, as_json, facts, _of_run(result))
        case "comparison":
            for warning in result["warnings"]:
                complain("warning", warning)
            emit(result, as_json, comparison, _of_comparison(result))
        case "character":
            use = command(
                "ingest", "RECORDINGS", store="motions.zarr", character=paths[0], body_map=rig
            )
            as_it_is = ", or as the robot that it is with --robot" * ("robot" in result)
            verdict = f"It can be simulated as a character{as_it_is}."
            emit(result, as_json, facts, Ending(verdict, use))
        case "robot":
            use = command("ingest", "CLIPS", store="motions.zarr", robot=paths[0], body_map=rig)
            emit(result, as_json, facts, Ending("It can be simulated as a robot.", use))
        case _:
            emit(result, as_json, facts, _of_file(paths[0], result, given))


def _of_file(path: Path, result: Result, given: Result) -> Ending:
    if result["kind"] == "demonstration":
        return Ending("It holds demonstrations.", command("ingest", path, store="demos.zarr"))
    ingest = command("ingest", path, store="motions.zarr", **given)
    if "loops" in result:
        ingest = command("ingest", path, store="motions.zarr", robot="ROBOT.xml", **given)
        return Ending("It holds joint angles, which need their robot's model.", ingest)
    if not result["humanoid"]:
        verdict = "No humanoid was found in it, so it can be stored and filmed, but not retargeted."
        return Ending(f"{verdict} If it is one, name its joints with --rig.", ingest)
    recipe = command("run", FOR_CLIPS, path, out=unused(Path("out", path.stem)))
    return Ending("It is a humanoid's motion, which can be learned.", ingest if given else recipe)


def _of_run(result: Result) -> Ending:
    path = Path(result["run"])
    if result["verdict"]:
        return of_run(path, result)
    if result["samples"]:
        return Ending("No verdict on this policy is saved.", command("evaluate", path))
    return Ending("It has not trained yet.", command("train", result["method"], run=path))


def _of_comparison(result: Result) -> Ending:
    runs = result["runs"]
    passed = [run for run in runs if run["verdict"] and run["verdict"]["passed"]]
    plot = f" Their curves are in {result['plot']}." if result["plot"] else ""
    verdict = f"Runs that are known to have learned: {len(passed)} of {len(runs)}.{plot}"
    return Ending(verdict, _of_run((passed or runs)[0]).next)
