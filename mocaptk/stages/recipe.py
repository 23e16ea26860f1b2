"""Runs a recipe: every stage in turn, from files to a video."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from mocaptk.errors import InputError
from mocaptk.files import read_bytes
from mocaptk.formats.text import plain_text
from mocaptk.settings import parse_toml, refuse_unknown, updated
from mocaptk.stages import progress
from mocaptk.stages.clips import choose, trainable
from mocaptk.stages.evaluate import evaluate
from mocaptk.stages.index import build_index
from mocaptk.stages.ingest import ingest
from mocaptk.stages.kinds import StrPath
from mocaptk.stages.methods import method_named
from mocaptk.stages.runs import check_budget
from mocaptk.stages.samples import write_samples
from mocaptk.stages.train import train
from mocaptk.stages.video import check_seconds, export_video
from mocaptk.store.store import Store

_NUMBER = (int, float)
_SCHEMA: dict[str, dict[str, type | tuple[type, ...]]] = {
    "ingest": {
        "paths": list,
        "sample": str,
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
        "samples": _NUMBER,
        "minutes": _NUMBER,
        "seed": int,
        "settings": dict,
    },
    "video": {"clip": str, "seconds": _NUMBER},
}


@dataclass(frozen=True)
class _Recipe:
    """Each table holds the arguments of its stage."""

    path: Path
    ingest: dict[str, Any]
    train: dict[str, Any]
    video: dict[str, Any]


def run_recipe(recipe: StrPath, out: StrPath, *, paths: Sequence[StrPath] = ()) -> dict[str, Any]:
    """Run a built-in recipe or a TOML file, on `paths` in place of its own inputs if given.

    Returns the paths of the `store`, `run` and `video` in `out`, and the run's `evaluation`.
    """
    loaded, folder = _load(str(recipe)), Path(out)
    store, run, video = folder / "store.zarr", folder / "run", folder / "video.mp4"
    options, beside = dict(loaded.ingest), loaded.path.parent
    own = [beside / Path(path).expanduser() for path in options.pop("paths", [])]
    for key in options.keys() & {"rig", "character", "body_map"}:
        options[key] = beside / Path(options[key]).expanduser()
    sample = options.pop("sample", "walk")
    inputs = (
        [Path(path).expanduser() for path in paths]
        or own
        or [write_samples(folder / "samples", sample)]
    )

    report = ingest(inputs, store, **options)
    for warning in report["warnings"]:
        progress.say(f"warning: {warning['path']}: {warning['message']}")
    if report["refused"]:
        raise InputError("\n".join(refusal["message"] for refusal in report["refused"]))
    build_index(store)

    opened = Store(store)
    names = report["stored"] + report["unchanged"]
    arguments: dict[str, Any] = {
        "method": "track",
        "clips": sorted(set(names) & set(trainable(opened))) or names,
    }
    arguments |= loaded.train
    if "clip" in loaded.video:
        refuse_unknown([loaded.video["clip"]], choose(opened, arguments["clips"]), "clip to film")
    train(run=run, store=store, character=opened.character.name, **arguments)
    evaluation = evaluate(run)
    export_video(run, video, **loaded.video)
    return {"store": str(store), "run": str(run), "evaluation": evaluation, "video": str(video)}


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
        training = tables["train"]
        updated(
            method_named(training.get("method", "track")).defaults, training.get("settings", {})
        )
        check_budget(training.get("samples"), training.get("minutes"))
        check_seconds(tables["video"].get("seconds"))
    except InputError as error:
        raise InputError.at(path, str(error)) from None
    return _Recipe(path, **tables)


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
