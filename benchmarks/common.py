"""What the benchmarks share. docs/benchmarks.md has their commands and results."""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import mocaptk

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MOCAPTK_TEST_DATA", ROOT.parent / "shared" / "data"))
PROGRAM = Path(sys.executable).with_name("mocaptk")
SEEDS = [0, 1, 2]

if not DATA.is_dir():
    sys.exit(f"There are no recordings at {DATA}. Set MOCAPTK_TEST_DATA.")


def indexed_store(folder: Path, file: str, character: Path | None = None) -> Path:
    """A new store of one recording."""
    store = folder / "store.zarr"
    mocaptk.ingest(DATA / file, store, character=character)
    mocaptk.build_index(store)
    return store


def locomotion(pattern: str = "walk|run") -> list[str]:
    """Every CMU clip that its catalogue describes as walking or running on a flat floor."""
    with (DATA / "cmu" / "index.csv").open() as catalogue:
        rows = [(row["file"], row["description"].lower()) for row in csv.DictReader(catalogue)]
    return sorted(
        Path(file).stem
        for file, about in rows
        if re.search(pattern, about) and not re.search("jump|leap|duck|uneven", about)
    )


def bvh_test_clips() -> list[Path]:
    """The humanoids of bvh/, less one that sits, single poses and takes that are in cmu/ too."""
    left_out = "Sit54", "tpose", "SLFemale", "02_01", "09_03", "Chicken", "dog_"
    return [p for p in sorted((DATA / "bvh").rglob("*.bvh")) if not p.stem.startswith(left_out)]


def peak_megabytes(*words: object) -> float:
    """Of one mocaptk command, as the system counts it."""
    # A child starts with its parent's high-water mark, so a small process stands in between.
    code = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], capture_output=True, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", code, PROGRAM, *map(str, words)]))
    return peak / (1e6 if sys.platform == "darwin" else 1e3)


def middle(values: list[float | None]) -> float:
    """The median of those that have data."""
    return median([value for value in values if value is not None] or [float("nan")])


def show(label: str, results: list[dict], *keys: str) -> None:
    """Medians, and each seed's if there are several."""
    figures = []
    for key in keys:
        values = [result[key] and round(result[key], 3) for result in results]
        figures.append(f"{key} {middle(values)}" + f" {values}" * (len(values) > 1))
    print(f"{label}, {results[0]['samples'] / 1e6:g} M: {', '.join(figures)}", flush=True)


def show_json(result: dict) -> None:
    rounded = json.loads(json.dumps(result), parse_float=lambda text: round(float(text), 3))
    print(json.dumps(rounded), flush=True)


def run_groups(about: str, prepare: Callable[[Path], None], *each: Callable) -> None:
    """Those that the command line names. Each takes the store that was prepared, and a folder."""
    groups = {group.__name__: group for group in each}
    parser = argparse.ArgumentParser(description=about)
    parser.add_argument("groups", nargs="*", default=list(groups), help=", ".join(groups))
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    parser.add_argument("--seeds", type=int, default=len(SEEDS), help="where there are several")
    arguments = parser.parse_args()
    SEEDS[:] = range(arguments.seeds)
    with tempfile.TemporaryDirectory() as scratch:
        kept = arguments.keep or Path(scratch)
        prepare(kept / "store.zarr")
        for group in arguments.groups:
            groups[group](kept / "store.zarr", kept)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
