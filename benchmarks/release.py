"""This checkout beside a released one: what each learns, and how fast. Use a quiet machine.

    python benchmarks/release.py RELEASED/.venv/bin/python [track] [her] [--seeds N]
                                 [--scale S] [--together]

The two take turns, each run in a process of its own, through the public API alone. With
--together they run at once, which is slower but cancels the drift in a shared machine's speed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

CASES = {
    "track": ({"samples": 300_000}, ("learned", "survival", "pose_error_mm")),
    "her": ({"samples": 4000, "env": "FetchReach-v4"}, ("success", "return")),
}
"""For each method, the arguments of `train` and the metrics to show."""
WARM_UP = """
[ingest]
sample = "walk"
[train]
method = "track"
samples = 1
[video]
seconds = 0.1
"""
"""A recipe that makes a store of the synthetic walk, and leaves nothing to be compiled."""
TRAIN = """
import json, sys, time
from mocaptk import evaluate, train
options, start = json.loads(sys.argv[1]), time.process_time()
train(**options)
cpu_seconds = time.process_time() - start
print(json.dumps(evaluate(options["run"]) | {"cpu_seconds": cpu_seconds}))
"""


def call(python: Path, folder: Path, *words: str) -> str:
    """It runs in `folder`, where no checkout can shadow the one that is installed for it."""
    done = subprocess.run([python, *words], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{python} failed:\n{done.stderr}")
    return done.stdout


def compare(method: str, pythons: dict[str, Path], folder: Path, given: argparse.Namespace) -> None:
    (options, keys), results = CASES[method], {side: [] for side in pythons}
    options = options | {"method": method, "samples": round(given.scale * options["samples"])}
    options |= {} if "env" in options else {"store": "store.zarr"}

    def train(side: str, seed: int) -> None:
        arguments = json.dumps(options | {"run": f"{method}-{seed}", "seed": seed})
        output = call(pythons[side], folder / side, "-c", TRAIN, arguments)
        results[side].append(result := json.loads(output.splitlines()[-1]))
        result["samples/s"] = round(result["samples"] / result["train_seconds"])

    with ThreadPoolExecutor(1 + given.together) as pool:
        for seed in range(given.seeds):
            sides = sorted(pythons, reverse=bool(seed % 2))  # neither always goes first
            list(pool.map(train, sides, [seed] * 2))
    print(f"{method}, {options['samples']:,} samples, by seed:")
    for key in (*keys, "samples/s"):
        rows = {side: [r[key] and round(r[key], 3) for r in results[side]] for side in pythons}
        print(f"  {key}:", "; ".join(f"{side} {values}" for side, values in rows.items()))
    pairs = list(zip(results["new"], results["released"], strict=True))
    speed, cpu = (median(a[k] / b[k] for a, b in pairs) for k in ("samples/s", "cpu_seconds"))
    print(f"  new / released: {speed:.3f}x the samples/s, {cpu:.3f}x the CPU time", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="the Python that has the release installed")
    parser.add_argument("methods", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="a multiple of the samples")
    parser.add_argument("--together", action="store_true", help="run the two at the same time")
    given = parser.parse_args()
    pythons = {"released": given.python.absolute(), "new": Path(sys.executable)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "walk.toml").write_text(WARM_UP)
        for side, python in pythons.items():
            call(python, folder, "-m", "mocaptk", "run", "walk.toml", "--out", side)
        for method in given.methods:
            compare(method, pythons, folder, given)
