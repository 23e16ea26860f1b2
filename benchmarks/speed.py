"""The quick benchmarks, each beside a peer in the same run. Use a quiet machine.

python benchmarks/speed.py [demo] [start] [reading] [ingest] [training] [video]
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pybvh
import torch
from common import DATA, PROGRAM, indexed_store, peak_megabytes, seconds

import mocaptk
from mocaptk.runs.run import Run

CMU = sorted((DATA / "cmu").glob("*.bvh"))


def demo(folder: Path) -> None:
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}

    def timed(recipe: str, out: str) -> float:
        words = [PROGRAM, "run", recipe, DATA / "cmu" / "35_01.bvh", "--out", folder / out]
        return seconds(partial(subprocess.run, words, env=fresh, capture_output=True, check=True))

    first, again = timed("demo", "first"), timed("demo", "again")
    print(f"demo: {again:.0f} s from file to video, and {first:.0f} s the first time, compiling")
    print(f"mimic: {timed('mimic', 'mimic'):.0f} s from file to video")


def start(folder: Path) -> None:
    def timed(*words: object) -> float:
        once = partial(subprocess.run, words, capture_output=True, check=True)
        return median(seconds(once) for _ in range(5))

    store = indexed_store(folder, "cmu/35_01.bvh")
    mocaptk.train("mimic", folder / "run", store=store, samples=1)
    peer = timed(sys.executable, "-c", "import numpy")
    print(f"start: importing numpy takes {peer:.2f} s")
    for kind, path in {"file": CMU[0], "store": store, "run": folder / "run"}.items():
        spent = timed(PROGRAM, "inspect", path)
        print(f"  inspect of a {kind}: {spent:.2f} s, {spent / peer:.1f}x")


def reading(_: Path) -> None:
    frames = worst = 0
    for path in CMU:
        ours = mocaptk.read_motion(path).positions[..., [1, 2, 0]]
        theirs = pybvh.read_bvh_file(path).joint_positions()[-len(ours) :] * 0.0254 / 0.45
        frames, worst = frames + len(ours), max(worst, np.abs(ours - theirs).max())

    def each(read) -> float:
        return frames / seconds(lambda: [len(read(path)) for path in CMU])

    rounds = [
        (
            each(lambda path: mocaptk.read_motion(path).positions),
            each(lambda path: pybvh.read_bvh_file(path).joint_positions()),
        )
        for _ in range(5)
    ]
    ours, theirs = np.median(rounds, axis=0)
    print(f"reading: {ours:,.0f} frames/s, pybvh {theirs:,.0f}: {ours / theirs:.1f}x")
    print(f"  positions differ by at most {1000 * worst:.4f} mm")


def ingest(folder: Path) -> None:
    def timed(paths: object) -> float:
        shutil.rmtree(folder / "store", ignore_errors=True)
        return seconds(lambda: mocaptk.ingest(paths, folder / "store"))

    for copy in range(10):
        shutil.copytree(DATA / "cmu", folder / "many" / str(copy), copy_function=shutil.copyfile)
        (folder / "many" / str(copy)).chmod(0o755)
    head, rows = (DATA / "cmu" / "17_10.bvh").read_text().split("Frame Time:")
    frame_time, _, *rows = rows.splitlines()
    for repeats in (2, 20):  # forwards and backwards in turn, so that it never jumps
        table = "\n".join([frame_time, *(rows + rows[::-1]) * (repeats // 2)])
        (folder / f"{repeats}.bvh").write_text(f"{head}Frame Time:{table}\n")

    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else None
    if allowed:
        os.sched_setaffinity(0, {min(allowed)})
    timed(CMU[0])
    once = median(timed(CMU) for _ in range(3))
    clips = mocaptk.open_store(folder / "store").clips
    peer = seconds(lambda: [len(pybvh.read_bvh_file(path).joint_positions()) for path in CMU])
    short, long = (median(timed(folder / f"{n}.bvh") for _ in range(3)) for n in (2, 20))
    many = timed(folder / "many")
    if allowed:
        os.sched_setaffinity(0, allowed)
    print(
        f"ingest: {clips.frames.sum() / once:,.0f} frames/s on one core, "
        f"{once / peer:.1f}x the time of pybvh's read"
    )
    print(
        f"  ten times the files: {many / once:.1f}x the time; "
        f"ten times the length: {long / short:.1f}x"
    )
    peaks = [
        peak_megabytes("ingest", path, "--store", folder / path.name / "s")
        for path in (folder / "many" / "0", folder / "many")
    ]
    print("  peak memory: {:.0f} MB, and {:.0f} MB at ten times the files".format(*peaks))
    for key in ("limb_error_deg", "foot_slide", "penetration_mm", "time_at_limits"):
        print(f"  {key}: mean {clips[key].mean():.4f}, worst clip {clips[key].max():.4f}")


def training(folder: Path) -> None:
    store = indexed_store(folder, "cmu/35_01.bvh")
    words = "train", "track", "--run", folder / "track", "--store", store, "--samples", 400_000
    print(f"track: peak memory {peak_megabytes(*words):.0f} MB")
    run = Run(folder / "track")
    learner = run.learner()
    learner.load_state_dict(run.latest()["learner"])
    batch, rounds = learner.env.sim.batch, []
    for _ in range(7):
        before = learner.samples
        ours = seconds(lambda: [learner.iterate() for _ in range(10)])
        ours = (learner.samples - before) / ours
        # The bare simulator takes a step from the very states and controls that training met.
        state, bare = batch.state.copy(), 0.0
        for _ in range(40):
            bare += seconds(lambda: batch.step(nstep=learner.env.sim.scene.substeps))
            batch.state[:] = state
        rounds.append((ours, 40 * batch.nsim / bare))
    ours, bare = np.median(rounds, axis=0)
    print(f"track: {ours:,.0f} samples/s, the bare simulator {bare:,.0f}: {ours / bare:.0%}")
    totals = run.totals()
    whole = totals["samples"] / totals["train_seconds"]
    print(f"  a whole run, with checks and checkpoints: {whole:,.0f} samples/s: {whole / bare:.0%}")


def video(folder: Path) -> None:
    torch.set_num_threads(1)
    store = indexed_store(folder, "cmu/35_01.bvh")
    mocaptk.train("track", folder / "run", store=store, samples=300_000)
    mocaptk.export_video(folder / "run", folder / "warm.mp4", seconds=0.1)
    spent = median(
        seconds(lambda n=n: mocaptk.export_video(folder / "run", folder / f"{n}.mp4", seconds=10))
        for n in range(3)
    )
    print(
        f"video: {300 / spent:.0f} frames/s at 640 x 480, "
        f"simulated and encoded: {10 / spent:.1f}x real time"
    )


if __name__ == "__main__":
    benchmarks = {each.__name__: each for each in (demo, start, reading, ingest, training, video)}
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory() as scratch:
            benchmarks[name](Path(scratch))
