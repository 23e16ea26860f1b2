"""What the benchmarks share. docs/benchmarks.md has their commands and results."""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import mocaptk

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("MOCAPTK_TEST_DATA", ROOT.parent / "shared" / "data"))
SEEDS = (0, 1, 2)

if not DATA.is_dir():
    sys.exit(f"There are no recordings at {DATA}. Set MOCAPTK_TEST_DATA.")


def indexed_store(folder: Path, file: str, character: Path | None = None) -> Path:
    """A new store of one recording."""
    store = folder / "store.zarr"
    mocaptk.ingest(DATA / file, store, character=character)
    mocaptk.build_index(store)
    return store


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
