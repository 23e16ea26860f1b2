"""What a run's files say of it, alone or beside others. This does not import torch."""

import csv
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mocaptk import files
from mocaptk.errors import InputError, MocaptkError
from mocaptk.render.plots.curves import plot_comparison
from mocaptk.runs.folder.checksums import damaged, load_figures, read_checked
from mocaptk.runs.folder.names import BEST, COMPARISON, METRICS, is_run, run_folder
from mocaptk.runs.folder.plan import read_plan


def summarise(path: Path) -> dict[str, Any]:
    """A run's plan and totals, with the `best` metrics and their `verdict` if it has any."""
    folder = run_folder(path) or path
    plan = read_plan(folder)[0]
    facts = {"run": str(path), **asdict(plan), "clips": list(plan.clips)}
    if not (folder / BEST).exists():
        from mocaptk.runs.integrity import has_saved_best

        if not has_saved_best(folder):
            return facts | {"samples": 0, "train_seconds": 0.0, "verdict": None}
    best = load_figures(folder / BEST)
    if "totals" not in best:
        raise damaged(folder / BEST, "it lacks the run's totals")
    totals: dict[str, Any] = best["totals"] | (
        {"init_samples": plan.init["samples"]} if plan.init else {}
    )
    chosen = best if path.is_dir() else load_figures(path)
    return facts | totals | {"best": chosen.get("figures", {}), "verdict": chosen.get("verdict")}


def compare(paths: Sequence[Path], character: str | None) -> dict[str, Any]:
    """The summary of each of the `runs`, and a `plot` of their evaluations in the first one."""
    for path in paths:
        if (path.is_file() and not run_folder(path)) or not is_run(path, character):
            raise InputError.at(path, "this is no run, and only runs are compared. Give it alone.")
    runs, folders = list(map(summarise, paths)), [run_folder(path) or path for path in paths]
    logs = {str(path): read_logs(folder) for path, folder in zip(paths, folders, strict=True)}
    measured = [name for run in runs for name in run.get("best", {})]
    shared = [name for name in dict.fromkeys(measured) if measured.count(name) > 1]
    plot = folders[0] / COMPARISON
    try:
        files.write(plot, plot_comparison(logs, shared or measured))
    except MocaptkError as error:  # reading runs needs no right to write to them
        return {"runs": runs, "plot": None, "warnings": [f"The plot was not written. {error}"]}
    return {"runs": runs, "plot": str(plot), "warnings": []}


def read_logs(folder: Path) -> list[dict[str, float]]:
    if not (folder / BEST).exists():
        return []
    try:
        rows = csv.DictReader(read_checked(folder / METRICS).decode().splitlines())
        return [
            {key: float(row[key]) for key in ("samples", *row) if row[key] != ""} for row in rows
        ]
    except (ValueError, TypeError, KeyError, csv.Error):
        raise damaged(folder / METRICS, "it is not a table of numbers") from None
