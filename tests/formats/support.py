"""What the tests of several formats share."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from mocaptk.errors import InputError
from mocaptk.formats import read_motion
from mocaptk.motion.motion import Motion, Skeleton


def refusal(path, cause):
    """The error for a file, which must name the file and match the cause."""
    with pytest.raises(InputError) as caught:
        read_motion(path)
    assert path.name in str(caught.value)
    assert cause in str(caught.value).replace(str(path), "")
    return caught.value


def from_y_up(points):
    """Y up and facing +Z, in our axes."""
    return np.asarray(points)[..., [2, 0, 1]]


def swaying_tree(frames=20, fps=30.0, sliding=False):
    """A motion that is no humanoid, so that nothing about it can be detected."""
    random = np.random.default_rng(0)
    offsets, tips = random.normal(0, 0.2, (5, 3)), np.zeros((5, 3))
    tips[[1, 3, 4]] = random.normal(0, 0.1, (3, 3))
    skeleton = Skeleton(
        tuple("abcd\N{GREEK SMALL LETTER ALPHA}"), np.r_[-1, 0, 0, 1, 2], offsets, tips
    )
    time = np.arange(frames)[:, None, None] / fps
    turns = random.normal(0, 1, (5, 3)) + 0.3 * np.sin(time + random.normal(0, 1, (5, 3)))
    translations = np.tile(offsets, (frames, 1, 1))
    translations[:, : 3 if sliding else 1] += time * [1, 0.2, 0]
    rotations = Rotation.from_rotvec(turns).as_quat(scalar_first=True)
    return Motion(skeleton, fps, translations.astype(np.float32), rotations.astype(np.float32))


def assert_same_motion(one, other):
    assert (one.joint_names, one.fps) == (other.joint_names, other.fps)
    np.testing.assert_allclose(one.with_tips().positions, other.with_tips().positions, atol=1e-5)
    np.testing.assert_allclose(np.abs(np.sum(one.rotations * other.rotations, -1)), 1, atol=1e-5)


def place(motion, name):
    """(frames, 3) of a joint, or of "NAME tip"."""
    motion = motion.with_tips()
    return motion.positions[:, motion.joint_names.index(name)]


def smpl_walk(world=None):
    """AMASS's fields for a rough walk, in a world that is Z up unless a Rotation turns it."""
    world, time = world or Rotation.identity(), np.arange(30) / 30
    swing, poses = np.sin(2 * np.pi * time), np.zeros((30, 24, 3))
    poses[:, 0] = (world * Rotation.from_euler("x", 90, degrees=True)).as_rotvec()
    poses[:, 1, 0], poses[:, 2, 0] = 0.4 * swing, -0.4 * swing
    poses[:, 4, 0], poses[:, 5, 0] = 0.3 + 0.2 * swing, 0.3 - 0.2 * swing
    poses[:, 16, 2], poses[:, 17, 2], poses[:, 18, 1], poses[:, 19, 1] = -1.3, 1.3, -0.5, 0.5
    pelvis = world.apply(time[:, None] * [0, -1.2, 0] + [0.5, 2, 0.93])
    return {"poses": poses.reshape(30, 72), "trans": pelvis + np.array([0, 0.22, 0]), "fps": 30}
