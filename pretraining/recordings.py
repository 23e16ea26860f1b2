"""The recordings that the pretrained tracker learns from."""

import csv
import tarfile
from pathlib import Path

import mocaptk
from mocaptk.envs.dataset import MotionDataset
from mocaptk.runs.sources.clips import choose
from mocaptk.runs.sources.dataset import gather
from mocaptk.store.store import Store

_NOT_FLAT = "01_01", "03_01"
"""The takes of cmu/ that need more than a flat floor."""


def recordings(data: Path, work: Path) -> MotionDataset:
    """Each one retargeted, with its mirror image. The store is kept in `work`."""
    with tarfile.open(data / "cmu_large.tar.xz") as archive:
        archive.extractall(work, filter="data")
    mocaptk.ingest(_files(data, work / "cmu_large"), path := work / "recordings.zarr", mirror=True)
    mocaptk.build_index(path)
    store = Store(path)
    return gather(store, choose(store, ()), loop=False)


def _files(data: Path, large: Path) -> list[Path]:
    """No subject of cmu_large/test is among them, and no take comes twice."""
    with (large / "index.csv").open() as index:
        rows = list(csv.DictReader(index))
    tested = {_subject(Path(row["file"])) for row in rows if row["split"] == "test"}
    flat = [large / row["file"] for row in rows if row["flat"] == "True"]
    takes = {path.stem: path for path in [*flat, *sorted((data / "cmu").glob("*.bvh"))]}
    return [
        *(p for p in takes.values() if _subject(p) not in tested and p.stem not in _NOT_FLAT),
        *sorted((data / "accad").glob("*.bvh")),
        *sorted((data / "motion_formats" / "deepmimic").glob("humanoid3d_*.txt")),
    ]


def _subject(take: Path) -> str:
    return take.stem.partition("_")[0]
