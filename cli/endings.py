"""A command's last line: a plain verdict, and the next command to run."""

import itertools
import shlex
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from mocaptk.built_in import FOR_CLIPS, FOR_DEMONSTRATIONS, FOR_MUSCLES, MYOLEGS
from mocaptk.errors import DamageError
from mocaptk.names import printable
from mocaptk.runs.folder.names import run_folder
from mocaptk.runs.folder.plan import Plan, read_plan

if TYPE_CHECKING:
    from mocaptk.store.store import Store


class Ending(NamedTuple):
    verdict: str
    next: str = ""

    def say(self) -> None:
        """It goes to stderr, so a script that reads stdout gets only the result."""
        sys.stdout.flush()
        line = f"{self.verdict} Next: {self.next}" if self.next else self.verdict
        print(printable(line), file=sys.stderr)


def command(*words: object, **options: object) -> str:
    """A command that can be pasted into a shell. Options that are None are left out."""
    parts = [f"./{w}" if isinstance(w, Path) and str(w).startswith("-") else w for w in words]
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            parts += [] if value is None else [f"--{name.replace('_', '-')}", value]
    return shlex.join(["mocaptk", *map(str, parts)])


def unused(path: Path | str) -> Path:
    """A path to suggest as an output: this one, or else a numbered one that does not exist."""
    path = Path(path)
    numbered = (path.with_stem(f"{path.stem}-{n}") for n in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def of_store(path: Path, done: str = "", character: str | None = None) -> Ending:
    """What a store needs next, after a sentence on what was just `done`."""
    from mocaptk.store.store import Store  # `--help` does without numpy

    try:
        verdict, onwards = _next_stage(Store(path, character), character)
    except DamageError:
        verdict, onwards = "Part of the store is damaged.", command("verify", path)
    return Ending(f"{done} {verdict}".lstrip(), onwards)


def _next_stage(store: "Store", character: str | None) -> Ending:
    path, ready = store.path, "The store is ready to train on"
    train = partial(command, "train", store=path, run=unused(Path("runs", path.absolute().stem)))
    if store.versions and (not store.has_index or store.index.changes(store.versions)):
        state = "stale" if store.has_index else "missing"
        return Ending(f"The store's index is {state}.", command("build-index", path))
    if store.versions:
        method = FOR_MUSCLES if store.character_name == MYOLEGS else FOR_CLIPS
        return Ending(f"{ready}.", train(method, character=character))
    envs = {name: store.demonstration(name)["env"] for name in store.demonstration_versions}
    if not envs:
        lack = "The store has no retargeted clip or demonstration to train on."
        return Ending(lack, command("ingest", "RECORDINGS", store=path))
    first, env = next(iter(envs.items()))
    are_alike = len(envs) == 1 or (env and set(envs.values()) == {env})
    onwards = partial(train, FOR_DEMONSTRATIONS, clips=None if are_alike else first)
    if env and ":" not in env:  # a data file does not get to name a module to import
        return Ending(f"{ready}.", onwards())
    return Ending(f"{ready}, once you name the Gymnasium environment.", onwards(env="ENV_ID"))


def of_run(path: Path, result: Mapping[str, Any], onwards: str = "") -> Ending:
    """From a result's `verdict` and `samples`. A run that has learned goes `onwards`."""
    verdict, folder = result["verdict"], run_folder(path) or path
    if verdict["passed"] is not False:
        video = unused(f"{folder.absolute().name}.mp4")
        return Ending(verdict["message"], onwards or command("export-video", path, out=video))
    plan = _plan(path)
    samples = max(
        2 * result["samples"], int(plan.budget.get("samples", 0)), verdict.get("samples", 0)
    )
    return Ending(verdict["message"], command("train", plan.method, run=folder, samples=samples))


def fine_tuning(path: Path, store: Path | None, clips: list[str] | None) -> str:
    """A run cannot be given more clips, so training on these takes a new one."""
    plan, run = _plan(path), unused("runs/tuned")
    return command("train", plan.method, init=path, store=store or plan.store, clips=clips, run=run)


def export_after(source: Path, out: Path, **episode: object) -> str:
    """The export that suits a source which has just been filmed into `out`."""
    if run_folder(source) and _plan(source).env:
        return command("export", source, out=unused(out.with_suffix(".onnx")))
    return command("export", source, out=unused(out.with_suffix(".bvh")), **episode)


def _plan(run: Path) -> Plan:
    return read_plan(run_folder(run) or run)[0]
