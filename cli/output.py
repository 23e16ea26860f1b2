"""Prints a stage's result or its error, for people or as JSON."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from mocaptk.errors import MocaptkError, UsageError
from mocaptk.names import printable

from .endings import Ending, counted

Result = dict[str, Any]


def is_first() -> bool:
    """Of the processes that torchrun starts, only the first reports."""
    return os.environ.get("RANK", "0") == "0" or "MASTER_ADDR" not in os.environ


@contextmanager
def reporting(as_json: bool) -> Iterator[None]:
    """Show progress, and end with a message and an exit status if the work fails."""
    from mocaptk import progress

    progress.console.quiet = not is_first()
    status = 1
    try:
        yield
    except MocaptkError as error:
        message, status = str(error), 2 if isinstance(error, UsageError) else 1
    except OSError as error:
        message = f"{error}. Check the path and its rights."
    except MemoryError:
        message = "Out of memory. Use shorter clips, or fewer simulations or episodes."
    except KeyboardInterrupt:
        message = "Interrupted. What was finished is saved. Run the same command to do the rest."
    else:
        return
    complain("error", message)
    if as_json and is_first():
        print(json.dumps({"error": message}))
    raise typer.Exit(status)


def complain(kind: str, message: str) -> None:
    print(f"{kind}: {printable(message)}", file=sys.stderr)


def warn_of(warnings: Sequence[Mapping[str, str]]) -> None:
    """Each message once, with the first few files that it is about. The rarest come last."""
    files: dict[str, list[str]] = {}
    for warning in warnings:
        files.setdefault(warning["message"], []).append(warning["path"])
    for message, paths in sorted(files.items(), key=lambda each: -len(each[1])):
        more = f" and {len(paths) - 3} more" * (len(paths) > 3)
        complain("warning", f"{', '.join(sorted(paths)[:3])}{more}: {message}")


def emit(result: Result, as_json: bool, describe: Callable[[Result], str], ending: Ending) -> None:
    if as_json:
        print(json.dumps(result))
        return
    if text := describe(_printable(result)):
        print(text)
    ending.say()


def _printable(value: Any) -> Any:
    """With all the text in it made safe for a terminal."""
    if isinstance(value, dict):
        return {_printable(key): _printable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(each) for each in value]
    return printable(str(value)) if isinstance(value, str | os.PathLike) else value


def facts(result: Mapping[str, Any]) -> str:
    """One key a line, with nested tables indented. A `verdict` is left for the last line."""
    result = {key: value for key, value in result.items() if key != "verdict"}
    width = max(map(len, result), default=0)
    lines = []
    for key, value in result.items():
        if isinstance(value, dict) and value:
            lines += [key, *(f"  {line}" for line in facts(value).splitlines())]
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            lines += [key, *(f"  {line}" for line in table(value, list(value[0])).splitlines())]
        elif value not in ([], {}):
            lines.append(f"{key:{width}}  {_text(value)}")
    return "\n".join(lines)


def table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> str:
    cells = [list(columns), *([_text(row[key]) for key in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def evaluation(report: Result, columns: Mapping[str, Sequence[str]]) -> str:
    """The tables that have `columns` to print, and then the totals."""
    tables = [table(report[name], shown) for name, shown in columns.items() if shown]
    return "\n\n".join([*tables, facts({key: report[key] for key in report if key not in columns})])


def damage(result: Result) -> str:
    lines = [f"damaged: {each['message']}" for each in result["damaged"]]
    if unchecked := ", ".join(result["unchecked"]):
        lines.append(f"These have no checksum, so a changed value would go unnoticed: {unchecked}")
    return "\n".join(lines)


def comparison(result: Result) -> str:
    """A column for each run, and a row for each total, metric and setting in which they differ."""
    columns = {}
    for run in result["runs"]:
        passed = (run.get("verdict") or {}).get("passed")
        totals = {key: run[key] for key in ("method", "seed", "samples", "train_seconds")}
        columns[run["run"]] = totals | {"passed": passed} | run.get("best", {})
    keys = dict.fromkeys(key for column in columns.values() for key in column)
    settings = [run["settings"] for run in result["runs"]]
    for key in [key for key in settings[0] if all(key in each for each in settings)]:
        if any(each[key] != settings[0][key] for each in settings):
            keys[f"--set {key}"] = None
            for column, each in zip(columns.values(), settings, strict=True):
                column[f"--set {key}"] = each[key]
    rows = [{"": key} | {name: each.get(key) for name, each in columns.items()} for key in keys]
    return table(rows, ["", *columns])


def catalogue(store: Result) -> str:
    rows = store["demonstrations"]
    if not rows:
        return _clips(store)
    columns = ["name", "layout", "env", "episodes", "steps", "shortest", "longest", "mean_return"]
    episodes = sum(row["episodes"] for row in rows)
    summary = f"{counted(len(rows), 'demonstration')}, {counted(episodes, 'episode')}"
    listing = f"{table(rows, columns)}\n{summary}"
    return f"{_clips(store)}\n\n{listing}" if store["clips"] else listing


def _clips(store: Result) -> str:
    rows = [clip | {"loop": bool(clip["loop"])} for clip in store["clips"]]
    columns = ["name", "seconds", "fps", "joints", "retargeted", "loop", "limb_error_deg"]
    summary = counted(len(rows), "clip")
    summary += f", character {store['character']}, index {store['index']}"
    if len(store["characters"]) > 1:
        summary += f"\ncharacters: {', '.join(store['characters'])}"
    if "robot" in store:
        summary += "\n" + facts({"robot": store["robot"]})
    problems = [f"check {row['name']}: {problem}" for row in rows for problem in row["problems"]]
    return "\n".join([table(rows, columns), summary, *problems])


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return f"{value:.4g}" if isinstance(value, float) else "-" if value is None else str(value)
