"""A command's last line: a plain verdict, and the next command to run."""

import itertools
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from mocaptk.built_in import FOR_CLIPS, FOR_DEMONSTRATIONS
from mocaptk.names import printable
from mocaptk.runs.folder.names import run_folder
from mocaptk.runs.folder.plan import Plan, read_plan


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


def first_training(store: Path, has_clips: bool) -> str:
    method = FOR_CLIPS if has_clips else FOR_DEMONSTRATIONS
    return command("train", method, store=store, run=unused(Path("runs", store.absolute().stem)))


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


def on_other_clips(path: Path, verdict: str, store: Path | None, clips: list[str] | None) -> Ending:
    """A run cannot be given more clips, so training on these takes a new one."""
    plan, run = _plan(path), unused("runs/tuned")
    tune = command("train", plan.method, init=path, store=store or plan.store, clips=clips, run=run)
    return Ending(f"On these clips, {verdict[0].lower()}{verdict[1:]}", tune)


def export_after(source: Path, out: Path, **episode: object) -> str:
    """The export that suits a source which has just been filmed into `out`."""
    if run_folder(source) and _plan(source).env:
        return command("export", source, out=unused(out.with_suffix(".onnx")))
    return command("export", source, out=unused(out.with_suffix(".bvh")), **episode)


def _plan(run: Path) -> Plan:
    return read_plan(run_folder(run) or run)[0]
