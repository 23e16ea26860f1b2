"""AMP, CALM and its high-level controller, at default settings.

    python benchmarks/styles.py [walks] [scratch] [heading] [location] [six] [direct] [twenty]
                                [own_tracker] [--keep FOLDER]

`direct` needs `six` before it. With `--keep`, a repeated command resumes.
"""

import csv
import tarfile
import tomllib
from pathlib import Path

import numpy as np
from common import DATA, ROOT, SEEDS, locomotion, run_groups, show

import mocaptk

EXAMPLES = ROOT / "docs" / "examples"
SIX = tomllib.loads((EXAMPLES / "styles.toml").read_text())["train"]
TWENTY = tomllib.loads((ROOT / "benchmarks" / "twenty_styles.toml").read_text())
GAIT = "survival", "cadence", "reference_cadence", "foot_slide", "pose_error_mm"
STYLES = "survival", "held_survival", "controllability", "least_controllability", "foot_slide"


def prepare(store: Path) -> None:
    mocaptk.ingest([DATA / "cmu", DATA / "accad"], store, mirror=True)
    mocaptk.build_index(store)


def report(label: str, run: Path, episodes: int, *keys: str, rows: tuple[str, ...] = ()) -> None:
    """In the run's own physics, and then under --strict."""
    for strict in (False, True):
        result = mocaptk.evaluate(run, episodes=episodes, strict=strict)
        known = [key for key in keys if key in result]
        show(label + ", strict" * strict, [result], "train_seconds", "checkpoint_samples", *known)
        for row in result["styles"] if rows else ():
            figures = (f"{key} {row[key]:.3f}" for key in rows if row.get(key) is not None)
            print(f"  {row['style']}:", ", ".join(figures), flush=True)


def gaits(
    store: Path, folder: Path, clips: list[str], samples: int | None = None, **settings: object
) -> None:
    for clip in clips:
        for seed in SEEDS:
            run = folder / "-".join([clip, *settings, str(seed)])
            options = {"store": store, "clips": clip, "samples": samples, "seed": seed}
            mocaptk.train("amp", run, settings=settings, **options)
            report(run.name, run, 8, "learned", *GAIT)


def walks(store: Path, folder: Path) -> None:
    """Each clip that CMU's catalogue calls just a walk, and a run."""
    with (DATA / "cmu" / "index.csv").open() as catalogue:
        rows = [row for row in csv.DictReader(catalogue) if row["description"] == "walk"]
    gaits(store, folder, [*(Path(row["file"]).stem for row in rows), "09_01"])


def scratch(store: Path, folder: Path) -> None:
    gaits(store, folder, ["35_01", "09_01"], pretrained=False)
    gaits(store, folder, ["35_01"], 500_000, cloning_samples=0)


def commanded(task: str, store: Path, folder: Path) -> None:
    clips = [f"{name}*" for name in locomotion() if name.startswith("16_")]
    mocaptk.train("amp", folder / task, store=store, clips=clips, settings={"task": task})
    keys = "survival", "success", "velocity_error", "foot_slide", "speed", "commanded_speed"
    report(task, folder / task, 256, *keys)
    print("  eight:", mocaptk.export(folder / task, folder / "eight.npz", path="eight"))


def heading(store: Path, folder: Path) -> None:
    commanded("heading", store, folder)


def location(store: Path, folder: Path) -> None:
    commanded("location", store, folder)


def styles(run: Path, store: Path, clips: list[str], settings: dict) -> None:
    mocaptk.train("calm", run, store=store, clips=clips, settings=settings)
    rows = "recognised", "speed", "reference_speed"
    report(run.name, run, 240, *STYLES, "shuffled_controllability", rows=rows)


def six(store: Path, folder: Path) -> None:
    styles(folder / "six", store, SIX["clips"], SIX["settings"])
    puppet, speeds = mocaptk.load_puppet(folder / "six"), []
    for share in np.linspace(0, 1, 6):
        latent = puppet.blend(puppet.encode("walk"), puppet.encode("run"), share)
        puppet.reset("walk")
        places = np.array([puppet.step(latent)[:2] for _ in range(240)])[90:]
        speed = 30 * np.linalg.norm(np.diff(places, axis=0), axis=1).mean()
        speeds.append("fell" if puppet.fell else f"{speed:.2f}")
    print("  walk into run, m/s:", *speeds, flush=True)


def own_tracker(store: Path, folder: Path) -> None:
    styles(folder / "own_tracker", store, SIX["clips"], SIX["settings"] | {"pretrained": False})


def twenty(store: Path, folder: Path) -> None:
    takes = {clip.partition("@")[0] for clip in TWENTY["clips"]}
    with tarfile.open(DATA / "cmu_large.tar.xz") as archive:
        wanted = (m for m in archive if Path(m.name).stem in takes or m.name.endswith(".asf"))
        archive.extractall(folder, wanted, filter="data")
    files = [path for path in (folder / "cmu_large" / "train").rglob("*") if path.stem in takes]
    mocaptk.ingest(sorted(files), store := folder / "twenty.zarr", mirror=True)
    mocaptk.build_index(store)
    styles(folder / "twenty", store, TWENTY["clips"], TWENTY["settings"])


def direct(store: Path, folder: Path) -> None:
    keys = "success", "reached", "recognised", "survival", "velocity_error"
    for task in ("location", "heading"):
        run = folder / f"direct-{task}"
        mocaptk.train("direct", run, init=folder / "six", settings={"task": task})
        report(run.name, run, 200, *keys, "commanded_speed", rows=keys)
    run, script = folder / "direct-location", EXAMPLES / "script.toml"
    takes = [mocaptk.export(run, folder / "script.npz", script=script, seed=n) for n in range(20)]
    print(f"  {sum(each['arrived'] and not each['fell'] for each in takes)} of 20 to the end")


if __name__ == "__main__":
    run_groups(
        __doc__, prepare, walks, scratch, heading, location, six, direct, twenty, own_tracker
    )
