"""Ingest on a Dask cluster, and memory on a large store. Use a quiet machine, with 4 GB of disk.

python benchmarks/scaling.py [cluster] [million]
"""

import math
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import DATA, peak_megabytes, seconds
from distributed import LocalCluster

import mocaptk

CLIPS = sorted((DATA / "cmu").glob("*.bvh"))


def library(folder: Path, copies: int) -> Path:
    """Links to the CMU clips. Each is a clip of its own, which ingest reads and retargets."""
    for copy in range(copies):
        (folder / str(copy)).mkdir(parents=True)
        for clip in CLIPS:
            (folder / str(copy) / clip.name).symlink_to(clip.resolve())
    return folder


def cluster(folder: Path, copies: int = 10) -> None:
    """Workers of one thread, which have already started and ingested something."""
    files, spent = library(folder / "files", copies), []
    for workers in (1, 2):
        with LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as dask:
            ingest = partial(mocaptk.ingest, scheduler=dask.scheduler_address)
            ingest(CLIPS, folder / f"warm-{workers}.zarr")
            store = folder / f"{workers}.zarr"
            spent.append(seconds(partial(ingest, files, store)))
        clips = len(mocaptk.open_store(store).versions)
        print(f"ingest of {clips} clips, {workers} Dask worker(s): {spent[-1]:.1f} s", flush=True)
    print(f"  {spent[0] / spent[1]:.2f}x as fast")


def million(folder: Path, frames: int = 1_000_000) -> None:
    """Training ends with a check and a checkpoint, however short it is."""
    mocaptk.ingest(CLIPS, folder / "one.zarr")
    copies = math.ceil(frames / mocaptk.build_index(folder / "one.zarr")["frames"])
    store = folder / "store.zarr"
    for words in (
        ["ingest", library(folder / "files", copies), "--store", store],
        ["build-index", store],
        ["train", "track", "--store", store, "--run", folder / "run", "--samples", 50_000],
    ):
        print(f"{words[0]}: peak memory {peak_megabytes(*words):.0f} MB", flush=True)
    print("  on {clips:,} clips of {frames:,} frames in all".format(**mocaptk.build_index(store)))


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (cluster, million)}
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](Path(scratch))
