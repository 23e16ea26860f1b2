"""The `run` command: follows a recipe through every stage, from files to a video."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mocaptk import progress
from mocaptk.built_in import DEFAULT_METHOD, MYOLEGS
from mocaptk.character.character import DEFAULT
from mocaptk.errors import InputError
from mocaptk.exports.courses import SPEEDS
from mocaptk.exports.episodes import MAX_SECONDS
from mocaptk.formats.script import read_script
from mocaptk.matching.courses import SHAPES
from mocaptk.methods import METHODS, method_named
from mocaptk.runs.folder.names import StrPath
from mocaptk.runs.recipe import read_recipe
from mocaptk.runs.sources.clips import choose, trainable
from mocaptk.settings import checked, refuse_unknown, table, updated, within
from mocaptk.stages.build_index import build_index
from mocaptk.stages.evaluate import evaluate
from mocaptk.stages.export_video import export_video
from mocaptk.stages.ingest import ingest
from mocaptk.stages.ingest.samples import write_samples
from mocaptk.stages.record import EXPERT, MAX_EPISODES, record
from mocaptk.stages.train import train
from mocaptk.store.store import Store


# These give each key's type and limits. A key that is left out takes its stage's own default.
@dataclass(frozen=True)
class _Ingest:
    paths: Sequence[str] = ()
    sample: Sequence[str] = ()
    expert: int = within(1, 1, MAX_EPISODES)
    unit: str = ""
    up: str = ""
    fps: float = within(1.0, 0, 1e6)
    rig: str = ""
    mirror: bool = False
    character: str = ""
    body_map: str = ""
    robot: str = ""


@dataclass(frozen=True)
class _FurtherTraining:
    samples: float = within(1.0, 1e-9, 1e18)
    minutes: float = within(1.0, 1e-9, 1e18)
    seed: int = within(0, 0, 2**63 - 1)
    settings: dict[str, None] = table(None)


@dataclass(frozen=True)
class _Training(_FurtherTraining):
    method: str = ""
    clips: Sequence[str] = ()
    env: str = ""


@dataclass(frozen=True)
class _Video:
    clip: str = ""
    path: str = ""
    speed: float = within(1.0, *SPEEDS)
    script: str = ""
    seconds: float = within(1.0, 1e-9, MAX_SECONDS)
    cameras: Sequence[str] = ()
    plots: Sequence[str] = ()
    reward: bool = False


_FOLLOWERS = [name for name, method in METHODS.items() if method.rests_on]
"""Each of these has a table of its own name, which trains it on top of the recipe's run."""
_FURTHER = dict.fromkeys(["polish", *_FOLLOWERS], _FurtherTraining())
_TABLES = {"ingest": _Ingest(), "train": _Training(), **_FURTHER, "video": _Video()}
_FILE_KEYS: dict[str, Collection[str]] = {
    **dict.fromkeys(("rig", "body_map", "robot", "script"), ()),
    "character": (DEFAULT, MYOLEGS),
    "path": SHAPES,
}
"""The keys that name a file, each with the built-in names that it takes instead."""


def run_recipe(recipe: StrPath, out: StrPath, *, paths: Sequence[StrPath] = ()) -> dict[str, Any]:
    """Run a built-in recipe or a TOML file, on `paths` in place of its own inputs if given.

    Returns the paths of the `store`, `run` and `video` in `out`, and the run's `evaluation`. A
    table of a method NAME that rests on that run adds the run `NAME` and its `NAME_evaluation`.
    """
    tables, folder = _load(str(recipe)), Path(out)
    store, run, video = folder / "store.zarr", folder / "run", folder / "video.mp4"
    options, arguments = tables["ingest"], tables["train"]
    samples, expert = options.pop("sample", ["walk"]), options.pop("expert", None)
    own_inputs = options.pop("paths", [])
    inputs = [Path(path).expanduser() for path in paths] or own_inputs

    if not method_named(arguments["method"]).is_gym:
        inputs = inputs or [write_samples(folder / "samples", name) for name in samples]
        names = _ingest(inputs, store, options)
        build_index(store)
        opened = Store(store)
        arguments.setdefault("clips", sorted(set(names) & set(trainable(opened))) or names)
        arguments |= {"store": store, "character": opened.character.name}
        if clip := tables["video"].get("clip"):
            refuse_unknown([clip], choose(opened, arguments["clips"]), "clip to film")
    elif inputs or expert:
        if not inputs:
            inputs = [folder / "samples" / "expert.hdf5"]
            if not inputs[0].exists():
                record(EXPERT, inputs[0], env=arguments.get("env"), episodes=expert)
        arguments = {"clips": _ingest(inputs, store, options), "store": store} | arguments

    train(run=run, **arguments)
    if "polish" in tables:
        train(arguments["method"], folder / "polished", init=run, **tables["polish"])
        run = folder / "polished"
    result = {"store": str(store) if inputs else None, "run": str(run), "evaluation": evaluate(run)}
    filmed = run
    for name in filter(tables.__contains__, _FOLLOWERS):
        train(name, filmed := folder / name, init=run, **tables[name])
        result |= {name: str(filmed), f"{name}_evaluation": evaluate(filmed)}
    export_video(filmed, video, **tables["video"])
    return result | {"video": str(video)}


def _ingest(inputs: list[Path], store: Path, options: dict[str, Any]) -> list[str]:
    """Returns what the inputs are called in the store."""
    report = ingest(inputs, store, **options)
    for warning in report["warnings"]:
        progress.say(f"warning: {warning['path']}: {warning['message']}")
    if report["refused"]:
        raise InputError("\n".join(refusal["message"] for refusal in report["refused"]))
    return [*report["stored"], *report["unchanged"]]


def _load(name: str) -> dict[str, dict[str, Any]]:
    """Read and check a recipe. Each table holds the arguments of its stage."""
    path, given = read_recipe(name)
    document: dict[str, Any] = {"ingest": {}, "train": {}, "video": {}} | given
    try:
        refuse_unknown(document, _TABLES, "table of a recipe")
        tables = {key: _arguments(key, value, path.parent) for key, value in document.items()}
        _check_training(tables)
        if "script" in tables["video"]:
            read_script(tables["video"]["script"])
    except InputError as error:
        raise InputError.at(path, str(error)) from None
    return tables


def _arguments(name: str, given: object, beside: Path) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InputError(f"{name} must be a table. Write it as [{name}].")
    values = checked(_TABLES[name], given, f"key of [{name}]")
    for key, value in values.items():
        if key == "samples":
            values[key] = math.ceil(value)
        elif key == "paths":
            values[key] = [beside / Path(each).expanduser() for each in value]
        elif key in _FILE_KEYS and value not in _FILE_KEYS[key]:
            values[key] = beside / Path(value).expanduser()
    return values


def _check_training(tables: dict[str, dict[str, Any]]) -> None:
    first = tables["train"].setdefault("method", DEFAULT_METHOD)
    for key in filter(tables.__contains__, ["train", *_FURTHER]):
        name = key if key in _FOLLOWERS else first
        method = method_named(name)
        updated(method.defaults, tables[key].get("settings", {}))
        base = method.rests_on
        if base and (
            key == "train" or method_named(base).architecture != method_named(first).architecture
        ):
            raise InputError(f'`{name}` follows `{base}`. Write method = "{base}", then [{name}].')
        if key == "polish" and not method.polish:
            raise InputError(f"`{name}` cannot be polished. Leave out [polish].")
