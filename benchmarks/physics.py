"""Muscles, pushes, adaptive sampling and carrying, at default settings.

    python benchmarks/physics.py [muscle] [pushes] [sampling] [carry] [--keep FOLDER] [--seeds N]

With `--keep`, a repeated command resumes.
"""

from itertools import product
from pathlib import Path

import numpy as np
import torch
from common import DATA, SEEDS, run_groups, show

import mocaptk
from mocaptk.evaluation.rollouts import env_for, roll_out
from mocaptk.runs.run import Run

RANGES = {"stride": (0.6, 1.4), "speed": (0.6, 1.4), "crouch": (0, 0.2), "push": 40}


def prepare(store: Path) -> None:
    walk = DATA / "cmu" / "35_01.bvh"
    mocaptk.ingest(walk, store, character="myolegs")
    mocaptk.ingest([walk, *DATA.glob("accad/*Box*")], store)
    mocaptk.build_index(store)


def muscle(store: Path, folder: Path) -> None:
    for seed in SEEDS:
        run = folder / f"muscle-{seed}"
        mocaptk.train("muscle", run, store=store, character="myolegs", seed=seed)
        result = mocaptk.evaluate(run)
        show("muscle", [result], *(key for key, value in result.items() if type(value) is float))
        for row in result["muscles"]:
            if row["muscle"].startswith(("soleus", "tibant")):
                print(f"  {row['muscle']}: {row['peak']:.2f} at {row['peak_at']:.0%} of the cycle")
        strict = mocaptk.evaluate(run, episodes=16, strict=True)
        show("  strict", [strict], "survival", "speed", "pose_error_mm", "activation")


def pushes(store: Path, folder: Path) -> None:
    for push, seed in product((0, 110), SEEDS):
        run = folder / f"push-{push}-{seed}"
        mocaptk.train("track", run, store=store, clips="35_01", seed=seed, settings={"push": push})
        result = mocaptk.evaluate(run, pushes=True)
        show(f"push={push}", [result], "median_impulse", "survival", "pose_error_mm")
        print("  from the front, anticlockwise:", np.round(result["pushes"]["median_impulses"]))


def sampling(store: Path, folder: Path) -> None:
    """The hardest tenth is chosen by all the policies together, and then played afresh."""
    runs = {}
    for seed, k in product(SEEDS, (0, 5)):
        runs[k, seed] = run = folder / f"sampling-{k}-{seed}"
        options = {
            "seed": seed,
            "samples": 1_500_000,
            "settings": RANGES | {"adaptive_sampling": k},
        }
        mocaptk.train("track", run, store=store, clips="35_01", **options)
    fifths = np.arange(0.1, 1, 0.2)
    cells = torch.tensor(list(product(fifths, fifths, fifths, (0.25, 0.75)))).float()
    first = {key: _play_cells(run, cells, 3, seed=0) for key, run in runs.items()}
    hardest = cells[np.argsort(sum(seconds for _, seconds in first.values()))[: len(cells) // 10]]
    print("the hardest tenth, as mean shares of", *RANGES, hardest.mean(0).numpy().round(2))
    for (k, seed), run in runs.items():
        survival, seconds = (each.mean() for each in _play_cells(run, hardest, 16, seed=1))
        print(
            f"k={k}, seed {seed}: survival {first[k, seed][0].mean():.0%} over all; on the "
            f"hardest tenth {survival:.0%}, lasting {seconds:.2f} s of 6",
            flush=True,
        )


def _play_cells(path: Path, cells: torch.Tensor, repeats: int, seed: int) -> list[np.ndarray]:
    """Each cell's survival and seconds, by the latest policy."""
    run = Run(path / "checkpoint.pt")
    config = run.config(repeats * len(cells), "evaluation", seed)
    env = env_for(run.task, run.policy, config)
    env.prepare({"sampler": lambda count, generator: cells.repeat_interleave(repeats, 0)})
    env.reset(torch.arange(env.num_envs))
    fps = env.character.fps
    played = roll_out(env, run.policy.act, lambda steps: steps >= 6 * fps)
    return [each.reshape(-1, repeats).mean(1) for each in (played.survived, played.steps / fps)]


def carry(store: Path, folder: Path) -> None:
    keys = "success", "varied_box_success", "survival", "carried", "mark_error"
    for seed in SEEDS:
        run = folder / f"carry-{seed}"
        mocaptk.train("carry", run, store=store, clips="*Box*", seed=seed)
        show("carry", [mocaptk.evaluate(run, episodes=256)], *keys, "pose_error_mm")
        show("  strict", [mocaptk.evaluate(run, episodes=32, strict=True)], *keys)


if __name__ == "__main__":
    torch.set_num_threads(1)
    run_groups(__doc__, prepare, muscle, pushes, sampling, carry)
