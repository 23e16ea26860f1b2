"""Runs a recipe: every stage in turn, from files to a video."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from mocaptk import progress
from mocaptk.errors import InputError
from mocaptk.exports.episodes import check_seconds
from mocaptk.files import read_bytes
from mocaptk.formats.script import read_script
from mocaptk.formats.text import plain_text
from mocaptk.matching.courses import SHAPES
from mocaptk.methods import method_named
from mocaptk.runs.folder.names import StrPath
from mocaptk.runs.folder.plan import check_budget
from mocaptk.runs.sources.clips import choose, trainable
from mocaptk.settings import parse_toml, refuse_unknown, updated
from mocaptk.stages.build_index import build_index
from mocaptk.stages.evaluate import evaluate
from mocaptk.stages.export_video import export_video
from mocaptk.stages.ingest import ingest
from mocaptk.stages.ingest.samples import write_samples
from mocaptk.stages.record import EXPERT, record
from mocaptk.stages.train import train
from mocaptk.store.store import Store

_NUMBER = (int, float)
_Keys = dict[str, type | tuple[type, ...]]
_TRAINING: _Keys = {"samples": _NUMBER, "minutes": _NUMBER, "seed": int, "settings": dict}
_SCHEMA: dict[str, _Keys] = {
    "ingest": {
        "paths": list,
        "sample": list,
        "expert": int,
        "unit": (str, *_NUMBER),
        "up": str,
        "fps": _NUMBER,
        "rig": str,
        "mirror": bool,
        "character": str,
        "body_map": str,
    },
    "train": {
        "method": str,
        "clips": list,
        "env": str,
        **_TRAINING,
    },
    "polish": _TRAINING,
    "direct": _TRAINING,
    "video": {
        "clip": str,
        "path": str,
        "speed": _NUMBER,
        "script": str,
        "seconds": _NUMBER,
        "cameras": list,
        "plots": list,
        "reward": bool,
    },
}


@dataclass(frozen=True)
class _Recipe:
    """Each table holds the arguments of its stage."""

    path: Path
    ingest: dict[str, Any]
    train: dict[str, Any]
    polish: dict[str, Any] | None
    direct: dict[str, Any] | None
    video: dict[str, Any]


def run_recipe(recipe: StrPath, out: StrPath, *, paths: Sequence[StrPath] = ()) -> dict[str, Any]:
    """Run a built-in recipe or a TOML file, on `paths` in place of its own inputs if given.

    Returns the paths of the `store`, `run` and `video` in `out`, and the run's `evaluation`.
    With a [direct] table, there are also the `direct` run and its `direct_evaluation`.
    """
    loaded, folder = _load(str(recipe)), Path(out)
    store, run, video = folder / "store.zarr", folder / "run", folder / "video.mp4"
    options, beside, arguments = dict(loaded.ingest), loaded.path.parent, dict(loaded.train)
    own = [beside / Path(path).expanduser() for path in options.pop("paths", [])]
    for key in options.keys() & {"rig", "character", "body_map"}:
        options[key] = beside / Path(options[key]).expanduser()
    samples, expert = options.pop("sample", ["walk"]), options.pop("expert", None)
    inputs = [Path(path).expanduser() for path in paths] or own

    if not method_named(arguments["method"]).is_gym:
        inputs = inputs or [write_samples(folder / "samples", name) for name in samples]
        names = _ingest(inputs, store, options)
        build_index(store)
        opened = Store(store)
        arguments.setdefault("clips", sorted(set(names) & set(trainable(opened))) or names)
        arguments |= {"store": store, "character": opened.character.name}
        if "clip" in loaded.video:
            chosen = choose(opened, arguments["clips"])
            refuse_unknown([loaded.video["clip"]], chosen, "clip to film")
    elif inputs or expert is not None:
        if not inputs:
            inputs = [folder / "samples" / "expert.hdf5"]
            if not inputs[0].exists():
                record(EXPERT, inputs[0], env=arguments.get("env"), episodes=expert)
        arguments = {"clips": _ingest(inputs, store, options), "store": store} | arguments

    train(run=run, **arguments)
    if loaded.polish is not None:
        rough, run = run, folder / "polished"
        train(arguments["method"], run, init=rough, **loaded.polish)
    result = {"store": str(store) if inputs else None, "run": str(run), "evaluation": evaluate(run)}
    if loaded.direct is not None:
        base, run = run, folder / "direct"
        train("direct", run, init=base, **loaded.direct)
        result |= {"direct": str(run), "direct_evaluation": evaluate(run)}
    export_video(run, video, **loaded.video)
    return result | {"video": str(video)}


def _ingest(inputs: list[Path], store: Path, options: dict[str, Any]) -> list[str]:
    """Returns what the inputs are called in the store."""
    report = ingest(inputs, store, **options)
    for warning in report["warnings"]:
        progress.say(f"warning: {warning['path']}: {warning['message']}")
    if report["refused"]:
        raise InputError("\n".join(refusal["message"] for refusal in report["refused"]))
    return [*report["stored"], *report["unchanged"]]


def _load(name: str) -> _Recipe:
    path = Path(name)
    if not path.is_file() and not path.suffix:
        built_in = Path(str(resources.files("mocaptk.pipelines"))).glob("*.toml")
        known = {each.stem: each for each in sorted(built_in)}
        refuse_unknown([name], known, "built-in recipe")
        path = known[name]
    document = parse_toml(path, plain_text(read_bytes(path)))
    try:
        refuse_unknown(document, _SCHEMA, "table of a recipe")
        tables = {key: _checked(key, document.get(key, {})) for key in _SCHEMA}
        method = tables["train"].setdefault("method", "track")
        for name, key in ((method, "train"), (method, "polish"), ("direct", "direct")):
            training = tables[key]
            updated(method_named(name).defaults, training.get("settings", {}))
            check_budget(training.get("samples"), training.get("minutes"))
        if method == "direct" or ("direct" in document and method != "calm"):
            raise InputError('`direct` follows `calm`. Write method = "calm", and then [direct].')
        if "polish" in document and not method_named(method).polish:
            raise InputError(f"`{method}` is not polished. Leave out [polish].")
        video = tables["video"]
        check_seconds(video.get("seconds"))
        for key in video.keys() & {"script", "path"}:
            if key == "script" or video[key] not in SHAPES:
                video[key] = path.parent / Path(video[key]).expanduser()
        if "script" in video:
            read_script(video["script"])
    except InputError as error:
        raise InputError.at(path, str(error)) from None
    polish, direct = (tables[key] if key in document else None for key in ("polish", "direct"))
    return _Recipe(path, tables["ingest"], tables["train"], polish, direct, video)


def _checked(name: str, table: Any) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f"{name} must be a table. Write it as [{name}].")
    refuse_unknown(table, _SCHEMA[name], f"key of [{name}]")
    for key, value in table.items():
        kind = _SCHEMA[name][key]
        if kind is list and isinstance(value, str):
            table[key] = value = [value]
        wrong_item = isinstance(value, list) and not all(isinstance(each, str) for each in value)
        if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool) or wrong_item:
            raise InputError(f"[{name}] {key} cannot be {value!r}. See docs/commands.md, Recipes.")
    return table
