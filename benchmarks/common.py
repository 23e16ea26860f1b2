"""What the benchmarks share. docs/benchmarks.md has their commands and results."""

import csv
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import mocaptk

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MOCAPTK_TEST_DATA", ROOT.parent / "shared" / "data"))
PROGRAM = Path(sys.executable).with_name("mocaptk")
SEEDS = (0, 1, 2)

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


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
