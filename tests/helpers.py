"""Ways to make and to vary test input."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from mocaptk.formats.motion.bvh.writer import write_bvh
from mocaptk.motion.anatomy import find_anatomy
from mocaptk.motion.motion import Motion, Skeleton
from mocaptk.retarget import retarget

ROBOT = Path(__file__).parents[1] / "docs" / "examples" / "robot.xml"
MOCAPTK = str(Path(sys.executable).with_name("mocaptk"))
TINY = {"simulations": 20, "steps": 8, "minibatch": 80, "hidden": [16]}
"""Settings under which an iteration is 160 samples."""


def tiny_settings(method):
    extras = {"warm_start": 2, "discriminator_hidden": [8]}
    return TINY | (extras if method in ("amp", "calm") else {})


def command(*arguments, **options):
    words = [MOCAPTK, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, check=False, **options)


def saved(motion, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(write_bvh(motion))
    return path


def contents(folder):
    """Every file's bytes and time of change."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def anatomy_of(motion, parts=None):
    return find_anatomy(motion.sample(16).with_tips(), parts)


def onto(character, motion):
    return retarget(motion, anatomy_of(motion), character)


def rotation(quaternions):
    return Rotation.from_quat(quaternions, scalar_first=True)


def rerigged(motion, seed):
    """The same movement on a rig with meaningless names, joint axes and rest pose."""
    old = motion.skeleton
    axes = Rotation.random(len(old.names), rng=seed)
    above = Rotation.concatenate([axes[p] if p >= 0 else Rotation.identity() for p in old.parents])
    rotations = above.inv() * rotation(motion.rotations) * axes
    names = tuple(f"Bone{number}" for number in range(len(old.names)))
    skeleton = Skeleton(
        names, old.parents, above.inv().apply(old.offsets), axes.inv().apply(old.tips)
    )
    translations = above.inv().apply(motion.translations.astype(float))
    quaternions = rotations.as_quat(scalar_first=True)
    return Motion(skeleton, motion.fps, translations.astype("f4"), quaternions.astype("f4"))


def with_root(motion, turn=None, shift=0.0):
    """With the root turned about itself by a Rotation and moved by (frames, 3) or (3,)."""
    translations, rotations = motion.translations.copy(), motion.rotations.copy()
    translations[:, 0] += shift
    if turn is not None:
        rotations[:, 0] = (turn * rotation(rotations[:, 0])).as_quat(scalar_first=True)
    return replace(motion, translations=translations, rotations=rotations)


def standing(character, frames, fps=30):
    """Poses to vary, and their times."""
    return np.tile(character.model.qpos0, (frames, 1)), np.arange(frames) / fps


def somersault(character, gravity):
    """A rigid body that stands, is thrown up at 4 m/s, turns over once and stands again."""
    qpos, times = standing(character, 60)
    flight = 8 / gravity
    aloft = np.clip(times - 0.5, 0, flight)
    qpos[:, 2] += 4 * aloft - gravity * aloft**2 / 2
    qpos[:, 3], qpos[:, 5] = np.cos(np.pi * aloft / flight), -np.sin(np.pi * aloft / flight)
    return qpos


def on_all_fours(character):
    qpos, _ = standing(character, 20)
    qpos[:, 2:7] = 0.9, np.sqrt(0.5), 0, np.sqrt(0.5), 0
    for side in ("left", "right"):
        qpos[:, 7 + character.hinge_names.index(f"{side}_hip_swing")] = np.pi / 2
    motion = character.motion(qpos, 30)
    offsets = motion.positions[0] - motion.positions[0, np.maximum(motion.parents, 0)]
    translations = np.tile(offsets, (20, 1, 1)).astype("f4")
    translations[:, 0] = qpos[:, :3]
    still = np.tile(np.float32([1, 0, 0, 0]), (20, len(offsets), 1))
    return Motion(replace(motion.skeleton, offsets=offsets), 30, translations, still)


def replay_error(saved):
    """The furthest that plain MuJoCo, from any state of an exported episode, is from the next."""
    model = mujoco.MjModel.from_xml_string(str(saved["mjcf"]))
    data, errors = mujoco.MjData(model), []
    for state, controls, due in zip(saved["state"], saved["ctrl"], saved["qpos"][1:], strict=False):
        mujoco.mj_setState(model, data, state, mujoco.mjtState.mjSTATE_INTEGRATION)
        for data.ctrl in controls:
            mujoco.mj_step(model, data)
        errors.append(np.abs(data.qpos - due).max())
    return max(errors)
