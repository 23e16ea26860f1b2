"""`mimic` on Unitree's G1 and Go2, at its default settings. Each result is a line of JSON.

A G1's policy is exported and played by tools/play_g1.py, which lies beside the recordings and knows
nothing of mocaptk: first plainly, and then with a delay of 20 ms and a friction of 0.5.

walk   cmu/35_01.bvh, retargeted, for 3 minutes
run    g1_run.pkl, repeated to 20 s, for 5 minutes
dance  g1_dance1_subject2.csv, which lasts 131 s, for 20 minutes
trot   go2_trot.pkl, repeated to 20 s, for 3 minutes
amble  go2_walk0.pkl, for 3 minutes
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import DATA, show_json

import mocaptk

PLAYER = DATA.parent / "tools" / "play_g1.py"
MODELS = {"g1": DATA / "robots/g1/g1_29dof.xml", "go2": DATA / "robots/go2/go2.xml"}
CASES = {
    "walk": ("g1", "cmu/35_01.bvh", 3),
    "run": ("g1", "robots/motions/g1_run.pkl", 5),
    "dance": ("g1", "robots/motions/g1_dance1_subject2.csv", 20),
    "trot": ("go2", "robots/motions/go2_trot.pkl", 3),
    "amble": ("go2", "robots/motions/go2_walk0.pkl", 3),
}
CONDITIONS = {
    "plain": "--episodes 8",
    "late_and_slippery": "--delay 20 --friction 0.5 --seconds 10 --episodes 40",
}
KEYS = "completed", "pose_error_mm", "pushed_survival", "peak_torque_share", "peak_joint_speed"


def measure(case: str, folder: Path, samples: int | None, seed: int) -> dict:
    robot, file, minutes = CASES[case]
    store, run, policy, clip = (folder / f"{case}{end}" for end in (".zarr", "", ".onnx", ".csv"))
    mocaptk.ingest(DATA / file, store, robot=MODELS[robot])
    mocaptk.build_index(store)
    budget, start = {"samples": samples} if samples else {"minutes": minutes}, time.process_time()
    trained = mocaptk.train("mimic", run, store=store, seed=seed, **budget)
    result = {"case": case, "samples": trained["samples"], "seconds": trained["train_seconds"]}
    result["cpu_seconds"] = time.process_time() - start
    if robot != "g1":
        report = mocaptk.evaluate(run, strict=True, episodes=8)
        return result | {key: report[key] for key in KEYS}
    mocaptk.export(run, policy)
    if file.endswith(".csv"):
        clip = DATA / file
    else:
        mocaptk.export(store, clip)
    for name, options in CONDITIONS.items():
        words = sys.executable, PLAYER, policy, clip, *options.split()
        result[name] = json.loads(subprocess.check_output(words))
    return result | {"own": {key: trained[key] for key in KEYS}}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", default=list(CASES), help=", ".join(CASES))
    parser.add_argument("--samples", type=int, help="a budget in place of the minutes")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder to leave the runs in")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for each in given.cases:
            show_json(measure(each, given.keep or Path(scratch), given.samples, given.seed))
