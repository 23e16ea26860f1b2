"""What each method has learned after so many samples: medians over seeds, at default settings.

    python benchmarks/learning.py [GROUP...] [--keep FOLDER] [--seeds N]

Nothing here is timed, and the results do not depend on the number of cores.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import ROOT, SEEDS, indexed_store, middle

import mocaptk


class Case(NamedTuple):
    method: str
    file: str
    budgets: tuple[int, ...]
    character: Path | None = None


OTHER_WALKS = (
    "accad/Male1_B3_Walk.bvh",
    "bvh/bandai_namco/dataset-1_walk_normal_001.bvh",
    "bvh/mass/walk.bvh",
    "bvh/snu_woody/woody_walk_normal.bvh",
)
GROUPS = {
    "walks": [Case("track", f"cmu/{n}_01.bvh", (300_000, 1_500_000)) for n in ("35", "07", "02")],
    "run": [Case("track", "cmu/09_01.bvh", (600_000, 3_000_000))],
    "exporters": [Case("track", file, (600_000,)) for file in OTHER_WALKS],
    "robot": [Case("track", "cmu/35_01.bvh", (600_000,), ROOT / "docs/examples/robot.xml")],
}


def report(label: str, results: list[dict]) -> None:
    medians = {key: middle([r[key] for r in results]) for key in results[0] if key != "clips"}
    print(
        f"{label}: learned {sum(result['learned'] for result in results)}/{len(results)}, "
        "survival {survival:.0%}, speed {speed:.2f}/{reference_speed:.2f}, "
        "cadence {cadence:.2f}/{reference_cadence:.2f}, pose {pose_error_mm:.1f} mm, "
        "coverage {coverage_error_mm:.1f} mm, slide {foot_slide:.3f} m/s".format(**medians),
        flush=True,
    )


def measure(case: Case, folder: Path) -> None:
    store = indexed_store(folder, case.file, case.character)
    runs = {seed: folder / f"seed-{seed}" for seed in SEEDS}
    for samples in case.budgets:
        label = f"{case.method} {case.file} at {samples / 1e6:g} M"
        for seed, run in runs.items():
            mocaptk.train(case.method, run, store=store, samples=samples, seed=seed)
        report(label, [mocaptk.evaluate(run) for run in runs.values()])
    report(f"{label}, strict", [mocaptk.evaluate(run, strict=True) for run in runs.values()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    parser.add_argument("--keep", type=Path, help="a new folder to leave the runs in")
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    arguments = parser.parse_args()
    SEEDS[:] = range(arguments.seeds)
    with tempfile.TemporaryDirectory() as scratch:
        for group in arguments.groups:
            for number, case in enumerate(GROUPS[group]):
                measure(case, (arguments.keep or Path(scratch)) / f"{group}-{number}")
