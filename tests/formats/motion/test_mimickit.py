import pickle

import numpy as np
import pytest
from formats.support import place, refusal

from mocaptk.formats import read_motion


@pytest.fixture
def write(tmp_path):
    def write(frames, fps=30):
        path = tmp_path / "clip.pkl"
        path.write_bytes(pickle.dumps({"loop_mode": 0, "fps": fps, "frames": frames}))
        return path

    return write


@pytest.mark.parametrize("form", [np.float32, np.ndarray.tolist])
def test_a_bent_knee_on_a_turned_body(write, form):
    frames = np.zeros((2, 34))
    frames[:, :6] = 1, 2, 0.9, 0, 0, np.pi / 2
    frames[:, 23] = np.pi / 2
    motion = read_motion(write(form(frames)))
    assert (motion.fps, motion.warnings) == (30, ())
    expected = [1 + 0.084887, 2 - 0.40987, 0.9 - 0.421546]
    np.testing.assert_allclose(place(motion, "right_foot")[0], expected, atol=1e-6)


def test_only_a_joint_that_is_always_nan_is_repaired(write):
    frames = np.zeros((2, 34))
    frames[1, 9:12] = np.nan
    refusal(write(frames), "frames[1, 9] is nan")
    frames[0, 9:12] = np.nan
    assert "head is NaN" in read_motion(write(frames)).warnings[0]


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (np.zeros((2, 35)), "holds no skeleton"),
        (np.zeros((0, 34)), "no frames"),
        (np.zeros(34), "shape"),
        ([[0] * 34, [0]], "differ in length"),
        ("frames", "not an array of numbers"),
        ([[0] * 10_000] * 10_000, "limit"),
    ],
    ids=range(6),
)
def test_refuses_bad_frames(write, frames, cause):
    refusal(write(frames), cause)


@pytest.mark.parametrize("fps", [0, np.nan, "fast", None])
def test_a_bad_rate_can_be_overridden(write, fps):
    path = write(np.zeros((2, 34)), fps)
    refusal(path, "--fps")
    assert read_motion(path, fps=50).fps == 50


def test_agrees_with_the_same_clip_in_poselib(data):
    folder = data / "motion_formats"
    ours = read_motion(folder / "mimickit" / "humanoid_backflip.pkl")
    theirs = read_motion(folder / "poselib_isaacgymenvs" / "amp_humanoid_backflip.npy")
    error = np.abs(ours.with_tips().positions - theirs.with_tips().positions).max(axis=(1, 2))
    # The two conversions part where their source has quaternions that are not of length one.
    assert error[:8].max() < 1e-3
    assert error.max() < 0.05
