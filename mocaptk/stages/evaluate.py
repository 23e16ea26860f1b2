"""The `evaluate` command: measures a run's policy."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mocaptk import files, progress
from mocaptk.character.labels import recording_of, unvaried
from mocaptk.errors import MocaptkError, UsageError
from mocaptk.evaluation.base import Evaluation, Row
from mocaptk.learn.threads import one_thread
from mocaptk.runs.devices import CPU, on_device
from mocaptk.runs.folder.names import StrPath
from mocaptk.runs.run import Run

EPISODES = 64
MAX_EPISODES = 2048


class Report(dict[str, Any]):
    """What `evaluate` returns."""

    columns: dict[str, list[str]]
    """For each of its tables, the columns that the command line prints."""


def evaluate(
    run: StrPath,
    *,
    episodes: int | None = None,
    seed: int = 0,
    strict: bool = False,
    pushes: bool = False,
    store: StrPath | None = None,
    clips: str | Sequence[str] = (),
    device: str = CPU,
) -> Report:
    """Play the run's best policy without noise. docs/evaluation.md defines what is returned.

    There are 64 `episodes` by default, or one for each clip if that is more. `strict` uses 480 Hz
    physics, a converged solver and self-collision. `pushes` adds a sweep of their strength and
    direction. `store` and `clips` choose other clips than the run's own; the store is by default
    the one that it was trained from.
    """
    if episodes is not None and not 1 <= episodes <= MAX_EPISODES:
        raise UsageError(f"--episodes must be from 1 to {MAX_EPISODES}, not {episodes}.")
    opened = Run(Path(run), device)
    if store is not None or clips:
        patterns = [clips] if isinstance(clips, str) else clips
        opened.use_clips(Path(opened.plan.store if store is None else store), patterns)
    with on_device(device, opened.plan.method, opened.method), one_thread():
        opened.check_options({"--strict": strict, "--pushes": pushes})
        cases = opened.evaluator.cases
        episodes = episodes or min(max(EPISODES, cases), MAX_EPISODES)
        if episodes < cases:
            progress.say(
                f"Only {episodes} of the {cases} clips or styles are played. Give more --episodes."
            )
        config = replace(opened.config(episodes, "evaluation", seed), strict=strict)
        result = opened.evaluator.evaluate(opened.policy, config, diagnostics=True, pushes=pushes)
    if faults := result.faults:
        if len(faults) == episodes:
            raise MocaptkError(
                f"Every episode broke down, the first with {faults[0]} Correct that."
            )
        progress.say(f"warning: {len(faults)} episodes broke down, the first with {faults[0]}")
    for warning in result.warnings:
        progress.say(f"warning: {warning}")
    about = {"checkpoint_samples": opened.chosen["samples"], "episodes": episodes, "strict": strict}
    verdict = opened.evaluator.verdict(result.metrics)
    return _report(opened, about | {"verdict": verdict}, result)


def _report(run: Run, about: Mapping[str, object], result: Evaluation) -> Report:
    trained = set(map(recording_of, run.plan.clips))
    shown = [metric.name for metric in run.evaluator.metrics if metric.shown != "report"]
    report = Report({**run.totals(), **about, **result.metrics, **result.tables})
    report.columns = {}
    for name, rows in result.tables.items():
        for row in rows if isinstance(rows, list) else ():
            if "clip" in row:
                row["seen"] = recording_of(unvaried(str(row["clip"]))) in trained
        report.columns[name] = _columns(rows, shown) if isinstance(rows, list) else []
    try:
        for name, picture in result.pictures.items():
            files.write(run.folder / name, picture)
            report.setdefault("pictures", []).append(str(run.folder / name))
    except MocaptkError as error:
        progress.say(f"warning: a picture was not written. {error}")
    return report


def _columns(rows: list[Row], shown: Sequence[str]) -> list[str]:
    """The columns to print: none, if the table has no metric or would only repeat the totals."""
    first, metrics = rows[0], [name for name in shown if name in rows[0]]
    if not metrics or (len(rows) == 1 and first.get("seen")):
        return []
    return [next(iter(first)), *(key for key in ("seen", "episodes") if key in first), *metrics]
