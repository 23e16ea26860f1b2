"""AMP's heading task, CALM and its high-level controller, at default settings.

    python benchmarks/styles.py [heading] [calm] [direct] [--keep FOLDER]

Nothing here is timed. With `--keep`, a repeated command resumes.
"""

import tomllib
from pathlib import Path

import numpy as np
from common import DATA, ROOT, locomotion, run_groups, show

import mocaptk

EXAMPLES = ROOT / "docs" / "examples"
STYLES = tomllib.loads((EXAMPLES / "styles.toml").read_text())["train"]


def prepare(store: Path) -> None:
    mocaptk.ingest([DATA / "cmu", DATA / "accad"], store, mirror=True)
    mocaptk.build_index(store)


def heading(store: Path, folder: Path) -> None:
    clips, run = [f"{n}*" for n in locomotion() if n.startswith("16_")], folder / "heading"
    mocaptk.train("amp", run, store=store, clips=clips, settings={"task": "heading"})
    keys = "survival", "velocity_error", "foot_slide", "speed", "commanded_speed"
    show("heading", [mocaptk.evaluate(run, episodes=512)], *keys)
    show("heading, strict", [mocaptk.evaluate(run, strict=True)], *keys)
    print("  eight:", mocaptk.export(run, folder / "eight.npz", path="eight"))


def calm(store: Path, folder: Path) -> None:
    mocaptk.train(run=folder / "rough", store=store, **STYLES)
    keys = "survival", "controllability", "least_controllability", "foot_slide"
    show("before polishing", [mocaptk.evaluate(folder / "rough", episodes=120)], *keys)
    mocaptk.train("calm", folder / "calm", init=folder / "rough")
    result = mocaptk.evaluate(folder / "calm", episodes=300)
    show("calm", [result], *(key for key, value in result.items() if isinstance(value, float)))
    by_style(result, "recognised", "speed", "reference_speed")
    show("strict", [mocaptk.evaluate(folder / "calm", episodes=36, strict=True)], *keys)
    puppet, speeds = mocaptk.load_puppet(folder / "calm"), []
    for share in np.linspace(0, 1, 6):
        latent = puppet.blend(puppet.encode("walk"), puppet.encode("run"), share)
        puppet.reset("walk")
        places = np.array([puppet.step(latent)[:2] for _ in range(240)])[90:]
        speed = 30 * np.linalg.norm(np.diff(places, axis=0), axis=1).mean()
        speeds.append("fell" if puppet.fell else f"{speed:.2f}")
    print("  walk into run, m/s:", *speeds, flush=True)


def direct(store: Path, folder: Path) -> None:
    mocaptk.train("direct", folder / "direct", init=folder / "calm")
    result = mocaptk.evaluate(folder / "direct", episodes=200)
    show("direct", [result], "success", "reached", "recognised", "survival")
    by_style(result, "success", "reached", "recognised", "survival")
    out, script = folder / "script.mp4", EXAMPLES / "script.toml"
    print("  script:", mocaptk.export_video(folder / "direct", out, script=script, seed=1))
    takes = [
        mocaptk.export(folder / "direct", folder / "script.npz", script=script, seed=seed)
        for seed in range(20)
    ]
    print(f"  {sum(each['arrived'] and not each['fell'] for each in takes)} of 20 to the end")


def by_style(result: dict, *keys: str) -> None:
    for row in result["styles"]:
        print(f"  {row['style']}:", ", ".join(f"{key} {row[key]:.3f}" for key in keys), flush=True)


if __name__ == "__main__":
    run_groups(__doc__, prepare, heading, calm, direct)
