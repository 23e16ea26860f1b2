"""The index and motion matching, each beside a peer or the truth. Use a quiet machine.

python benchmarks/index.py [search] [building] [phases] [eight]
"""

import shutil
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
from common import DATA, locomotion, peak_megabytes, seconds
from scipy.spatial import cKDTree

import mocaptk
from mocaptk.character.flight import slowed
from mocaptk.character.reference import Reference
from mocaptk.evaluation.motion_metrics import gait
from mocaptk.matching.features import PATH, Weights, pose_features
from mocaptk.matching.search import Search
from mocaptk.stages.match import match

BATCH = 256


def cmu_store(folder: Path, mirror: bool = False):
    mocaptk.ingest(DATA / "cmu", folder / "cmu.zarr", mirror=mirror)
    mocaptk.build_index(folder / "cmu.zarr")
    return mocaptk.open_store(folder / "cmu.zarr")


def varied(store, names: list[str], rows: int, random) -> np.ndarray:
    """Features of real clips: mirrored, up to a quarter faster or slower, and with bent joints."""
    references = list(store.references([n + twin for n in names for twin in ("", "_mirror")]))
    parts = []
    while sum(map(len, parts)) < rows:
        clip = slowed(references[len(parts) % len(references)], random.uniform(0.8, 1.25))
        qpos = clip.qpos.copy()
        qpos[:, 7:] += random.normal(0, 0.05, qpos.shape[1] - 7)
        clip = Reference.from_poses(clip.fps, qpos, clip.contacts)
        parts.append(pose_features(store.character, clip, None))
    return np.concatenate(parts)[:rows]


def search(folder: Path) -> None:
    store, random = cmu_store(folder, mirror=True), np.random.default_rng(0)
    names = sorted(name for name in store.versions if not name.endswith("_mirror"))
    kept = [name for name in names if name not in names[::10]]
    table, index = store.index.array("pose_features"), store.index
    own, unseen = (
        np.concatenate([table[index.rows(name)] for name in group]) for group in (kept, names[::10])
    )
    # A pose that the table lacks, with the future of some other moment.
    queries = random.choice(unseen, 4 * BATCH)
    queries[:, -PATH:] = random.choice(unseen, 4 * BATCH)[:, -PATH:]
    for rows in (own, varied(store, kept, 1_000_000, random)):
        scale = Weights().scale("pose", rows)
        rows, batches = rows * scale, np.split(queries * scale, 4)
        ours, peer = Search.over(rows), cKDTree(rows)
        squares = np.square(rows).sum(axis=1)
        truth = [(squares - 2 * rows @ query).argmin() for query in np.concatenate(batches)]
        found = np.concatenate([ours.nearest(batch)[1][:, 0] for batch in batches])
        our_time, peer_time = (
            1e6 / BATCH * np.median([seconds(lambda b=b, f=f: f(b)) for b in batches])
            for f in (ours.nearest, peer.query)
        )
        print(
            f"search, {len(rows):,} rows: {our_time:.1f} us a query, cKDTree {peer_time:.0f}: "
            f"{peer_time / our_time:.1f}x; {np.sum(found == truth)} of {len(found)} as brute force"
        )

    def reopen() -> Search:
        index = mocaptk.open_store(store.path).index
        return Search(*(index.array(f"pose_search_{field}") for field in Search._fields))

    ready = seconds(reopen)
    print(f"  opening a store of {len(table):,} rows and its search: {1000 * ready:.0f} ms")


def building(folder: Path) -> None:
    cmu_store(folder)  # so that nothing is left to compile
    results = []
    for copies in (1, 10):
        for copy in range(copies):
            shutil.copytree(DATA / "cmu", folder / f"files-{copies}" / str(copy))
        store, twin = folder / f"{copies}.zarr", folder / f"{copies}-twin.zarr"
        mocaptk.ingest(folder / f"files-{copies}", store, workers=2)
        shutil.copytree(store, twin)
        spent = seconds(lambda store=store: mocaptk.build_index(store))
        frames = mocaptk.build_index(store)["frames"]
        results.append((spent, peak_megabytes("build-index", twin)))
        print(f"index of {frames:,} frames: {spent:.1f} s, peak memory {results[-1][1]:.0f} MB")
    print("  {:.1f}x the time, {:.1f}x the memory".format(*np.divide(results[1], results[0])))


def phases(folder: Path) -> None:
    """On the clips that are described as a plain walk or run, between left heel strikes."""
    store, errors, strikes = cmu_store(folder), [], {"walks": [], "runs": []}
    for name in locomotion(r"^(slow |normal )?(walk|run|run/jog)$"):
        reference, phase = store.reference(name), store.index.phase(name)[:, 0]
        landings = [np.flatnonzero(foot[1:] & ~foot[:-1]) + 1 for foot in reference.contacts.T]
        speeds = np.hypot(*reference.qvel[:, :2].T)
        landings = [frames[speeds[frames] > 0.5 * speeds.max()] for frames in landings]
        strides = [pair for frames in landings for pair in pairwise(frames)]
        strides = [(a, b) for a, b in strides if speeds[a:b].min() > 0.25 * speeds.max()]
        if strides:
            counted = store.character.fps / np.mean([b - a for a, b in strides])
            errors.append(np.mean([phase[a:b, 2].mean() for a, b in strides]) / counted - 1)
        if len(landings[0]):
            angles = np.exp(1j * np.angle(phase[landings[0], :2] @ (1, 1j)))
            strikes["runs" if speeds.max() > 2.3 else "walks"].append(np.angle(angles.mean()))
    errors = np.abs(errors)
    print(
        f"phase frequency against counted strides, {len(errors)} clips: mean error "
        f"{errors.mean():.1%}, worst {errors.max():.1%}, {np.sum(errors <= 0.05)} within 5%"
    )
    for kind, angles in (strikes | {"both": strikes["walks"] + strikes["runs"]}).items():
        mean = np.exp(1j * np.array(angles)).mean()
        spread = np.sqrt(-2 * np.log(np.abs(mean))) / (2 * np.pi)
        print(
            f"  left heel strike, {len(angles)} {kind}: at {np.angle(mean) / (2 * np.pi):.3f} "
            f"of a cycle, with a deviation of {spread:.3f}"
        )


def eight(folder: Path) -> None:
    store = cmu_store(folder)

    def smoothness(poses: list[np.ndarray]) -> str:
        """A pop would be an acceleration that no recorded walk has."""
        places = [store.character.place(qpos).positions for qpos in poses]
        peaks = np.concatenate([np.linalg.norm(np.diff(p, 2, 0), axis=2).max(1) for p in places])
        usual, worst = np.quantile(peaks * store.character.fps**2, (0.99, 1))
        return f"acceleration {usual:.0f} m/s^2 at the 99th centile, {worst:.0f} at most"

    walks = store.references(locomotion("^walk(, .*turn|, veer.*)?$"))
    print(f"recorded walks: {smoothness([walk.qpos for walk in walks])}")
    for speed, assist in ((None, 0.15), (None, 0), (2.7, 0.15)):
        out = folder / "eight.npz"
        result = match(store.path, "eight", out, speed=speed, settings={"assist": assist})
        qpos, qvel = np.load(out)["qpos"], np.load(out)["qvel"]
        figures = {key: np.mean(each) for key, each in gait(store.character, qpos, qvel).items()}
        print(
            f"eight at {figures['speed']:.2f} m/s, assist {assist}: arrived {result['arrived']}, "
            f"{result['path_error']:.3f} m off, {result['jumps'] / result['seconds']:.1f} jumps/s, "
            f"foot slide {figures['foot_slide']:.2f} m/s, {smoothness([qpos])}"
        )


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (search, building, phases, eight)}
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](Path(scratch))
