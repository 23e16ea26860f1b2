import json

import numpy as np
import pytest
from formats.support import assert_same_motion, place, refusal

from mocaptk.formats import NotMotionError, companions, read_motion

STILL = [1, 0, 0, 0]


def standing(duration=0.033332, x=0.0, knee=0.0):
    leg, arm = [*STILL, knee, *STILL], [*STILL, 0]
    return [duration, x, 0.9, 0, *STILL * 3, *leg, *arm, *leg, *arm]


def crane(reach):
    root = {"Name": "base", "Type": "none", "Parent": -1}
    arm = {"Name": "arm", "Type": "revolute", "Parent": 0, "AttachThetaX": np.pi / 2}
    hook = {"Name": "hook", "Type": "fixed", "Parent": 1, "AttachX": reach}
    return json.dumps({"Skeleton": {"Joints": [root, arm, hook]}})


@pytest.fixture
def write(tmp_path):
    def write(frames, name="clip.txt", encoding="utf-8"):
        (tmp_path / name).write_text(json.dumps({"Loop": "wrap", "Frames": frames}), encoding)
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_humanoid_faces_x(write, encoding):
    motion = read_motion(write([standing(x=2, knee=-np.pi / 2)] * 2, encoding=encoding))
    assert (motion.fps, motion.warnings) == (30, ())
    expected = [2 - 0.40987, 0.084887, 0.9 - 0.421546]
    np.testing.assert_allclose(place(motion, "left_ankle")[0], expected, atol=1e-6)


def test_comment_lines_are_allowed(write):
    path = write([standing()])
    path.write_text("// standing\n" + path.read_text())
    assert read_motion(path).frames == 1


def test_uneven_durations_are_resampled(write):
    motion = read_motion(write([standing(0.1, 0), standing(0.2, 1), standing(0, 2)]))
    np.testing.assert_allclose(place(motion, "root")[:, 0], [0, 1, 1.5, 2], atol=1e-6)
    assert "resampled at 10" in motion.warnings[0]


def test_another_body_needs_one_character_file(write, tmp_path):
    frames = [[0.1, 0, 0, 0, *STILL, np.pi / 2]] * 2
    refusal(write(frames), "character file")
    (tmp_path / "long.txt").write_text(crane(2))
    (tmp_path / "short.txt").write_text(crane(1))
    refusal(write(frames), "several characters")
    path = write(frames, "long_swing.txt")
    assert companions(path) == [tmp_path / "long.txt"]
    np.testing.assert_allclose(place(read_motion(path), "hook")[0], [0, -2, 0], atol=1e-6)


@pytest.mark.parametrize("text", ["", "The hierarchy of clips", '{"a": 1}', crane(1)])
def test_other_text_is_not_motion(tmp_path, text):
    (tmp_path / "README.txt").write_text(text)
    assert isinstance(refusal(tmp_path / "README.txt", ""), NotMotionError)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([], "empty"),
        ([standing(), standing()[:-1]], "differ in length"),
        ([standing(x=np.nan)], "Frames[0, 1] is nan"),
        ([standing(0), standing(0)], "--fps"),
        ([standing(1e8), standing(0.01), standing()], "limit"),
        ([[0.1] + [0] * 43], "is zero"),
    ],
)
def test_a_damaged_clip_is_refused_and_not_passed_over(write, frames, cause):
    assert not isinstance(refusal(write(frames), cause), NotMotionError)


def test_refuses_a_cut_file(write):
    path = write([standing()])
    path.write_bytes(path.read_bytes()[:60])
    refusal(path, "cut short")


def test_the_built_in_body_is_the_published_character(data, tmp_path):
    clip = data / "motion_formats" / "deepmimic" / "humanoid3d_walk.txt"
    (tmp_path / "alone.txt").write_bytes(clip.read_bytes())
    assert_same_motion(read_motion(tmp_path / "alone.txt"), read_motion(clip))


def test_agrees_with_the_same_clip_in_poselib(data):
    folder = data / "motion_formats"
    ours = read_motion(folder / "deepmimic" / "humanoid3d_backflip.txt")
    theirs = read_motion(folder / "poselib_isaacgymenvs" / "amp_humanoid_backflip.npy")
    ends = {"neck tip": "head tip", "left_wrist": "left_hand", "right_ankle tip": "right_foot tip"}
    for one, other in ends.items():
        np.testing.assert_allclose(place(ours, one), place(theirs, other), atol=1e-4)
