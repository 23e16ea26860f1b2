"""`mimic` from scratch at its default settings, with `track` as the baseline.

Each result is a line of JSON. With `--keep`, a repeated command resumes, so its times mean nothing.

walks    35_01, 07_01 and 02_01, each alone, for 0.1 million samples
run      09_01, for 0.2 million
skills   a jump, a cartwheel, a kick and a backflip, each alone, for 1 minute, or 2 for the backflip
library  51 walks and runs with their mirror images, for 0.5 million, and the 10 that are left out
track    the same by `track`, until it completes 95% or has had 12 million
flat     all flat clips of cmu/ and accad/, for 15 minutes
profile  where an iteration's time goes, on ten clips
large    the same and the peak memory on all of cmu_large, unpacked in --large
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from unittest import mock

import torch
from common import DATA, locomotion, peak_megabytes, seconds, show_json

import mocaptk
from mocaptk.learn.modules.unrolled import fast_dtype
from mocaptk.learn.runners import model_based
from mocaptk.runs.run import Run

LEFT_OUT = locomotion()[3::6]
SEEN = [name for name in locomotion() if name not in LEFT_OUT]
SKILLS = "16_01", "49_06", "135_04", "backflip"
NOT_FLAT = "01_01", "03_01"
KEYS = "completed", "pose_error_mm", "root_error_mm", "foot_slide"

Results = Iterator[dict]


def stored(name: str, paths: list[Path], mirror: bool = False) -> Path:
    mocaptk.ingest(paths, store := FOLDER / f"{name}.zarr", mirror=mirror)
    mocaptk.build_index(store)
    return store


@cache
def corpus() -> Path:
    return stored("corpus", [DATA / "cmu", DATA / "accad", DATA / "bvh/mass/backflip.bvh"], True)


def mirrored(names: list[str]) -> list[str]:
    return [name + twin for twin in ("", "_mirror") for name in names]


def measured(run: Path, clips: list[str], strict: bool = False) -> dict:
    episodes = max(16, 4 * len(clips))
    report = mocaptk.evaluate(run, clips=clips, episodes=episodes, strict=strict)
    failed = [row for row in report["clips"] if row["completed"] < 1]
    causes = {
        row["clip"]: [row["completed"], row.get("failed_at"), row.get("cause")] for row in failed
    }
    return {key: report.get(key) for key in ("samples", "train_seconds", *KEYS)} | {
        "failed": causes
    }


def trained(name: str, store: Path, clips: list[str], seed: int, *budget: object) -> dict:
    """Several clips are learned with their mirror images, and measured without."""
    run, start = FOLDER / f"{name}-{seed}", time.perf_counter()
    words = ["train", "mimic", "--store", store, "--run", run, "--seed", seed, *budget]
    words += ["--set", f"pretrained={ARGUMENTS.pretrained}".lower()]
    words += [f"--clips={clip}" for clip in (mirrored(clips) if len(clips) > 1 else clips)]
    cost = {"peak_mb": peak_megabytes(*words), "command_seconds": time.perf_counter() - start}
    strict = measured(run, clips, strict=True)
    return {"clips": name, **measured(run, clips), **cost, "strict": {k: strict[k] for k in KEYS}}


def walks(seed: int) -> Results:
    for clip in ("35_01", "07_01", "02_01"):
        yield trained(clip, corpus(), [clip], seed, "--samples", 100_000)


def run(seed: int) -> Results:
    yield trained("09_01", corpus(), ["09_01"], seed, "--samples", 200_000)


def skills(seed: int) -> Results:
    for clip in SKILLS:
        yield trained(clip, corpus(), [clip], seed, "--minutes", 2 if clip == "backflip" else 1)


def library(seed: int) -> Results:
    result = trained("library", corpus(), SEEN, seed, "--samples", 500_000)
    yield result | {"left_out": measured(FOLDER / f"library-{seed}", LEFT_OUT)}


def track(seed: int) -> Results:
    folder, options = FOLDER / f"track-{seed}", {"store": corpus(), "clips": mirrored(SEEN)}
    for samples in range(2_000_000, 12_000_001, 2_000_000):
        mocaptk.train(
            "track", folder, samples=samples, seed=seed, settings={"loop": False}, **options
        )
        yield (result := measured(folder, SEEN) | {"failed": None})
        if result["completed"] >= 0.95:
            break
    strict = measured(folder, SEEN, strict=True)
    yield result | {"strict": {k: strict[k] for k in KEYS}, "left_out": measured(folder, LEFT_OUT)}


def flat(seed: int) -> Results:
    files = [path for folder in ("cmu", "accad") for path in sorted((DATA / folder).glob("*.bvh"))]
    clips = [path.stem for path in files if path.stem not in NOT_FLAT]
    yield trained("flat", corpus(), clips, seed, "--minutes", 15)


def profile(seed: int) -> Results:
    options = {"store": corpus(), "clips": SEEN[:10], "settings": {"pretrained": False}}
    mocaptk.train("mimic", FOLDER / "ten", samples=20_000, **options)
    yield profiled(FOLDER / "ten")


def large(seed: int) -> Results:
    """Its layers are as wide as those for ten clips, so that the iterations can be compared."""
    store = stored("large", [ARGUMENTS.large], mirror=True)
    words = (
        "train",
        "mimic",
        "--store",
        store,
        "--samples",
        20_000,
        "--set",
        "pretrained=false",
        "--run",
    )
    peak = peak_megabytes(*words, FOLDER / "large")
    peak_megabytes(*words, FOLDER / "narrow", "--set", "hidden=256,128")
    yield {"peak_mb": peak, "default": profiled(FOLDER / "large")} | profiled(FOLDER / "narrow")


def profiled(folder: Path, iterations: int = 10) -> dict:
    """The shares and the GFLOP/s are measured with the parts taking turns."""
    torch.set_num_threads(1)
    learner = (opened := Run(folder)).learner()
    learner.warm_start(opened.weights)
    learner.iterate()
    before = learner.samples
    overlapped = seconds(lambda: [learner.iterate() for _ in range(iterations)])
    speed = (learner.samples - before) / overlapped
    with mock.patch.object(model_based, "side_by_side", lambda a, b, group: (a(), b())):
        learner.seconds = dict.fromkeys(learner.seconds, 0.0)
        for _ in range(iterations):
            learner.iterate()
        spent = dict(learner.seconds)
        with torch.profiler.profile(with_flops=True) as profiler:
            learner.iterate()
    flops = sum(event.flops for event in profiler.key_averages() if "mm" in event.key)
    matrix = torch.randn(256, 256).to(fast_dtype())
    bare = min(seconds(lambda: [matrix @ matrix for _ in range(200)]) for _ in range(5))
    return {
        "samples_a_second": speed,
        "iteration_ms": 1000 * overlapped / iterations,
        "shares": {name: each / sum(spent.values()) for name, each in spent.items()},
        "dtype": str(fast_dtype()),
        "learner_gflops": flops * iterations / (spent["model"] + spent["policy"]) / 1e9,
        "bare_product_gflops": 200 * 2 * 256**3 / bare / 1e9,
    }


if __name__ == "__main__":
    ROWS = {f.__name__: f for f in (walks, run, skills, library, track, flat, profile, large)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="+", choices=list(ROWS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--keep", type=Path, help="a folder to leave the stores and the runs in")
    parser.add_argument("--large", type=Path, help="where cmu_large.tar.xz is unpacked")
    parser.add_argument(
        "--pretrained", action="store_true", help="start from the pretrained tracker"
    )
    ARGUMENTS = parser.parse_args()
    if "large" in ARGUMENTS.rows and not ARGUMENTS.large:
        parser.error("The row `large` needs --large.")
    with tempfile.TemporaryDirectory() as scratch:
        FOLDER = ARGUMENTS.keep or Path(scratch)
        for row in ARGUMENTS.rows:
            for seed in ARGUMENTS.seeds:
                for result in ROWS[row](seed):
                    show_json({"row": row, "seed": seed} | result)
