"""Skills, and the methods that learn from a whole library, at default settings.

    python benchmarks/libraries.py [skills] [starts] [matching] [--keep FOLDER]

Nothing here is timed. With `--keep`, a repeated command resumes.
"""

from pathlib import Path

from common import DATA, SEEDS, locomotion, run_groups, show

import mocaptk

SKILLS = {"16_01": 1_500_000, "49_06": 1_500_000, "135_04": 3_000_000, "backflip": 3_000_000}
LEFT_OUT = locomotion()[3::6]
SEEN = [name for name in locomotion() if name not in LEFT_OUT]
COMPARED = 5_000_000
MIRRORED = [name + twin for twin in ("", "_mirror") for name in locomotion()]


def prepare(store: Path) -> None:
    mocaptk.ingest([DATA / "cmu", DATA / "bvh" / "mass" / "backflip.bvh"], store, mirror=True)
    mocaptk.build_index(store)


def skills(store: Path, folder: Path) -> None:
    for name, samples in SKILLS.items():
        runs = [folder / f"{name}-{seed}" for seed in SEEDS]
        for seed, run in zip(SEEDS, runs, strict=True):
            mocaptk.train("track", run, store=store, clips=name, samples=samples, seed=seed)
        for strict in (False, True):
            results = [mocaptk.evaluate(run, strict=strict) for run in runs]
            label = f"{name}{', strict' * strict}, completed {[r['completed'] for r in results]}"
            show(label, results, "pose_error_mm", "root_height_error_mm")


def starts(store: Path, folder: Path) -> None:
    track_all(store, folder / "adaptive", COMPARED)
    track_all(store, folder / "uniform", COMPARED, adaptive_starts=0)


def track_all(store: Path, run: Path, samples: int, **settings: float) -> None:
    clips = [name for name in MIRRORED if name.removesuffix("_mirror") in SEEN]
    mocaptk.train("track", run, store=store, clips=clips, samples=samples, settings=settings)
    by_clip(run, SEEN)
    by_clip(run, SEEN, strict=True)
    by_clip(run, LEFT_OUT)


def by_clip(run: Path, names: list[str], strict: bool = False) -> None:
    result = mocaptk.evaluate(run, clips=names, episodes=8 * len(names), strict=strict)
    rows = result["clips"]
    paced = [row for row in rows if abs(row["speed"] / row["reference_speed"] - 1) <= 0.15]
    result["survival_at_speed"] = sum(row["survival"] for row in paced) / len(rows)
    about = f"{run.name}{', strict' * strict}, {len(paced)} of {len(rows)} clips at their speed"
    show(about, [result], "survival", "survival_at_speed", "pose_error_mm")
    print("  under 90%:", *(row["clip"] for row in rows if row["survival"] < 0.9), flush=True)


def matching(store: Path, folder: Path) -> None:
    runs = [folder / f"matching-{seed}" for seed in SEEDS]
    for seed, run in zip(SEEDS, runs, strict=True):
        mocaptk.train("matching", run, store=store, clips=MIRRORED, seed=seed)
    results = [mocaptk.evaluate(run, episodes=256) for run in runs]
    keys = (
        "success",
        "seconds_a_target",
        "velocity_error",
        "speed",
        "commanded_speed",
        "jumps_a_second",
    )
    show("learned steering", results, *keys)
    show("plain query", results, *(f"plain_{key}" for key in keys))


if __name__ == "__main__":
    run_groups(__doc__, prepare, skills, starts, matching)
