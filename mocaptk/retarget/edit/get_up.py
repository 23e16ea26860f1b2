"""References that lead the default humanoid from where it has fallen back into a motion."""

import tomllib
from functools import cache
from importlib import resources

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.reference import Reference, local_positions
from mocaptk.motion.rotations import heading, length, to_matrix, unit
from mocaptk.retarget import regrounded
from mocaptk.retarget.edit.splice import aligned

_BLEND_SECONDS = 0.6
_ROLL_SPEED = 3.5
"""The rad/s at which a body that lies on its side is rolled onto its front or its back."""
_PAUSE_SECONDS = 0.5
_EASE_SECONDS, _EASE_ACCELERATION = 0.6, 2.0
"""A motion is brought up to speed in this time, plus what its travel takes at so many m/s²."""
_SEARCH_SECONDS = 1.0


def lying_angles(character: Character) -> Floats:
    """The hinges of a body that lies straight, as a get-up starts."""
    return _keyframes(character, "back")[0, 7:]


def standing(character: Character, pose: Floats, seconds: float = _PAUSE_SECONDS) -> Floats:
    """(frames, 7 + hinges) of standing still, where this pose is and facing its way."""
    poses = _keyframes(character, "front")[[-1] * round(seconds * character.fps)]
    return aligned(poses, 0, pose[:2], float(heading(pose[3:7])))


def get_up(character: Character, pose: Floats) -> Floats:
    """(frames, 7 + hinges) from a pose on the floor to standing still."""
    forward, _, up = to_matrix(pose[3:7]).T
    side, sign = ("front", 1) if forward[2] < 0 else ("back", -1)
    poses = _keyframes(character, side)
    # Whether it lies flat or is half way up, one of these two axes says where it will face.
    facing = np.angle((sign * up + up[2] * forward)[:2] @ (1, 1j))
    poses = aligned(poses, -1, np.zeros(2), float(facing))
    poses[:, :2] += pose[:2] - poses[0, :2]
    roll = round(_turn(poses[0], pose).magnitude() / _ROLL_SPEED * character.fps)
    poses = np.vstack([poses[[0] * roll], poses, standing(character, poses[-1])])
    poses = _blended_from(pose, poses, roll + _BLEND_SECONDS * character.fps)
    poses[:, 2] -= character.place(poses).clearance.min(axis=1)
    return poses


def rejoin(character: Character, pose: Floats, motion: Reference, near: int) -> tuple[Floats, int]:
    """Poses that lead from standing into a motion, and its frame that they end on.

    It is entered where the legs are most like a standing body's, within a second of frame `near`.
    """
    fps, last = character.fps, motion.frames - 1
    first = int(np.clip(near - _SEARCH_SECONDS * fps, 0, max(last - 2 * _SEARCH_SECONDS * fps, 0)))
    choices = motion.qpos[first : first + round(_SEARCH_SECONDS * fps)]
    gaps = local_positions(character, choices) - local_positions(character, pose)
    entry = first + int(length(gaps[:, ~character.on_arms]).sum(axis=1).argmin())
    seconds = _EASE_SECONDS + length(motion.qvel[entry, :2]) / _EASE_ACCELERATION
    eased = round(seconds * fps / 2)
    # The speed of play rises evenly from nothing, and then there are as many frames at full speed.
    times = np.append(np.arange(2 * eased) ** 2 / (4 * eased), eased + np.arange(eased + 1))
    times = np.minimum(entry + times, last)
    poses = CubicSpline(np.arange(motion.frames), motion.qpos)(times)
    poses[:, 3:7] = unit(poses[:, 3:7])
    poses = aligned(poses, 0, pose[:2], float(heading(pose[3:7])))
    return regrounded(character, _blended_from(pose, poses, _BLEND_SECONDS * fps)).qpos, int(
        times[-1]
    )


def _blended_from(pose: Floats, poses: Floats, frames: float) -> Floats:
    """The same motion, but it starts from `pose`. The difference fades over so many frames."""
    share = (1 + np.cos(np.pi * (np.arange(len(poses)) / frames).clip(max=1)))[:, None] / 2
    blended = poses + share * (pose - poses[0])
    turns = Rotation.from_rotvec(share * _turn(poses[0], pose).as_rotvec())
    roots = Rotation.from_quat(poses[:, 3:7], scalar_first=True) * turns
    blended[:, 3:7] = roots.as_quat(scalar_first=True)
    return np.asarray(blended)


def _turn(start: Floats, end: Floats) -> Rotation:
    """Of the root between two poses, about its own axes."""
    first, second = Rotation.from_quat([start[3:7], end[3:7]], scalar_first=True)
    return first.inv() * second


@cache
def _keyframes(character: Character, side: str) -> Floats:
    """Poses at the control rate, which end facing +X."""
    recipes = tomllib.loads((resources.files("mocaptk.data") / "get_up.toml").read_text("utf-8"))
    keys = np.arange(len(recipes[side]["height"])) * recipes["step"] * character.fps
    frames = np.arange(round(keys[-1]) + 1)
    curves = {
        name: CubicSpline(keys, values, bc_type="clamped")(frames)
        for name, values in recipes[side].items()
    }
    poses = np.zeros((len(frames), character.model.nq))
    poses[:, 0], poses[:, 2] = curves["forward"] / 100, curves["height"] / 100
    half_pitch = np.radians(curves["pitch"]) / 2
    poses[:, 3], poses[:, 5] = np.cos(half_pitch), np.sin(half_pitch)
    for column, name in enumerate(character.hinge_names, 7):
        poses[:, column] = np.radians(
            curves.get(name.removeprefix("left_").removeprefix("right_"), 0)
        )
    poses[:, 2] -= character.place(poses).clearance.min(axis=1)
    return poses
