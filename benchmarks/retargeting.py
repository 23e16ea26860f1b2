"""How smooth, faithful and free of self-collision references are, and what ingest costs.

python benchmarks/retargeting.py [FOLDER...] [--character FILE]

It also runs under the interpreter of an earlier release, to compare the two.
"""

import argparse
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
import pandas as pd
from common import DATA
from scipy.spatial.transform import Rotation

import mocaptk
from mocaptk.character.character import Character
from mocaptk.motion.anatomy import find_anatomy
from mocaptk.motion.motion import Motion
from mocaptk.motion.resample import resampler

FPS = 30
FOLDERS = ["cmu", "accad", "bvh", "motion_formats"]


def peak_acceleration(values: np.ndarray) -> float:
    return np.linalg.norm(np.diff(values, 2, axis=0), axis=-1).max(initial=0) * FPS**2


def root_excess(motion: Motion, qpos: np.ndarray) -> float:
    """The root's peak acceleration over twice the smoothed recording's, or over 40 m/s^2."""
    recorded = resampler(motion.frames, motion.fps, FPS)(motion.positions[:, 0])
    return peak_acceleration(qpos[:, :3]) / max(2 * peak_acceleration(recorded), 40)


def joint_excess(character: Character, motion: Motion, qpos: np.ndarray) -> float:
    """Of the worst limb: its hinges' peak over twice its recorded joints', or over 300 rad/s^2."""
    recorded = find_anatomy(motion.sample(16).with_tips())
    frames = (
        np.round(np.arange(len(qpos)) * motion.fps / FPS).astype(int).clip(0, motion.frames - 1)
    )
    excesses = []
    for limb, theirs in zip(character.anatomy.limbs, recorded.limbs, strict=False):
        joints = list(theirs[: 3 if theirs in recorded.legs else 2])
        turns = Rotation.from_quat(motion.rotations[frames][:, joints], scalar_first=True)
        angles = np.cumsum((turns[:-1].inv() * turns[1:]).as_rotvec(), axis=0)
        own = character.moved_by[limb.end] & ~character.moved_by[character.tree.parents[limb.upper]]
        peak = peak_acceleration(qpos[:, 7:][:, own, None])
        excesses.append(peak / max(2 * peak_acceleration(np.insert(angles, 0, 0, axis=0)), 300))
    return max(excesses)


def penetrating_frames(character: Character, qpos: np.ndarray) -> int:
    """Those in which MuJoCo finds two of the character's geoms more than 1 cm into each other."""
    data, count = mujoco.MjData(character.model), 0
    for data.qpos in qpos:
        mujoco.mj_kinematics(character.model, data)
        mujoco.mj_collision(character.model, data)
        count += data.contact.dist.min(initial=0) < -0.01
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", default=[DATA / folder for folder in FOLDERS])
    parser.add_argument("--character", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options = {"character": arguments.character, "workers": 1}
        mocaptk.ingest(DATA / "cmu" / "02_01.bvh", Path(scratch, "warm-up"), **options)
        start = time.process_time()
        mocaptk.ingest(arguments.folders, Path(scratch, "store"), **options)
        spent = time.process_time() - start

        store, rows = mocaptk.open_store(Path(scratch, "store")), {}
        clips = store.clips[store.clips.retargeted].set_index("name")
        for name in clips.index:
            motion, qpos = store.motion(name), store.reference(name).qpos
            if len(qpos) > 2:
                rows[name] = {
                    "frames": len(qpos),
                    "root": root_excess(motion, qpos),
                    "joints": joint_excess(store.character, motion, qpos),
                    "penetrating": penetrating_frames(store.character, qpos),
                }
    table = pd.DataFrame(rows.values(), list(rows))
    print(f"{len(table)} clips, {table.frames.sum():,} frames; ingest took {spent:.1f} s of CPU")
    for key in ("root", "joints"):
        over, worst = sum(table[key] > 1), table[key].idxmax()
        print(f"{key}: {over} clips over the bound; worst {table[key].max():.2f} times ({worst})")
    share, over = table.penetrating.sum() / table.frames.sum(), table.penetrating / table.frames
    print(f"self-penetration: {share:.2%} of frames; over 1% in {sum(over > 0.01)} clips")
    for key in ("limb_error_deg", "foot_slide"):
        values = clips[key]
        print(f"{key}: mean {values.mean():.4f}, worst {values.max():.4f} ({values.idxmax()})")


if __name__ == "__main__":
    main()
