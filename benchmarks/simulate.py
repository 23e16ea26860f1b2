"""`simulate` and the pretrained tracker, on recordings that it never saw.

Each result is a line of JSON.

unseen    the flat takes of cmu_large/test and the test clips of bvh/, with no training
tuned     the same with up to a minute of fine-tuning a clip
speed     a 10 s BVH, a walk's video and the folder cmu/, as whole commands, beside importing torch
skeleton  how far the source skeleton's joints end up from the recording's, in the world
get_up    pushes that knock it over, during a walk
"""

import argparse
import csv
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np
from common import DATA, PROGRAM, bvh_test_clips, seconds, show_json
from source_skeleton import RIGS, joint_errors

import mocaptk
from mocaptk.character.character import default_character
from mocaptk.formats.motion.bvh.writer import write_bvh

PUSHES, IMPULSES = 200, (100, 250)
STANDING_HEIGHT, STANDING_SECONDS, UP_SECONDS = 0.8, 2, 6

Results = Iterator[dict]


def flat_test_takes() -> list[Path]:
    if not (large := ARGUMENTS.large or FOLDER / "cmu_large").exists():
        with tarfile.open(DATA / "cmu_large.tar.xz") as archive:
            archive.extractall(FOLDER, filter="data")
    with (large / "index.csv").open() as index:
        rows = csv.DictReader(index)
        return [large / r["file"] for r in rows if (r["split"], r["flat"]) == ("test", "True")]


def completed(minutes: float, strict: bool) -> Results:
    for name, files in (("cmu_large/test", flat_test_takes()), ("bvh", bvh_test_clips())):
        report = mocaptk.simulate(files, FOLDER / "out", minutes=minutes, strict=strict)
        rows = report["clips"]
        done = [row for row in rows if row["completed"]]
        yield {
            "clips": name,
            "files": len(files),
            "completed": len(done),
            "within_20_mm": sum(row["pose_error_mm"] <= 20 for row in done),
            **{k: np.mean([row[k] for row in done]) for k in ("pose_error_mm", "root_error_mm")},
            "tuned": {row["clip"]: row["samples"] for row in done if row["samples"]},
            "failed": {r["clip"]: [r["failed_at"], r["cause"]] for r in rows if not r["completed"]},
            "refused": report["refused"],
        }


def unseen(strict: bool) -> Results:
    return completed(0, strict)


def tuned(strict: bool) -> Results:
    return completed(1, strict)


def speed(strict: bool) -> Results:
    def timed(*words: object, repeats: int = 3) -> float:
        def once() -> None:
            subprocess.run(list(map(str, words)), capture_output=True, check=False)

        return median(seconds(once) for _ in range(repeats))

    motion = mocaptk.read_motion(DATA / "cmu" / "09_12.bvh")
    (short := FOLDER / "ten.bvh").write_bytes(write_bvh(motion.take(slice(int(10 * motion.fps)))))
    command = PROGRAM, "simulate", "--minutes", 0, *["--strict"] * strict
    walk = DATA / "cmu" / "35_01.bvh"
    recorded = [mocaptk.read_motion(path) for path in (DATA / "cmu").glob("*.bvh")]
    folder = timed(*command, DATA / "cmu", "--out", FOLDER / "cmu", repeats=1)
    assert len(list((FOLDER / "cmu").iterdir())) == len(recorded)
    yield {
        "import_torch_seconds": timed(sys.executable, "-c", "import torch"),
        "ten_second_bvh_seconds": timed(*command, short, "--out", FOLDER / "ten-out.bvh"),
        "walk_to_video_seconds": timed(*command, walk, "--out", FOLDER / "walk.mp4"),
        "folder_seconds": folder,
        "folder_times_real_time": sum(each.frames / each.fps for each in recorded) / folder,
    }


def skeleton(strict: bool) -> Results:
    """With no fine-tuning. A clip that falls is counted up to its fall."""
    for rig, folder in RIGS.items():
        files = sorted((DATA / folder).glob("*.bvh"))
        rows = mocaptk.simulate(files, FOLDER / "out", minutes=0, strict=strict)["clips"]
        errors = [joint_errors(DATA / folder / f"{row['clip']}.bvh", row["out"]) for row in rows]
        yield {
            "rig": rig,
            "clips": len(rows),
            "completed": sum(row["completed"] for row in rows),
            "joint_error_cm": np.concatenate(errors).mean(),
            "worst_clip_cm": max(each.mean() for each in errors),
        }


def get_up(strict: bool) -> Results:
    """It is standing while only its feet touch the floor and its root is high."""
    character, random, times = default_character(), np.random.default_rng(0), []
    files, fps, tries = [DATA / "cmu" / "09_12.bvh", DATA / "cmu" / "137_29.bvh"], character.fps, 0
    while len(times) < ARGUMENTS.pushes:
        simulation = mocaptk.load_simulation(files[tries % 2], strict=strict, seed=tries)
        tries, angle, impulse = tries + 1, random.uniform(0, 2 * np.pi), random.uniform(*IMPULSES)
        for _ in range(random.integers(fps // 2, 2 * fps)):
            simulation.step()
        simulation.push(impulse * np.array([np.cos(angle), np.sin(angle)]))
        knocked_over, upright = False, 0
        for step in range(1, (UP_SECONDS + STANDING_SECONDS) * fps + 1):
            if not simulation.step() or (step == 3 * fps and not knocked_over):
                break
            pose = simulation.qpos
            touches = np.delete(character.place(pose).clearance, character.feet).min() <= 0
            knocked_over |= touches
            upright = (upright + 1) * (knocked_over and not touches and pose[2] > STANDING_HEIGHT)
            if upright == STANDING_SECONDS * fps:
                break
        if knocked_over:
            is_up = upright == STANDING_SECONDS * fps
            times.append(step / fps - STANDING_SECONDS if is_up else np.inf)
    yield {
        "pushes": tries,
        "knocked_over": len(times),
        "up_in_time": np.isfinite(times).mean(),
        "median_seconds_from_the_push": np.median(times),
    }


if __name__ == "__main__":
    ROWS = {f.__name__: f for f in (unseen, tuned, speed, skeleton, get_up)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("rows", nargs="+", choices=list(ROWS))
    parser.add_argument(
        "--physics", nargs="+", choices=(both := ["default", "strict"]), default=both
    )
    parser.add_argument("--large", type=Path, help="where cmu_large.tar.xz is unpacked, if it is")
    parser.add_argument("--pushes", type=int, default=PUSHES)
    ARGUMENTS = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        FOLDER = Path(scratch)
        for row in ARGUMENTS.rows:
            for physics in ARGUMENTS.physics:
                for result in ROWS[row](physics == "strict"):
                    show_json({"row": row, "physics": physics} | result)
